from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from sxmfw.cooling.control import FeedForward, Pid, SlewLimiter
from sxmproto.filters import low_pass

duties = st.integers(0, 100_000)
ticks = st.integers(0, 2000)
GAINS = (3000, 80, 0)


@given(st.lists(st.tuples(duties, ticks), max_size=300))
def test_the_output_is_never_under_its_demand_and_falls_two_points_a_second_at_most(steps):
    output, before = SlewLimiter(), 0
    for demand, elapsed_ms in steps:
        duty = output.follow(demand, elapsed_ms)
        assert max(demand, before - 2 * elapsed_ms) <= duty <= max(demand, before)
        before = duty


def test_the_output_holds_for_five_seconds_and_then_comes_all_the_way_down():
    output = SlewLimiter()
    output.follow(90_000, 100)
    trace = [output.follow(25_000, 100) for _ in range(800)]
    assert (trace[48], trace[149], trace[-1]) == (90_000, approx(70_000, abs=200), 25_000)


@given(st.integers(-40_000, 500_000), st.integers(-40_000, 500_000), st.integers(1, 2000))
def test_the_filter_moves_towards_its_target_and_never_past_it(value, target, elapsed_ms):
    after = low_pass(value, target, elapsed_ms, 5000)
    assert min(value, target) <= after <= max(value, target)
    assert after != value or value == target


@given(st.lists(st.tuples(st.integers(-80_000, 80_000), st.integers(25_000, 100_000), ticks)))
def test_the_pid_stays_in_range(steps):
    pid = Pid((20_000, 5000, 20_000), 0, 50_000)
    for error, lowest, elapsed_ms in steps:
        assert lowest <= pid.demand(error, lowest, False, elapsed_ms) <= 100_000


def test_an_hour_at_either_limit_does_not_wind_the_pid_up():
    for stuck, lagging, expected in [
        (20_000, False, 50_000),
        (-20_000, False, 50_000),
        (-2000, True, 50_000),
    ]:
        pid = Pid(GAINS, stuck, 50_000)
        for _ in range(3600):
            pid.demand(stuck, 25_000, lagging, 1000)
        assert pid.demand(0, 25_000, False, 100) == expected


def test_feed_forward_answers_a_rise_and_fades():
    lead = FeedForward(10_000)
    assert {lead.update(watts * 1000, 100) for watts in (42, 57, 0, 42)} == {0}
    trace = [lead.update(300_000, 100) for _ in range(3000)]
    assert (trace[20] > 18_000, max(trace) < 24_000, trace[-1]) == (True, True, 0)
    assert lead.update(42_000, 1000) == 0


def test_a_demand_within_the_deadband_hardly_moves_the_output():
    output = SlewLimiter()
    output.follow(70_000, 100)
    assert [output.follow(67_000, 100) for _ in range(300)][-1] == 69_400
