from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from sxmfw.cooling.control import FeedForward, Pid, SlewLimiter
from sxmfw.cooling.speed_range import SpeedRange
from sxmproto.curve import duty_at
from sxmproto.filters import low_pass, scale
from sxmproto.heating import HeatingCheck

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


@given(st.integers(-(10**6), 10**6), st.integers(0, 20_000))
def test_scaling_rounds_the_exact_product(value, thousandths):
    assert scale(value, thousandths) == (value * thousandths + 500) // 1000


class Small(int):
    """An integer whose results must all be ones that MicroPython holds without the heap."""


def _checked(name):
    def operation(*operands):
        result = getattr(int, name)(*operands)
        assert -(2**30) <= result < 2**30
        return Small(result)

    return operation


for _name in ("add", "sub", "mul", "floordiv", "mod"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Small, _method, _checked(_method))


def extremes(low, high):
    return (st.sampled_from([low, high]) | st.integers(low, high)).map(Small)


long_ticks = extremes(15, 2700)  # a tick of 2 s, after a wait for its turn


@given(st.lists(st.tuples(extremes(-40_000, 150_000), extremes(0, 350_000), long_ticks)))
def test_no_law_needs_a_large_integer(steps):
    pid, feed_forward = Pid((20_000, 5000, 20_000), 0, 50_000), FeedForward(30_000)
    heating, output = HeatingCheck(), SlewLimiter()
    for temperature, power, elapsed_ms in steps:
        expected = temperature + feed_forward.update(power, elapsed_ms)
        duty_at([[-40_000, 0], [150_000, 100_000]], expected)
        output.follow(pid.demand(expected - 40_000, 0, False, elapsed_ms), elapsed_ms)
        heating.update(temperature, power, elapsed_ms, None, Small(8 * 18_000))


@given(st.lists(st.tuples(extremes(0, 30_000_000), extremes(1, 100_000), long_ticks)))
def test_no_believable_speed_needs_a_large_integer(steps):
    limits = SpeedRange(5000)
    for speed, duty, elapsed_ms in steps:
        limits.can_skip(speed, duty, elapsed_ms)
        limits.update(speed, duty, elapsed_ms)
        limits.learn(speed, duty)
