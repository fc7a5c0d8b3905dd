"""What else is in the EEPROM is backed up, and stays where it is."""

from pathlib import Path

import pytest

from sxmctl.errors import BadInputError, ConflictError
from sxmctl.switch.image import Entry, Image
from sxmctl.switch.messages import Reading
from sxmsim.chips.pex87xx import FRESH_IMAGE
from sxmtest.switch_rig import started

NO_SPLITS = Image((Entry(8, 0xBFC, 1),)).encode()
WITH_SPLITS = Image((Entry(0, 0x300, 0x91), Entry(8, 0xBFC, 1))).encode()
SERIAL = b"SERIAL 12345"


@pytest.fixture
def switch():
    with started(2) as made:
        yield made


def placed(image, address, filler=b"\xff"):
    return image.ljust(address, filler) + SERIAL


def backup(switch):
    return bytes.fromhex(switch.operations.read(Reading()).image)


@pytest.mark.parametrize(
    ("address", "filler"),
    [(16, b"\xff"), (48, b"\0"), (74, b"\xff"), (128, b"\0"), (4084, b"\xff")],
)
def test_a_new_entry_moves_no_data_after_a_gap_and_the_backup_has_that_data(
    switch, address, filler
):
    switch.boot_with(held := placed(NO_SPLITS, address, filler))
    plan = switch.set_widths("x16 x8x8 x8x8", force=True)
    assert switch.eeprom.contents == placed(WITH_SPLITS, address, filler)
    assert Path(plan.backup).read_bytes() == held
    switch.restore(held, force=True)
    assert switch.eeprom.contents == held


def test_a_trailer_follows_the_entries_and_data_after_it_stays(switch):
    switch.boot_with(placed(NO_SPLITS + b"v1\0\0\0\0\0\0\0!", 40))
    assert len(switch.set_widths("x16 x8x8 x8x8", force=True).diff) == 1
    assert switch.eeprom.contents == placed(WITH_SPLITS + b"v1\0\0\0\0\0\0\0!", 40)


@pytest.mark.parametrize(("address", "upstream"), [(14, None), (16, 8)])
def test_an_edit_that_has_no_room_is_refused(switch, address, upstream):
    switch.boot_with(placed(NO_SPLITS, address))
    with pytest.raises(BadInputError, match=rf"no room .* before the data at {address:#x}"):
        switch.set_widths("x16 x8x8 x8x8", upstream=upstream, force=True)
    assert switch.eeprom.writes == 0


@pytest.mark.parametrize(
    ("width", "size"),
    [
        (1, 128),
        (1, 256),
        (2, 1024),
        (2, 4096),
        (2, 16384),
        pytest.param(2, 65536, marks=pytest.mark.thorough),
        pytest.param(3, 131072, marks=pytest.mark.thorough),
    ],
)
def test_a_backup_has_the_part_to_its_last_byte_and_only_once(width, size):
    with started(width) as switch:
        switch.eeprom.memory = bytearray(size)
        switch.boot_with(held := placed(placed(FRESH_IMAGE, size // 2 + 21), size - len(SERIAL)))
        assert backup(switch) == held


@pytest.mark.parametrize("address", [40, 128])
def test_a_file_without_the_data_leaves_it_and_one_that_covers_it_needs_force(switch, address):
    switch.boot_with(placed(FRESH_IMAGE + b"a trailer", address))
    switch.restore(WITH_SPLITS)
    assert switch.eeprom.contents == (held := placed(WITH_SPLITS, address))
    longer = Image((Entry(0, 0x300, 0x91),) * 30).encode()
    with pytest.raises(ConflictError, match=f"overwrites the vendor's data at {address:#x}"):
        switch.restore(longer)
    assert Path(switch.restore(longer, force=True).backup).read_bytes() == held


def test_a_backup_with_data_past_what_can_be_written_is_restored_as_far_as_it_can_be(switch):
    switch.boot_with(placed(WITH_SPLITS, 6000))
    switch.restore(held := placed(FRESH_IMAGE, 6000))
    assert switch.eeprom.contents == held
    switch.boot_with(WITH_SPLITS)
    with pytest.raises(BadInputError, match=r"past byte 4096.*--force"):
        switch.restore(held)
    switch.restore(held, force=True)
    with pytest.raises(BadInputError, match="past byte 4096"):
        switch.restore(held, force=True)
    assert switch.eeprom.contents == FRESH_IMAGE


def test_an_image_that_changes_between_the_plan_and_the_backup_is_not_overwritten(switch):
    client = switch.board.client
    start = client.start_switch_task

    def changing_first(task, image):
        if task.get("least"):
            switch.eeprom.load(NO_SPLITS)
        start(task, image)

    client.start_switch_task = changing_first
    with pytest.raises(ConflictError, match="changed since it was read"):
        switch.set_widths("keep x16 keep", force=True)
    assert switch.eeprom.writes == 0
