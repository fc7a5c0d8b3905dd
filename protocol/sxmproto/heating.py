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
_ABSORBED_BY_A_BLOCK_MS = 5000
_PEAK_MS = 120_000
_DOUBTED_MS, _HEAD_START_MS = 11_500, 8000
_IMPLAUSIBLE_MS = 22_000
_TEST_AFTER_MS, _TEST_MS, _FANS_SLOW_DOWN_MS = 45_000, 15_000, 5000
_FANS_SETTLE_MS = 10_000
_LONGEST_DOUBT_MS = 120_000
_FALLEN_MS = 6000
_CREEPING_MS = 5000
_SMALLEST_MOVE, _LARGEST_MOVE = 750, 2000  # one wild sample moves the slewed value by less
_FALL, _WILD = 8000, 20_000
_IDLE_DIE, _NEAR_IDLE, _WARM = 40_000, 41_000, 60_000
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


class HeatingCheck:
    """Follows one temperature, with its GPU's power and air, and applies two rules to it.

    A reading is frozen if it stays put while the power rises, or the air falls. One that has not
    changed at all through a large step is frozen for certain. Otherwise more air may just be making
    up for more power. So if it goes on unchanged, it is tested: the extra air is taken away for a
    moment, which must warm it. One that only jitters is frozen after two minutes of full air.

    A reading is detached if its sensor has come off, or its feed has dropped to a cool value. Under
    load it is then no warmer than at idle and near the room, or it has fallen far with no less
    power and no more air. Such a fall alone is only doubted: samples of the power can keep step
    with bursts of load, and miss every pause. It must also reach an idle temperature, be too fast
    for any heatsink, or be a jump to a value that then never changes.

    An MCU holds twenty of these, so what only a suspect reading needs is a default of the class.
    Those are slow to look up, and a calm check uses none. The first one to be set fills the
    instance's table, which slows every call, so none is set unless its value changes.
    """

    _watts_per_degree, _absorbed_ms = _AIR_COOLED, _ABSORBED_MS
    doubted = implausible = _frozen = _detached = False
    tries_less_air = False  # its doubt goes on, but the fans are to slow down for a test
    _test_ms = _cold_ms = _fallen_ms = _air_before_test = _coldest = 0

    def __init__(self) -> None:
        self.is_calm = True  # no flag above is set, and no timer above runs
        self._age_ms = -1  # until the first sample
        self._temperature = self._slewed = 0
        self._recent = self._absorbed = 0  # power over a few seconds, and as the heatsink feels it
        self._air = self._absorbed_air = 0
        # When it last changed at all, and when it last moved by enough to count.
        self._changed_to = self._changed_at_power = self._settled_at_power = self._unchanged_ms = 0
        self._moved_to = self._moved_at_power = self._moved_at_air = self._least_air = 0
        self._still_ms = 0
        self._has_evidence = False
        self._peak = self._peak_power = self._peak_air = 0
        self._at_idle: int | None = None

    def expect_water(self) -> None:
        """A die under a water block settles sooner, and cooler, than one under a heatsink."""
        self._watts_per_degree, self._absorbed_ms = _WATER_COOLED, _ABSORBED_BY_A_BLOCK_MS

    def knows_its_air(self) -> bool:
        """False for its first seconds, in which a loss of air would go unnoticed."""
        return self._absorbed_air > 0 or (self._age_ms >= _FANS_SETTLE_MS and not self._air)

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
            if not self.is_calm and (self.doubted or self.tries_less_air):
                self.doubted, self.tries_less_air = self.implausible, False
            return not self.is_calm and self.doubted
        self._temperature, self._air = temperature, air
        if self._age_ms < 0:
            self._begin(power)
        self._filter(power, elapsed_ms)
        self._check_movement(elapsed_ms)
        self._check_warmth(_ROOM if inlet is None else inlet, elapsed_ms)
        return not self.is_calm and self._conclude()

    def _begin(self, power: int) -> None:
        """It may be frozen already, so it counts as having moved at the power that it suggests.

        Water cools far better than air. So only a reading near an idle one is held against it.
        """
        self._slewed = self._moved_to = self._changed_to = self._temperature
        self._recent = self._absorbed = power
        self._moved_at_power = min(power, _usual_power(self._temperature, _AIR_COOLED))
        self._changed_at_power = min(power, _usual_power(self._temperature, _WATER_COOLED))
        if self._watts_per_degree == _WATER_COOLED:  # a good loop can hold a loaded die that cool
            self._moved_at_power = self._changed_at_power = power
        self._has_evidence = power - self._changed_at_power >= _STEP_MW
        # An MCU reset must not give a frozen reading all its time again.
        self._still_ms = _HEAD_START_MS if power - self._moved_at_power >= _STEP_MW else 0
        self._age_ms = 0

    def _filter(self, power: int, elapsed_ms: int) -> None:
        step = elapsed_ms // 2  # half a degree a second, so that one wild sample is no movement
        gap = self._temperature - self._slewed
        self._slewed += step if gap > step else -step if gap < -step else gap
        self._recent = low_pass(self._recent, power, elapsed_ms, _RECENT_MS)
        self._absorbed = low_pass(self._absorbed, power, elapsed_ms, self._absorbed_ms)
        if self._age_ms < _FANS_SETTLE_MS:  # they ran at full speed until there was a reading
            self._age_ms += elapsed_ms
        else:
            before = self._absorbed_air or self._air
            self._absorbed_air = low_pass(before, self._air, elapsed_ms, _ABSORBED_MS)

    def _conclude(self) -> bool:
        implausible = self._frozen or self._detached
        # The head start is too short for the slewed value to follow a reading that is warming.
        is_new = self._age_ms < _FANS_SETTLE_MS
        warms = is_new and self._temperature - self._moved_to >= _LARGEST_MOVE
        is_still = self._still_ms >= _DOUBTED_MS and not (self._test_ms or warms)
        is_cool = self._cold_ms >= _DOUBTED_MS or self._fallen_ms == _FALLEN_MS
        doubted = implausible or is_still or is_cool
        if doubted or self.doubted or self._test_ms or self.tries_less_air:
            self.implausible, self.doubted = implausible, doubted
            self.tries_less_air = self._test_ms > 0 and not doubted
        self.is_calm = not (self.doubted or self._test_ms or self._cold_ms or self._fallen_ms)
        return self.doubted

    # Is it frozen?

    def _check_movement(self, elapsed_ms: int) -> None:
        temperature = self._temperature
        if temperature != self._changed_to and -_WILD < temperature - self._slewed < _WILD:
            self._note_change(elapsed_ms)
        else:
            if self._unchanged_ms < _TEST_AFTER_MS:
                self._unchanged_ms += elapsed_ms
            if self._recent < self._changed_at_power:
                self._changed_at_power = self._recent
        rise = self._rise()
        move = self._slewed - self._moved_to
        if move and not (self._has_evidence and -_SMALLEST_MOVE < move < _SMALLEST_MOVE):
            self._judge_move(abs(move), rise)
        if rise >= _RISE_MW or self._still_ms or not self.is_calm:
            self._judge_stillness(rise, elapsed_ms)

    def _note_change(self, elapsed_ms: int) -> None:
        """A reading that only creeps under a steady load has settled, however soon that is."""
        creeps = self._unchanged_ms + elapsed_ms >= _CREEPING_MS
        is_steady = -_SAME_MW < self._recent - self._changed_at_power < _SAME_MW
        self._settled_at_power = self._recent if creeps and is_steady else 0
        self._changed_to, self._changed_at_power = self._temperature, self._recent
        self._unchanged_ms = 0
        if not self.is_calm and self._test_ms:
            self._test_ms = 0

    def _rise(self) -> int:
        """The rise in power since it last moved. Under load, a tenth less air is a tenth more."""
        recent, air = self._recent, self._absorbed_air
        if recent < self._moved_at_power and self._absorbed < self._moved_at_power:
            self._allow_for_less_power(recent if recent > self._absorbed else self._absorbed)
        if not self._moved_at_air:
            self._moved_at_air = air
        # A heatsink hides a loss of air for a while, but not a loss of over half, as under a limit.
        if 2 * self._air < air and self._air and self._unchanged_ms >= _RECENT_MS:
            air = 2 * self._air
            if self._slewed < self._changed_to:  # its catching up must not pass for an answer
                self._slewed = self._moved_to = self._changed_to
        if air < self._least_air or not self._least_air:
            self._least_air = air
        rise = recent - self._moved_at_power
        if self._least_air < self._moved_at_air and recent >= _LOADED_MW:
            rise += recent // 100 * (100 - 100 * self._least_air // self._moved_at_air)
        return rise

    def _allow_for_less_power(self, power: int) -> None:
        """Each 2% less power makes up for 3% less air, as when a GPU is slowed for quiet fans."""
        if power >= _LOADED_MW:
            before, now = self._moved_at_power // 1000, power // 1000
            self._moved_at_air = self._moved_at_air * 2 * now // (3 * before - now)
        self._moved_at_power = power

    def _judge_move(self, move: int, rise: int) -> None:
        """To have moved, it must change by a degree for each 100 W, within limits."""
        if move >= _LARGEST_MOVE or move >= rise // 100 or not self._has_evidence:
            self._moved_to = self._slewed
            self._moved_at_power = max(self._absorbed, self._settled_at_power)
            self._moved_at_air = self._least_air = self._absorbed_air
            self._has_evidence, self._still_ms = True, 0
            if not self.is_calm and (self._test_ms or self._frozen):
                self._test_ms, self._frozen = 0, False

    def _judge_stillness(self, rise: int, elapsed_ms: int) -> None:
        self._still_ms = _count(self._still_ms, rise >= _RISE_MW, elapsed_ms, _LONGEST_DOUBT_MS)
        if self._still_ms < _DOUBTED_MS and self.is_calm:
            return
        self.is_calm = False
        self._step_test(elapsed_ms)
        ignored_a_step = (
            self._recent - self._changed_at_power >= _STEP_MW and self._still_ms >= _IMPLAUSIBLE_MS
        )
        only_jitters = (
            rise >= _STEP_MW and self._still_ms == _LONGEST_DOUBT_MS and self._slewed < _WARM
        )
        if ignored_a_step or self._test_ms == _TEST_MS or (only_jitters and self._has_evidence):
            self._frozen = True

    def _step_test(self, elapsed_ms: int) -> None:
        """The test counts only if the fans slow down. With no sight of them, it must read cool."""
        if not self._test_ms:
            is_due = self._still_ms >= _TEST_AFTER_MS and self._unchanged_ms >= _TEST_AFTER_MS
            if is_due and self._has_evidence and (self._air > 0 or self._slewed < _WARM):
                self._test_ms, self._air_before_test = 1, self._air
        elif self._test_ms > _FANS_SLOW_DOWN_MS and self._air > self._air_before_test * 3 // 4:
            self._unchanged_ms = self._test_ms = 0
        else:
            self._test_ms = min(self._test_ms + elapsed_ms, _TEST_MS)

    # Is it detached?

    def _check_warmth(self, inlet: int, elapsed_ms: int) -> None:
        has_fallen = self._temperature <= self._peak - _FALL and self._is_too_cool()
        if not self.is_calm and self._detached:
            self._await_warming(has_fallen)
            return
        if self._recent <= IDLE_MW and self._absorbed <= IDLE_MW:
            self._at_idle = self._slewed
        if self.is_calm or self._fallen_ms < _FALLEN_MS:  # a doubted fall keeps its peak
            self._follow_peak(elapsed_ms)
        room = inlet if inlet < _WARMEST_ROOM else _WARMEST_ROOM
        may_be_cold = self._temperature < room + _OVER_ROOM and self._recent >= _LOADED_MW
        if has_fallen or may_be_cold or not self.is_calm:
            self._count_cold(room, elapsed_ms)
            self._count_fallen(has_fallen, elapsed_ms)
            self.is_calm = False

    def _is_too_cool(self) -> bool:
        usual = _usual_power(self._temperature, self._watts_per_degree)
        return self._recent >= _LOADED_MW and self._recent - usual >= _TOO_COOL_MW

    def _follow_peak(self, elapsed_ms: int) -> None:
        """Peaks rise at once and fade slowly. The air is that which led up to the peak."""
        warmth = self._slewed if self._slewed < self._temperature else self._temperature
        if warmth > self._peak:
            self._peak, self._peak_air = warmth, self._absorbed_air
        else:
            self._peak = low_pass(self._peak, warmth, elapsed_ms, _PEAK_MS)
            self._peak_air = low_pass(self._peak_air, self._air, elapsed_ms, _PEAK_MS)
        if self._absorbed >= self._peak_power:
            self._peak_power = self._absorbed
        else:
            self._peak_power = low_pass(self._peak_power, self._absorbed, elapsed_ms, _PEAK_MS)

    def _count_cold(self, room: int, elapsed_ms: int) -> None:
        at_idle = room if self._at_idle is None else self._at_idle
        too_cold = self._temperature < min(at_idle + _OVER_IDLE, room + _OVER_ROOM)
        too_cold = too_cold and self._recent >= _LOADED_MW
        if too_cold or self._cold_ms:
            self._cold_ms = _count(self._cold_ms, too_cold, elapsed_ms, _IMPLAUSIBLE_MS)
        if self._cold_ms == _IMPLAUSIBLE_MS:
            self._detached, self._coldest = True, self._temperature

    def _count_fallen(self, has_fallen: bool, elapsed_ms: int) -> None:
        """The full air that a fall gets must not explain it, so the count stays at its limit."""
        same_load = min(self._recent, self._absorbed) >= self._peak_power - _SAME_MW
        unexplained = has_fallen and same_load and self._air <= self._peak_air * 11 // 10
        if not (unexplained or self._fallen_ms):
            return
        if self._fallen_ms < _FALLEN_MS:
            self._fallen_ms = _count(self._fallen_ms, unexplained, elapsed_ms, _FALLEN_MS)
            if self._fallen_ms == _FALLEN_MS:
                self._coldest = self._temperature
                if self._temperature <= _NEAR_IDLE or self._slewed - self._temperature >= _WILD:
                    self._detached = True
        elif self._recent < _LOADED_MW or (self._has_warmed() and not (has_fallen and same_load)):
            self._fallen_ms = 0
        elif self._stuck_after_a_jump() or (unexplained and self._slewed <= _NEAR_IDLE):
            self._detached = True

    def _stuck_after_a_jump(self) -> bool:
        """The slewed value is still on its way down. A heatsink would have gone on cooling."""
        return self._unchanged_ms >= _DOUBTED_MS and self._slewed > self._changed_to

    def _has_warmed(self) -> bool:
        self._coldest = min(self._coldest, self._temperature)
        return min(self._slewed, self._temperature) >= self._coldest + _LARGEST_MOVE

    def _await_warming(self, has_fallen: bool) -> None:
        """A detached sensor warms again once it is put back."""
        if self._has_warmed() and not has_fallen:
            self._detached, self._cold_ms, self._fallen_ms = False, 0, 0
