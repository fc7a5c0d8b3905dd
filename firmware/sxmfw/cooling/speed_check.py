"""Checks a fan's speed against its duty. A speed that does not fit gets full duty and a test.

SUSPENDED --(power, duty)--> WATCHING --(odd speed)--> ODD --(for 1 s)--> WAITING
                              ^  |  ^----(it fits)-----'                     |
                              |  `--(a stall, or a retest)--> TESTING <--(no other test runs)
                              `-----------(a finding)-----------'

The tach may be what is wrong. So a fan that needs test after test gets no more of them, and one
that was found reversed goes back to its board file's sense at the first doubt.
"""

from sxmfw.cooling import drive_test
from sxmfw.cooling.drive_test import DriveTest
from sxmfw.cooling.speed_range import SpeedRange
from sxmproto.curve import FULL_DUTY

_SUSPENDED, _WATCHING, _ODD, _WAITING, _TESTING = 0, 1, 2, 3, 4

# What the last test found.
SOUND = 0
SLOW = 1
DEAD = 2  # it stands still at either level
NOISY = 3  # its speed is impossible, or it ignores its duty
SEIZED = 4  # both of those

_ODD_MS = 1000
_FITS_AGAIN_MS = 2000
_RETEST_MS = 60_000
_MOST_TESTS, _QUIET_MS = 2, 120_000
_LONG_TOO_SLOW_MS = 10_000
_LONGEST_GAP_MS = 1000


