"""Checks a fan's speed against its duty. A speed that does not fit gets full duty and a test.

The tach may be what is wrong. So a fan that needs test after test gets no more of them, and one
that was found reversed goes back to its board file's sense at the first doubt.
"""

from sxmfw.cooling import drive_test
from sxmfw.cooling.drive_test import DriveTest
from sxmfw.cooling.speed_range import SpeedRange
from sxmproto.curve import FULL_DUTY

_ODD_MS = 1000
_FITS_AGAIN_MS = 2000
_RETEST_MS = 60_000
_MOST_TESTS, _QUIET_MS = 2, 120_000
_LONG_TOO_SLOW_MS = 10_000


class SpeedCheck:
    def __init__(self, spin_up_ms: int, stall_speed: int) -> None:
        self.range = SpeedRange(spin_up_ms)
        self.test: DriveTest | None = None
        self.wants_air = False
        # What the tests have found.
        self.reversed = self.slow = False
        self.dead = False  # it stands still at either level
        self.seized = False  # its tach gives an impossible speed, whatever the duty
        self.erratic = False  # its speed keeps being odd
        self.odd_speed: int | None = None  # one that does not fit the duty, and is not too slow
        self._spin_up_ms = spin_up_ms
        self._stall_speed = stall_speed
        self._odd_ms = self._fits_ms = self._retest_ms = self._odd_duty = 0
        self._tests = self._quiet_ms = self._too_slow_ms = 0
        self._was_slow = False

    def calibrate(self, top_speed: int) -> None:
        self.range.calibrated = top_speed >= self._stall_speed
        self.range.learn(top_speed if self.range.calibrated else 0)

    def suspend(self) -> None:
        """For a fan that has no power, is told to stop, or is in a job's hands."""
        self._forget_findings()
        self.test, self.wants_air, self.erratic = None, False, False
        self._odd_ms = self._retest_ms = self._tests = self._too_slow_ms = 0
        self.range.restart()

    def _forget_findings(self) -> None:
        self.slow, self.dead, self.seized, self.odd_speed = False, False, False, None

    def update(self, speed: int, duty: int, stalled: bool, may_test: bool, elapsed_ms: int) -> None:
        """For a fan that has power."""
        limits, found = self.range, self.slow or self.odd_speed is not None
        turning = speed >= self._stall_speed
        busy = found or self.erratic or self.test is not None or self._odd_ms > 0
        limits.update(speed, duty, elapsed_ms, turning and not busy)
        self._retest_ms = self._retest_ms and max(0, self._retest_ms - elapsed_ms)
        self._quiet_ms = self._quiet_ms and max(0, self._quiet_ms - elapsed_ms)
        if not self._quiet_ms:
            self._tests, self.erratic = 0, False
        too_slow = not turning or speed < limits.lowest
        self._too_slow_ms = min(self._too_slow_ms + elapsed_ms, _LONG_TOO_SLOW_MS) * too_slow
        if self.test:
            self._step(self.test, speed, elapsed_ms, True)
        elif not turning:
            self._watch_at_rest(duty, stalled, may_test)
        elif found:
            self._review(speed, may_test, elapsed_ms)
        else:
            self._watch_turning(speed, duty, may_test, elapsed_ms)
        impossible = self.odd_speed is not None and speed > limits.highest
        under_test = self.test is not None or self._odd_ms == _ODD_MS
        self.wants_air = under_test or impossible or self.slow or self.erratic

    def update_unpowered(self, speed: int, at_rest: bool, may_test: bool, elapsed_ms: int) -> None:
        """For a fan that may have no power. If all are reversed, only a test shows any life."""
        test, retest_ms = self.test, max(0, self._retest_ms - elapsed_ms)
        self.suspend()
        self.test, self._retest_ms = test, retest_ms
        if test:
            self._step(test, speed, elapsed_ms, False)
        elif at_rest and may_test and not retest_ms:
            self._begin(FULL_DUTY, False)
        self.wants_air = self.test is not None

    def beware_of_heat(self, speed: int) -> None:
        """While its GPU is too hot, a fast fan is not slowed, and a reversed one is checked."""
        if self.reversed:
            if not self.test and not self._retest_ms:
                self._begin(FULL_DUTY, False)
        elif self.test and not self._was_slow and self.range.is_fast(speed):
            self.test = None

    def _watch_at_rest(self, duty: int, stalled: bool, may_test: bool) -> None:
        dead, self._odd_ms = self.dead, 0
        self._forget_findings()
        self.dead = dead
        if not stalled or dead:
            return
        if self.reversed:
            self._reverse()
        self._ask_for_test(duty, True, may_test)

    def _watch_turning(self, speed: int, duty: int, may_test: bool, elapsed_ms: int) -> None:
        limits, self.dead = self.range, False
        if self._odd_ms < _ODD_MS:
            self._was_slow = speed < limits.lowest
            odd = self._was_slow or speed > limits.highest or limits.unexpected
            self._odd_duty = self._odd_duty if self._odd_ms else duty
            self._odd_ms = min(self._odd_ms + elapsed_ms, _ODD_MS) if odd else 0
        elif self.reversed and self._was_slow:
            self._reverse()
        else:
            self._ask_for_test(self._odd_duty, self._was_slow, may_test)

    def _ask_for_test(self, duty: int, is_slow: bool, may_test: bool) -> None:
        if self._tests >= _MOST_TESTS and self._too_slow_ms < _LONG_TOO_SLOW_MS:
            self.erratic, self._quiet_ms, self._odd_ms = True, _QUIET_MS, 0
        elif may_test:
            self._begin(duty, is_slow)

    def _review(self, speed: int, may_test: bool, elapsed_ms: int) -> None:
        """A finding lasts until the speed changes. The test is repeated in case it was misled."""
        odd = self.odd_speed
        changed = speed >= self.range.lowest if odd is None else abs(speed - odd) > odd // 5
        self._fits_ms = self._fits_ms + elapsed_ms if changed else 0
        if self._fits_ms >= _FITS_AGAIN_MS:
            self._forget_findings()
        elif self.slow and may_test and not self._retest_ms:
            self._begin(FULL_DUTY, True)

    def _begin(self, duty: int, was_slow: bool) -> None:
        self.test = DriveTest(self._spin_up_ms, self._stall_speed, self.range.highest)
        self._odd_duty, self._was_slow, self._odd_ms = duty, was_slow, 0
        self._retest_ms, self._too_slow_ms = _RETEST_MS, 0

    def _reverse(self) -> None:
        self.reversed, self._odd_ms = not self.reversed, 0
        self.range.reverse()

    def _step(self, test: DriveTest, speed: int, elapsed_ms: int, powered: bool) -> None:
        turning, too_slow = speed >= self._stall_speed, speed < self.range.lowest
        test.step(speed, self._was_slow and turning and not too_slow, elapsed_ms)
        result = test.result
        if result is None:
            return
        self.test, self._fits_ms = None, 0
        self._forget_findings()
        if result != drive_test.RECOVERED:
            self._tests, self._quiet_ms = self._tests + 1, _QUIET_MS
        unproven = self.reversed and powered and result != drive_test.FOLLOWS
        if result == drive_test.REVERSED or unproven:
            self._reverse()
        elif powered and not turning:
            self.dead = result == drive_test.IGNORES
        elif powered and result != drive_test.INCONCLUSIVE:
            self.slow = too_slow
            if not too_slow:
                self._conclude(test, speed)

    def _conclude(self, test: DriveTest, speed: int) -> None:
        limits = self.range
        if test.result == drive_test.FOLLOWS and not limits.calibrated and not self._was_slow:
            limits.learn(min(speed, test.full_speed))  # the other may have been noise
        impossible, ignores = speed > limits.highest, test.result == drive_test.IGNORES
        if impossible or ignores:
            self.odd_speed, self.seized = speed, impossible and ignores
        limits.accept(self._odd_duty, self._was_slow)
