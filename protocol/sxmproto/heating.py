"""Checks a GPU's temperature against its power. Temperatures and watts are in thousandths.

A reading that breaks a rule is first `doubted`, which calls for full air, and `implausible` only
once no real temperature could behave so. The thresholds are a judgement, tried only on the
simulated board.
"""

from sxmproto.filters import low_pass

IDLE_MW = 60_000  # a V100 idles at 39 to 57 W
_LOADED_MW = 140_000
_RISE_MW = 60_000  # more than the mean of a wobbling load moves
_STEP_MW = 140_000  # even the flattest die gains over a degree from this, within seconds
_RECENT_MS = 4000
_ABSORBED_MS = 30_000  # about a heatsink's time constant
_DOUBTED_MS, _HEAD_START_MS = 12_000, 8000
_IMPLAUSIBLE_MS = 22_000
_TEST_AFTER_MS, _TEST_MS = 45_000, 15_000
_LONGEST_DOUBT_MS = 120_000
_FANS_SLOW_DOWN_MS = 2000
_SMALLEST_MOVE, _LARGEST_MOVE = 500, 2000
_WILD = 20_000
_IDLE_DIE, _WARM = 40_000, 60_000
_MW_PER_MILLIDEGREE = 6  # how a die follows its power under the usual curve
_ROOM, _WARMEST_ROOM = 25_000, 35_000
_OVER_IDLE, _OVER_ROOM = 1500, 10_000


def _count(held_ms: int, holds: bool, elapsed_ms: int, limit_ms: int) -> int:
    """Counts down as well as up, so that a short pause in the load does not start it anew."""
    return min(held_ms + elapsed_ms, limit_ms) if holds else max(held_ms - elapsed_ms, 0)


