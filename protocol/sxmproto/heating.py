"""Checks a GPU's temperature against its power. Temperatures and watts are in thousandths.

A reading that breaks a rule is first `doubted`, which calls for full air, and `implausible` only
once no real temperature could behave so. The thresholds are a judgement, tried only on the
simulated board.
"""

from sxmproto.filters import low_pass

IDLE_MW = 60_000  # a V100 idles at 39 to 57 W
_LOADED_MW = 140_000
_SAME_MW = 20_000
_RISE_MW = 60_000  # more than the mean of a wobbling load moves
_STEP_MW = 140_000  # even the flattest die gains over a degree from this, within seconds
_TOO_COOL_MW = 100_000
_RECENT_MS = 4000
_ABSORBED_MS = 30_000  # about a heatsink's time constant
_PEAK_MS = 120_000
_DOUBTED_MS, _HEAD_START_MS = 12_000, 8000
_IMPLAUSIBLE_MS = 22_000
_TEST_AFTER_MS, _TEST_MS, _FANS_SLOW_DOWN_MS = 45_000, 15_000, 5000
_FANS_SETTLE_MS = 10_000
_LONGEST_DOUBT_MS = 120_000
_FALLEN_MS = 6000
_CREEPING_MS = 5000
_SMALLEST_MOVE, _LARGEST_MOVE = 500, 2000
_FALL, _WILD = 8000, 20_000
_IDLE_DIE, _WARM = 40_000, 60_000
_ROOM, _WARMEST_ROOM = 25_000, 35_000
_OVER_IDLE, _OVER_ROOM = 1500, 10_000


def _count(held_ms: int, holds: bool, elapsed_ms: int, limit_ms: int) -> int:
    """Counts down as well as up, so that a short pause in the load does not start it anew."""
    return min(held_ms + elapsed_ms, limit_ms) if holds else max(held_ms - elapsed_ms, 0)


def _usual_power(temperature: int, watts_per_degree: int = 6) -> int:
    """What an air-cooled die draws at that temperature, under the usual curve."""
    return IDLE_MW + max(0, temperature - _IDLE_DIE) * watts_per_degree


class _Trend:
    """The inputs, and their recent past."""

    def __init__(self, temperature: int, power: int) -> None:
        self.temperature = self.slewed = temperature
        self.recent = self.absorbed = power
        self.air = self.absorbed_air = self._age_ms = 0

    def update(self, temperature: int, power: int, air: int, elapsed_ms: int) -> None:
        step = elapsed_ms // 2  # half a degree a second, so that one wild sample is no movement
        self.temperature, self.air = temperature, air
        self.slewed += max(-step, min(step, temperature - self.slewed))
        self.recent = low_pass(self.recent, power, elapsed_ms, _RECENT_MS)
        self.absorbed = low_pass(self.absorbed, power, elapsed_ms, _ABSORBED_MS)
        if self._age_ms < _FANS_SETTLE_MS:  # they ran at full speed until there was a reading
            self._age_ms += elapsed_ms
        else:
            self.absorbed_air = low_pass(self.absorbed_air or air, air, elapsed_ms, _ABSORBED_MS)


