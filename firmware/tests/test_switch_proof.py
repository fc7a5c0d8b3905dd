"""Only an image that the switch has loaded is verified, or becomes the one to go back to."""

import json

import pytest

from sxmctl.switch.image import Entry, Image
from sxmsim.chips.pex87xx import FRESH_IMAGE
from sxmtest.switch_rig import SMALL_PART, SwitchRig

SAME_SPLITS = Image((Entry(0, 0x300, 0x91), Entry(0, 0x350, 1))).encode()


@pytest.fixture
def switch(rig, tmp_path):
    return SwitchRig(rig(edits=SMALL_PART), tmp_path)


def reboot_with_no_reload(switch):
    load, switch.chip._load = switch.chip._load, lambda memory: load(FRESH_IMAGE + bytes(8))
    switch.warm_reset()
    switch.chip._load = load


def recover_by_jumper(switch):
    switch.eeprom.jumper = True
    switch.cycle()
    switch.eeprom.jumper = False
    switch.board.run(15)


def test_an_image_with_the_same_splits_is_verified_only_by_a_power_cycle(switch):
    switch.restore(SAME_SPLITS)
    reboot_with_no_reload(switch)
    assert switch.status().last_change == "pending"
    switch.cycle()
    assert switch.status().last_change == "verified"


@pytest.mark.parametrize("stored_as", ["pending", "checked"])
def test_an_image_that_never_loaded_is_not_the_fallback(switch, stored_as):
    """Release 0.3.1 stored such an image as `checked`."""
    switch.chip.hangs_on = lambda registers: 0x350 in registers
    switch.restore(SAME_SPLITS)
    reboot_with_no_reload(switch)
    record = switch.board.stored("switch.json") | {"phase": stored_as}
    (switch.board.flash / "switch.json").write_text(json.dumps(record))
    switch.board.reset()
    assert (switch.status().last_change, switch.board.faults()) == ("pending", set())
    switch.set_widths("keep keep x16", force=True)
    switch.cycle(seconds=20)
    assert switch.status().last_change == "unverified"
    recover_by_jumper(switch)
    assert (switch.eeprom.contents, switch.status().last_change) == (FRESH_IMAGE, "rolled-back")


def test_silence_long_after_a_reboot_is_not_blamed_on_an_image_that_is_pending(switch):
    switch.restore(SAME_SPLITS)
    reboot_with_no_reload(switch)
    switch.chip._hung = True
    switch.board.run(15)
    assert switch.board.faults() == {("switch", "switch-lost")}


def test_a_reboot_that_loads_the_change_before_does_not_verify_this_one(switch):
    switch.set_widths("keep keep x16", force=True)

    def reboot_once_it_is_journalled(action, name):
        if (action, name) == ("rename", "switch.json"):
            switch.board.on_flash = lambda action, name: None
            switch.chip.set_lines(True, True)
            switch.chip.set_lines(True, False)

    switch.board.on_flash = reboot_once_it_is_journalled
    switch.restore(Image((Entry(0, 0x300, 0x51), Entry(0, 0x350, 1))).encode())
    switch.board.run(5)
    assert (switch.chip.widths[16], switch.status().last_change) == (16, "pending")


def test_a_power_cycle_just_before_the_signature_does_not_fail_the_image(switch):
    board = switch.board

    def stop_the_host():
        if switch.eeprom.memory[6] == 0x51:
            switch.eeprom.on_change = lambda: None
            board.set_host(False)

    switch.eeprom.on_change = stop_the_host
    switch.set_widths("keep keep x16", force=True, finish=False)
    board.run(5)
    board.client.power("off", force=True)
    board.run(3)
    board.client.power("on")
    board.run(3)
    assert switch.eeprom.memory[0] != 0x5A
    board.set_host(True)
    board.run(8)
    assert (switch.status().last_change, switch.eeprom.memory[0]) == ("pending", 0x5A)
