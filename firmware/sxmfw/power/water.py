"""The rules that cut power for a coolant loop: a leak, and a loop that stands still.

A stopped pump and a flow meter that shows no flow are each one witness, and either may be a loose
wire. So a cut needs both, or one of them and a die that heats, cannot be seen, or is frozen. A
block with no flow gains about a degree a second, which leaves no time to wait for `power_down`.
"""

from sxmfw.common.errors import RefusalError
from sxmfw.common.readings import highest
from sxmfw.common.timers import Debounce
from sxmfw.cooling.temperatures import Threshold
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import cooling as reasons
from sxmproto.catalogue.reasons import power as power_reasons
from sxmproto.telemetry import LARGEST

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
_WINDOW_MS = 3000  # it spans several feeds, and a fed temperature lags its watts by less
_STEP_MW = 100_000  # even the flattest die moves by 1.5 degrees with this


class _FrozenFeed:
    """Finds fed temperatures that have not changed at all, though the GPU's watts have.

    Under a steady load, a frozen feed looks like a healthy GPU. But a GPU with no flow soon
    throttles itself, and its watts then fall. A level of watts counts once a whole window has held
    it, so a wild sample is no step. One change of a temperature shows that the feed is alive.
    """

    def __init__(self, gpu: "CooledGpu") -> None:
        self.is_frozen = False
        self._gpu = gpu
        self._first: dict[Source, int] = {}
        self._is_alive = any(source.measured_count for source in gpu.sources)
        self._window: list[int] = []
        self._window_ms = self._highest_held = 0
        self._lowest_held = LARGEST

    def update(self, elapsed_ms: int) -> None:
        milliwatts = None if self._is_alive else self._gpu.power()
        if milliwatts is None or not self._shows_the_first_temperatures():
            self.is_frozen = False
            return
        self._window.append(milliwatts)
        self._window_ms += elapsed_ms
        if self._window_ms >= _WINDOW_MS:
            self._highest_held = max(self._highest_held, min(self._window))
            self._lowest_held = min(self._lowest_held, max(self._window))
            self.is_frozen = self._highest_held - self._lowest_held >= _STEP_MW
            self._window, self._window_ms = [], 0

    def _shows_the_first_temperatures(self) -> bool:
        """Returns False in a gap of the feed too, which proves nothing either way."""
        is_seen = False
        for source in self._gpu.sources:
            # An unbound reading may be another GPU's, and so need not follow this one's watts.
            value = highest(source.readings[: source.bound_count])
            if value is not None:
                is_seen = True
                if self._first.setdefault(source, value) != value:
                    self._is_alive = True
        return is_seen and not self._is_alive


class _Watch:
    """Follows one GPU for as long as the flow is in doubt."""

    def __init__(self, gpu: "CooledGpu") -> None:
        self.gpu = gpu
        self.unseen = Debounce(_UNSEEN_MS)
        self.feed = _FrozenFeed(gpu)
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
        self.feed.update(elapsed_ms)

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
            elif watch.feed.is_frozen and not self._still_flows():
                self._cut((reasons.AND_FROZEN, doubt, watch.gpu.part.name))

    def _still_flows(self) -> bool:
        """True if the meters contradict a pump's tach, or with no meter another pump turns."""
        if meters := self._cooling.flow_meters:
            return all(meter.flows for meter in meters)
        return any(pump.turning for pump in self._pumps)

    def _cut(self, reason: "Reason") -> None:
        for gpu in self._gpus:
            if gpu.part.may_be_on:
                self._power.cut(gpu.part.name, kinds.COOLING_LOST, reason, False)
