"""The rules that cut power for a coolant loop: a leak, and a loop that stands still.

A stopped pump and a flow meter that shows no flow are each one witness, and either may be a loose
wire. So a cut needs both, or one of them and a die that heats or cannot be seen. A block with no
flow gains about a degree a second, which leaves no time to wait for `power_down`.
"""

from sxmfw.common.errors import RefusalError
from sxmfw.common.timers import Debounce
from sxmfw.cooling.temperatures import Threshold
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import cooling as reasons
from sxmproto.catalogue.reasons import power as power_reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.errors import Reason
    from sxmfw.cooling.gpus import CooledGpu
    from sxmfw.cooling.temperatures import Source
    from sxmfw.cooling.water.system import WaterCooling
    from sxmfw.power.protection import Power

_BOTH_AGREE_MS = 1000
_UNSEEN_MS = 10_000
_UNDER_WARNING = 5000
_RISE = 3000
_LASTS_MS = 300


class _Watch:
    """Follows one GPU for as long as the flow is in doubt."""

    def __init__(self, gpu: "CooledGpu") -> None:
        self.gpu = gpu
        self.unseen = Debounce(_UNSEEN_MS)
        self.rising: Source | None = None
        self._thresholds: dict[Source, Threshold] = {}

    def update(self, elapsed_ms: int) -> None:
        is_seen, self.rising = False, None
        for source in self.gpu.sources:
            if source.value is not None:
                is_seen = True
                if self._threshold(source, source.value).update(elapsed_ms):
                    self.rising = source
        self.unseen.update(not is_seen, elapsed_ms)

    def _threshold(self, source: "Source", value: int) -> Threshold:
        """Near its warning, and over what it was when the doubt began."""
        if source not in self._thresholds:
            level = min(max(source.warning - _UNDER_WARNING, value + _RISE), source.critical)
            self._thresholds[source] = Threshold(source.readings, level, 0, _LASTS_MS)
        return self._thresholds[source]


class WaterRule:
    def __init__(self, power: "Power", cooling: "WaterCooling") -> None:
        self._power = power
        self._cooling = cooling
        self._pumps = [fan for fan in cooling.fans if fan.is_pump]
        self._gpus = [gpu for gpu in cooling.gpus if gpu.is_water_cooled]
        sources = [source for gpu in self._gpus for source in gpu.sources]
        self._unmetered = [] if cooling.flow_meters else sources
        self._both_agree = Debounce(_BOTH_AGREE_MS)
        self._watches: list[_Watch] | None = None

    def update(self, elapsed_ms: int) -> None:
        self._cut_for_leaks()
        doubt = self._stopped_pump() or self._lost_flow() or self._hot_and_unmetered()
        if doubt:
            self._judge(doubt, elapsed_ms)
        elif self._watches is not None:
            self._watches = None
            self._both_agree.update(False, 0)

    def refuse_if_wet(self) -> None:
        for sensor in self._cooling.leak_sensors:
            if sensor.is_wet is not False:
                raise RefusalError(reasons.STILL_WET, sensor.part.name)

    def _cut_for_leaks(self) -> None:
        for sensor in self._cooling.leak_sensors:
            if sensor.is_wet:
                self._cut_supply_for(sensor.part.name)

    def _cut_supply_for(self, part: str) -> None:
        """It latches while the power is off too, so that a wet board cannot be started."""
        power = self._power
        power.faults.observe(part, kinds.LEAK)
        if not power.can_cut:
            power.faults.observe(part, kinds.CANNOT_CUT_POWER, (power_reasons.NO_OUTPUTS,))
        elif not (power.latches.supply and part in power.latches.causes):
            power.cut(part, kinds.LEAK, None, True)

    def _stopped_pump(self) -> "Reason | None":
        for pump in self._pumps:
            if pump.failed:
                return reasons.PUMP_STOPPED, pump.name
        return None

    def _lost_flow(self) -> "Reason | None":
        for meter in self._cooling.flow_meters:
            if meter.is_lost:
                return reasons.NO_FLOW, meter.part.name
        return None

    def _hot_and_unmetered(self) -> "Reason | None":
        """With no flow meter, a die at its warning is the only sign of a blocked loop."""
        for source in self._unmetered:
            if source.warm and not source.feed_disagrees:
                return reasons.NO_FLOW_METER, source.part.name
        return None

    def _judge(self, doubt: "Reason", elapsed_ms: int) -> None:
        if self._watches is None:
            self._watches = [_Watch(gpu) for gpu in self._gpus]
        if self._both_agree.update(bool(self._stopped_pump() and self._lost_flow()), elapsed_ms):
            self._cut((reasons.AND_NO_FLOW, doubt))
        for watch in self._watches:
            watch.update(elapsed_ms)
            if watch.rising:
                self._cut((reasons.AND_HEATING, doubt, watch.rising.sensor))
            elif watch.unseen.reached and watch.gpu.part.may_be_on and not self._still_flows():
                self._cut((reasons.AND_NO_TEMPERATURE, doubt, watch.gpu.part.name))

    def _still_flows(self) -> bool:
        """True if the meters contradict a pump's tach, or with no meter another pump turns."""
        if meters := self._cooling.flow_meters:
            return all(meter.flows for meter in meters)
        return any(pump.turning for pump in self._pumps)

    def _cut(self, reason: "Reason") -> None:
        for gpu in self._gpus:
            if gpu.part.may_be_on:
                self._power.cut(gpu.part.name, kinds.COOLING_LOST, reason, False)
