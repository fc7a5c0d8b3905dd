"""Reversed fans that keep turning at no duty, and the slow but sound fans that look like them."""

import pytest

from sxmtest.rig import ONE_WIRE

BOARDS = {
    "one wire": ("retrofit", ONE_WIRE),
    "relay": ("retrofit-relay", ()),
    "openfan": ("openfan", ()),
    "passive": ("passive", ()),
}


def reverse(board, name, floor):
    """At no duty, the fan keeps that share of its top speed."""
    rotor = board.board.fans[name].rotor
    advance = rotor.advance
    rotor.advance = lambda seconds, drive: advance(seconds, max(drive, floor))
    board.inject("fan-reversed", name)


def peak_under_load(board, seconds, watts=300):
    board.load(watts)
    peak = 0
    for _ in range(seconds):
        board.run_fed(1)
        peak = max(peak, *board.gpus("temperature"))
    return peak


@pytest.mark.parametrize("floor", [0, 0.12, 0.3])
@pytest.mark.parametrize("duty", [55, 70, 80, 92, 100])
@pytest.mark.one_case_in(4)
def test_a_reversed_fan_whose_low_speed_was_learned_as_its_best_is_found(rig, duty, floor):
    board = rig("passive", seconds=1)
    board.client.set_override("fan1", duty * 1000, 20_000)
    reverse(board, "fan1", floor)
    board.run(15)
    assert (peak_under_load(board, 70) < 78, board.faults()) == (True, {("fan1", "fan-reversed")})


@pytest.mark.parametrize("floor", [0.12, 0.3])
@pytest.mark.parametrize("silent_s", [1, 20])
@pytest.mark.parametrize("name", BOARDS)
@pytest.mark.one_case_in(3)
def test_reversed_fans_that_only_ever_get_a_high_duty_are_found(rig, name, silent_s, floor):
    board = rig(BOARDS[name][0], edits=BOARDS[name][1], seconds=0)
    fans = [f"fan{index}" for index in range(4)]
    for fan in fans:
        reverse(board, fan, floor)
    board.run(silent_s)
    board.connect()
    assert peak_under_load(board, 70) < 82
    assert board.faults() == {(fan, "fan-reversed") for fan in fans}


@pytest.mark.parametrize("floor", [0, 0.12, 0.3])
@pytest.mark.parametrize("sound_s", [0, 15])
@pytest.mark.parametrize("name", ["fan0", "fan1"])
@pytest.mark.one_case_in(3)
def test_a_failsafe_does_not_stop_the_one_reversed_fan_on_a_wire(rig, name, sound_s, floor):
    board = rig("retrofit", edits=ONE_WIRE, seconds=0)
    board.run(sound_s)
    reverse(board, name, floor)
    board.load(150)
    board.run(40)
    board.connect()
    assert board.duties()[:2] == pytest.approx([50, 50], abs=0.1)
    assert peak_under_load(board, 60, watts=150) < 70
    assert board.faults() == {(name, "fan-reversed")}


@pytest.mark.parametrize("top_rpm", [5000, 12_400])
@pytest.mark.parametrize("numbers", ["0", "3", "02", "123", "0123"])
@pytest.mark.one_case_in(2)
def test_one_test_finds_the_sense_of_every_fan_on_a_wire(rig, numbers, top_rpm):
    edits = [(f"fan{n}: {{pwm: GP{6 + n},", f"fan{n}: {{pwm: fan0,") for n in (1, 2, 3)]
    board = rig("retrofit", edits=edits, seconds=0)
    for fan in board.board.fans.values():
        fan.rotor.top_rpm = top_rpm
    for number in numbers:
        reverse(board, f"fan{number}", 0)
    board.run(40)
    board.connect()
    assert board.duties() == pytest.approx([100 if len(numbers) == 4 else 50] * 4, abs=0.1)
    of_fans = {fault for fault in board.faults() if fault[0].startswith("fan")}
    assert of_fans == {(f"fan{number}", "fan-reversed") for number in numbers}


def test_a_wire_whose_fans_are_all_found_reversed_at_idle_gives_full_air_under_load(rig):
    board = rig("retrofit", edits=ONE_WIRE)
    board.run_fed(20)
    for name in ("fan0", "fan1"):
        reverse(board, name, 0)
    board.run_fed(30)
    assert peak_under_load(board, 70) < 78


