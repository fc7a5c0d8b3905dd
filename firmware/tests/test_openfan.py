"""Fans behind the OpenFAN's two EMC2305s."""

import pytest
from pytest import approx

from sxmctl.boardfile.loading import load
from sxmctl.boardfile.problems import BoardFileError
from sxmctl.boardfile.sources import read_source
from sxmsim.glitch import Effect, Glitch

ALL_TEN = [(", fitted: false", ""), ("fans: [fan3]", f"fans: {[f'fan{n}' for n in range(3, 10)]}")]
LOST = ("emc0", "fan-control-lost")


def quiet(rig, edits=()):
    board = rig("openfan", edits=edits)
    board.run_fed(8)
    for fan in board.board.fans:
        board.client.set_override(fan, 30_000, 600_000)
    board.run_fed(6)
    assert board.duties() == approx([30] * len(board.board.fans), abs=0.5)
    return board


def fed_until(board, condition, limit):
    for seconds in range(limit + 1):
        if condition():
            return seconds
        board.run_fed(1)
    raise AssertionError("it never happened")


def test_each_header_has_its_own_duty_and_speed(rig):
    board = quiet(rig, ALL_TEN)
    for number in range(10):
        board.client.set_override(f"fan{number}", 30_000 + 7000 * number, 600_000)
    board.run_fed(10)
    sensors, truth = board.sensors(), board.board.truth()["fans"]
    for number, (name, fan) in enumerate(truth.items()):
        assert fan["duty"] == approx(30 + 7 * number, abs=0.5)
        assert sensors[f"{name}.speed"] == approx(fan["speed"], rel=0.01)
    # The first header is the first chip's last channel.
    assert board.board.controllers["emc0"].pwm(5)[1] == approx(0.3, abs=0.005)
    assert board.faults() == set()


def test_a_slow_fan_is_measured_under_the_chips_usual_floor(rig):
    board = rig("openfan", seconds=0)
    board.board.fans["fan0"].rotor.top_rpm = 1200
    board.run(4)
    board.connect()
    board.client.set_override("fan0", 25_000, 600_000)
    board.run_fed(20)
    assert (board.sensors()["fan0.speed"], board.faults()) == (approx(300, abs=8), set())


def test_a_stall_is_found_and_an_unused_header_runs_at_full_speed(rig):
    board = quiet(rig)
    assert board.board.controllers["emc1"].pwm(1)[1] == 1
    board.inject("fan-stall", "fan2")
    assert board.time_until(lambda: ("fan2", "fan-stall") in board.faults()) < 0.6


@pytest.mark.parametrize("edits", [[], [("tach: emc0.5", "tach: emc0.5, inverted: true")]])
def test_the_chips_watchdog_gives_full_speed_with_the_mcu_dead(rig, edits):
    board = quiet(rig, edits)
    board.close()
    board.board.time += 4.1
    assert board.duties() == [100] * 4


def test_no_fan_is_slowed_unless_the_watchdog_is_on(rig):
    board = rig("openfan", seconds=0)
    board.board.controllers["emc0"].registers[0xEF] = 1  # other firmware has locked it
    board.run(4)
    board.connect()
    board.client.set_override("fan0", 30_000, 600_000)
    board.run_fed(12)
    assert (board.duties(), board.faults()) == ([100] * 4, {LOST})


def break_chip(board, how):
    if how == "holds the clock":
        board.board.buses["i2c1"].stretch_s = {0x2C: 0.035, 0x2D: 0.035}
    elif how == "bus-stuck":
        board.inject(how)
    else:
        setattr(board.board.controllers["emc0"], how, True)


@pytest.mark.parametrize(
    "how", ["silent", "refuses_writes", "ignores_drive", "holds the clock", "bus-stuck"]
)
def test_a_failed_chip_gives_full_speed_and_no_reset(rig, how):
    board = quiet(rig)
    boots = board.mcu.boots
    break_chip(board, how)
    board.client.set_override("fan0", 60_000, 600_000)
    fed_until(board, lambda: LOST in board.faults(), 6)
    assert board.sensors()["fan0.speed"] is None
    fed_until(board, lambda: board.duties() == [100] * 4, 5)
    for _ in range(12):
        board.run_fed(1)
        assert board.duties() == [100] * 4
    assert not {kind for _, kind in board.faults()} & {"fan-stall", "fan-slow"}
    board.repair()
    board.board.buses["i2c1"].stretch_s = {}
    fed_until(board, lambda: board.duties()[1] < 31 and not board.faults(), 25)
    assert board.mcu.boots == boots


def test_a_chip_that_was_reset_is_set_up_again(rig):
    board = quiet(rig)
    board.inject("fan-controller-reset")
    board.run_fed(8)
    assert board.duties() == approx([30] * 4, abs=0.5)
    assert board.sensors()["fan0.speed"] == approx(3720, rel=0.02)
    assert board.events() == [each for each in board.events() if each.kind == "feed-lost"]
    board.close()
    board.board.time += 4.1
    assert board.duties() == [100] * 4


@pytest.mark.parametrize(("register", "value"), [(0x20, 0x40), (0x2A, 0x1F), (0x72, 0x2B)])
def test_a_setting_that_a_stray_write_changed_is_put_back(rig, register, value):
    board = quiet(rig)
    registers = board.board.controllers["emc0"].registers
    before, registers[register] = registers[register], value
    assert board.time_until(lambda: registers[register] == before) < 1.7


@pytest.mark.parametrize("effect", Effect)
def test_one_bad_transfer_raises_no_fault_and_does_not_last(rig, effect):
    board = quiet(rig)
    events = len(board.events())
    for transfer in range(0, 34, 3):
        for fan in board.board.fans:
            board.client.set_override(fan, 30_000 + transfer % 2 * 2000, 600_000)
        board.board.glitch = Glitch(effect, transfer, transfer * 5 % 24, None)
        board.run_fed(3)
        assert board.duties() == approx([30 + transfer % 2 * 2] * 4, abs=0.5)
    assert board.events()[events:] == []


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("pwm: emc0.4", "pwm: emc0.5", "emc0.5's PWM is used twice"),
        ("pwm: emc0.4", "pwm: emc0.6", "a channel such as emc0.1"),
        ("tach: emc0.4", "tach: emc2.4", "fan controller"),
        ("address: 0x2d", "address: 0x2c", "address clash"),
        ("  emc1:", "  gpu1:", "gpu1 is already the name"),
    ],
)
def test_a_mistake_in_the_board_file_is_named(old, new, problem):
    with pytest.raises(BoardFileError) as error:
        load(read_source("openfan").replace(old.encode(), new.encode()))
    assert any(problem in each.message for each in error.value.problems)
