"""An edit that would leave the vendor's data with no gap to mark it as fixed."""

import pytest

from switch_rig import started
from sxmctl.errors import ConflictError
from sxmctl.switch.image import Entry, Image

NO_SPLITS = Image((Entry(8, 0xBFC, 1),)).encode()


@pytest.mark.parametrize(("gap", "filler"), [(6, b"\xff"), (18, b"\0")])
def test_an_edit_that_uses_up_a_gap_needs_force(gap, filler):
    with started(2) as switch:
        switch.boot_with(held := NO_SPLITS + filler * gap + b"SERIAL")
        with pytest.raises(ConflictError, match=f"gap before the vendor's data at {10 + gap:#x}"):
            switch.set_widths("x16 x8x8 x8x8")
        assert switch.eeprom.contents == held