class _Movement:
    """Finds a frozen reading: one that stays put while the power rises.

    One that has not changed at all through a large step is frozen. Otherwise more air may just be
    making up for more power. So if it goes on unchanged, it is tested: the extra air is taken away
    for a moment, which must warm it. One that only jitters is frozen after two minutes of full air.
    """

    def __init__(self, temperature: int, power: int) -> None:
        """It may be frozen already, so it counts as having moved at the power that it suggests."""
        self.doubted = self.frozen = self._has_moved = False
        warmth = max(0, temperature - _IDLE_DIE) * _MW_PER_MILLIDEGREE
        self._moved_to, self._moved_at_power = temperature, min(power, IDLE_MW + warmth)
        self._changed_to, self._changed_at_power = temperature, min(power, IDLE_MW + 2 * warmth)
        # An MCU reset must not give a frozen reading all its time again.
        self._still_ms = _HEAD_START_MS if power - self._changed_at_power >= _STEP_MW else 0
        self._unchanged_ms = self._test_ms = 0

    def abandon_test(self) -> None:
        if self._test_ms > _FANS_SLOW_DOWN_MS:
            self._unchanged_ms = self._test_ms = 0

    def update(
        self, temperature: int, slewed: int, recent: int, absorbed: int, elapsed_ms: int
    ) -> None:
        self._unchanged_ms = min(self._unchanged_ms + elapsed_ms, _TEST_AFTER_MS)
        if temperature != self._changed_to and abs(temperature - slewed) < _WILD:
            self._changed_to, self._changed_at_power = temperature, recent
            self._unchanged_ms = self._test_ms = 0
        self._changed_at_power = min(self._changed_at_power, recent)
        self._moved_at_power = min(self._moved_at_power, absorbed)
        rise = recent - self._moved_at_power
        # A degree for each 100 W.
        needed = max(_SMALLEST_MOVE, min(rise // 100, _LARGEST_MOVE)) if self._has_moved else 1
        if abs(slewed - self._moved_to) >= needed:
            self._moved_to, self._moved_at_power = slewed, absorbed
            self._has_moved, self.frozen, self._still_ms, self._test_ms = True, False, 0, 0
        still_ms = _count(self._still_ms, rise >= _RISE_MW, elapsed_ms, _LONGEST_DOUBT_MS)
        self._still_ms = still_ms
        # A warm reading gets nearly full air from its curve too, so more or less shows nothing.
        is_cool = slewed < _WARM
        if self._test_ms or (is_cool and min(still_ms, self._unchanged_ms) >= _TEST_AFTER_MS):
            self._test_ms = min(self._test_ms + elapsed_ms, _TEST_MS)
        ignored_a_step = recent - self._changed_at_power >= _STEP_MW and still_ms >= _IMPLAUSIBLE_MS
        only_jitters = is_cool and rise >= _STEP_MW and still_ms == _LONGEST_DOUBT_MS
        self.frozen = self.frozen or ignored_a_step or only_jitters or self._test_ms == _TEST_MS
        self.doubted = self.frozen or (still_ms >= _DOUBTED_MS and not self._test_ms)


class _Warmth:
    """Finds a sensor that has come off: under load it is no warmer than at idle, or the room."""

    def __init__(self) -> None:
        self.doubted = self.detached = False
        self._at_idle: int | None = None
        self._cold_ms = self._coldest = 0

    def update(
        self, temperature: int, slewed: int, recent: int, absorbed: int, room: int, elapsed_ms: int
    ) -> None:
        if self.detached:  # until it warms again, as it does once it is put back
            self._coldest = min(self._coldest, temperature)
            if min(slewed, temperature) >= self._coldest + _LARGEST_MOVE:
                self.doubted, self.detached, self._cold_ms = False, False, 0
            return
        if max(recent, absorbed) <= IDLE_MW:
            self._at_idle = slewed
        at_idle = room if self._at_idle is None else self._at_idle
        too_cold = temperature < min(at_idle + _OVER_IDLE, room + _OVER_ROOM)
        holds = too_cold and recent >= _LOADED_MW
        self._cold_ms = _count(self._cold_ms, holds, elapsed_ms, _IMPLAUSIBLE_MS)
        self.doubted, self.detached = self._cold_ms >= _DOUBTED_MS, self._cold_ms == _IMPLAUSIBLE_MS
        self._coldest = temperature


class HeatingCheck:
    def __init__(self) -> None:
        self.doubted = self.implausible = False
        self._movement: _Movement | None = None
        self._warmth = _Warmth()
        self._recent = self._absorbed = 0  # the power, over two spans of time
        self._slewed = 0

    def fans_stay_fast(self) -> None:
        """Call while they do, if that is known: no test of less air can then convict a reading."""
        if self._movement:
            self._movement.abandon_test()

    def update(
        self, temperature: int | None, power: int | None, elapsed_ms: int, inlet: int | None = None
    ) -> bool:
        """Returns `doubted`, which stays true while the reading is `implausible`.

        A gap in either reading changes nothing, so that it cannot acquit a frozen one.
        """
        if temperature is None or power is None:
            self.doubted = self.implausible
            return self.doubted
        movement = self._movement
        if movement is None:
            movement = self._movement = _Movement(temperature, power)
            self._recent, self._absorbed, self._slewed = power, power, temperature
        recent = self._recent = low_pass(self._recent, power, elapsed_ms, _RECENT_MS)
        absorbed = self._absorbed = low_pass(self._absorbed, power, elapsed_ms, _ABSORBED_MS)
        step = elapsed_ms // 2  # half a degree a second, so that one wild sample is no movement
        slewed = self._slewed = self._slewed + max(-step, min(step, temperature - self._slewed))
        room = _ROOM if inlet is None else min(inlet, _WARMEST_ROOM)
        movement.update(temperature, slewed, recent, absorbed, elapsed_ms)
        self._warmth.update(temperature, slewed, recent, absorbed, room, elapsed_ms)
        self.implausible = movement.frozen or self._warmth.detached
        self.doubted = movement.doubted or self._warmth.doubted
        return self.doubted
