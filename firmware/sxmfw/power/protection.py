"""Every rule that cuts power. docs/safety.md gives them in words."""

from sxmfw.common.timers import HeldFor
from sxmfw.faults.table import CRITICAL
from sxmfw.power.control import Power
from sxmfw.power.rails import TRIPS, UP_MV, report_converter, report_sag
from sxmfw.sensing.probes import highest
from sxmproto.heating import IDLE_MW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.board import Board
    from sxmfw.cooling.temperatures import Source
    from sxmfw.faults.table import FaultLog
    from sxmfw.power.mains import Mains

_BLIND_MS = 10_000
_WARM = 60_000
_OVERT_VALID_AFTER_MS = 500  # an unpowered GPU may hold the line low, and needs time to let go
_METER_RECOVERS_MS = 400
_POWERED_MA = 1000
_CUT_TAKES_MS = 2000  # for a rail's capacitors to drain


class Protection:
    def __init__(self, board: "Board", faults: "FaultLog", mains: "Mains") -> None:
        self._board = board
        self._faults = faults
        self._mains = mains
        parts = set(board.interlock.parts) | set(board.gpus)
        self._voltages = {part: board.readings_of(part + ".voltage") for part in parts}
        sources = [source for zone in board.zones.values() for source in zone.sources]
        watched = {gpu: each for zone in board.zones.values() for gpu, each in zone.gpus.items()}
        self._temperatures = {gpu: watched.get(gpu, []) for gpu in board.gpus}
        self._fans = {gpu: board.fans_of(gpu) for gpu in board.gpus}
        self._watts = {gpu: board.readings_of(gpu + ".power") for gpu in board.gpus}
        self._sources = sources
        self._rail_is_up: dict[str, bool | None] = {}
        self._blind = HeldFor(_BLIND_MS)
        self._running = HeldFor(_OVERT_VALID_AFTER_MS)
        self._overt_low = HeldFor(_METER_RECOVERS_MS)
        self._uncut = HeldFor(_CUT_TAKES_MS)

    def bad_rails(self) -> list[str]:
        """The parts that are switched on, and known not to be up."""
        board = self._board
        down = [part for part, chip in board.converters if chip.off or chip.out_of_regulation]
        down += [gpu for gpu in board.gpus if self._rail_is_up[gpu] is False]
        return [part for part in down if board.power.may_be_on(part)]

    def update(self, elapsed_ms: int) -> None:
        for part, voltages in self._voltages.items():
            millivolts = highest(voltages)
            self._rail_is_up[part] = None if millivolts is None else millivolts >= UP_MV
        self._watch_overt(elapsed_ms)
        self._watch_rails()
        for source in self._sources:
            if self.must_power_down(source) and self._board.power.may_be_on(source.part):
                self._cut(source.part, "overtemperature", source.reached(source.power_down))
        board = self._board
        for gpu, temperatures in self._temperatures.items():
            blind = board.power.may_be_on(gpu)
            for source in temperatures:
                blind = blind and not source.shows_it_is_safe
            blind = self._blind.update(gpu, blind, elapsed_ms)
            if self._has_no_air(gpu):
                self._handle_no_air(gpu, blind)
            # A shorted MOSFET ignores its enable, and leaves only the supply to cut.
            uncut = gpu in board.latches.causes and self._rail_is_up[gpu] is True
            if self._uncut.update(gpu, uncut, elapsed_ms) and isinstance(board.power, Power):
                board.power.escalate(f"{gpu} still has 12 V")

    def must_power_down(self, source: "Source") -> bool:
        """A feed whose watts are not the part's own may be another GPU's, and cuts nothing."""
        if source.fed_power_down and not self._board.plausibility[source.part].feed_disagrees:
            return True
        return source.measured_power_down

    def _cut(self, part: str, kind: str, detail: str, supply: bool = False) -> None:
        power = self._board.power
        if isinstance(power, Power):
            power.cut(part, kind, detail, supply)
            return
        self._faults.observe(part, kind, CRITICAL, detail)
        if kind in ("overtemperature", "cooling-lost"):  # a trip or a fuse has cut it already
            self._ask_for_a_cut(part)

    def _ask_for_a_cut(self, part: str) -> None:
        self._faults.observe(part, "cannot-cut-power", CRITICAL, "it has no power control")

    def _watch_overt(self, elapsed_ms: int) -> None:
        board = self._board
        interlock, power = board.interlock, board.power
        if interlock.tripped and not board.latches.supply:
            # Lines that fell after the first one did so because the supply went.
            fell = [part for part in interlock.fell if power.may_be_on(part)]
            if fell:
                self._cut(fell[0], "overtemperature", "THERM_OVERT#", supply=True)
            elif interlock.tripped_unseen:
                self._cut("board", "overtemperature", "the hardware latch was found set")
        for part in interlock.parts:
            up = self._rail_is_up[part]
            runs = power.runs(part) and (power.supply is True if up is None else up)
            valid = self._running.update(part, runs, elapsed_ms)
            low = valid and part in interlock.low and not interlock.tripped
            # A GPU that has just lost its power holds the line low too. If its meter does not
            # rule that out in this tick, a few more are allowed for a trip or a fuse to show.
            lasts = self._overt_low.update(part, low, elapsed_ms)
            if low and (lasts or not self._may_be_unpowered(part)):
                self._cut(part, "overtemperature", "THERM_OVERT#")

    def _may_be_unpowered(self, part: str) -> bool:
        currents = self._board.readings_of(part + ".current")
        return bool(currents) and (highest(currents) or 0) < _POWERED_MA

    def _watch_rails(self) -> None:
        board, faults = self._board, self._faults
        power = board.power
        if power.supply or (power.supply is None and self._mains.measured):
            report_sag(faults, self._mains.millivolts)
        for part, converter in board.converters:
            troubled = converter.status or converter.off or converter.out_of_regulation
            if troubled and power.supplies(part):
                report_converter(faults, part, converter)
                for kind in converter.faults:
                    if kind in TRIPS:
                        self._cut(part, kind, "output off" if converter.off else "")
        for fuse in board.fuses:
            latched_for = board.latches.causes.get(fuse.part, (None,))[0]
            fuse.update(faults, power.supplies(fuse.part), latched_for)
            if fuse.state == "blown" and not latched_for:
                self._cut(fuse.part, "fuse-blown", fuse.evidence)

    def _has_no_air(self, gpu: str) -> bool:
        fans = self._fans[gpu]
        for fan in fans:
            if not (fan.failed and fan.failure_confirmed):
                return False
        return bool(fans)

    def _handle_no_air(self, gpu: str, blind: bool) -> None:
        """A board that can cut waits for `power_down`. On another, the user needs that time."""
        if blind:
            self._cut(gpu, "cooling-lost", ", ".join(sorted(fan.name for fan in self._fans[gpu])))
        elif not isinstance(self._board.power, Power):
            loaded = (highest(self._watts[gpu]) or 0) > IDLE_MW
            sources = [each for each in self._temperatures[gpu] if each.value is not None]
            if loaded or any(each.on_die_scale() >= _WARM for each in sources):
                self._ask_for_a_cut(gpu)
