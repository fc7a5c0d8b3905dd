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


def test_a_latch_that_the_button_is_clearing_is_not_held_against_the_board():
    """In this seed the file is read during the erase that clears it."""
    play("pcb", [20009])