def test_a_reversed_wire_gets_its_sense_back_for_a_fan_that_is_replaced(rig):
    board = rig("retrofit", edits=ONE_WIRE, seconds=0)
    for name in ("fan0", "fan1"):
        reverse(board, name, 0)
    board.run(20)
    board.board.fans["fan1"].reversed = False
    board.run(20)
    board.connect()
    assert board.duties()[:2] == pytest.approx([50, 50], abs=0.1)
    assert {part for part, kind in board.faults() if kind == "fan-reversed"} == {"fan0"}


@pytest.mark.parametrize("loaded", ["gpu0", "gpu1"])
def test_a_wire_does_not_stay_at_half_duty_once_its_reversed_fan_is_replaced(rig, loaded):
    board = rig("retrofit", edits=ONE_WIRE, seconds=0)
    reverse(board, "fan0", 0)
    board.run(30)
    board.connect()
    assert board.duties()[:2] == pytest.approx([50, 50], abs=0.1)
    board.repair()
    board.load(300, loaded)
    board.board.gpus[loaded].module.heatsink_c = 67
    board.run_fed(75)
    assert min(board.duties()[:2]) > 70
    assert {part for part, _ in board.faults()} <= {loaded}


def test_a_reversed_fan_is_found_after_a_reset_under_a_gpu_that_is_hot_already(rig):
    board = rig("passive", seconds=8)
    board.load(300, "gpu1")
    board.board.gpus["gpu1"].module.heatsink_c = 60
    board.run(2)
    reverse(board, "fan1", 0.3)
    board.reset()
    board.time_until(lambda: ("fan1", "fan-reversed") in board.faults(), limit=12, step=0.25)
    assert (peak_under_load(board, 30) < 87, board.gpus("power_losses")) == (True, [0] * 4)


@pytest.mark.parametrize("idle_s", [0, 20])
def test_a_stored_calibration_that_was_made_while_reversed_cooks_nothing(rig, idle_s):
    stored = b'{"version":1,"curves":{},"fans":{"fan1":{"top":3720000}}}'
    board = rig("passive", files={"settings.json": stored}, seconds=0)
    reverse(board, "fan1", 0.3)
    board.load(42 if idle_s else 300)
    board.run(1 + idle_s)
    board.connect()
    assert peak_under_load(board, 70) < 82
    assert ("fan1", "fan-reversed") in board.faults()


def test_calibration_does_not_store_a_reversed_fans_lowest_speed_as_its_top(rig):
    board = rig("passive", seconds=1)
    reverse(board, "fan1", 0.3)
    board.run(15)
    board.client.start_job("calibrate", ["fan1"])
    while (job := board.state().job).state == "running":
        board.run(2)
    assert (job.state, "speeds up as its duty falls" in job.reason) == ("failed", True)
    assert not board.state().fans["fan1"].learned


@pytest.mark.parametrize("lag_s", [0.5, 1, 2])
@pytest.mark.parametrize("top_rpm", [1200, 3000, 7000])
@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize("name", BOARDS)
@pytest.mark.one_case_in(7)
def test_slow_sound_fans_lose_a_moment_of_air_and_raise_no_fault(rig, name, is_fed, top_rpm, lag_s):
    board = rig(BOARDS[name][0], edits=BOARDS[name][1], seconds=0)
    fans = board.board.fans.values()
    for fan in fans:
        fan.rotor.top_rpm, fan.rotor.lag_s = top_rpm, lag_s
    board.run(2)
    board.connect()
    board.load(300)
    stopped_s = dict.fromkeys(fans, 0)
    for tenth in range(600):
        if is_fed and tenth % 10 == 0:
            board.feed()
        board.run(0.1)
        for fan in fans:
            stopped_s[fan] += 0.1 * (fan.duty < 0.01)
    assert max(stopped_s.values()) < 2.7
    assert {event.kind for event in board.events()} <= (set() if is_fed else {"feed-lost"})
    assert (max(board.gpus("temperature")) < 78, board.gpus("power_losses")) == (True, [0] * 4)
