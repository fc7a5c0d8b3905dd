"""An edit that would leave the vendor's data with no gap to mark it as fixed."""

import pytest

from sxmctl.cli.switch_files import edit
from sxmctl.errors import BadInputError, ConflictError
from sxmctl.switch.image import Entry, Image
from sxmtest.switch_rig import started

NO_SPLITS = Image((Entry(8, 0xBFC, 1),)).encode()


@pytest.mark.parametrize(("gap", "filler"), [(6, b"\xff"), (18, b"\0")])
def test_an_edit_that_uses_up_a_gap_needs_force(gap, filler):
    with started(2) as switch:
        switch.boot_with(held := NO_SPLITS + filler * gap + b"SERIAL")
        with pytest.raises(ConflictError, match=f"gap before the vendor's data at {10 + gap:#x}"):
            switch.set_widths("x16 x8x8 x8x8")
        assert switch.eeprom.contents == held


def test_so_does_an_edit_of_a_file(tmp_path):
    source, out, widths = tmp_path / "in.bin", tmp_path / "out.bin", ["x16", "x8x8", "x8x8"]
    source.write_bytes(NO_SPLITS + b"\xff" * 6 + b"SERIAL")
    with pytest.raises(BadInputError, match="gap before the vendor's data at 0x10"):
        edit(source, out, widths)
    edit(source, out, widths, force=True)
    assert out.read_bytes()[0x10:] == b"SERIAL"


def test_an_edit_after_a_forced_one_does_not_move_the_data_unasked(tmp_path):
    file, keep = tmp_path / "image.bin", ["keep"] * 3
    file.write_bytes(NO_SPLITS + b"\xff" * 6 + b"SERIAL")
    edit(file, file, ["x16", "x8x8", "x8x8"], force=True)
    edit(file, file, ["keep", "x16", "keep"])
    with pytest.raises(BadInputError, match="moves the vendor's data at 0x10") as refusal:
        edit(file, file, keep, upstream=8)
    assert (refusal.value.force, file.read_bytes()[0x10:]) == (True, b"SERIAL")
    edit(file, file, keep, upstream=8, force=True)
    assert file.read_bytes()[0x16:] == b"SERIAL"


def test_nor_does_a_change_on_the_switch():
    with started(1) as switch:
        switch.boot_with(NO_SPLITS + b"\xff" * 6 + b"SERIAL")
        switch.set_widths("x16 x8x8 x8x8", force=True)
        proposal = switch.set_widths("keep keep keep", upstream=8, dry_run=True)
        assert "it moves the vendor's data at 0x10" in proposal.needs_force[0]


def test_a_trailer_that_no_edit_can_have_made_moves_without_force(tmp_path):
    file = tmp_path / "image.bin"
    file.write_bytes(NO_SPLITS + b"v1")
    edit(file, file, ["x16", "x8x8", "x8x8"])
    assert file.read_bytes()[0x10:] == b"v1"
