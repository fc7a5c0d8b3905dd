"""Every rule that cuts power. docs/safety.md gives them in words."""

from sxmfw.common.readings import highest, named
from sxmfw.common.timers import HeldFor
from sxmfw.power.control import Power
from sxmfw.power.rails import UP_MV, report_converter, report_sag
from sxmproto.catalogue import faults as kinds
from sxmproto.heating import IDLE_MW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.readings import Reading
    from sxmfw.cooling.system import Cooling
    from sxmfw.cooling.temperatures import Source
    from sxmfw.faults.latches import Latches
    from sxmfw.faults.table import FaultTable
    from sxmfw.power.control import Unmanaged
    from sxmfw.power.interlock import Interlock
    from sxmfw.power.mains import Mains
    from sxmfw.power.rails import Fuse
    from sxmfw.sensing.sensors import Sensors

_BLIND_MS = 10_000
_WARM = 60_000
_OVERT_VALID_AFTER_MS = 500  # an unpowered GPU may hold the line low, and needs time to let go
_METER_RECOVERS_MS = 400
_POWERED_MA = 1000
_CUT_TAKES_MS = 2000  # for a rail's capacitors to drain


class Protection:
    def __init__(
        self,
        power: "Power | Unmanaged",
        interlock: "Interlock",
        fuses: "list[Fuse]",
        mains: "Mains",
        readings: "list[Reading]",
        sensors: "Sensors",
        cooling: "Cooling",
        latches: "Latches",
    ) -> None:
        self._power, self._interlock, self._fuses, self._mains = power, interlock, fuses, mains
        self._readings, self._converters, self._latches = readings, sensors.converters, latches
        self._gpus = {gpu.part.name: gpu for gpu in cooling.gpus}
        parts = set(interlock.parts) | set(self._gpus)
        self._voltages = {part: named(readings, part + ".voltage") for part in parts}
        self._temperatures = {name: gpu.sources for name, gpu in self._gpus.items()}
        self._fans = {name: gpu.fans for name, gpu in self._gpus.items()}
        self._watts = {gpu: named(readings, gpu + ".power") for gpu in self._gpus}
        self._sources = cooling.sources
        self._rail_is_up: dict[str, bool | None] = {}
        self._blind = HeldFor(_BLIND_MS)
        self._running = HeldFor(_OVERT_VALID_AFTER_MS)
        self._overt_low = HeldFor(_METER_RECOVERS_MS)
        self._uncut = HeldFor(_CUT_TAKES_MS)

    def bad_rails(self) -> list[str]:
        """The parts that are switched on, and known not to be up."""
        down = [chip.part.name for chip in self._converters if chip.off or chip.out_of_regulation]
        down += [gpu for gpu in self._gpus if self._rail_is_up[gpu] is False]
        return [part for part in down if self._power.may_be_on(part)]

    def update(self, elapsed_ms: int, faults: "FaultTable") -> None:
        self._faults = faults
        for part, voltages in self._voltages.items():
            millivolts = highest(voltages)
            self._rail_is_up[part] = None if millivolts is None else millivolts >= UP_MV
        self._watch_overt(elapsed_ms)
        self._watch_rails()
        for source in self._sources:
            if self.must_power_down(source) and self._power.may_be_on(source.part):
                self._cut(source.part, kinds.OVERTEMPERATURE, source.reached(source.power_down))
        for gpu, temperatures in self._temperatures.items():
            blind = self._power.may_be_on(gpu)
            for source in temperatures:
                blind = blind and not source.shows_it_is_safe
            blind = self._blind.update(gpu, blind, elapsed_ms)
            if self._has_no_air(gpu):
                self._handle_no_air(gpu, blind)
            # A shorted MOSFET ignores its enable, and leaves only the supply to cut.
            uncut = gpu in self._latches.causes and self._rail_is_up[gpu] is True
            if self._uncut.update(gpu, uncut, elapsed_ms) and isinstance(self._power, Power):
                self._power.escalate(f"{gpu} still has 12 V")

    def must_power_down(self, source: "Source") -> bool:
        """A feed whose watts are not the part's own may be another GPU's, and cuts nothing."""
        if source.fed_power_down and not self._gpus[source.part].check.feed_disagrees:
            return True
        return source.measured_power_down

    def _cut(self, part: str, kind: int, detail: str, supply: bool = False) -> None:
        power = self._power
        if isinstance(power, Power):
            power.cut(part, kind, detail, supply)
            return
        self._faults.observe(part, kind, detail)
        if kind in (
            kinds.OVERTEMPERATURE,
            kinds.COOLING_LOST,
        ):  # a trip or a fuse has cut it already
            self._ask_for_a_cut(part)

    def _ask_for_a_cut(self, part: str) -> None:
        self._faults.observe(part, kinds.CANNOT_CUT_POWER, "it has no power control")

    def _watch_overt(self, elapsed_ms: int) -> None:
        interlock, power = self._interlock, self._power
        if interlock.tripped and not self._latches.supply:
            # Lines that fell after the first one did so because the supply went.
            fell = [part for part in interlock.fell if power.may_be_on(part)]
            if fell:
                self._cut(fell[0], kinds.OVERTEMPERATURE, "THERM_OVERT#", supply=True)
            elif interlock.tripped_unseen:
                self._cut("board", kinds.OVERTEMPERATURE, "the hardware latch was found set")
        for part in interlock.parts:
            up = self._rail_is_up[part]
            runs = power.runs(part) and (power.supply is True if up is None else up)
            valid = self._running.update(part, runs, elapsed_ms)
            low = valid and part in interlock.low and not interlock.tripped
            # A GPU that has just lost its power holds the line low too. If its meter does not
            # rule that out in this tick, a few more are allowed for a trip or a fuse to show.
            lasts = self._overt_low.update(part, low, elapsed_ms)
            if low and (lasts or not self._may_be_unpowered(part)):
                self._cut(part, kinds.OVERTEMPERATURE, "THERM_OVERT#")

    def _may_be_unpowered(self, part: str) -> bool:
        currents = named(self._readings, part + ".current")
        return bool(currents) and (highest(currents) or 0) < _POWERED_MA

    def _watch_rails(self) -> None:
        faults = self._faults
        power = self._power
        if power.supply or (power.supply is None and self._mains.measured):
            report_sag(faults, self._mains.millivolts)
        for converter in self._converters:
            owner = converter.part
            part = owner.name
            troubled = converter.status or converter.off or converter.out_of_regulation
            if troubled and power.supplies(part):
                report_converter(faults, part, converter)
                for kind in converter.faults:
                    if kind in kinds.TRIPS:
                        self._cut(part, kind, "output off" if converter.off else "")
        for fuse in self._fuses:
            latched_for = self._latches.causes.get(fuse.part, (None,))[0]
            fuse.update(faults, power.supplies(fuse.part), latched_for)
            if fuse.state == "blown" and not latched_for:
                self._cut(fuse.part, kinds.FUSE_BLOWN, fuse.evidence)

    def _has_no_air(self, gpu: str) -> bool:
        fans = self._fans[gpu]
        for fan in fans:
            if not (fan.failed and fan.failure_confirmed):
                return False
        return bool(fans)

    def _handle_no_air(self, gpu: str, blind: bool) -> None:
        """A board that can cut waits for `power_down`. On another, the user needs that time."""
        if blind:
            self._cut(
                gpu, kinds.COOLING_LOST, ", ".join(sorted(fan.name for fan in self._fans[gpu]))
            )
        elif not isinstance(self._power, Power):
            loaded = (highest(self._watts[gpu]) or 0) > IDLE_MW
            sources = [each for each in self._temperatures[gpu] if each.value is not None]
            if loaded or any(each.on_die_scale() >= _WARM for each in sources):
                self._ask_for_a_cut(gpu)
