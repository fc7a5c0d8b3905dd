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
