"""One I2C transfer of a change, or of its rollback, goes wrong. It must end as if none had."""

import errno
import functools
import itertools
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from sxmctl.switch.image import Entry, Image
from sxmctl.switch.messages import Reading
from sxmsim.glitch import Effect, Glitch
from sxmtest.switch_rig import started, watch_signatures

SWITCH, MUX = 0x38, 0x70
FLIPS = (Effect.FLIP_ADDRESS, Effect.FLIP_WRITTEN, Effect.FLIP_REPLY)
SHARES = 101  # a prime, so that a share meets every step of a loop
OLD = Image((Entry(0, 0x300, 0x91),)).encode().ljust(128, b"\xff") + b"SERIAL 12345"
NEW = OLD.replace(b"\x91", b"\xd1")
WRITE_TO_CONTROL, WRITE_TO_DATA = bytes.fromhex("03003c98"), bytes.fromhex("03003c99")
WRITE_TO_THIRD_BYTE = bytes.fromhex("03003c9b")


class Story(NamedTuple):
    rolled_back: bool = False
    address_width: int = 1  # its backup is the shortest
    held: bytes = OLD


class Transfer(NamedTuple):
    address: int
    skip: int
    written: bytes


CHANGE, ROLLBACK = Story(), Story(rolled_back=True)


def log_transfers(board):
    log, transfer, counts = [], board.transfer, Counter()

    def logging(pins, address, written, length):
        log.append(Transfer(address, counts[address], written))
        counts[address] += 1
        return transfer(pins, address, written, length)

    board.transfer = logging
    return log


def play(story, glitch=None):
    """How it ends, and its transfers. Those of a rollback count from the reset that brings it."""
    with started(story.address_width, story.held) as switch:
        switch.chip.wrong_lane_table = story.rolled_back
        rig, signed = switch.board, watch_signatures(switch.eeprom)

        def arm():
            rig.board.glitch = glitch
            return [] if glitch else log_transfers(rig.board)

        log = None if story.rolled_back else arm()
        plan = switch.set_widths("x16 x8x8 x8x4x4", force=True)
        written = switch.status(), rig.board.truth()["switch"]
        log = arm() if story.rolled_back else log
        switch.warm_reset(seconds=0.5)
        rig.time_until(lambda: switch.status().last_change != "pending", limit=20, step=0.1)
        rig.run(0.2)
        ending = {
            "backup": plan.backup and Path(plan.backup).read_bytes(),
            "written": written,
            "truth": rig.board.truth()["switch"],
            "status": switch.status(),
            "events": [(event.part, event.kind, event.severity) for event in rig.events()],
            "gpus": (rig.gpus("powered"), rig.gpus("power_losses")),
            "signed wrongly": {image[:10] for image in signed} - {OLD[:10], NEW[:10]},
        }
        assert glitch is None or glitch.happened
        return ending, log


undisturbed = functools.cache(play)


def transfers_to_the_switch(story):
    """With the mux selections that lead to them."""
    log = undisturbed(story)[1]
    return [
        each
        for each, following in zip(log, [*log[1:], log[-1]], strict=True)
        if each.address == SWITCH or (each.address, following.address) == (MUX, SWITCH)
    ]


def assert_survives(story, transfer, effect, bit=0):
    ending, _ = play(story, Glitch(effect, transfer.skip, bit, transfer.address))
    assert ending == undisturbed(story)[0], (transfer, effect, bit)


@pytest.mark.parametrize(("story", "verdict"), [(CHANGE, "verified"), (ROLLBACK, "rolled-back")])
def test_the_ending_without_a_glitch(story, verdict):
    ending, _ = undisturbed(story)
    held = OLD if story.rolled_back else NEW
    assert (ending["status"].last_change, ending["truth"]["eeprom"]) == (verdict, held.hex())
    assert (ending["backup"], ending["gpus"], ending["signed wrongly"]) == (
        OLD,
        ([True], [0]),
        set(),
    )
    assert not [event for event in ending["events"] if event[2] == "critical"]
    assert {each.address for each in transfers_to_the_switch(story)} == {SWITCH, MUX}


