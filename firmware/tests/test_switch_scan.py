"""`switch scan` spares the other chips on the bus."""

import pytest

from sxmctl.errors import ConflictError
from sxmsim.chips.base import I2cChip
from sxmsim.glitch import Effect, Glitch
from sxmtest.switch_rig import started


class Neighbour(I2cChip):
    """Keeps what it is sent. A register's number before a read changes nothing, if it has any."""

    def __init__(self, address, registers):
        super().__init__(address)
        self.writes, self._registers = [], registers

    def write(self, data):
        self.writes.append(data)

    def read(self, written):
        if len(written) > bool(self._registers):
            self.writes.append(written)
        return self._registers.get(written[:1], b"") if self._registers else b"\xf7" * 4


SUPPLY = {b"\x79": b"\0\0", b"\x7e": b"\0"}
SENSOR = {b"\x00": b"\x19\x00"}
PORT_EXPANDER = {}


@pytest.fixture
def switch():
    with started(2) as made:
        yield made


def attach(switch, address, registers):
    chip = Neighbour(address, registers)
    switch.board.board.buses["i2c1"].attach(chip, None)
    return chip


def found(switch):
    return [(each.address, each.chip) for each in switch.operations.scan()]


@pytest.mark.parametrize("registers", [SUPPLY, SENSOR, PORT_EXPANDER], ids=range(3))
def test_a_chip_that_shows_itself_to_be_no_switch_is_not_written_to(switch, registers):
    near, far = attach(switch, 0x3C, registers), attach(switch, 0x58, registers)
    assert found(switch) == [(0x38, "PEX8749")]
    switch.chip._hung = True
    assert (found(switch), near.writes, far.writes) == ([], [], [])


@pytest.mark.parametrize("after_s", [None, 0.01])
def test_a_scan_is_refused_or_ends_in_reset(switch, after_s):
    rig, counts = switch.board, switch.board.board.transfers
    if after_s is None:
        rig.set_host(False)
        rig.run(0.3)
    else:
        switch.chip._hung = True
        transfer = rig.board.transfer

        def slow(pins, address, written, length):
            if address == 0x39:
                rig.set_host(False)
                rig.board.time += after_s
            return transfer(pins, address, written, length)

        rig.board.transfer = slow
        rig.run(3)
    with pytest.raises(ConflictError, match="in reset"):
        switch.operations.scan()
    assert (counts[0x39] > 0, counts[0x18]) == (after_s is not None, 0)


@pytest.mark.parametrize("skip", range(7))
def test_one_flipped_bit_names_no_other_chip(switch, skip):
    client = switch.board.client
    switch.board.run(0.5)
    start = client.start_switch_task

    def with_a_glitch(task, image):
        switch.board.board.glitch = Glitch(Effect.FLIP_REPLY, skip, 16, 0x38)
        start(task, image)

    client.start_switch_task = with_a_glitch
    assert (found(switch), switch.board.board.glitch.happened) == ([(0x38, "PEX8749")], True)
