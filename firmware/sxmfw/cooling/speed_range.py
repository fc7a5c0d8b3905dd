"""Which speeds are believable for a fan at its duty, going by the best that it has done.

Speeds are in thousandths of an rpm. The margins are a judgement, and wide: fans are not linear.
"""

from sxmproto.curve import FULL_DUTY
from sxmproto.filters import low_pass

_LOWEST_TOP = 1_000_000  # of any fan that could cool a GPU
_USUAL_HIGHEST_TOP = 20_000_000  # a faster fan must first show that it follows its duty
_HIGHEST_IDLE = 8_000_000  # many fans keep turning at no duty, at up to 40% of their top speed
_HIGH_DUTY = 80_000
_SAMPLE_MS = 950  # a second, less the ticks' jitter
_STEADY_SAMPLES = 2
_SAME_DUTY = 3000
_TACH_STEP = 60_000
_MUCH_MORE_DUTY = 40_000
_UNCHANGED_DUTY = 1000
_LONGEST_SKIP_MS = 600


def _lowest(speed: int, at_duty: int, duty: int) -> int:
    """The lowest believable speed: half at the same duty, and less than in proportion under it."""
    share = 100 if duty >= at_duty else duty * 100 // at_duty
    return speed // 10_000 * share * (200 + 3 * share) // 10


