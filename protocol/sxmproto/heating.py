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
_AIR_COOLED, _WATER_COOLED = 6, 28  # watts for each degree; air is under the usual curve
_ROOM, _WARMEST_ROOM = 25_000, 35_000
_OVER_IDLE, _OVER_ROOM = 1500, 10_000


def _count(held_ms: int, holds: bool, elapsed_ms: int, limit_ms: int) -> int:
    """Counts down as well as up, so that a short pause in the load does not start it anew."""
    held_ms += elapsed_ms if holds else -elapsed_ms
    return 0 if held_ms < 0 else limit_ms if held_ms > limit_ms else held_ms


def _usual_power(temperature: int, watts_per_degree: int) -> int:
    """What a die draws at that temperature, with cooling of that strength."""
    over_idle = temperature - _IDLE_DIE
    return IDLE_MW + over_idle * watts_per_degree if over_idle > 0 else IDLE_MW


class _Movement:
    """Finds a frozen reading: one that stays put while the power rises, or the air falls.

    One that has not changed at all through a large step is frozen. Otherwise more air may just be
    making up for more power. So if it goes on unchanged, it is tested: the extra air is taken away
    for a moment, which must warm it. One that only jitters is frozen after two minutes of full air.
    """

    _air_before_test = 0

    def __init__(self, now: "HeatingCheck") -> None:
        """It may be frozen already, so it counts as having moved at the power that it suggests.

        Water cools far better than air. So only a reading near an idle one is held against it.
        """
        self.frozen = False
        self._moved_to = self._changed_to = now.temperature
        self._moved_at_power = min(now.recent, _usual_power(now.temperature, _AIR_COOLED))
        self._changed_at_power = min(now.recent, _usual_power(now.temperature, _WATER_COOLED))
        self._has_evidence = now.recent - self._changed_at_power >= _STEP_MW
        # An MCU reset must not give a frozen reading all its time again.
        self._still_ms = _HEAD_START_MS if now.recent - self._moved_at_power >= _STEP_MW else 0
        self._moved_at_air = self._least_air = self._settled_at_power = 0
        self._unchanged_ms = self.test_ms = 0

    def update(self, now: "HeatingCheck", elapsed_ms: int) -> bool:
        """Returns True while the reading is doubted."""
        if self._unchanged_ms < _TEST_AFTER_MS:
            self._unchanged_ms += elapsed_ms
        if now.temperature != self._changed_to and -_WILD < now.temperature - now.slewed < _WILD:
            self._note_change(now)
        elif now.recent < self._changed_at_power:
            self._changed_at_power = now.recent
        rise = self._rise(now)
        if now.slewed != self._moved_to:
            self._judge_move(now, rise)
        if rise < _RISE_MW and not self._still_ms and not self.test_ms:
            return self.frozen
        self._still_ms = _count(self._still_ms, rise >= _RISE_MW, elapsed_ms, _LONGEST_DOUBT_MS)
        self._step_test(now, elapsed_ms)
        self.frozen = self.frozen or self._is_proven_frozen(now, rise)
        return self.frozen or (self._still_ms >= _DOUBTED_MS and not self.test_ms)

    def _note_change(self, now: "HeatingCheck") -> None:
        """A reading that only creeps under a steady load has settled, however soon that is."""
        is_steady = -_SAME_MW < now.recent - self._changed_at_power < _SAME_MW
        self._settled_at_power = now.recent * (is_steady and self._unchanged_ms >= _CREEPING_MS)
        self._changed_to, self._changed_at_power = now.temperature, now.recent
        self._unchanged_ms = self.test_ms = 0

    def _rise(self, now: "HeatingCheck") -> int:
        """The rise in power since it last moved. Under load, a tenth less air is a tenth more."""
        recent, air = now.recent, now.absorbed_air
        if recent < self._moved_at_power and now.absorbed < self._moved_at_power:
            self._moved_at_power = recent if recent > now.absorbed else now.absorbed
        if not self._moved_at_air:
            self._moved_at_air = air
        if air < self._least_air or not self._least_air:
            self._least_air = air
        rise = recent - self._moved_at_power
        if self._moved_at_air and recent >= _LOADED_MW:
            rise += recent // 100 * (100 - 100 * self._least_air // self._moved_at_air)
        return rise

    def _judge_move(self, now: "HeatingCheck", rise: int) -> None:
        """A change counts as a move from a degree for each 100 W on, within limits."""
        move = abs(now.slewed - self._moved_to)
        is_enough = move >= _LARGEST_MOVE or (move >= _SMALLEST_MOVE and move >= rise // 100)
        if is_enough or not self._has_evidence:
            self._moved_to = now.slewed
            self._moved_at_power = max(now.absorbed, self._settled_at_power)
            self._moved_at_air = self._least_air = now.absorbed_air
            self._has_evidence, self.frozen = True, False
            self._still_ms = self.test_ms = 0

    def _step_test(self, now: "HeatingCheck", elapsed_ms: int) -> None:
        """The test counts only if the fans slow down. With no sight of them, it must read cool."""
        if not self.test_ms:
            is_due = self._still_ms >= _TEST_AFTER_MS and self._unchanged_ms >= _TEST_AFTER_MS
            if is_due and self._has_evidence and (now.air > 0 or now.slewed < _WARM):
                self.test_ms, self._air_before_test = 1, now.air
        elif self.test_ms > _FANS_SLOW_DOWN_MS and now.air > self._air_before_test * 3 // 4:
            self._unchanged_ms = self.test_ms = 0
        else:
            self.test_ms = min(self.test_ms + elapsed_ms, _TEST_MS)

    def _is_proven_frozen(self, now: "HeatingCheck", rise: int) -> bool:
        step, still_ms = now.recent - self._changed_at_power, self._still_ms
        ignored_a_step = step >= _STEP_MW and still_ms >= _IMPLAUSIBLE_MS
        only_jitters = rise >= _STEP_MW and still_ms == _LONGEST_DOUBT_MS and now.slewed < _WARM
        return ignored_a_step or self.test_ms == _TEST_MS or (only_jitters and self._has_evidence)


class _Warmth:
    """Finds a sensor that has come off, or a feed that has dropped to a cool value.

    Under load it is no warmer than at idle and near the room, or it has fallen far with no less
    power and no more air.
    """

    _coldest = 0

    def __init__(self) -> None:
        self.detached = False
        self._at_idle: int | None = None
        self._cold_ms = self._fallen_ms = 0
        self._peak = self._peak_power = self._peak_air = 0

    def update(self, now: "HeatingCheck", room: int, elapsed_ms: int) -> bool:
        """Returns True while the reading is doubted."""
        has_fallen = now.temperature <= self._peak - _FALL and self._is_too_cool(now)
        if self.detached:
            self._await_warming(now, has_fallen)
            return self.detached
        if now.recent <= IDLE_MW and now.absorbed <= IDLE_MW:
            self._at_idle = now.slewed
        self._follow_peak(now, elapsed_ms)
        if self._cold_ms or now.temperature < room + _OVER_ROOM:
            self._count_cold(now, room, elapsed_ms)
        if self._fallen_ms or has_fallen:
            self._count_fallen(now, has_fallen, elapsed_ms)
        if self._cold_ms == _IMPLAUSIBLE_MS or self._fallen_ms == _FALLEN_MS:
            self.detached, self._coldest = True, now.temperature
        return self.detached or self._cold_ms >= _DOUBTED_MS

    def _is_too_cool(self, now: "HeatingCheck") -> bool:
        usual = _usual_power(now.temperature, _AIR_COOLED)
        return now.recent >= _LOADED_MW and now.recent - usual >= _TOO_COOL_MW

    def _await_warming(self, now: "HeatingCheck", has_fallen: bool) -> None:
        """A detached sensor warms again once it is put back."""
        self._coldest = min(self._coldest, now.temperature)
        if min(now.slewed, now.temperature) >= self._coldest + _LARGEST_MOVE and not has_fallen:
            self.detached, self._cold_ms, self._fallen_ms = False, 0, 0

    def _count_cold(self, now: "HeatingCheck", room: int, elapsed_ms: int) -> None:
        lowest = min(
            (room if self._at_idle is None else self._at_idle) + _OVER_IDLE, room + _OVER_ROOM
        )
        too_cold = now.recent >= _LOADED_MW and now.temperature < lowest
        self._cold_ms = _count(self._cold_ms, too_cold, elapsed_ms, _IMPLAUSIBLE_MS)

    def _count_fallen(self, now: "HeatingCheck", has_fallen: bool, elapsed_ms: int) -> None:
        same_load = min(now.recent, now.absorbed) >= self._peak_power - _SAME_MW
        unexplained = has_fallen and same_load and now.air <= self._peak_air * 11 // 10
        self._fallen_ms = _count(self._fallen_ms, unexplained, elapsed_ms, _FALLEN_MS)

    def _follow_peak(self, now: "HeatingCheck", elapsed_ms: int) -> None:
        """Peaks rise at once and fade slowly. The air is that which led up to the peak."""
        warmth = now.slewed if now.slewed < now.temperature else now.temperature
        if warmth > self._peak:
            self._peak, self._peak_air = warmth, now.absorbed_air
        else:
            self._peak = low_pass(self._peak, warmth, elapsed_ms, _PEAK_MS)
            self._peak_air = low_pass(self._peak_air, now.air, elapsed_ms, _PEAK_MS)
        if now.absorbed >= self._peak_power:
            self._peak_power = now.absorbed
        else:
            self._peak_power = low_pass(self._peak_power, now.absorbed, elapsed_ms, _PEAK_MS)


class HeatingCheck:
    """Follows one temperature and its GPU's power and air, and applies both rules to them."""

    _movement: _Movement | None = None  # the rules begin with the first sample
    _warmth: _Warmth

    def __init__(self) -> None:
        self.doubted = self.implausible = False
        self.tries_less_air = False  # its doubt goes on, but the fans are to slow down for a test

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
        self.temperature, self.air = temperature, air
        if self._movement is None:
            self._begin(power)
        self._filter(power, elapsed_ms)
        self._judge(_ROOM if inlet is None else inlet, elapsed_ms)
        return self.doubted

    def _begin(self, power: int) -> None:
        self.slewed = self.temperature
        self.recent = self.absorbed = power  # over the last seconds, and as the heatsink feels it
        self.absorbed_air = self._age_ms = 0
        self._movement, self._warmth = _Movement(self), _Warmth()

    def _filter(self, power: int, elapsed_ms: int) -> None:
        step = elapsed_ms // 2  # half a degree a second, so that one wild sample is no movement
        gap = self.temperature - self.slewed
        self.slewed += step if gap > step else -step if gap < -step else gap
        self.recent = low_pass(self.recent, power, elapsed_ms, _RECENT_MS)
        self.absorbed = low_pass(self.absorbed, power, elapsed_ms, _ABSORBED_MS)
        if self._age_ms < _FANS_SETTLE_MS:  # they ran at full speed until there was a reading
            self._age_ms += elapsed_ms
        else:
            before = self.absorbed_air or self.air
            self.absorbed_air = low_pass(before, self.air, elapsed_ms, _ABSORBED_MS)

    def _judge(self, inlet: int, elapsed_ms: int) -> None:
        movement = self._movement
        assert movement
        room = inlet if inlet < _WARMEST_ROOM else _WARMEST_ROOM
        self.doubted = self._warmth.update(self, room, elapsed_ms)
        self.doubted = movement.update(self, elapsed_ms) or self.doubted
        self.implausible = movement.frozen or self._warmth.detached
        self.tries_less_air = movement.test_ms > 0 and not self.doubted
