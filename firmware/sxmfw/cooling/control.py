"""Control laws. Temperatures, duties and watts are in thousandths."""

from sxmproto.curve import FULL_DUTY
from sxmproto.filters import low_pass
from sxmproto.heating import IDLE_MW

_HOLD_MS = 5000
_DEADBAND = 3000
_FALL_PER_MS = 2  # two points a second
_LEAK_MS_PER_STEP = 50  # a point in 50 s, so that the deadband does not keep a fan high for ever

_POWER_SMOOTHING_MS = 1000
_HEATSINK_LAG_MS = 30_000
_DUTY_PER_DEGREE_OF_LEAD = 2  # about the slope of the usual curve


def between(x: int, x0: int, y0: int, x1: int, y1: int) -> int:
    # In thousandths of the span, so that the product stays a small integer.
    return y0 + (y1 - y0) * ((x - x0) * 1000 // (x1 - x0)) // 1000


def duty_at(points: list[list[int]], temperature: int) -> int:
    """Straight lines between the points, and level beyond the ends."""
    if temperature <= points[0][0]:
        return points[0][1]
    below = points[0]
    for point in points:
        if temperature < point[0]:
            return between(temperature, below[0], below[1], point[0], point[1])
        below = point
    return below[1]


class SlowFall:
    """Follows a demand up at once, and down only after a pause, and slowly."""

    def __init__(self) -> None:
        self.duty = 0
        self._low_ms = 0

    @property
    def lagging(self) -> bool:
        return self._low_ms > 0

    def follow(self, demand: int, elapsed_ms: int) -> int:
        gap = self.duty - demand
        if gap > _DEADBAND or (gap > 0 and self._low_ms == _HOLD_MS):
            self._low_ms = min(self._low_ms + elapsed_ms, _HOLD_MS)
            fall = elapsed_ms * _FALL_PER_MS if self._low_ms == _HOLD_MS else 0
        else:
            self._low_ms = 0
            fall = elapsed_ms // _LEAK_MS_PER_STEP
        self.duty = demand + gap - fall if gap > fall else demand
        return self.duty


class Lead:
    """Feed-forward: the rise in temperature that a rise in power has yet to bring.

    It fades as the heatsink warms, so at a steady load the curve alone sets the duty.
    """

    def __init__(self, per_100_watts: int) -> None:
        self._per_100_watts = per_100_watts
        self._recent = self._absorbed = 0

    def update(self, power: int | None, elapsed_ms: int) -> int:
        if power is None:
            return 0
        power = power if power > IDLE_MW else IDLE_MW
        self._recent = low_pass(self._recent or power, power, elapsed_ms, _POWER_SMOOTHING_MS)
        self._absorbed = low_pass(self._absorbed or power, power, elapsed_ms, _HEATSINK_LAG_MS)
        ahead = self._recent - self._absorbed
        return ahead // 1000 * self._per_100_watts // 100 if ahead > 0 else 0


class Pid:
    """Gains are in thousandths of a point: per degree, per degree-second, per degree a second."""

    def __init__(self, gains: tuple[int, int, int], error: int, duty: int) -> None:
        self._gains = gains
        self._integral = duty
        self._error = error

    def demand(self, error: int, lead: int, lowest: int, lagging: bool, elapsed_ms: int) -> int:
        """`lagging`: the fans are still coming down to an earlier demand."""
        p, i, d = self._gains
        # Far under the target the error hides a new load, so the feed-forward lifts the floor.
        lowest = min(lowest + lead * _DUTY_PER_DEGREE_OF_LEAD, FULL_DUTY)
        self._integral = max(self._integral, lowest)
        slope = (error - self._error) * 1000 // elapsed_ms if elapsed_ms else 0
        self._error = error
        demand = self._integral + (p * error + d * slope) // 1000
        # Anti-windup: the integral rests while the fans cannot follow it.
        if demand < FULL_DUTY if error > 0 else demand > lowest and not lagging:
            self._integral += (i * error // 1000 * elapsed_ms + 500) // 1000
            self._integral = min(self._integral, FULL_DUTY)
        return min(max(demand, lowest), FULL_DUTY)
