import pytest

from campaigns import campaign


def play(family, seeds):
    reports, latched = zip(*(campaign.play(family, seed) for seed in seeds), strict=True)
    assert not any(reports), next(filter(None, reports))
    assert any(latched)


@pytest.mark.parametrize("first", range(0, 120, 30))
@pytest.mark.one_case_in(4)
def test_random_faults_break_no_invariant(first):
    play("expander", range(first, first + 30))


@pytest.mark.parametrize("first", range(0, 120, 30))
@pytest.mark.one_case_in(4)
def test_random_faults_break_no_invariant_of_a_bought_rig(first):
    """Thirty seeds in a row have every plot on every profile."""
    play("bought", range(first, first + 30))


@pytest.mark.parametrize("first", range(0, 60, 6))
@pytest.mark.one_case_in(10)
def test_random_faults_and_presses_break_no_invariant_of_a_pcb(first):
    reports = [campaign.play("pcb", seed)[0] for seed in range(first, first + 6)]
    assert not any(reports), next(filter(None, reports))


def test_a_reading_that_freezes_as_it_climbs_gets_air_under_a_sudden_low_limit():
    """Its slewed value went on climbing, which hid it until the die was at 96 °C."""
    assert not campaign.play("bought", 30009)[0]


def test_a_reading_that_freezes_just_after_a_boot_gets_air_under_a_low_limit():
    assert not campaign.play("expander", 1370)[0]


def test_a_fan_that_reverses_before_it_has_shown_its_top_speed_is_found():
    assert not campaign.play("pcb", 7760)[0]


@pytest.mark.parametrize("seed", [208, 3457])
def test_slow_sound_fans_on_one_wire_are_not_slowed_once_for_each(seed):
    assert not campaign.play("bought", seed)[0]


def test_glitches_on_a_fan_controllers_bus_do_not_put_off_the_cut_for_dead_fans():
    assert not campaign.play("bought", 2708)[0]


def test_a_coasting_fan_whose_power_returns_just_as_it_stops_has_not_stalled():
    assert not campaign.play("bought", 5923)[0]


@pytest.mark.parametrize("seed", [2833, 3522])
def test_a_fan_whose_power_comes_during_a_test_is_not_judged_by_its_first_speed(seed):
    assert not campaign.play("bought", seed)[0]


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(1564, id="every tach is noise, and there is no feed"),
        pytest.param(2477, id="a lost fan controller is reset, and its watchdog with it"),
        pytest.param(3161, id="a reading freezes as its watts fall, which is left to the host"),
        pytest.param(3271, id="the mains stops the fans just as the relay opens"),
        pytest.param(4906, id="a slow fan has its one test after a lease has stopped it"),
        pytest.param(7815, id="a wild sample is the next after those that caused a cut"),
        pytest.param(8460, id="the bootloader starts late, at the end of a storm"),
    ],
)
def test_what_no_firmware_could_do_better_is_not_held_against_the_board(seed):
    assert not campaign.play("bought", seed)[0]


def test_a_latch_that_the_button_is_clearing_is_not_held_against_the_board():
    """In this seed the file is read during the erase that clears it."""
    play("pcb", [20009])
