"""`setup`'s experiments and their statistics, on random rigs with no firmware."""

import itertools
from collections import Counter

import pytest

from sxmctl.boardfile.chips import Thermistor
from sxmctl.setup import tachs
from sxmctl.setup.lease import is_thermistor
from sxmctl.setup.patterns import patterns
from sxmtest.random_rigs import LAYOUTS, RandomRig, outcome


@pytest.mark.parametrize("count", [1, 2, 4, 8, 10, 20])
def test_no_pattern_and_no_pair_of_them_resembles_another(count):
    signs = [[2 * fast - 1 for fast in each] for each in patterns(count)]
    assert all(each[::-1] == [-sign for sign in each] for each in signs)
    for one, other in itertools.combinations(signs, 2):
        pair = [a * b for a, b in zip(one, other, strict=True)]
        assert sum(pair) == 0
        assert not any(sum(map(int.__mul__, pair, third)) for third in signs)


@pytest.mark.parametrize("count", [1, 3, 4, 10])
def test_a_tach_spells_its_wire_and_its_sense(count):
    for wire, is_reversed in itertools.product(range(count), (False, True)):
        rpm = [7000 if step[wire] != is_reversed else 3000 for step in tachs.steps(count)]
        assert tachs.follows(rpm, count) == (wire, is_reversed, False)
    length = len(tachs.steps(count))
    assert tachs.follows([30] * length, count) is None
    assert tachs.follows([5000, 5030] * (length // 2), count).wire is None


def test_a_tach_that_follows_no_one_wire_is_not_guessed_at():
    with pytest.raises(tachs.ErraticError):
        tachs.follows([7000, 3000, 5000, 5100, 7000, 3000], 4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_usual_rigs_come_out_right_within_ten_minutes(layout):
    for seed in range(4):
        rig = RandomRig(seed, layout, lag_s=(20, 50))
        word, survey = outcome(rig)
        assert (word, survey.seconds < 585) == ("right", True)
        assert survey.tachs == {fan.wire: [fan.tach] for fan in rig.fans}
        assert survey.reversed_wires == {fan.wire for fan in rig.fans if fan.is_reversed}
        for fan in rig.fans:
            found, rotor = survey.ranges[fan.wire], fan.rotor
            assert found.top_rpm[fan.tach] == pytest.approx(rotor.top_rpm, rel=0.03)
            if rotor.stalls_below and found.is_whole:
                assert found.stall == pytest.approx(100 * rotor.stalls_below, abs=3)
                assert round(rotor.starts_at, 2) <= found.start / 100 <= rotor.starts_at + 0.1


def test_sluggish_heatsinks_give_weak_evidence_and_never_a_wrong_answer():
    # The last seed once lost a GPU's second fan.
    seeds = [*range(25), 2_000_114]
    tally = Counter(outcome(RandomRig(seed, lag_s=(120, 300)))[0] for seed in seeds)
    assert tally["weak"] and tally["right"] and not tally["wrong"]


def test_a_gpu_on_its_neighbours_air_is_never_taken_for_cooled():
    layouts = ["a fan each", "two GPUs", "shared blowers"] * 8
    words = {outcome(RandomRig(seed, each, dead=True))[0] for seed, each in enumerate(layouts)}
    assert words == {"asks", "stopped"}


@pytest.mark.parametrize(
    ("down", "up", "is_one"),
    [(0.45, 0.55, True), (0, 1, False), (1, 1, False), (0, 0, False), (0.2, 0.8, False)],
)
def test_only_a_divider_passes_for_a_thermistor(down, up, is_one):
    chip = Thermistor(chip="ntc", pin="GP26", measures="temperature")
    assert is_thermistor(chip, int(down * 65535), int(up * 65535)) == is_one
