"""Stalls, the minimum duty and calibration."""

import pytest
from pytest import approx

from sxmctl.reasons import RefusedError

IDLE = [25] * 4
PROFILES = ["pex8749", "passive", "retrofit"]


def worn(board, fan="fan0", starts=0.30, stalls=0.22, lag=1):
    rotor = board.board.fans[fan].rotor
    rotor.starts_at, rotor.stalls_below, rotor.lag_s = starts, stalls, lag


def finish(board):
    progress = []
    while (job := board.state().job).state == "running":
        progress.append(job.progress)
        board.run(1)
        assert len(progress) < 400
    assert progress == sorted(progress)
    return job


def test_a_fan_that_needs_more_than_its_duty_to_start_is_kicked(rig):
    board = rig(seconds=0)
    worn(board)
    board.run(15)
    board.connect()
    assert (board.duties(), board.events()) == (IDLE, [])
    assert board.sensors()["fan0.speed"] == approx(3100, rel=0.02)


def test_the_minimum_duty_holds_for_curves_and_overrides_and_zero_can_be_allowed(rig):
    board = rig(edits=[("tach: GP10}", "tach: GP10, min_duty: 0}")])
    board.client.set_curve("gpu1", [[0, 0], [150_000, 0]])
    for fan in ("fan0", "fan2"):
        board.client.set_override(fan, 0, 20_000)
    board.run(19)
    assert (board.duties(), board.state().fans["fan0"].state) == ([0, 10, 10, 25], "stopped")
    board.time_until(lambda: board.duties()[0] > 0)
    assert board.duties()[0] == 100
    board.run(5)
    assert (board.duties()[0] < 35, board.events()) == (True, [])


def test_a_jammed_fan_that_is_freed_goes_back_to_its_curve(rig):
    board = rig()
    board.inject("fan-stall", "fan2")
    board.run(30)
    assert (board.state().fans["fan2"].state, board.gpus("power_losses")) == ("stalled", [0] * 4)
    board.repair()
    board.run(4)
    assert (max(board.duties()) < 35, board.faults()) == (True, set())


def test_a_fan_that_never_starts_is_stalled_only_after_its_spin_up(rig):
    board = rig(seconds=0)
    board.inject("fan-stall", "fan0")
    board.run(5)
    board.connect()
    assert board.faults() == set()
    board.run(1.5)
    assert board.faults() == {("fan0", "fan-stall")}


def test_a_dead_fan_that_windmills_is_stalled(rig):
    board = rig(edits=[("tach: GP10}", "tach: GP10, stall_rpm: 900}")])
    rotor = board.board.fans["fan0"].rotor
    advance = rotor.advance
    rotor.stalls_below, rotor.advance = 0, lambda seconds, drive: advance(seconds, 0.05)
    board.run(6)
    assert board.faults() == {("fan0", "fan-stall")}


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("all_ones", [False, True])
def test_a_fan_on_an_unpowered_board_is_not_stalled(rig, profile, all_ones):
    board = rig(profile)
    worn(board, starts=0.1, stalls=0.06, lag=3)  # so that the fans do not all stop together
    board.run_fed(8) if profile == "retrofit" else board.run(8)
    board.inject("mains-lost")
    for chips in [[board.board.expander], *board.board.chips.values()] if all_ones else ():
        for chip in filter(lambda chip: hasattr(chip, "read"), chips):
            chip.read = lambda written: b""
    board.run(30)
    board.repair()
    board.run(10)
    assert "fan-stall" not in {event.kind for event in board.events()}


def test_all_fans_stopping_under_a_gpu_that_answers_is_a_stall(rig):
    board = rig("retrofit")
    board.run_fed(3)
    for fan in board.board.fans:
        board.inject("fan-stall", fan)
    board.run_fed(2)
    assert board.faults() == {(fan, "fan-stall") for fan in board.board.fans}


