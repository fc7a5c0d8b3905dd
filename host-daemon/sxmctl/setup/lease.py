"""Borrows the boards' fans, and renews that lease each second for as long as the GPUs are idle.

The MCU does the rest: without a renewal it gives full speed, and soon takes its fans back.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping

from sxmctl.boardfile.chips import Thermistor
from sxmctl.boardfile.compiler.cooling import wire_number
from sxmctl.boardfile.fields import gpio_number
from sxmctl.errors import BoardAwayError, ConflictError, SxmError
from sxmctl.gpus.service import GpuService
from sxmctl.link.client import Client
from sxmctl.link.replies import LeaseReadings
from sxmctl.setup import seen
from sxmctl.setup.candidates import Candidates
from sxmctl.setup.rig import FULL, Sample, Subject, Tach, Wire
from sxmctl.setup.seen import Observed, SeenGpu
from sxmproto import messages
from sxmproto.telemetry import to_milli

Nap = Callable[[float], None]  # waits for that many seconds of the wall clock

_FRESH_S = 3.0
_SILENT_S = 8.0
_SHORTEST_NAP_S, _LONGEST_NAP_S = 0.002, 1.0
_ADC_FULL_SCALE = 65535
_RAIL_MARGIN = 0.03
_PULL_OHMS = 50_000  # the strongest; source: RP2040 datasheet, "IO Electrical Characteristics"


def is_thermistor(chip: Thermistor, pulled_down: int, pulled_up: int) -> bool:
    """A floating pin follows the MCU's weak pull from rail to rail, and a divider hardly moves."""
    low, high = pulled_down / _ADC_FULL_SCALE, pulled_up / _ADC_FULL_SCALE
    ohms = 1 / (1 / chip.nominal_ohm + 1 / chip.fixed_ohm)
    swing = min(2.5 * ohms / (ohms + _PULL_OHMS), 0.8)
    return low > _RAIL_MARGIN and high < 1 - _RAIL_MARGIN and abs(high - low) < swing


def require_same_boot(board: Candidates) -> None:
    if board.board.snapshot.identity.hello.boot_id != board.boot_id:
        raise BoardAwayError(f"{board.board.name} has restarted")


