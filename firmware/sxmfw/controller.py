"""One control tick: read, decide, write the outputs, and only then the flash."""

from sxmfw import hal
from sxmfw.common.timers import HeldFor
from sxmfw.cooling.crossing import Crossing
from sxmfw.faults.recorder import Recorder
from sxmfw.faults.table import CRITICAL, WARNING, FaultLog
from sxmfw.power.control import Power
from sxmfw.power.mains import Mains
from sxmfw.power.protection import Protection
from sxmfw.preferences import Preferences
from sxmproto.messages import BUSY, LATCHED, RefusedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.board import Board
    from sxmfw.cooling.fans import Fan
    from sxmfw.flash.settings import Settings
    from sxmfw.tasks.job import Job

_SLOW_SOURCE_GRACE_MS = 3000  # a GPU or the host needs a moment to give its first reading
_LOST_GPU_MS = 4000
_SLOW_CHIPS_MS = 20
_NEVER_ANSWERED_MS = 10_000
_WORTH_RECORDING_MS = 2000  # a fault that is there from the boot has no history


class Controller:
    def __init__(self, board: "Board", settings: "Settings", boot_id: str) -> None:
        self.board = board
        self.faults = FaultLog()
        self.recorder = Recorder(board.readings, boot_id)
        self.preferences = Preferences(board, settings)
        self.job: Job | None = None
        self._lost: dict[str, str] = {}
        self._lost_ms = 0
        self.mains = Mains(board)
        self._protection = Protection(board, self.faults, self.mains)
        self._crossing = Crossing(list(board.zones.values()), board.fans)
        self._parts = {source.part for zone in board.zones.values() for source in zone.sources}
        # By mux channel, so that each is selected once.
        probes = sorted(board.probes + board.unlisted, key=lambda probe: probe.channel or 0)
        self._probes = [probe for probe in probes if not probe.driver.can_wait]
        self._slow = [probe for probe in probes if probe.driver.can_wait]  # they take turns
        self._silent = HeldFor(_NEVER_ANSWERED_MS)
        self._running = HeldFor(_SLOW_SOURCE_GRACE_MS)

    def tick(self, elapsed_ms: int, hurried: bool = False) -> None:
        """`hurried`: a collection is to follow, so what can wait does."""
        board, power = self.board, self.board.power
        self._read(elapsed_ms, hurried)
        self._cool(elapsed_ms)
        self._protection.update(elapsed_ms)
        bad_rails = self._protection.bad_rails()
        if isinstance(power, Power):
            bad_rail = bad_rails[0] if bad_rails else ""
            power.drive(elapsed_ms, self.faults, self.mains.fans_stand_still, bad_rail)
        if board.switch:
            board.switch.tick(elapsed_ms, power.may_be_on("switch_core"), power.holds_reset)
            board.switch.report(
                self.faults, lambda part: power.runs(part) and part not in bad_rails
            )
        self._report_faults(elapsed_ms)
        self._record(elapsed_ms)
        self.preferences.budget.refill(elapsed_ms)
        board.latches.store(elapsed_ms)

    def _read(self, elapsed_ms: int, hurried: bool) -> None:
        """THERM_OVERT# first and PWR_OK last: a later reading can then excuse an earlier one."""
        board = self.board
        board.interlock.sample()
        for bus in board.buses.values():
            bus.begin_tick()
        for probe in self._probes:
            probe.poll(elapsed_ms)
        self._read_slow_chips(elapsed_ms, 0 if hurried else (len(self._slow) + 1) // 2)
        for check in board.plausibility.values():
            check.update(elapsed_ms)
        for fan in board.fans.values():
            fan.measure(elapsed_ms)
        self.mains.update(elapsed_ms)
        if isinstance(board.power, Power):
            board.power.sense(elapsed_ms, self.faults, self.mains.measured)
        for meter in board.meters:
            meter.update(elapsed_ms)

    def _read_slow_chips(self, elapsed_ms: int, turns: int) -> None:
        """Fewer have their turn if chips that stretch the clock have used up the time."""
        slow, read, began = self._slow, 0, hal.Stopwatch()
        for probe in slow:
            if read < turns and began.elapsed_ms() < _SLOW_CHIPS_MS:
                probe.poll(elapsed_ms)
                read += 1
            else:
                probe.sit_out(elapsed_ms)
        for _ in range(read):
            slow.append(slow.pop(0))

    def _cool(self, elapsed_ms: int) -> None:
        board, powered = self.board, self.mains.fans_powered()
        emergency = board.power.stray
        # Tests begin together or wait, or crossed tach wires would show each the other's steps.
        may_test = True
        for fan in board.fans.values():
            may_test = may_test and fan.check.test is None
        for fan in board.fans.values():
            fan.judge(elapsed_ms, powered, may_test)
            emergency = emergency or fan.failed
        too_hot = False
        for zone in board.zones.values():
            doubted = emergency
            for gpu in zone.gpus:
                doubted = doubted or board.plausibility[gpu].doubted
            zone.update(elapsed_ms, doubted)
            too_hot = too_hot or zone.too_hot
        self._crossing.update(elapsed_ms)
        if too_hot:  # its air may come from any fan
            for zone in board.zones.values():
                zone.failsafe = True
        if self.job:
            self.job.step(elapsed_ms)
        for fan in board.fans.values():
            fan.drive(elapsed_ms, powered is False and board.power.state != "starting")

    def _report_faults(self, elapsed_ms: int) -> None:
        board, faults = self.board, self.faults
        for part in self._parts:
            self._running.update(part, board.power.runs(part), elapsed_ms)
        for name, bus in board.buses.items():
            if bus.stuck:
                faults.observe("board", "bus-stuck", CRITICAL, name)
        for probe in board.probes:
            if probe.error:
                probe.report(faults, board.power.supplies(probe.part))
        for probe in self._slow:
            awaited = not probe.has_answered and board.power.runs(probe.part)
            awaited = awaited and not board.power.holds_reset
            if self._silent.update(probe.part, awaited, elapsed_ms):
                faults.observe(probe.part, "sensor-absent", WARNING, probe.chip)
        for zone in board.zones.values():
            if zone.troubled:
                zone.report(faults, self._running.reached)
        for check in board.plausibility.values():
            if check.doubted:
                check.report(faults)
        self._crossing.report(faults)
        for fan in board.fans.values():
            fan.report(faults)
        if self._lost_ms > 0:
            self._lost_ms -= elapsed_ms
            for part, detail in self._lost.items():
                faults.observe(part, "gpu-lost", CRITICAL, detail)
        if board.problem:
            faults.observe("board", board.problem[0], CRITICAL, board.problem[1])
        if problem := self.preferences.settings.problem:
            faults.observe("board", "settings-invalid", WARNING, problem)
        if self.recorder.failed:
            faults.observe("board", "flash-failed", WARNING, "a recording")
        board.latches.report(faults)
        faults.settle(elapsed_ms)

    def _record(self, elapsed_ms: int) -> None:
        self.recorder.sample(elapsed_ms)
        for event in self.faults.begun:
            _, at_ms, _, kind, severity, detail, _ = event
            # The first tick's latches are those of an earlier boot.
            has_history = at_ms > (0 if detail.endswith(LATCHED) else _WORTH_RECORDING_MS)
            if has_history and (severity == CRITICAL or kind == "rail-sag"):
                status = {part: chip.status for part, chip in self.board.converters if chip.status}
                self.recorder.trigger(event, severity == CRITICAL, status)

    def hear_of_lost_gpus(self, request: "dict[str, Any]") -> None:
        """Only the host can see a GPU leave its bus. It says so for as long as that lasts."""
        lost = {part: str(detail)[:48] for part, detail in request["lost"].items()}
        if any(
            part != "board" and part not in self._parts and part not in self.board.gpus
            for part in lost
        ):
            raise ValueError("no such GPU")
        self._lost, self._lost_ms = lost, _LOST_GPU_MS

    def clear_latches(self) -> None:
        from sxmfw.power.requests import release_latch  # rare, and the heap is small

        board, latches = self.board, self.board.latches
        for zone in board.zones.values():
            for source in zone.sources:
                if self._protection.must_power_down(source) and source.part in latches.causes:
                    raise RefusedError(BUSY, f"{source.sensor} is still too hot; let it cool")
        self._crossing.forget()
        if latches.causes or latches.unreadable:
            self.preferences.budget.spend()
            if isinstance(board.power, Power):
                release_latch(board.power)
            latches.clear(self.faults)
        for _, converter in board.converters:
            converter.restart_if_off()
        if isinstance(board.power, Power):
            board.power.retry()

    def start_job(self, name: str, fans: "list[Fan]", force: bool) -> None:
        from sxmfw.tasks.jobs import start  # rare, and the heap is small

        if self.job and self.job.running:
            raise RefusedError(BUSY, f"the board is busy with {self.job.name}")
        self.job = start(self, name, fans, force)

    def stop_job(self) -> None:
        if self.job:
            self.job.end("cancelled", "")
