"""Quiet fans while the host is silent, by a thermistor in the exhaust."""

import pytest

_INLET = "  inlet:\n"
_EXHAUST = "  out:\n    kind: exhaust\n    chips: [{chip: ntc, pin: GP27, measures: temperature}]\n"
NO_INLET = [(_INLET, _INLET + "    fitted: false\n")]


def with_exhaust(rig, duty=25, edits=()):
    quiet = f"    feed_lost: {{sensor: out.temperature, below: 45, duty: {duty}}}\n    curve:"
    board = rig("retrofit", edits=[(_INLET, _EXHAUST + _INLET), ("    curve:", quiet), *edits])
    board.run_fed(25)
    return board


def is_quiet(board):
    return max(board.duties()) < 70


def hottest_die(board, seconds):
    hottest = 0
    for _ in range(seconds):
        board.run(1)
        hottest = max(hottest, *board.gpus("temperature"))
    return hottest


@pytest.mark.parametrize(("duty", "after"), [(25, 100), (60, 0)])
def test_idle_gpus_stay_quiet_until_one_of_them_is_loaded(rig, duty, after):
    board = with_exhaust(rig, duty)
    board.run(after + 4)
    assert is_quiet(board)
    board.load(300, "gpu2")
    assert (hottest_die(board, 90) < 83, board.duties()) == (True, [100] * 4)
    board.load(42)
    board.run_fed(100)
    board.run(10)
    assert is_quiet(board)


def test_a_feed_that_stops_under_load_is_never_quiet_whatever_the_exhaust_reads(rig):
    board = with_exhaust(rig)
    board.load(300, "gpu0")
    board.run_fed(3)
    board.inject("sensor-frozen", "out")
    board.run(5)
    assert board.duties() == [100] * 4


@pytest.mark.parametrize("fault", ["sensor-detached", "sensor-lost"])
def test_a_thermistor_that_fails_ends_the_quiet_and_allows_no_other(rig, fault):
    board = with_exhaust(rig)
    board.run(5)
    board.inject(fault, "out")
    board.run(15)
    assert not is_quiet(board)
    board.run_fed(10)
    board.run(5)
    assert not is_quiet(board)


@pytest.mark.parametrize(("duty", "idle"), [(25, 4), (60, 62)])
def test_gpus_that_are_still_cooling_cannot_hide_one_that_heats(rig, duty, idle):
    board = with_exhaust(rig, duty)
    board.load(300)
    board.run_fed(40)
    board.load(42)
    while max(board.gpus("temperature")) > 49:
        board.run_fed(1)
    board.run_fed(idle)
    board.load(300, "gpu0")
    assert hottest_die(board, 150) < 83


def test_a_thermistor_that_ignored_the_last_load_allows_no_quiet(rig):
    board = with_exhaust(rig)
    board.inject("sensor-frozen", "out")
    board.load(300)
    board.run_fed(65)
    board.load(42)
    board.run_fed(130)
    board.run(5)
    assert not is_quiet(board)


def test_with_no_inlet_it_must_first_have_followed_a_load(rig):
    board = with_exhaust(rig, edits=NO_INLET)
    board.run(5)
    assert not is_quiet(board)
    board.run_fed(30)
    board.load(300)
    board.run_fed(20)
    board.load(42)
    board.run_fed(110)
    board.run(40)
    assert is_quiet(board)
    board.inject("sensor-detached", "out")
    board.run(15)
    assert not is_quiet(board)


def test_a_reset_forgets_that_the_gpus_were_idle(rig):
    board = with_exhaust(rig)
    board.run(5)
    board.reset()
    board.run(10)
    assert not is_quiet(board)