class Lease:
    def __init__(
        self, service: GpuService, boards: list[Candidates], gpus: list[SeenGpu], nap: Nap
    ) -> None:
        self.channels = {
            Subject(part, each.id): channel
            for each in boards
            for part, channel in seen.part_channels(each.board, gpus).items()
        }
        self._service, self._boards, self._nap = service, boards, nap
        self._gpus = {gpu.subject for gpu in gpus}
        self._readings: dict[str, LeaseReadings] = {}
        self._nap_s = _SHORTEST_NAP_S

    def require_idle(self) -> dict[Subject, Observed]:
        observed = seen.observe_gpus(self._service)
        if observed.keys() != self._gpus:
            raise ConflictError("a GPU has come or gone meanwhile")
        for subject, channel in self.channels.items():
            board = self._service.fleet.find(str(subject.board))
            observed[subject] = seen.observe_part(board, subject.name, channel)
        for each in observed.values():
            if each.age_s < _FRESH_S:
                each.require_idle()
        return observed

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for board in self._boards:
                with self._command(board) as client:
                    client.start_lease(
                        [wire_number(pin, board.file) for pin in board.spare_pwm],
                        [wire_number(pin, board.file) for pin in board.spare_tach],
                        [gpio_number(pin) for pin in board.thermistors],
                    )
                stack.callback(self._give_back, board)
            yield

    def _give_back(self, board: Candidates) -> None:
        job = board.board.snapshot.status.state.job
        if job and job.lease and job.state == "running":  # and not another client's job
            with contextlib.suppress(SxmError), self._command(board) as client:
                client.stop_job()

    @contextlib.contextmanager
    def _command(self, board: Candidates) -> Iterator[Client]:
        require_same_boot(board)
        try:
            with self._service.connect(board.board).command() as client:
                yield client
        except BoardAwayError:
            raise BoardAwayError(f"{board.board.name} has gone away or restarted") from None

    def _now(self) -> float:
        return self._boards[0].board.snapshot.clock_s

    def hold(self, duties: Mapping[Wire, int], reversed_wires: Collection[Wire]) -> Sample:
        """While a reading is missing, it lets the lease lapse and waits, but not for long."""
        began = self._now()
        while True:
            before = self._now()
            self._nap(self._nap_s)
            observed = self.require_idle()
            silent = [o.label for o in observed.values() if not o.heat or o.age_s >= _FRESH_S]
            for board in self._boards:
                if not silent:
                    self._renew(board, duties, reversed_wires, observed)
                self._read(board, refresh=bool(silent))
            self._keep_pace(self._now() - before)
            if silent and self._now() - began > _SILENT_S:
                raise ConflictError(
                    f"{silent[0]} gives no temperature; start its driver or its feed, "
                    "or if it is gone for good, run `sxmctl power clear`",
                    code="no-temperature",
                )
            unread = self._unread_fans()
            if unread and self._now() - began > _SILENT_S:
                raise ConflictError(f"{unread[0]}'s speed cannot be read; see `sxmctl status`")
            if not (silent or unread) and all(each.levels for each in self._readings.values()):
                heat = {subject: each.heat for subject, each in observed.items() if each.heat}
                headroom = min(each.headroom for each in observed.values())
                return Sample(self._now(), self._speeds(), heat, headroom)

    def _unread_fans(self) -> list[str]:
        """A speed that is missing, as behind a silent fan controller, must not pass for no fan."""
        return [
            fan
            for board in self._boards
            for fan, speed in zip(board.fans, self._readings[board.id].speeds, strict=False)
            if board.tach_of(fan) and speed is None
        ]

    def _keep_pace(self, took_s: float) -> None:
        """Aims at a second of the board's clock, which a simulator may run faster."""
        nap_s = self._nap_s / min(max(took_s, 0.5), 2)
        self._nap_s = min(max(nap_s, _SHORTEST_NAP_S), _LONGEST_NAP_S)

    def _renew(
        self,
        board: Candidates,
        duties: Mapping[Wire, int],
        reversed_wires: Collection[Wire],
        observed: dict[Subject, Observed],
    ) -> None:
        wires = [*map(board.wire_of, board.fans), *(Wire(board.id, p) for p in board.spare_pwm)]
        # A pump stays with its zones. A fan with no wire is held, so that it may be absent.
        pumps = {index for index, fan in enumerate(board.fans) if board.file.fans[fan].pump}
        outputs = [
            None if index in pumps else duties[wire] if wire else FULL
            for index, wire in enumerate(wires)
        ]
        gpus = [
            each for subject, each in observed.items() if subject in self._gpus or not self._gpus
        ]
        watts = [each.heat.watts for each in gpus if each.heat and each.heat.watts is not None]
        try:
            with self._command(board) as client:
                client.renew_lease(
                    outputs,
                    [index for index, wire in enumerate(wires) if wire in reversed_wires],
                    messages.LEASE_MS - to_milli(max(each.age_s for each in gpus)),
                    to_milli(max(each.hottest for each in gpus)),
                    to_milli(max(watts)) if len(watts) == len(gpus) else None,
                )
        except ConflictError:
            self._read(board, refresh=True)  # the board may have a better reason
            raise

    def _read(self, board: Candidates, refresh: bool) -> None:
        if refresh:
            with self._command(board):
                pass
        job = board.board.snapshot.status.state.job
        if not (job and job.lease and job.state == "running"):
            raise ConflictError((job and job.reason) or "another client has cancelled it")
        self._readings[board.id] = job.lease

    def _speeds(self) -> dict[Tach, float]:
        found = {}
        for board in self._boards:
            tachs = [
                *map(board.tach_of, board.fans),
                *(Tach(board.id, p) for p in board.spare_tach),
            ]
            for tach, milli in zip(tachs, self._readings[board.id].speeds, strict=True):
                if tach:
                    fan, scale = board.fan_on(tach), 1.0
                    if fan and fan not in board.fans:
                        scale = (
                            messages.SPARE_TACH_PULSES / board.file.fans[fan].pulses_per_revolution
                        )
                    found[tach] = (milli or 0) / 1000 * scale
        return found

    def thermistors(self, board: Candidates) -> set[str]:
        """Returns the pins on which one answers."""
        pulled_down, pulled_up = self._readings[board.id].levels or ([], [])
        readings = zip(board.thermistors.values(), pulled_down, pulled_up, strict=True)
        return {chip.pin for chip, *levels in readings if is_thermistor(chip, *levels)}