class SpeedCheck:
    _gap_ms = 0

    def __init__(self, spin_up_ms: int, stall_speed: int) -> None:
        self.range = SpeedRange(spin_up_ms)
        self.test: DriveTest | None = None  # only while TESTING
        self.may_test = False
        self.wants_air = False
        self.finding = SOUND
        self.odd_speed = 0  # that of a NOISY or SEIZED fan
        self.reversed = False
        self.erratic = False  # it has needed too many tests
        self._state = _SUSPENDED
        self._spin_up_ms = spin_up_ms
        self._stall_speed = stall_speed
        self._odd_ms = self._fits_ms = self._retest_ms = self._odd_duty = 0
        self._tests = self._quiet_ms = self._too_slow_ms = 0
        self._was_slow = False

    def calibrate(self, top_speed: int) -> None:
        self.range.calibrated = top_speed >= self._stall_speed
        self.range.learn(top_speed if self.range.calibrated else 0)

    def is_calm(self) -> bool:
        """True if it only watches a sound fan, and no timer runs."""
        busy = self.finding or self.reversed or self._retest_ms or self._quiet_ms
        return self._state == _WATCHING and not (busy or self._too_slow_ms or self.wants_air)

    def tries_opposite(self) -> bool:
        return self.test is not None and self.test.wants_opposite()

    def suspend(self) -> None:
        """Call for a fan that has no power, is told to stop, or is in a job's hands."""
        self._retest_ms = 0
        self._reset()

    def bridges_gap(self, elapsed_ms: int) -> bool:
        """Call for a stalled fan with no speed. A glitch must not undo its test."""
        self._gap_ms = min(self._gap_ms + elapsed_ms, _LONGEST_GAP_MS)
        return self._gap_ms < _LONGEST_GAP_MS

    def _reset(self) -> None:
        if self._state != _SUSPENDED:
            self._state, self.test, self.finding = _SUSPENDED, None, SOUND
            self.wants_air = self.erratic = False
            self._tests = self._too_slow_ms = 0
            self.range.restart()

    def update(self, speed: int, duty: int, stalled: bool, elapsed_ms: int) -> None:
        """Call for a fan that has power."""
        if self._state == _SUSPENDED:
            self._state = _WATCHING
        if stalled:
            self._gap_ms = 0
        self.range.update(speed, duty, elapsed_ms)
        self.range.sample(speed, duty, self._may_learn() and speed >= self._stall_speed)
        self._run_timers(speed, elapsed_ms)
        if self.test:
            self._step(self.test, speed, elapsed_ms, True)
        elif speed < self._stall_speed:
            self._watch_at_rest(duty, stalled)
        elif self.finding not in (SOUND, DEAD):
            self._review(speed, elapsed_ms)
        else:
            self._watch_turning(speed, duty, elapsed_ms)
        self.wants_air = (
            self._state in (_WAITING, _TESTING)
            or self.finding == SLOW
            or self.erratic
            or (self.finding in (NOISY, SEIZED) and speed > self.range.highest)
        )

    def update_unpowered(self, speed: int, at_rest: bool, elapsed_ms: int) -> None:
        """Call for a fan that may have no power. If all are reversed, only a test shows life."""
        test = self.test
        self._reset()
        self._retest_ms = max(0, self._retest_ms - elapsed_ms)
        if test:
            self._state, self.test = _TESTING, test
            self._step(test, speed, elapsed_ms, False)
        elif at_rest and self.may_test and not self._retest_ms:
            self._begin(FULL_DUTY, False).seeks_life = True
        self.wants_air = self._state == _TESTING

    def beware_of_heat(self, speed: int) -> None:
        """While its GPU is too hot, a fast fan is not slowed, and a reversed one is checked."""
        if self.reversed:
            if not self.test and not self._retest_ms:
                self._begin(FULL_DUTY, False)
        elif self.test and not self._was_slow and self.range.is_fast(self.test.full_speed or speed):
            self._state, self.test = _WATCHING, None

    def _may_learn(self) -> bool:
        is_sound = self.finding in (SOUND, DEAD) and not self.erratic
        return is_sound and self._state == _WATCHING

    def _run_timers(self, speed: int, elapsed_ms: int) -> None:
        self._retest_ms = self._retest_ms and max(0, self._retest_ms - elapsed_ms)
        self._quiet_ms = self._quiet_ms and max(0, self._quiet_ms - elapsed_ms)
        if not self._quiet_ms:
            self._tests, self.erratic = 0, False
        if speed < self._stall_speed or speed < self.range.lowest:
            self._too_slow_ms = min(self._too_slow_ms + elapsed_ms, _LONG_TOO_SLOW_MS)
        else:
            self._too_slow_ms = 0

    def _watch_at_rest(self, duty: int, stalled: bool) -> None:
        self._state = _WATCHING
        if self.finding == DEAD:
            return
        self.finding = SOUND
        if stalled:
            if self.reversed:
                self.reverse()
            self._ask_for_test(duty, True)

    def _watch_turning(self, speed: int, duty: int, elapsed_ms: int) -> None:
        self.finding = SOUND
        if self._state == _WAITING:
            if self.reversed and self._was_slow:
                self.reverse()
            else:
                self._ask_for_test(self._odd_duty, self._was_slow)
            return
        self._was_slow = speed < self.range.lowest
        if not (self._was_slow or speed > self.range.highest or self.range.unexpected):
            self._state = _WATCHING
            return
        if self._state == _WATCHING:
            self._odd_duty, self._odd_ms = duty, 0
        self._odd_ms += elapsed_ms
        self._state = _WAITING if self._odd_ms >= _ODD_MS else _ODD

    def _ask_for_test(self, duty: int, is_slow: bool) -> None:
        if self._tests >= _MOST_TESTS and self._too_slow_ms < _LONG_TOO_SLOW_MS:
            self._state, self.erratic, self._quiet_ms = _WATCHING, True, _QUIET_MS
        elif self.may_test:
            self._begin(duty, is_slow)

    def _review(self, speed: int, elapsed_ms: int) -> None:
        """A finding lasts until the speed changes. The test is repeated in case it was misled."""
        if self.finding == SLOW:
            changed = speed >= self.range.lowest
        else:
            changed = abs(speed - self.odd_speed) > self.odd_speed // 5
        self._fits_ms = self._fits_ms + elapsed_ms if changed else 0
        if self._fits_ms >= _FITS_AGAIN_MS:
            self.finding = SOUND
        elif self.finding == SLOW and self.may_test and not self._retest_ms:
            self._begin(FULL_DUTY, True)

    def _begin(self, duty: int, was_slow: bool) -> DriveTest:
        highest = self.range.highest_in_either_sense()
        self.test = DriveTest(self._spin_up_ms, self._stall_speed, highest)
        self._state, self._odd_duty, self._was_slow = _TESTING, duty, was_slow
        self._retest_ms, self._too_slow_ms = _RETEST_MS, 0
        return self.test

    def reverse(self) -> None:
        """Changes over between the board file's sense and the opposite one."""
        self._state, self.reversed = _WATCHING, not self.reversed
        self.range.reverse()

    def _step(self, test: DriveTest, speed: int, elapsed_ms: int, powered: bool) -> None:
        turning, too_slow = speed >= self._stall_speed, speed < self.range.lowest
        # A fan whose power has just come is not yet at the speed that the rest would go by.
        if turning and test.seeks_life and not test.may_have_slowed():
            self._state, self.test = _WATCHING, None
            return
        test.step(speed, self._was_slow and turning and not too_slow, elapsed_ms)
        result = test.result
        if result is None:
            return
        self._state, self.test, self.finding = _WATCHING, None, SOUND
        self._fits_ms = 0
        if result != drive_test.RECOVERED:
            self._tests, self._quiet_ms = self._tests + 1, _QUIET_MS
        unproven = self.reversed and powered and result != drive_test.FOLLOWS
        if result == drive_test.REVERSED or unproven:
            self.reverse()
        elif powered and not turning:
            self.finding = DEAD if result == drive_test.IGNORES else SOUND
        elif powered and result != drive_test.INCONCLUSIVE:
            self.finding = SLOW if too_slow else self._conclude(test, speed)

    def _conclude(self, test: DriveTest, speed: int) -> int:
        """The finding for a fan that is fast enough at the end of its test."""
        limits = self.range
        is_known = limits.calibrated or self._was_slow or test.is_hampered
        if test.result == drive_test.FOLLOWS and not is_known:
            limits.learn(min(speed, test.full_speed))  # the other may have been noise
        limits.accept(self._odd_duty, self._was_slow)
        self.odd_speed = speed
        impossible, ignores = speed > limits.highest, test.result == drive_test.IGNORES
        return SEIZED if impossible and ignores else NOISY if impossible or ignores else SOUND
