"""I2C that misbehaves."""

import re

from sxmctl.boardfile.sources import read_source
from sxmsim.chips.base import DataNackError, NackError


def sensor_bus(board):
    return board.board._buses["GP2", "GP3"]


def test_a_stuck_branch_costs_only_its_own_sensors(rig):
    board = rig()
    wires = sensor_bus(board)
    transfer = wires.transfer

    def stuck_on_channel_1(*arguments):
        if wires.mux.connects(1):
            raise NackError
        return transfer(*arguments)

    wires.transfer = stuck_on_channel_1
    board.run(4)
    assert (board.duties(), board.faults()) == ([25, 100, 25, 25], {("gpu1", "sensor-lost")})
    assert board.sensors()["gpu2.power"] > 40


def test_a_mux_that_forgets_its_only_channel_is_set_again(rig):
    channels = set(re.findall(r"channel: \d", read_source("pex8749").decode()))
    edits = [("6, address: 0x48", "6, address: 0x50"), *((old, "channel: 0") for old in channels)]
    board = rig(edits=edits)
    sensor_bus(board).mux.reset()
    board.run(0.5)
    assert (board.duties(), board.faults()) == ([25] * 4, set())


def test_one_misread_of_the_expanders_outputs_is_not_written_back(rig):
    board = rig()
    expander, glitches = board.board.expander, [b"\x01\x00"]
    read = expander.read
    expander.read = lambda at: glitches.pop() if at == b"\x02" and glitches else read(at)
    board.run(2)
    assert (glitches, board.gpus("power_losses")) == ([], [0] * 4)


def test_status_latched_before_the_firmware_looked_is_no_fault(rig):
    board = rig()
    board.mcu.reset_requested = True
    board.run(0.1)
    board.board.chips["gpu0"][0].status[0x7C] = 0x10
    board.run(2)
    board.connect()
    assert board.client.events(0).events == []


def test_a_first_tick_that_fails_leaves_every_fan_at_full_speed(rig):
    board = rig(edits=[("  gpu3:\n    fuse", "  gpu3:\n    fitted: false\n    fuse")], seconds=0)
    board.board.expander.read = lambda at: 1 / 0
    board.run(1)
    board.connect()
    assert (board.duties(), board.faults()) == ([100] * 4, {("board", "board-file-invalid")})


def test_a_refused_register_is_missing_and_not_zero(rig):
    board = rig("passive")

    def refuse(written):
        raise DataNackError

    for chip in board.board.chips["gpu0"][:2]:
        chip.read = refuse
    board.run(0.11)
    assert board.duties()[0] == 100
    board.run(1)
    assert {value for name, value in board.sensors().items() if "gpu0" in name} == {None}
    assert board.faults() == {("gpu0", "sensor-lost")}
