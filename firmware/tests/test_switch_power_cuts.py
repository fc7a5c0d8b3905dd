"""All power is cut after each single I2C or flash write of a change, and no host comes back."""

import binascii
import contextlib
import itertools
import json

import pytest

from sxmctl.link.channel import LinkError
from sxmctl.switch.image import Entry, Image
from sxmsim.mcu import ResetError
from sxmtest.rig import Rig, install
from sxmtest.switch_rig import SwitchRig, small_board

OLD = Image((Entry(8, 0xBFC, 1),), tail=b"v1").encode()
NEW = Image((Entry(0, 0x300, 0xD1), Entry(8, 0xBFC, 1)), tail=b"v1").encode()
TASK = {
    "task": "write",
    "base_size": len(OLD),
    "base_crc32": binascii.crc32(OLD),
    "expected": {"splits": 0xD1, "upstream": None, "widths": [[16, 8], [17, 4], [18, 4]]},
}
SHARES = 7


def cut_after(switch, count):
    """Returns the list of writes so far."""
    board, writes = switch.board, []

    def note(what):
        writes.append(what)
        if len(writes) == count:
            board.inject("power-cut")
            raise ResetError

    write, erase = switch.chip.write, board.mcu._on_erase
    switch.chip.write = lambda data: (write(data), note("i2c"))
    board.mcu._on_erase = lambda: (erase(), note("erase"))
    board.on_flash = lambda action, name: action in ("wb", "rename") and note(action)
    return writes


def play(folder, count, wrong_table):
    """A change and the reset that tries it. None if they need fewer writes than that."""
    install(folder)
    (folder / "board.json").write_text(json.dumps(small_board(1)))
    with contextlib.closing(Rig(small_board(1), folder)) as board:
        switch, found_at_boot = SwitchRig(board, folder), []
        switch.chip.loses, switch.chip.wrong_lane_table = 0, wrong_table
        switch.eeprom.load(OLD)
        board.run(1.5)
        board.connect()
        switch.chip.hangs_on = lambda registers: found_at_boot.append(switch.eeprom.contents)
        writes = cut_after(switch, count)
        with contextlib.suppress(LinkError):
            board.client.start_switch_task(TASK, NEW)
        board.run(2)
        switch.warm_reset(seconds=2.5)
        if len(writes) < count:
            return None
        board.repair()
        switch.chip.wrong_lane_table = wrong_table
        board.run(4)
        after_one_boot = switch.eeprom.contents
        switch.warm_reset(seconds=2.5)
        board.connect()
        assert all(image in (OLD, NEW) or image[0] != 0x5A for image in found_at_boot), count
        assert after_one_boot in (OLD, NEW), count
        return switch.eeprom.contents, switch.status().last_change


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize(
    ("wrong_table", "ending"),
    [(False, (NEW, "verified")), (True, (OLD, "rolled-back"))],
    ids=["kept", "rolled-back"],
)
@pytest.mark.one_case_in(SHARES)
def test_every_cut_ends_in_the_old_image_or_the_new(tmp_path, wrong_table, ending, share):
    counts = itertools.count(1 + share, SHARES)
    plays = (play(tmp_path / str(count), count, wrong_table) for count in counts)
    endings = list(itertools.takewhile(bool, plays))
    print(len(endings), "cuts")  # noqa: T201
    assert [key for key, _ in itertools.groupby(endings)] == [(OLD, None), ending]