@pytest.mark.parametrize("lag", [1, 5])
def test_calibration_learns_a_fan_and_keeps_it_turning_after_a_reset(rig, lag):
    board = rig("passive", seconds=8)
    worn(board, lag=lag)
    board.board.fans["fan1"].rotor.stalls_below = 0  # it never stops
    board.board.fans["fan1"].rotor.advance = never_stopping(board.board.fans["fan1"].rotor)
    board.client.start_job("calibrate")
    assert finish(board).state == "done"
    board.reset()
    board.client.set_override("fan0", 0, 600_000)
    board.run(30)
    fans = board.state().fans
    assert fans["fan0"].learned == {
        "start": 30_000,
        "stall": 20_000,
        "top": approx(12.4e6, rel=0.03),
    }
    assert list(fans["fan1"].learned) == ["top"]
    assert (board.duties()[0], fans["fan0"].state, board.faults()) == (25, "ok", set())


def never_stopping(rotor):
    advance = rotor.advance
    return lambda seconds, drive: advance(seconds, max(drive, 0.1))


def test_a_fan_that_ages_past_its_learned_minimum_is_restarted_and_reported(rig):
    learned = b'{"version":1,"curves":{},"fans":{"fan0":{"start":30000,"stall":20000,"top":9}}}'
    board = rig("passive", files={"settings.json": learned})
    worn(board, starts=0.45, stalls=0.28)
    board.run(60)
    stalls = [event for event in board.events() if event.kind == "fan-stall" and event.active]
    assert (len(stalls), board.faults()) == (2, {("fan0", "fan-weak")})
    assert (board.duties(), board.state().fans["fan0"].state) == ([30, 25, 25, 25], "ok")
    board.client.start_job("calibrate", ["fan0"])
    finish(board)
    board.run(10)
    assert (board.state().fans["fan0"].min_duty, board.faults()) == (31_000, set())


@pytest.mark.parametrize(
    ("profile", "prepare", "reason"),
    [
        ("pex8749", lambda board: board.load(150, "gpu2"), "gpu2 is under load"),
        ("passive", lambda board: board.inject("sensor-lost", "gpu1"), "lacks a temperature"),
        ("passive", lambda board: board.inject("fan-stall", "fan1"), "fan1 has stalled"),
        ("passive", lambda board: board.client.power("off", True), "no 12 V"),
        ("passive", lambda board: board.client.feed({"gpu3": [61_000, None, None]}), "too warm"),
        ("retrofit", lambda board: None, "lacks a temperature"),
    ],
)
def test_calibration_refuses_when_it_is_not_safe(rig, profile, prepare, reason):
    board = rig(profile)
    prepare(board)
    board.run(2)
    with pytest.raises(RefusedError, match=reason):
        board.client.start_job("calibrate")


ENDINGS = {
    "cancel": lambda board: board.client.stop_job(),
    "reset": lambda board: board.reset(),
    "load": lambda board: board.load(300, "gpu3"),
    "sensor": lambda board: board.inject("sensor-lost", "gpu3"),
}


@pytest.mark.parametrize("after", range(1, 85, 7))
@pytest.mark.one_case_in(3)
def test_calibration_of_a_slow_fan_returns_to_automatic_wherever_it_ends(rig, after):
    board = rig("passive", seconds=8)
    worn(board, lag=5)
    board.client.start_job("calibrate")
    board.run(after)
    assert board.state().job.state == "running"
    ending = list(ENDINGS)[after % len(ENDINGS)]
    ENDINGS[ending](board)
    board.run(0.2)
    job = board.state().job
    assert job is None or job.state in ("cancelled", "failed")
    assert board.duties()[3] == 100 or ending != "sensor"
    board.run(8)
    assert all(25 <= duty < 55 for duty in board.duties()[:3])
    assert (board.state().fans["fan0"].state, board.stored("settings.json")) == ("ok", False)


def test_with_no_power_reading_calibration_takes_a_warming_heatsink_for_a_load(rig):
    shunts = [("      - {chip: ina226, bus: i2c1, address: 0x4" + n, "      #") for n in "0123"]
    board = rig("passive", edits=[*shunts, ("    fuse: true\n", "")])
    board.client.start_job("calibrate")
    board.load(300)
    assert "too warm" in finish(board).reason
    assert max(board.gpus("temperature")) < 68
