"""One temperature of a part, judged against its three levels: warning, critical, power-down."""

from sxmfw.common.readings import highest
from sxmfw.cooling.control import between
from sxmproto.catalogue import faults as kinds
from sxmproto.filters import low_pass

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.readings import Reading
    from sxmfw.faults.table import FaultTable

HYSTERESIS = 5000

# The V100's highest operating temperatures.
GPU_CRITICAL = {"temperature": 83_000, "memory_temperature": 85_000}
_DIE_CRITICAL = GPU_CRITICAL["temperature"]
_IDLE = 40_000  # about where an idle die and its heatsink agree
# A die slows itself at 87 degrees and asserts THERM_OVERT# at 90. The others are a judgement.
_POWER_DOWN = {"temperature": 88_000, "memory_temperature": 90_000, "heatsink_temperature": 72_000}
_WARNING_UNDER_CRITICAL = 3000
_WARNING_HYSTERESIS = 2000
_HOT_AFTER_LOSS_MS = 60_000  # a GPU that overheats may stop answering, and is no cooler for it
_LASTS_MS = 300
_FED_POWER_DOWN_LASTS_MS = 5000
_SMOOTHING_MS = 5000
_NOT_NOISE = 4000  # a change this large is followed at once


class Threshold:
    """A level counts as passed only in a second sample, however long the first stays current."""

    def __init__(
        self, readings: "list[Reading]", level: int, hysteresis: int, lasts_ms: int
    ) -> None:
        self.passed = False
        self.over_ms: int | None = None
        self._readings = readings
        self._level = level
        self._hysteresis = hysteresis
        self._lasts_ms = lasts_ms

    def update(self, elapsed_ms: int) -> bool:
        """Returns False in a gap, which neither confirms a sample nor refutes it."""
        value, level = highest(self._readings), self._level
        if value is None:
            return False
        if value < level - (self._hysteresis if self.passed else 0):
            self.over_ms, self.passed = None, False
        elif self.over_ms is None:
            self.over_ms = 0
        elif not self.passed:
            self.over_ms = min(self.over_ms + elapsed_ms, self._lasts_ms)
            self.passed = self.over_ms == self._lasts_ms and any(
                each.fresh and (each.value or 0) >= level for each in self._readings
            )
        return self.passed


class Source:
    """If several chips give the temperature, the highest counts.

    The `unbound` reading may be another GPU's. So it steers the fans, and raises no fault.
    """

    def __init__(
        self,
        readings: "list[Reading]",
        unbound: "list[Reading]",
        required: bool,
        critical: int,
        warning: int,
        power_down: int,
    ) -> None:
        """A level of 0 takes its default."""
        self.sensor = readings[0].sensor
        self.part, quantity = self.sensor.split(".")
        self.required = required
        self.critical = critical
        self.warning = warning or critical - _WARNING_UNDER_CRITICAL
        self.power_down = power_down or max(_POWER_DOWN[quantity], critical + HYSTERESIS)
        if not _IDLE < critical < self.power_down:
            raise ValueError("a critical temperature must be over 40, and under power_down")
        self.value: int | None = None
        self.smoothed = 0
        self.readings = readings
        self.chips = [reading for reading in readings if reading.source != "host"]
        self.too_hot = False  # from the first sample on: it calls for air
        self.warm = self.overheated = False  # these have lasted: they are faults
        self.measured_power_down = self.fed_power_down = False
        self._steering = readings + unbound
        self._hot_ms = 0
        self._thresholds: list[Threshold] = []  # only while it is warm, to spare the heap

    def update(self, elapsed_ms: int) -> None:
        value = self.value = highest(self._steering)
        if self._thresholds or (value is not None and value >= self.warning):
            self._judge_levels(value, elapsed_ms)
        if value is not None:
            smoothed = self.smoothed
            if -_NOT_NOISE < value - smoothed < _NOT_NOISE:
                value = low_pass(smoothed, value, elapsed_ms, _SMOOTHING_MS)
            self.smoothed = value

    def _judge_levels(self, value: int | None, elapsed_ms: int) -> None:
        if value is None:
            self._hot_ms = max(0, self._hot_ms - elapsed_ms)
            self.too_hot = self._hot_ms > 0
        else:
            self.too_hot = value >= self.critical - (HYSTERESIS if self.too_hot else 0)
            self._hot_ms = _HOT_AFTER_LOSS_MS if self.too_hot else 0
        self._thresholds = self._thresholds or self._new_thresholds()
        warning, critical, measured_limit, fed_limit = self._thresholds
        self.warm = warning.update(elapsed_ms)
        critical.update(elapsed_ms)
        self.overheated = self.too_hot and critical.passed
        self.measured_power_down = measured_limit.update(elapsed_ms)
        self.fed_power_down = fed_limit.update(elapsed_ms)
        if not self.too_hot and (value is None or warning.over_ms is None):
            self._thresholds = []

    def _new_thresholds(self) -> list[Threshold]:
        fed = [reading for reading in self.readings if reading.source == "host"]
        return [
            Threshold(self.readings, self.warning, _WARNING_HYSTERESIS, _LASTS_MS),
            Threshold(self.readings, self.critical, HYSTERESIS, _LASTS_MS),
            Threshold(self.chips, self.power_down, 0, _LASTS_MS),
            Threshold(fed, self.power_down, 0, _FED_POWER_DOWN_LASTS_MS),
        ]

    @property
    def shows_it_is_safe(self) -> bool:
        """True if the part has a temperature of its own, or no unbound GPU is in danger."""
        value = self.value
        return value is not None and (value < self.power_down or highest(self.readings) is not None)

    def on_die_scale(self) -> int:
        """Stretches a sensor that reads under the die, so that one curve serves them both."""
        if self.smoothed <= _IDLE or self.critical >= _DIE_CRITICAL:
            return self.smoothed
        return between(self.smoothed, _IDLE, _IDLE, self.critical, _DIE_CRITICAL)

    def reached(self, level: int) -> str:
        return f"{self.sensor} reached {level / 1000:g} C"

    def report(self, faults: "FaultTable") -> None:
        if self.overheated:
            faults.observe(self.part, kinds.OVERTEMPERATURE, self.reached(self.critical))
        elif self.warm:
            faults.observe(self.part, kinds.TEMPERATURE_HIGH, self.reached(self.warning))
