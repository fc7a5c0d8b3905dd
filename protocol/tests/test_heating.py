"""The check of a temperature against its power, on made-up traces of one sample a second."""

import math
import random

import pytest

from sxmproto.heating import HeatingCheck


def play(check, seconds, celsius, watts, air=lambda check: 0):
    """Gives a letter for each second: ok, Doubted or Implausible."""
    states = ""
    for second in range(seconds):
        value = celsius(second) if callable(celsius) else celsius
        check.update(round(value * 1000), watts * 1000, 1000, air=air(check))
        states += "I" if check.implausible else "D" if check.doubted else "o"
    return states


def idling(celsius=40):
    check = HeatingCheck()
    play(check, 4, celsius + 1, 42)
    play(check, 60, celsius, 42)
    return check


def test_a_reading_that_ignores_a_step_is_doubted_and_then_implausible_until_it_moves():
    check = idling()
    states = play(check, 30, 40, 192)
    assert (states.index("D"), states.index("I")) == (13, 23)
    assert play(check, 60, 40, 42) == "I" * 60
    check.update(None, None, 1000)
    assert play(check, 3, 44, 42)[-1] == "o"


def test_one_wild_sample_does_not_acquit_it():
    states = play(idling(), 30, lambda second: 120 if second == 8 else 40, 300)
    assert states.index("I") < 25


def test_after_a_small_rise_it_is_implausible_only_once_less_air_has_not_moved_it():
    states = play(idling(), 70, 40, 120)
    assert (states[20:48], states[52:62], states[-1]) == ("D" * 28, "o" * 10, "I")


@pytest.mark.parametrize(("celsius", "rpm"), [(65, 0), (50, 9000)])
def test_where_less_air_cannot_be_tried_it_keeps_its_air_and_is_not_convicted(celsius, rpm):
    states = play(idling(celsius), 200, celsius, 130, lambda check: rpm)
    assert ("I" in states, states.count("D") > 150) == (False, True)


def loaded(celsius, rpm=9000):
    check = idling()
    states = play(check, 300, lambda at: celsius - 20 * 0.97**at, 300, lambda check: rpm)
    assert set(states) == {"o"}
    return check


def test_a_reading_that_stays_put_while_its_air_falls_is_frozen():
    states = play(loaded(69), 120, 69, 300, lambda check: 12_000 if check.doubted else 5000)
    assert (states.index("D") < 40, states[-1]) == (True, "I")


@pytest.mark.parametrize("lag", [0.01, 20])
def test_a_fall_with_no_less_power_and_no_more_air_is_implausible(lag):
    def falling(second):
        return 37 + 21 * math.exp(-second / lag)

    assert play(loaded(58), 60, falling, 300, lambda check: 9000)[40:] == "I" * 20
    assert "I" not in play(loaded(58), 60, falling, 300, lambda check: 12_000)[:25]
    assert "I" not in play(loaded(58), 60, falling, 200, lambda check: 9000)


# Healthy simulated GPUs whose load went from 300 W to bursts that a 1 Hz feed saw only the tops of.
ALIASED = {
    "die": (74, [71, 70, 68, 67, 66, 65, 65, 65, 64, 64, 64, 64, 64, 63, 63, 63, 63, 63, 63, 63]),
    "memory": (72, [70, 68, 67, 66, 66, 65, 64, 64, 64, 63, 63, 63, 63, 63, 62, 62, 62, 62, 62]),
}


