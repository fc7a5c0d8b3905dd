import collections
import multiprocessing
from types import SimpleNamespace

from campaigns import soak


def test_a_few_minutes_of_it():
    # It weighs the whole process, so it gets one that no other test has used. Five rounds give
    # each half two samples, so that one passing peak is no growth.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(soak.play, kwds={"rounds": 5, "round_s": 100}) == []


def test_a_leak_is_growth_and_a_passing_peak_is_not():
    samples = [soak.Sample(1000 * hour, 900 * (hour == 3), 4, 17, 0) for hour in range(4)]
    assert soak.growth(samples) == (2000, 0, 0, 0, 0)


def test_wear_is_judged_over_ten_years():
    wear = SimpleNamespace(erases=collections.Counter({0: 2800}), writes=700, free_sectors=100)
    verdicts = [soak.judge_wear(wear, days * 86400, lambda line: None) for days in (1, 2)]
    assert verdicts == [["the flash wears out: 102284 erases a sector"], []]
