"""Zones: from temperatures to the duty that they ask for."""

from sxmfw.faults import CRITICAL, WARNING
from sxmfw.sensing import highest
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.faults import FaultLog
    from sxmfw.sensing import Reading

_DIE_CRITICAL = 83_000  # the V100's highest operating temperature
_IDLE = 40_000  # about where an idle die and its heatsink agree
_HYSTERESIS = 5000
_HOT_AFTER_LOSS_MS = 60_000  # a GPU that overheats may stop answering, and is no cooler for it
_LOST_AFTER_TICKS = 3


def _between(x: int, x0: int, y0: int, x1: int, y1: int) -> int:
    # In thousandths of the span, so that the product stays a small integer.
    return y0 + (y1 - y0) * ((x - x0) * 1000 // (x1 - x0)) // 1000


def duty_at(points: list[list[int]], temperature: int) -> int:
    """Straight lines between the points, and level beyond the ends."""
    if temperature <= points[0][0]:
        return points[0][1]
    for index in range(1, len(points)):
        if temperature < points[index][0]:
            (x0, y0), (x1, y1) = points[index - 1], points[index]
            return _between(temperature, x0, y0, x1, y1)
    return points[-1][1]


class Source:
    """One temperature sensor of a zone. If several chips give it, the highest counts."""

    def __init__(self, readings: "list[Reading]", required: bool, critical: int) -> None:
        if critical <= _IDLE:
            raise ValueError("a critical temperature must be over 40")
        self.sensor = readings[0].sensor
        self.part = self.sensor.split(".")[0]
        self.required = required
        self.host_fed = all(reading.source == "host" for reading in readings)
        self.value: int | None = None
        self._hot_ms = 0
        self._readings = readings
        self.critical = critical

    @property
    def too_hot(self) -> bool:
        return self._hot_ms > 0

    def update(self, elapsed_ms: int) -> None:
        self.value = highest(self._readings)
        if self.value is None:
            self._hot_ms = max(0, self._hot_ms - elapsed_ms)
        else:
            limit = self.critical - _HYSTERESIS if self.too_hot else self.critical
            self._hot_ms = _HOT_AFTER_LOSS_MS if self.value >= limit else 0

    def on_die_scale(self, value: int) -> int:
        """Stretches a sensor that reads under the die, so that one curve serves them both."""
        if value <= _IDLE or self.critical >= _DIE_CRITICAL:
            return value
        return _between(value, _IDLE, _IDLE, self.critical, _DIE_CRITICAL)


class Zone:
    def __init__(self, sources: list[Source], fans: list[str], points: list[list[int]]) -> None:
        self.fans = fans
        self.default_points = points
        self.points = points
        self.failsafe = True
        self.duty = FULL_DUTY
        self._sources = sources
        self._lost: list[Source] = []

    def update(self, elapsed_ms: int, stray_power: bool) -> None:
        """`stray_power`: a part marked as not fitted is on, and nothing watches it."""
        sources = self._sources
        for source in sources:
            source.update(elapsed_ms)
        known = [each.on_die_scale(each.value) for each in sources if each.value is not None]
        self._lost = [each for each in sources if each.required and each.value is None]
        if not known and not self._lost:  # with nothing to go by, optional sources are missed too
            self._lost = sources
        self.failsafe = stray_power or bool(self._lost) or any(each.too_hot for each in sources)
        if self.failsafe:
            self.duty = FULL_DUTY
        elif known:
            self.duty = duty_at(self.points, max(known))
        else:  # none of the zone's parts is fitted
            self.duty = self.points[0][1]

    def report(self, faults: "FaultLog", sources_due: bool) -> None:
        for source in self._sources:
            if source.too_hot:
                detail = f"{source.sensor} reached {source.critical // 1000} C"
                faults.observe(source.part, "overtemperature", CRITICAL, detail)
        if sources_due:
            for source in self._lost:
                kind = "feed-lost" if source.host_fed else "sensor-lost"
                faults.observe(source.part, kind, WARNING, source.sensor, _LOST_AFTER_TICKS)
