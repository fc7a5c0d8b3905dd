"""Checks a fan's speed against its duty. A speed that does not fit gets full duty and a test."""

from sxmfw import drive_test
from sxmfw.drive_test import DriveTest
from sxmfw.speed_range import SpeedRange
from sxmproto.curve import FULL_DUTY

_ODD_MS = 1000
_FITS_AGAIN_MS = 2000
_RETEST_MS = 60_000


class SpeedCheck:
    def __init__(self, spin_up_ms: int, stall_speed: int) -> None:
        self.range = SpeedRange(spin_up_ms)
        self.test: DriveTest | None = None
        self.wants_air = False
        # What the tests have found.
        self.reversed = self.slow = False
        self.seized = False  # its tach gives an impossible speed, whatever the duty
        self.odd_speed: int | None = None  # one that does not fit the duty, and is not too slow
        self._spin_up_ms = spin_up_ms
        self._stall_speed = stall_speed
        self._odd_ms = self._fits_ms = self._retest_ms = self._odd_duty = 0
        self._was_slow = self._begun_at_rest = False

    @property
    def tested_at_rest(self) -> bool:
        return self._begun_at_rest and self.test is None

    def calibrate(self, top_speed: int) -> None:
        self.range.calibrated = top_speed >= self._stall_speed
        self.range.learn(top_speed if self.range.calibrated else 0)

    def suspend(self) -> None:
        """For a fan that has no power, is told to stop, or is in a job's hands."""
        self.test = self.odd_speed = None
        self.slow = self.seized = self.wants_air = self._begun_at_rest = False
        self._odd_ms = self._retest_ms = 0
        self.range.restart()

    def update(self, speed: int, duty: int, stalled: bool, may_test: bool, elapsed_ms: int) -> None:
        """For a fan that has power."""
        limits, found = self.range, self.slow or self.odd_speed is not None
        busy = found or self.test is not None or self._odd_ms > 0
        limits.update(speed, duty, elapsed_ms, speed >= self._stall_speed and not busy)
        too_slow = speed < limits.lowest
        if self.test:
            self._step(self.test, speed, too_slow, elapsed_ms)
        elif speed < self._stall_speed:
            self._odd_ms, self.slow, self.seized, self.odd_speed = 0, False, False, None
            if stalled and may_test and not self._begun_at_rest:
                self._begun_at_rest = True
                self._begin(duty, True)
        elif found:
            self._review(speed, too_slow, may_test, elapsed_ms)
        else:
            self._begun_at_rest = False
            odd = too_slow or speed > limits.highest or limits.unexpected
            self._odd_duty = self._odd_duty if self._odd_ms else duty
            waiting = self._odd_ms == _ODD_MS
            self._odd_ms = min(self._odd_ms + elapsed_ms, _ODD_MS) if odd or waiting else 0
            self._was_slow = self._was_slow if waiting else too_slow
            if self._odd_ms == _ODD_MS and may_test:
                self._begin(self._odd_duty, self._was_slow)
        impossible = self.odd_speed is not None and speed > limits.highest
        self.wants_air = bool(self.test) or self._odd_ms == _ODD_MS or self.slow or impossible

    def spare(self, speed: int) -> None:
        """Call while a GPU is too hot: a fan that is merely faster than expected is not slowed."""
        if self.test and not self._was_slow and self.range.is_fast(speed):
            self.test = None

    def update_unpowered(self, speed: int, at_rest: bool, may_test: bool, elapsed_ms: int) -> None:
        """For a fan that may have no power. If all are reversed, only a test shows any life."""
        test, retest_ms = self.test, max(0, self._retest_ms - elapsed_ms)
        self.suspend()
        self.test, self._retest_ms = test, retest_ms
        if test:
            self._step(test, speed, False, elapsed_ms, powered=False)
        elif at_rest and may_test and not retest_ms:
            self._begin(FULL_DUTY, False)
        self.wants_air = self.test is not None

    def _begin(self, duty: int, was_slow: bool) -> None:
        self.test = DriveTest(self._spin_up_ms, self._stall_speed)
        self._odd_duty, self._was_slow, self._odd_ms = duty, was_slow, 0
        self._retest_ms = _RETEST_MS

    def _step(
        self, test: DriveTest, speed: int, too_slow: bool, elapsed_ms: int, powered: bool = True
    ) -> None:
        turning = speed >= self._stall_speed
        test.step(speed, self._was_slow and turning and not too_slow, elapsed_ms)
        if test.result is None:
            return
        self.test, self._fits_ms = None, 0
        self.slow, self.seized, self.odd_speed = False, False, None
        if test.result == drive_test.REVERSED:
            self.reversed = not self.reversed
            self.range.reverse()
        elif powered and turning and not test.opposite:
            self._conclude(test, speed, too_slow)

    def _conclude(self, test: DriveTest, speed: int, too_slow: bool) -> None:
        limits = self.range
        self.slow = too_slow
        if too_slow:
            return
        if test.result == drive_test.FOLLOWS and not limits.calibrated and not self._was_slow:
            limits.learn(min(speed, test.full_speed))  # the other may have been noise
        impossible, ignores = speed > limits.highest, test.result == drive_test.IGNORES
        if impossible or ignores:
            self.odd_speed, self.seized = speed, impossible and ignores
        limits.accept(self._odd_duty, self._was_slow)

    def _review(self, speed: int, too_slow: bool, may_test: bool, elapsed_ms: int) -> None:
        """A finding lasts until the speed changes. The test is repeated in case it was misled."""
        odd = self.odd_speed
        changed = not too_slow if odd is None else abs(speed - odd) > odd // 5
        self._fits_ms = self._fits_ms + elapsed_ms if changed else 0
        self._retest_ms = max(0, self._retest_ms - elapsed_ms)
        if self._fits_ms >= _FITS_AGAIN_MS:
            self.slow, self.seized, self.odd_speed = False, False, None
        elif self.slow and may_test and not self._retest_ms:
            self._begin(FULL_DUTY, True)