class SpeedRange:
    def __init__(self, spin_up_ms: int) -> None:
        self.lowest = 0
        self.highest = _USUAL_HIGHEST_TOP
        self.unexpected = False  # it has jumped, has not followed its duty, or may be reversed
        self.calibrated = False
        self._lag_ms = spin_up_ms // 2
        self._best_speed, self._best_duty = 0, FULL_DUTY
        self._unjudged_up_to = 0
        self._was_tested = False
        self.restart()

    def restart(self) -> None:
        """Call for a fan that has lost its power or its drive."""
        self.lowest, self.unexpected = 0, False
        self._lagged_duty = self._sample_ms = self._steady_samples = 0
        self._last_speed = self._last_duty = 0  # at the last sample
        self._skipped_ms = self._duty = 0  # since the last update, and at it
        self._steady_speed = self._steady_duty = 0  # a duty of 0: it has not been steady
        self._duty_has_dipped = False

    def reverse(self) -> None:
        """Its best speed may have been seen at the wrong duty, so that now counts as full."""
        self.restart()
        self._best_duty = FULL_DUTY
        if not self.calibrated:
            self.highest = self.highest_in_either_sense()

    def highest_in_either_sense(self) -> int:
        """A reversed fan has not shown its top speed at a high duty."""
        return max(self.highest, _USUAL_HIGHEST_TOP)

    def may_be_reversed(self, speed: int) -> bool:
        """True if this speed at a high duty could be the fan's lowest.

        A calibration does not rule that out, since the fan may have been reversed for it too.
        """
        if speed >= _HIGHEST_IDLE or self._was_tested:
            return False
        return self._duty >= _HIGH_DUTY and self._lagged_duty >= _HIGH_DUTY

    def learn(self, speed: int, duty: int = FULL_DUTY) -> None:
        """Takes the speed as this fan's best. 0 forgets it."""
        self._best_speed, self._best_duty = speed, duty
        top_rpm = speed // 1000 * (FULL_DUTY // 1000) // max(1, duty // 1000)
        limit_rpm = max(_USUAL_HIGHEST_TOP, speed + speed // 2) // 1000
        self.highest = min(top_rpm * 3 // 2, limit_rpm) * 1000 if speed else _USUAL_HIGHEST_TOP

    def accept(self, duty: int, was_slow: bool) -> None:
        """Call after a test, to take what was odd at that duty as normal for this fan."""
        self._steady_duty, self.unexpected = 0, False
        if was_slow:
            self._unjudged_up_to = min(max(self._unjudged_up_to, duty + _SAME_DUTY), FULL_DUTY // 2)
        else:
            self._best_duty, self._was_tested = FULL_DUTY, True

    def is_fast(self, speed: int) -> bool:
        """True for a speed over this fan's best so far, and still that of a usual fan."""
        return self._best_speed < speed <= _USUAL_HIGHEST_TOP and not self.may_be_reversed(speed)

    def can_skip(self, speed: int, duty: int, elapsed_ms: int) -> bool:
        """True if the duty is the same, and the speed still fits what the last update found.

        It then counts the time, and `update` need not be called in this tick.
        """
        if speed < self.lowest or not -_UNCHANGED_DUTY < duty - self._duty < _UNCHANGED_DUTY:
            return False
        if self._steady_duty and not -speed < 8 * (speed - self._steady_speed) < speed:
            return False
        if self._skipped_ms + elapsed_ms >= _LONGEST_SKIP_MS:
            return False
        self._skipped_ms += elapsed_ms
        return True

    def update(self, speed: int, duty: int, elapsed_ms: int) -> None:
        """Sets `lowest` and `unexpected`. Call `sample` after it."""
        lagged = low_pass(self._lagged_duty, self._duty, self._skipped_ms, self._lag_ms)
        self._lagged_duty = low_pass(lagged, duty, elapsed_ms, self._lag_ms)
        self._sample_ms += self._skipped_ms + elapsed_ms
        self._skipped_ms, self._duty = 0, duty
        reached = self._lagged_duty if self._lagged_duty < duty else duty
        self.lowest = self._lowest_at(reached) if reached > self._unjudged_up_to else 0
        self.unexpected = (
            self._has_jumped(speed, duty)
            or (self.calibrated and self._stays_too_fast(speed, duty))
            or (reached >= self._best_duty + _MUCH_MORE_DUTY and not self._is_best(speed))
            or self.may_be_reversed(speed)
        )

    def sample(self, speed: int, duty: int, may_learn: bool) -> None:
        """Once a second, notes a steady speed, and learns it if it is the best so far."""
        if self._sample_ms >= _SAMPLE_MS and self._is_steady(speed, duty) and may_learn:
            self._steady_speed, self._steady_duty, self._duty_has_dipped = speed, duty, False
            if self._is_best(speed) and speed <= self.highest and not self.calibrated:
                self.learn(speed, duty)

    def _lowest_at(self, duty: int) -> int:
        own = _lowest(self._best_speed, self._best_duty, duty)
        of_any_fan = _lowest(_LOWEST_TOP, FULL_DUTY, duty)
        return own if own > of_any_fan else of_any_fan

    def _is_best(self, speed: int) -> bool:
        return speed > self._best_speed + self._best_speed // 20

    def _stays_too_fast(self, speed: int, duty: int) -> bool:
        """True if it is far faster than its calibration allows at that duty, and not slowing."""
        if self._was_tested or speed < self._last_speed - _TACH_STEP:
            return False
        usual = 400 + max(duty, self._last_duty) // 125  # thousandths of its top speed
        return self._last_speed > self._best_speed // 1000 * usual

    def _has_jumped(self, speed: int, duty: int) -> bool:
        """True if the speed is a sixth away from a steady one, and the duty does not explain it."""
        was, more_duty = self._steady_speed, duty - self._steady_duty
        if not self._steady_duty or more_duty > _SAME_DUTY:
            self._steady_duty = 0
            return False
        if more_duty < -_SAME_DUTY:
            self._duty_has_dipped, more_duty = True, _SAME_DUTY
        margin = was // 100 * (abs(more_duty) * 200 // self._steady_duty + 16) + 2 * _TACH_STEP
        return speed > was + margin or (speed < was - margin and not self._duty_has_dipped)

    def _is_steady(self, speed: int, duty: int) -> bool:
        same = abs(speed - self._last_speed) <= speed // 20 + _TACH_STEP
        if not (same and -_SAME_DUTY <= duty - self._last_duty <= _SAME_DUTY):
            self._steady_samples = 0
        elif self._steady_samples < _STEADY_SAMPLES:
            self._steady_samples += 1
        self._last_speed, self._last_duty, self._sample_ms = speed, duty, 0
        return self._steady_samples == _STEADY_SAMPLES
