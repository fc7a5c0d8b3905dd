"""One blower for several GPUs, two fans on one PWM wire, and a fan with only a tach."""

import pytest
from pytest import approx

from sxmctl.reasons import RefusedError
from sxmtest.rig import ONE_WIRE

TACH_ONLY = [("fan1: {pwm: GP7, ", "fan1: {")]


def settled(rig, edits, seconds=12):
    board = rig("retrofit", edits=edits)
    board.run_fed(seconds)
    return board


def duties_over(board, fan, seconds):
    """Five a second."""
    for _ in range(seconds):
        board.feed()
        for _ in range(5):
            board.run(0.2)
            yield board.board.fans[fan].duty * 100


def lowest_duty(board, fan, seconds):
    return min(duties_over(board, fan, seconds))


def finish(board):
    while (job := board.state().job).state == "running":
        board.run_fed(2)
    return job


def test_one_blower_follows_the_hottest_of_its_gpus(rig):
    edits = [("fans: [fan1]", "fans: [fan0]"), ("tach: GP11}", "tach: GP11, fitted: false}")]
    board = settled(rig, edits, 2)
    board.load(300, "gpu1")
    board.run_fed(90)
    assert (board.duties()[0] > 80, max(board.gpus("temperature")) < 78) == (True, True)
    assert board.faults() == set()


def test_a_wire_carries_the_higher_duty_and_an_override_holds_all_of_it(rig):
    board = settled(rig, ONE_WIRE)
    board.client.set_override("fan1", 15_000, 3000)
    board.run_fed(2)
    assert board.duties()[:2] == approx([15, 15], abs=0.1)
    board.load(300, "gpu1")
    board.run_fed(40)
    sensors = board.sensors()
    assert sensors["fan0.duty"] == sensors["fan1.duty"] == approx(board.duties()[0], abs=2)
    assert (board.duties()[0] > 70, board.duties()[2] < 30, board.faults()) == (True, True, set())


@pytest.mark.parametrize("fault", ["fan-stall", "fan-slow", "tach-noise"])
def test_a_fault_is_its_own_fans_and_its_test_does_not_starve_the_other(rig, fault):
    board = settled(rig, ONE_WIRE)
    board.load(300, "gpu1")
    board.run_fed(30)
    before = board.duties()[1]
    board.inject(fault, "fan0")
    dips = [duty for duty in duties_over(board, "fan1", 25) if duty < before - 3]
    if fault == "tach-noise":
        assert dips == []
    else:  # only less duty shows that a fan which gives no air is not merely reversed
        assert (min(dips), len(dips) * 0.2 <= 2.6) == (approx(30, abs=0.1), True)
    assert board.faults() == {("fan0", fault)}


def test_a_wire_with_the_wrong_sense_is_driven_the_other_way_round(rig):
    board = rig("retrofit", edits=ONE_WIRE, seconds=0)
    board.inject("fan-reversed", "fan0")
    board.inject("fan-reversed", "fan1")
    board.run(1)
    board.connect()
    board.run_fed(30)
    board.load(300)
    board.run_fed(60)
    assert board.faults() == {("fan0", "fan-reversed"), ("fan1", "fan-reversed")}
    assert (min(board.duties()) > 80, max(board.gpus("temperature")) < 80) == (True, True)


def test_one_reversed_fan_does_not_reverse_the_wire_of_a_sound_one(rig):
    board = settled(rig, ONE_WIRE)
    board.inject("fan-reversed", "fan0")
    assert lowest_duty(board, "fan1", 40) >= 24
    assert {part for part, _ in board.faults()} == {"fan0"}
    board.load(300, "gpu1")
    board.run_fed(40)
    assert board.duties()[1] > 70


def test_two_dead_fans_on_a_wire_are_both_confirmed(rig):
    board = settled(rig, ONE_WIRE)
    board.inject("fan-stall", "fan0")
    board.inject("fan-stall", "fan1")
    board.load(150, "gpu0", "gpu1")
    board.run_fed(20)
    assert board.faults() >= {("gpu0", "cannot-cut-power"), ("gpu1", "cannot-cut-power")}
    assert lowest_duty(board, "fan0", 10) == 100


def test_calibration_learns_each_fan_on_a_wire(rig):
    board = settled(rig, ONE_WIRE)
    rotor = board.board.fans["fan1"].rotor
    rotor.starts_at, rotor.stalls_below = 0.30, 0.23
    board.run_fed(3)
    board.client.start_job("calibrate", ["fan0"])
    learned = finish(board).result
    assert [(learned[fan]["stall"], learned[fan]["start"]) for fan in sorted(learned)] == [
        (6000, 10_000),
        (22_000, 30_000),
    ]


def test_a_fan_with_only_a_tach_is_watched_and_cannot_be_driven(rig):
    board = settled(rig, TACH_ONLY)
    assert ("fan1.duty" in board.sensors(), board.state().fans["fan1"].state) == (False, "ok")
    for command in (
        lambda: board.client.set_override("fan1", 50_000, 1000),
        lambda: board.client.start_job("calibrate", ["fan1"]),
    ):
        with pytest.raises(RefusedError, match="fan1 has no `pwm`"):
            command()
    assert board.faults() == set()
    board.inject("fan-stall", "fan1")
    board.load(150, "gpu1")
    board.run_fed(6)
    assert board.faults() == {("fan1", "fan-stall"), ("gpu1", "cannot-cut-power")}
    assert board.duties()[0] == 100


def test_a_gpu_with_no_air_is_cut_at_its_first_fed_value_at_power_down(rig):
    board = rig("retrofit-relay")
    board.load(300)
    board.run_fed(30)
    board.inject("fan-stall", "fan0")
    while all(board.gpus("powered")):
        assert max(board.gpus("temperature")) < 89.5
        board.run_fed(1)


@pytest.mark.parametrize("down_s", [9.3, 9.35, 9.4, 9.45, 9.5])
def test_a_fan_that_the_test_of_another_stops_as_it_starts_has_not_stalled(rig, down_s):
    """The 12 V returns just before a test of the unpowered fans takes the wire to 0%."""
    board = rig("water", edits=ONE_WIRE)
    for fan in board.board.fans.values():
        fan.rotor.lag_s = 1.5
    board.run_fed(4)
    board.set_host(False)
    board.run(down_s)
    board.set_host(True)
    board.run(2)
    board.run_fed(7)
    assert {event.kind for event in board.events()} == {"feed-lost"}