class _Movement:
    """Finds a frozen reading: one that stays put while the power rises, or the air falls.

    One that has not changed at all through a large step is frozen. Otherwise more air may just be
    making up for more power. So if it goes on unchanged, it is tested: the extra air is taken away
    for a moment, which must warm it. One that only jitters is frozen after two minutes of full air.
    """

    def __init__(self, now: _Trend) -> None:
        """It may be frozen already, so it counts as having moved at the power that it suggests.

        Water cools far better than that. So only a reading near an idle one is held against it.
        """
        self.doubted = self.frozen = False
        self._moved_to = self._changed_to = now.temperature
        self._moved_at_power = min(now.recent, _usual_power(now.temperature))
        self._changed_at_power = min(now.recent, _usual_power(now.temperature, 28))
        self._has_evidence = now.recent - self._changed_at_power >= _STEP_MW
        # An MCU reset must not give a frozen reading all its time again.
        self._still_ms = _HEAD_START_MS if now.recent - self._moved_at_power >= _STEP_MW else 0
        self._moved_at_air = self._least_air = self._air_before_test = 0
        self._settled_at_power = 0
        self._unchanged_ms = self.test_ms = 0

    def update(self, now: _Trend, elapsed_ms: int) -> None:
        self._unchanged_ms = min(self._unchanged_ms + elapsed_ms, _TEST_AFTER_MS)
        if now.temperature != self._changed_to and abs(now.temperature - now.slewed) < _WILD:
            self._note_change(now)
        self._changed_at_power = min(self._changed_at_power, now.recent)
        rise = self._rise(now)
        needed = max(_SMALLEST_MOVE, min(rise // 100, _LARGEST_MOVE))  # a degree for each 100 W
        if abs(now.slewed - self._moved_to) >= (needed if self._has_evidence else 1):
            self._note_move(now)
        still_ms = _count(self._still_ms, rise >= _RISE_MW, elapsed_ms, _LONGEST_DOUBT_MS)
        self._still_ms = still_ms
        self._step_test(now, elapsed_ms)
        step = now.recent - self._changed_at_power
        ignored_a_step = step >= _STEP_MW and still_ms >= _IMPLAUSIBLE_MS
        only_jitters = rise >= _STEP_MW and still_ms == _LONGEST_DOUBT_MS and now.slewed < _WARM
        if ignored_a_step or self.test_ms == _TEST_MS or (only_jitters and self._has_evidence):
            self.frozen = True
        self.doubted = self.frozen or (still_ms >= _DOUBTED_MS and not self.test_ms)

    def _note_change(self, now: _Trend) -> None:
        """A reading that only creeps under a steady load has settled, however soon that is."""
        is_steady = abs(now.recent - self._changed_at_power) < _SAME_MW
        self._settled_at_power = now.recent * (is_steady and self._unchanged_ms >= _CREEPING_MS)
        self._changed_to, self._changed_at_power = now.temperature, now.recent
        self._unchanged_ms = self.test_ms = 0

    def _note_move(self, now: _Trend) -> None:
        self._moved_to, self._moved_at_power = now.slewed, max(now.absorbed, self._settled_at_power)
        self._moved_at_air = self._least_air = now.absorbed_air
        self._has_evidence, self.frozen, self._still_ms, self.test_ms = True, False, 0, 0

    def _rise(self, now: _Trend) -> int:
        """In power since it last moved. Under load, a tenth less air counts as a tenth more."""
        self._moved_at_power = min(self._moved_at_power, max(now.recent, now.absorbed))
        self._moved_at_air = self._moved_at_air or now.absorbed_air
        self._least_air = min(self._least_air or now.absorbed_air, now.absorbed_air)
        rise = now.recent - self._moved_at_power
        if self._moved_at_air and now.recent >= _LOADED_MW:
            rise += now.recent // 100 * (100 - 100 * self._least_air // self._moved_at_air)
        return rise

    def _step_test(self, now: _Trend, elapsed_ms: int) -> None:
        """It counts only if the fans slow down. Where they are unseen, a cool reading's will."""
        if not self.test_ms:
            self._air_before_test = now.air
            is_due = (
                self._has_evidence and min(self._still_ms, self._unchanged_ms) >= _TEST_AFTER_MS
            )
            self.test_ms = int(is_due and (now.air > 0 or now.slewed < _WARM))
        elif self.test_ms > _FANS_SLOW_DOWN_MS and now.air > self._air_before_test * 3 // 4:
            self._unchanged_ms = self.test_ms = 0
        else:
            self.test_ms = min(self.test_ms + elapsed_ms, _TEST_MS)


class _Warmth:
    """Finds a sensor that has come off, or a feed that has dropped to a cool value.

    Under load it is no warmer than at idle and near the room, or it has fallen far with no less
    power and no more air.
    """

    def __init__(self) -> None:
        self.doubted = self.detached = False
        self._at_idle: int | None = None
        self._cold_ms = self._fallen_ms = self._coldest = 0
        self._peak = self._peak_power = self._peak_air = 0

    def update(self, now: _Trend, room: int, elapsed_ms: int) -> None:
        is_loaded = now.recent >= _LOADED_MW
        too_cool = is_loaded and now.recent - _usual_power(now.temperature) >= _TOO_COOL_MW
        has_fallen = too_cool and now.temperature <= self._peak - _FALL
        if self.detached:  # until it warms again, as it does once it is put back
            self._coldest = min(self._coldest, now.temperature)
            warmed = min(now.slewed, now.temperature) >= self._coldest + _LARGEST_MOVE
            if warmed and not has_fallen:
                self.doubted, self.detached, self._cold_ms, self._fallen_ms = False, False, 0, 0
            return
        if max(now.recent, now.absorbed) <= IDLE_MW:
            self._at_idle = now.slewed
        at_idle = room if self._at_idle is None else self._at_idle
        too_cold = is_loaded and now.temperature < min(at_idle + _OVER_IDLE, room + _OVER_ROOM)
        self._cold_ms = _count(self._cold_ms, too_cold, elapsed_ms, _IMPLAUSIBLE_MS)
        self._follow_peak(now, elapsed_ms)
        same_load = min(now.recent, now.absorbed) >= self._peak_power - _SAME_MW
        unexplained = has_fallen and same_load and now.air <= self._peak_air * 11 // 10
        self._fallen_ms = _count(self._fallen_ms, unexplained, elapsed_ms, _FALLEN_MS)
        self.detached = self._cold_ms == _IMPLAUSIBLE_MS or self._fallen_ms == _FALLEN_MS
        self.doubted = self.detached or self._cold_ms >= _DOUBTED_MS
        self._coldest = now.temperature

    def _follow_peak(self, now: _Trend, elapsed_ms: int) -> None:
        """Peaks rise at once and fade slowly. The air is that which led up to the peak."""
        warmth = min(now.slewed, now.temperature)
        faded = low_pass(self._peak, warmth, elapsed_ms, _PEAK_MS)
        faded_air = low_pass(self._peak_air, now.air, elapsed_ms, _PEAK_MS)
        self._peak = max(warmth, faded)
        self._peak_air = now.absorbed_air if warmth > faded else faded_air
        faded_power = low_pass(self._peak_power, now.absorbed, elapsed_ms, _PEAK_MS)
        self._peak_power = max(now.absorbed, faded_power)


class HeatingCheck:
    def __init__(self) -> None:
        self.doubted = self.implausible = False
        self.tries_less_air = False  # its doubt goes on, but the fans are to slow down for a test
        self._rules: tuple[_Trend, _Movement, _Warmth] | None = None

    def update(
        self,
        temperature: int | None,
        power: int | None,
        elapsed_ms: int,
        inlet: int | None = None,
        air: int = 0,
    ) -> bool:
        """Returns `doubted`, which stays true while the reading is `implausible`.

        `air` is the GPU's airflow in any small unit, such as rpm; 0 if it is not known.
        A gap in either reading changes nothing, so that it cannot acquit a frozen one.
        """
        if temperature is None or power is None:
            self.doubted, self.tries_less_air = self.implausible, False
            return self.doubted
        if self._rules is None:
            first = _Trend(temperature, power)
            self._rules = first, _Movement(first), _Warmth()
        now, movement, warmth = self._rules
        now.update(temperature, power, air, elapsed_ms)
        movement.update(now, elapsed_ms)
        warmth.update(now, _ROOM if inlet is None else min(inlet, _WARMEST_ROOM), elapsed_ms)
        self.implausible = movement.frozen or warmth.detached
        self.doubted = movement.doubted or warmth.doubted
        self.tries_less_air = movement.test_ms > 0 and not self.doubted
        return self.doubted
