"""One temperature of a part, judged against its three levels: warning, critical, power-down."""

from sxmfw.common.readings import highest
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import cooling as reasons
from sxmproto.filters import low_pass, scale

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.errors import Reason
    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading
    from sxmfw.faults.table import FaultTable
    from sxmproto.plan.cooling import LevelsRow

HYSTERESIS = 5000
_WARNING_HYSTERESIS = 2000
_HOT_AFTER_LOSS_MS = 60_000  # a GPU that overheats may stop answering, and is no cooler for it
_LASTS_MS = 300
_LOST_AFTER_TICKS = 3
_FED_POWER_DOWN_LASTS_MS = 5000
_SMOOTHING_MS = 5000
_NOT_NOISE = 4000  # a change this large is followed at once
_WARNING, _CRITICAL, _MEASURED_POWER_DOWN, _FED_POWER_DOWN = 0, 1, 2, 3


class Threshold:
    """A level counts as passed only in a second sample, however long the first stays current."""

    def __init__(
        self, readings: "tuple[Reading, ...]", level: int, hysteresis: int, lasts_ms: int
    ) -> None:
        self.passed = False
        self.over_ms: int | None = None
        self._readings = readings
        self._level = level
        self._hysteresis = hysteresis
        self._lasts_ms = lasts_ms

    def update(self, elapsed_ms: int) -> bool:
        """Returns False in a gap, which neither confirms a sample nor refutes it."""
        value = highest(self._readings)
        if value is None:
            return False
        if value < self._level - (self._hysteresis if self.passed else 0):
            self.over_ms, self.passed = None, False
        elif self.over_ms is None:
            self.over_ms = 0
        elif not self.passed:
            self.over_ms = min(self.over_ms + elapsed_ms, self._lasts_ms)
            self.passed = self.over_ms == self._lasts_ms and self._has_new_sample_over()
        return self.passed

    def _has_new_sample_over(self) -> bool:
        for reading in self._readings:
            if reading.fresh and (reading.value or 0) >= self._level:
                return True
        return False


class Source:
    """A temperature that a zone follows. If several chips give it, the highest counts.

    An unbound reading may be another GPU's. So it steers the fans, and raises no fault.
    """

    # These take no heap until the source has been warm.
    too_hot = False  # from the first sample on, since it only calls for air
    warm = overheated = must_power_down = False  # these have lasted
    feed_disagrees = False  # the feed's watts are not the part's, so it cuts no power
    _hot_ms = 0

    def __init__(
        self,
        sensor: str,
        part: "Part",
        required: bool,
        readings: "tuple[tuple[Reading, ...], tuple[Reading, ...], tuple[Reading, ...]]",
        levels: "LevelsRow",
    ) -> None:
        """The readings are those measured on the board, those fed, and those fed unbound."""
        measured, fed, unbound = readings
        self.sensor = sensor
        self.part = part
        self.required = required
        self.warning, self.critical, self.power_down, self._stretch_from, self._stretch = levels
        self.readings = measured + fed + unbound
        self.measured_count, self.bound_count = len(measured), len(measured) + len(fed)
        self.value: int | None = None
        self.has_changed = False  # it has come, gone or crossed a level
        self._smoothed = 0
        self.thresholds: list[Threshold] | None = None  # only while it is warm

    def update(self, value: int | None, elapsed_ms: int) -> bool:
        """Call for a new value, and in every tick while it has `thresholds`.

        Returns True if it has jumped or `has_changed`, so that its zone must act at once.
        """
        self.has_changed = (value is None) != (self.value is None)
        self.value = value
        is_warm = self.thresholds or (value is not None and value >= self.warning)
        if is_warm and self._judge_levels(elapsed_ms):
            self.has_changed = True
        if value is None or -_NOT_NOISE < value - self._smoothed < _NOT_NOISE:
            return self.has_changed
        self._smoothed = value
        return True

    def _judge_levels(self, elapsed_ms: int) -> bool:
        """Returns True if it has crossed one."""
        was_too_hot, was_warm = self.too_hot, self.warm
        if self.value is None:
            self._hot_ms = max(0, self._hot_ms - elapsed_ms)
            self.too_hot = self._hot_ms > 0
        else:
            self.too_hot = self.value >= self.critical - (HYSTERESIS if self.too_hot else 0)
            self._hot_ms = _HOT_AFTER_LOSS_MS if self.too_hot else 0
        self._update_thresholds(elapsed_ms)
        return self.too_hot != was_too_hot or self.warm != was_warm

    def _update_thresholds(self, elapsed_ms: int) -> None:
        thresholds = self.thresholds = self.thresholds or self._new_thresholds()
        self.warm = thresholds[_WARNING].update(elapsed_ms)
        thresholds[_CRITICAL].update(elapsed_ms)
        self.overheated = self.too_hot and thresholds[_CRITICAL].passed
        by_feed = thresholds[_FED_POWER_DOWN].update(elapsed_ms) and not self.feed_disagrees
        self.must_power_down = thresholds[_MEASURED_POWER_DOWN].update(elapsed_ms) or by_feed
        value = self.value
        is_cool = value is None or (value < self.warning and thresholds[_WARNING].over_ms is None)
        if is_cool and not self.too_hot:
            self.thresholds = None

    def _new_thresholds(self) -> list[Threshold]:
        bound = self.readings[: self.bound_count]
        return [
            Threshold(bound, self.warning, _WARNING_HYSTERESIS, _LASTS_MS),
            Threshold(bound, self.critical, HYSTERESIS, _LASTS_MS),
            Threshold(bound[: self.measured_count], self.power_down, 0, _LASTS_MS),
            Threshold(bound[self.measured_count :], self.power_down, 0, _FED_POWER_DOWN_LASTS_MS),
        ]

    def shows_it_is_safe(self) -> bool:
        """True if the part has a temperature of its own, or no unbound GPU is in danger."""
        if self.value is None:
            return False
        if self.value < self.power_down:
            return True
        return highest(self.readings[: self.bound_count]) is not None

    def smooth(self, elapsed_ms: int) -> None:
        if self.value is not None and self.value != self._smoothed:
            self._smoothed = low_pass(self._smoothed, self.value, elapsed_ms, _SMOOTHING_MS)

    def on_die_scale(self) -> int:
        """The smoothed value, stretched if the sensor reads under the die."""
        over = self._smoothed - self._stretch_from
        return self._stretch_from + scale(over, self._stretch) if over > 0 else self._smoothed

    def reached(self, level: int) -> "Reason":
        return reasons.REACHED, self.sensor, level

    def report(self, faults: "FaultTable") -> None:
        if self.overheated:
            faults.observe(self.part.name, kinds.OVERTEMPERATURE, self.reached(self.critical))
        elif self.warm:
            faults.observe(self.part.name, kinds.TEMPERATURE_HIGH, self.reached(self.warning))

    def report_lost(self, faults: "FaultTable") -> None:
        if not self._is_withheld():  # which is a fault of its own
            kind = kinds.SENSOR_LOST if self.measured_count else kinds.FEED_LOST
            faults.observe(self.part.name, kind, self.sensor, _LOST_AFTER_TICKS)

    def _is_withheld(self) -> bool:
        for reading in self.readings:
            if reading.implausible:
                return True
        return False