each_story = pytest.mark.parametrize("story", [CHANGE, ROLLBACK], ids=["change", "rollback"])


@each_story
@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.one_case_in(SHARES)
def test_each_transfer_refused(story, share):
    for transfer in transfers_to_the_switch(story)[share::SHARES]:
        assert_survives(story, transfer, Effect.REFUSE)


@each_story
@pytest.mark.parametrize("effect", FLIPS, ids=lambda effect: effect.name)
@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.one_case_in(SHARES)
def test_a_bit_flipped_in_each_transfer(story, effect, share):
    """The bit moves on from one transfer to the next."""
    for number, transfer in list(enumerate(transfers_to_the_switch(story)))[share::SHARES]:
        assert_survives(story, transfer, effect, number)


@pytest.mark.parametrize("bit", range(64))
@pytest.mark.thorough
def test_every_bit_flipped_in_one_transfer_of_each_kind(bit):
    """A kind is a register that is read or written, and for CONTROL its command."""
    kinds = {}
    for each in transfers_to_the_switch(ROLLBACK):
        command = each.written.startswith(WRITE_TO_CONTROL) and each.written[6] >> 5
        kind = each.address, each.written[:1], each.written[3:4], command
        kinds.setdefault(kind, []).append(each)
    assert len(kinds) > 15
    for alike in kinds.values():
        transfer = alike[len(alike) // 2]
        is_read = len(transfer.written) == 4
        effect = Effect.FLIP_REPLY if is_read and bit >= 32 else Effect.FLIP_WRITTEN
        assert_survives(ROLLBACK, transfer, effect, bit)


def writes_and_their_data(story):
    """Each command that writes the EEPROM, and the transfer that loaded its data."""
    found, data = [], None
    for each in transfers_to_the_switch(story):
        if each.written.startswith(WRITE_TO_DATA):
            data = each
        elif each.written.startswith(WRITE_TO_CONTROL) and each.written[6] >> 5 == 2:
            found += [data, each]
    return found


RISKY = {
    "change": CHANGE,
    "rollback": ROLLBACK,
    "two-address-bytes": Story(address_width=2),
    "three-address-bytes": Story(address_width=3),
    "blank": Story(address_width=2, held=b"\xff" * 128 + b"SERIAL 12345"),
}


@pytest.mark.parametrize("story", RISKY.values(), ids=RISKY)
@pytest.mark.parametrize("bit", range(64))
@pytest.mark.thorough
def test_every_bit_of_every_write_to_the_eeprom_flipped(story, bit):
    transfers = writes_and_their_data(story)
    assert len(transfers) >= 6
    for transfer in transfers:
        assert_survives(story, transfer, Effect.FLIP_WRITTEN, bit)


@pytest.mark.parametrize(
    ("story", "bit"),
    [(CHANGE, 0), (CHANGE, 5), (CHANGE, 38), (ROLLBACK, 1), (RISKY["blank"], 23)],
    ids=["onto-the-image", "onto-vendor-data", "into-the-uplink", "rollback", "address-width"],
)
def test_a_write_that_goes_astray_is_put_right(story, bit):
    for transfer in writes_and_their_data(story)[1::2]:
        assert_survives(story, transfer, Effect.FLIP_WRITTEN, bit)


def spoil_once(chip, wanted, spoiled):
    """Replaces the first packet that is `wanted`. The list that it returns then has that packet."""
    write, seen = chip.write, []

    def writing(packet):
        if not seen and wanted(packet):
            seen.append(packet)
            packet = spoiled(packet)
        write(packet)

    chip.write = writing
    return seen


def test_data_that_lands_in_the_control_register_is_not_run_as_a_write():
    word = bytes.fromhex("21400000")  # as a command: write the word at 0x84
    new = OLD[:10] + b"v1" + word + OLD[16:]
    with started(1, OLD) as switch:
        loads_it = (WRITE_TO_DATA + word[::-1]).__eq__
        seen = spoil_once(switch.chip, loads_it, lambda packet: WRITE_TO_CONTROL + packet[4:])
        switch.restore(new)
        assert (len(seen), switch.eeprom.contents) == (1, new)


def test_all_of_the_image_is_read_back_after_the_signature_and_written_again():
    with started(1, OLD) as switch:

        def spoil_after_the_signature():
            if switch.eeprom.memory[0] == 0x5A:
                switch.eeprom.memory[8] ^= 1
                switch.eeprom.on_change = lambda: None

        switch.eeprom.on_change = spoil_after_the_signature
        switch.set_widths("keep keep x8x4x4", force=True)
        switch.warm_reset()
        assert (switch.eeprom.contents, switch.status().last_change) == (NEW, "verified")


def test_a_controller_that_forgets_its_data_at_write_enable_is_still_written():
    with started(1, OLD) as switch:
        enable = switch.eeprom.enable_write
        switch.eeprom.enable_write = lambda on: (
            switch.chip.write(WRITE_TO_DATA + bytes(4)),
            enable(on),
        )
        switch.set_widths("keep keep x8x4x4", force=True)
        assert switch.eeprom.contents == NEW


@pytest.mark.parametrize("count", range(3))
def test_one_failed_write_of_the_journal_is_no_fault(count):
    with started(1, OLD) as switch:
        rig, saves = switch.board, itertools.count()

        def fail_once(action, name):
            if (action, name) == ("rename", "switch.json") and next(saves) == 1 + count:
                raise OSError(errno.EIO, "flash error")

        rig.on_flash, switch.chip.wrong_lane_table = fail_once, True
        switch.set_widths("keep keep x8x4x4", force=True)
        switch.warm_reset(seconds=8)
        assert (switch.eeprom.contents, switch.status().last_change) == (OLD, "rolled-back")
        assert ([event.kind for event in rig.events()], next(saves)) == (["switch-rolled-back"], 5)


@pytest.mark.parametrize("effect", [Effect.FLIP_WRITTEN, Effect.FLIP_REPLY])
def test_a_glitch_at_the_first_word_after_a_gap_does_not_hide_it_from_the_backup(effect):
    """A read of an absent port gives all ones, and so does this word with one bit flipped."""
    story = Story(held=OLD[:128] + b"\xfe")
    log = transfers_to_the_switch(story)
    first = next(at for at, each in enumerate(log) if each.written[-2:] == b"\x60\x20")
    for transfer in log[first : first + 5]:
        assert_survives(story, transfer, effect, 17 * (effect is Effect.FLIP_WRITTEN))


def test_data_that_lands_in_the_third_address_byte_does_not_move_a_read():
    with started(3, OLD) as switch:
        seen = spoil_once(
            switch.chip,
            lambda packet: packet.startswith(WRITE_TO_DATA),
            lambda packet: WRITE_TO_THIRD_BYTE + packet[4:],
        )
        plan = switch.set_widths("keep keep x8x4x4", dry_run=True)
        assert (len(seen), bytes.fromhex(plan.image)) == (1, NEW[:10])


@pytest.mark.thorough
def test_a_lost_write_of_the_third_address_byte_does_not_cut_a_backup_short():
    with started(3, held := OLD.ljust(0x10000, b"\xff") + b"SERIAL 67890") as switch:
        seen = spoil_once(
            switch.chip,
            lambda packet: packet.startswith(WRITE_TO_THIRD_BYTE),
            lambda packet: packet[:4] + bytes(4),
        )
        assert (switch.operations.read(Reading()).image, len(seen)) == (held.hex(), 1)