@pytest.mark.parametrize(("celsius", "watts"), [(72, 300), (45, 42)])
@pytest.mark.parametrize("trace", ALIASED)
def test_a_fall_under_bursts_that_look_like_a_steady_load_is_only_doubted(trace, celsius, watts):
    peak, fall = ALIASED[trace]
    check = loaded(peak)
    states = play(check, len(fall), fall.__getitem__, 300, lambda check: 9000)
    states += play(check, 200, lambda at: round(54 + 8 * 0.97**at), 300, lambda check: 9000)
    assert ("I" in states, set(states[30:])) == (False, {"D"})
    assert set(play(check, 30, lambda at: celsius - at // 9, watts)[10:]) == {"o"}


def full_air_if_doubted(check):
    return 12_000 if check.doubted else 7000


@pytest.mark.parametrize("celsius", [30, 40, 45, 52, 62])
def test_a_reading_that_jumps_down_and_sticks_is_implausible(celsius):
    states = play(loaded(72), 200, celsius, 300, full_air_if_doubted)
    assert ("o" in states[6:], set(states[15:])) == (False, {"I"})


@pytest.mark.parametrize(("celsius", "state"), [(40, "I"), (45, "I"), (52, "D"), (60, "D")])
def test_a_reading_that_jumps_down_and_jitters_never_loses_its_air(celsius, state):
    states = play(loaded(72), 600, lambda at: celsius + at % 2, 300, full_air_if_doubted)
    assert set(states[6:]) == {state}


def test_a_sensor_that_goes_on_falling_to_the_room_under_full_air_is_implausible():
    states = play(loaded(58), 90, lambda at: 26 + 32 * 0.95**at, 300, full_air_if_doubted)
    assert ("o" in states[15:], set(states[50:])) == (False, {"I"})


@pytest.mark.parametrize("lag", [8, 16, 25])
def test_water_that_settles_quickly_after_a_step_is_not_convicted(lag):
    def celsius(second):
        return round(46 - 14 * math.exp(-second / lag))

    assert "I" not in play(idling(28), 400, celsius, 300)


def test_water_that_holds_a_die_steady_through_a_restart_is_not_convicted():
    assert "I" not in play(HeatingCheck(), 400, 46, 300)


def test_a_reading_that_only_jitters_keeps_its_air_and_is_implausible_after_two_minutes():
    states = play(idling(), 130, lambda second: 40 + second % 2, 300)
    assert (set(states[15:115]), states[-1]) == ({"D"}, "I")


def test_a_cool_reading_under_full_load_is_doubted_soon_after_a_restart():
    assert play(HeatingCheck(), 10, 40, 300).index("D") < 5


def test_a_cool_reading_that_warms_under_full_load_is_not_doubted_after_a_restart():
    assert set(play(HeatingCheck(), 30, lambda second: 43 + second, 300)) == {"o"}


def test_a_reading_that_only_flickers_upwards_is_still_doubted_soon_after_a_restart():
    states = play(HeatingCheck(), 20, lambda second: 40 + second % 2 * 3, 300)
    assert (states.index("D") < 5, set(states[10:])) == (True, {"D"})


def test_a_cool_sensor_that_is_slow_to_warm_takes_only_one_more_attribute():
    """An MCU's instance has room for one, and allocates a new table for a second."""
    check = idling(33)
    assert set(play(check, 60, lambda second: 33 + second / 4, 300)) == {"o"}
    assert set(vars(check)) - set(vars(HeatingCheck())) == {"_cold_ms"}


def test_a_sensor_that_drifts_down_to_the_room_under_load_is_implausible_until_it_warms():
    check = idling(37)
    assert set(play(check, 120, lambda second: 58 - 21 * 0.97**second, 300)) == {"o"}
    assert play(check, 90, lambda second: max(26, 58 - second / 2), 300)[-1] == "I"
    assert play(check, 10, 57, 300)[-1] == "o"


@pytest.mark.parametrize("seed", range(20))
def test_a_die_that_follows_any_load_is_never_implausible(seed):
    chance, check = random.Random(seed), HeatingCheck()
    per_watt, heatsink, watts = chance.choice([0.015, 0.055]), 30.0, 42
    for _ in range(1500):
        watts = chance.choice([42, 110, 167, 250, 300]) if chance.random() < 0.03 else watts
        heatsink += (25 + watts * 0.11 - heatsink) / 40
        check.update(round(heatsink + watts * per_watt) * 1000, watts * 1000, 1000)
        assert not check.implausible
