"""Which speeds are believable for a fan at its duty, going by the best that it has done.

Speeds are in thousandths of an rpm. The margins are a judgement, and wide: fans are not linear.
"""

from sxmproto.curve import FULL_DUTY
from sxmproto.filters import low_pass

_LOWEST_TOP = 1_000_000  # of any fan that could cool a GPU
_USUAL_HIGHEST_TOP = 20_000_000  # a faster fan must first show that it follows its duty
_SAMPLE_MS = 1000
_STEADY_SAMPLES = 2
_SAME_DUTY = 3000
_TACH_STEP = 60_000
_MUCH_MORE_DUTY = 40_000


def _lowest(speed: int, at_duty: int, duty: int) -> int:
    """Half of `speed` at the same duty, and less than in proportion under it."""
    share = 100 if duty >= at_duty else duty * 100 // at_duty
    return speed // 1000 * share * (200 + 3 * share) // 100


class SpeedRange:
    def __init__(self, spin_up_ms: int) -> None:
        self.lowest = 0
        self.highest = _USUAL_HIGHEST_TOP
        self.unexpected = False  # it has jumped, or has not followed a large rise in duty
        self.calibrated = False
        self._lag_ms = spin_up_ms // 2
        self._best_speed, self._best_duty = 0, FULL_DUTY
        self._unjudged_up_to = 0
        self._may_idle_fast = False
        self.restart()

    def restart(self) -> None:
        """For a fan that has lost its power or its drive."""
        self.lowest, self.unexpected = 0, False
        self._lagged_duty = self._sample_ms = self._steady_samples = 0
        self._last_speed = self._last_duty = 0
        self._steady: tuple[int, int] | None = None
        self._duty_has_dipped = False

    def reverse(self) -> None:
        """Its best speed may have been seen at the wrong duty, so that now counts as full."""
        self.restart()
        self._best_duty = FULL_DUTY

    def learn(self, speed: int, duty: int = FULL_DUTY) -> None:
        """Takes the speed as this fan's best. 0 forgets it."""
        self._best_speed, self._best_duty = speed, duty
        top = speed // 1000 * (FULL_DUTY // 1000) // max(1, duty // 1000) * 1000
        limit = max(_USUAL_HIGHEST_TOP, speed + speed // 2)
        self.highest = min(top + top // 2, limit) if speed else _USUAL_HIGHEST_TOP

    def accept(self, duty: int, was_slow: bool) -> None:
        """After a test: what was odd at that duty is how this fan behaves."""
        self._steady, self.unexpected = None, False
        if was_slow:
            self._unjudged_up_to = min(max(self._unjudged_up_to, duty + _SAME_DUTY), FULL_DUTY // 2)
        else:
            self._best_duty, self._may_idle_fast = FULL_DUTY, True

    def is_fast(self, speed: int) -> bool:
        """True for a speed over this fan's best so far, and still that of a usual fan."""
        return self._best_speed < speed <= _USUAL_HIGHEST_TOP

    def update(self, speed: int, duty: int, elapsed_ms: int, may_learn: bool) -> None:
        lagged = self._lagged_duty = low_pass(self._lagged_duty, duty, elapsed_ms, self._lag_ms)
        reached = lagged if lagged < duty else duty
        best_speed, best_duty = self._best_speed, self._best_duty
        self.lowest = 0
        if reached > self._unjudged_up_to:
            own = _lowest(best_speed, best_duty, reached)
            self.lowest = max(own, _lowest(_LOWEST_TOP, FULL_DUTY, reached))
        jumped = self._has_jumped(speed, duty)
        if self.calibrated and not self._may_idle_fast and speed >= self._last_speed - _TACH_STEP:
            usual = 400 + max(duty, self._last_duty) // 125  # thousandths of its top speed
            jumped = jumped or self._last_speed > best_speed // 1000 * usual
        is_best = speed > best_speed + best_speed // 20
        self.unexpected = jumped or (reached >= best_duty + _MUCH_MORE_DUTY and not is_best)
        self._sample_ms += elapsed_ms
        if self._sample_ms >= _SAMPLE_MS and self._is_steady(speed, duty) and may_learn:
            self._steady, self._duty_has_dipped = (speed, duty), False
            if is_best and duty and speed <= self.highest and not self.calibrated:
                self.learn(speed, duty)

    def _has_jumped(self, speed: int, duty: int) -> bool:
        """True if the speed is a sixth away from a steady one, and the duty does not explain it."""
        if self._steady is None:
            return False
        was, at_duty = self._steady
        if duty > at_duty + _SAME_DUTY:
            self._steady = None
            return False
        self._duty_has_dipped = self._duty_has_dipped or duty < at_duty - _SAME_DUTY
        drift = min(abs(duty - at_duty), _SAME_DUTY) * 200 // at_duty
        margin = was // 100 * (16 + drift) + 2 * _TACH_STEP
        return speed > was + margin or (speed < was - margin and not self._duty_has_dipped)

    def _is_steady(self, speed: int, duty: int) -> bool:
        same = abs(speed - self._last_speed) <= speed // 20 + _TACH_STEP
        same = same and abs(duty - self._last_duty) <= _SAME_DUTY
        self._steady_samples = min(self._steady_samples + 1, _STEADY_SAMPLES) if same else 0
        self._last_speed, self._last_duty, self._sample_ms = speed, duty, 0
        return self._steady_samples == _STEADY_SAMPLES
