"""Changing a card's EEPROM through its own uplink, against the simulated BAR0."""

import itertools
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sxmctl.cli.switch_view import format_change
from sxmctl.errors import BadInputError, ConflictError, SxmError
from sxmctl.switch.image import Entry, Image, crc_of
from sxmctl.switch.messages import Reading
from sxmsim.chips import spi_eeprom
from sxmsim.chips.pex87xx import FRESH_IMAGE
from sxmsim.pcie import Card
from sxmtest.card_rig import CardRig, Killed
from sxmtest.switch_rig import watch_signatures

SPLITS = {"x16": [16], "x8x8": [8, 8], "x8x4x4": [8, 4, 4], "x4x4x4x4": [4, 4, 4, 4]}
UPLINK = (0, 0x360, 0x001A1A00)
BLANK = b"\xff" * 4


def image_of(*entries, crc=False):
    image = Image(tuple(Entry(*each) for each in entries), flags=0x80 * crc)
    return image.encode() + crc_of(image.encode()).to_bytes(4, "little") * crc


WITH_CRC = image_of((0, 0x300, 0x91), UPLINK, crc=True)


@pytest.fixture(autouse=True)
def _quick_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def rig(tmp_path):
    return CardRig(tmp_path)


def lanes(rig, station):
    return [width for port, width in rig.chip.widths.items() if port // 8 == station]


def test_every_allowed_split_applies_and_verifies(rig):
    for second, third in itertools.product(SPLITS, repeat=2):
        writes = rig.eeprom.writes
        proposal = rig.set_widths(f"x16 {second} {third}")
        assert (proposal.unsigned, rig.eeprom.writes - writes) == (False, 1)
        assert rig.status().last_change == "pending"
        rig.reboot()
        assert [lanes(rig, at) for at in range(3)] == [[16], SPLITS[second], SPLITS[third]]
        assert rig.status().last_change == "verified"
    assert set(rig.written) == {0x260, 0x264}


@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_blank_part_gets_the_uplinks_station_from_the_straps(tmp_path, width):
    rig = CardRig(tmp_path, BLANK, width, straps={0x300: 0x4A})
    with pytest.raises(ConflictError, match="station 0, which has the uplink and runs x8x8"):
        rig.set_widths("x16 x8x8 x8x8", address_width=width, force=True)
    proposal = rig.set_widths("keep x8x8 x8x8", address_width=width)
    assert "as it runs now" in proposal.power_cut
    rig.reboot()
    assert (rig.eeprom.contents, rig.status().last_change) == (
        image_of((0, 0x300, 0x92)),
        "verified",
    )


@pytest.mark.one_case_in(3)
@pytest.mark.parametrize(("real", "given"), list(itertools.permutations((1, 2, 3), 2)))
def test_a_wrong_address_width_never_signs_a_blank_part(tmp_path, real, given):
    rig = CardRig(tmp_path, BLANK, real)
    signed = watch_signatures(rig.eeprom)
    rig.set_widths("keep x8x8 x8x8", address_width=given)
    assert (signed, "address width" in rig.status().reason) == ([], True)


def test_a_wrong_lane_table_is_rolled_back(rig):
    rig.chip.wrong_lane_table = True
    rig.set_widths("keep keep x8x4x4")
    rig.reboot()
    status = rig.status()
    assert (status.last_change, status.reason) == ("rolled-back", "port 16 came up as x4, not x8")
    assert rig.eeprom.contents == FRESH_IMAGE
    with pytest.raises(ConflictError, match="cycle the power"):
        rig.restore(image_of((0, 0x300, 0x49)), force=True)
    rig.reboot()
    assert rig.status().widths == ["x16", "x8x8", "x8x8"]


@pytest.mark.parametrize(
    ("running", "wrong", "cause"),
    [(0xD1, True, "station 2 runs x4x4x4x4"), (0x95, False, "code 5 is not in our table")],
)
def test_the_live_table_is_checked_for_stations_that_do_not_change(tmp_path, running, wrong, cause):
    rig = CardRig(tmp_path, image_of((0, 0x300, running)))
    rig.chip.wrong_lane_table = wrong
    rig.reboot()
    with pytest.raises(ConflictError, match=cause):
        rig.set_widths("keep x16 keep", force=True)
    with pytest.raises(ConflictError, match=cause):
        rig.restore(image_of((0, 0x300, running & ~0x38 | 8)), force=True)
    assert (rig.eeprom.writes, list(tmp_path.iterdir())) == (0, [])


HELD = [(0, 0x300, 0x91), UPLINK, (0, 0x220, 1), (0, 0x220, 2)]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([(0, 0x300, 0x92), *HELD[1:]], "changes station 0"),
        ([(0, 0x300, 0x92), *HELD], "changes station 0"),
        ([(0, 0x300, 0x1091), *HELD[1:]], "changes station 0"),
        (HELD[1:], "station 0 to the straps"),
        ([HELD[0], *HELD[2:]], "uplink to the straps"),
        ([*HELD, (0, 0x360, 0x001A1A08)], "from port 0 to port 8"),
        ([*HELD, (0, 0x360, 0x001A2000)], "uplink's register"),
        (HELD[:3], "0x220 of port 0"),
        ([*HELD[:2], HELD[3], HELD[2]], "0x220 of port 0"),
        ([*HELD, (0, 0x208, 1)], "0x208 of port 0"),
        ([*HELD, (1, 0x074, 0)], "0x074 of port 1"),
        ([*HELD, (0x30, 0x100, 0)], "0x100 of station 0"),
    ],
)
def test_force_does_not_restore_what_bears_on_the_uplink(tmp_path, entries, cause):
    rig = CardRig(tmp_path, image_of(*HELD))
    for dry_run in (True, False):
        with pytest.raises(ConflictError, match=cause) as refused:
            rig.restore(image_of(*entries), force=True, dry_run=dry_run)
    assert (refused.value.force, rig.eeprom.writes) == (False, 0)


def test_force_neither_moves_the_uplink_nor_splits_its_station(rig):
    for words, upstream in (("x8x8 keep keep", None), ("keep keep keep", 8)):
        with pytest.raises(ConflictError, match="even with --force"):
            rig.set_widths(words, upstream=upstream, force=True)
    assert rig.eeprom.writes == 0


def test_the_uplinks_station_is_the_one_that_the_chip_and_the_kernel_name(tmp_path, monkeypatch):
    monkeypatch.setattr(Card, "UPLINK", 8)
    rig = CardRig(tmp_path, image_of((0, 0x300, 0x49), (0, 0x360, 0x001A1A08)))
    with pytest.raises(ConflictError, match="kernel's uplink is port 0, but the switch names"):
        rig.set_widths("x8x8 keep keep")
    rig.kernels_uplink = 8
    with pytest.raises(ConflictError, match="changes station 1"):
        rig.set_widths("keep x8x8 keep", force=True)
    assert rig.eeprom.writes == 0
    rig.set_widths("x8x8 keep keep")
    rig.reboot()
    assert rig.status().last_change == "verified"


def test_an_image_that_has_not_loaded_is_no_proof_of_its_uplink(rig):
    rig.eeprom.load(image_of((0, 0x300, 0x92)))  # by another tool
    with pytest.raises(ConflictError, match="changes station 0"):
        rig.set_widths("keep x16 x16", force=True)
    rig.set_widths("x16 x16 x16")
    assert rig.eeprom.contents == image_of((0, 0x300, 0x49))


_ENTRIES = st.lists(
    st.tuples(st.just(0), st.just(0x300), st.sampled_from([0x49, 0x91, 0x121, 0x92, 0x4C, 0x191]))
    | st.tuples(st.just(0), st.just(0x360), st.sampled_from([0x001A1A00, 0x001A1A08, 0x2000]))
    | st.tuples(st.sampled_from([0, 1, 8, 17]), st.sampled_from([0x98, 0x208]), st.integers(1, 2)),
    max_size=3,
)


@settings(max_examples=60)
@given(held=_ENTRIES, new=_ENTRIES, straps=st.sampled_from([0x49, 0x4A]), keeps=st.booleans())
def test_no_image_changes_the_uplink(tmp_path_factory, held, new, straps, keeps):
    def uplink():
        registers = [(0, 0x360), *itertools.product((0, 1), (0x98, 0x208))]
        return lanes(rig, 0), [rig.chip.bar0.read(0x1000 * port + at) for port, at in registers]

    held = [each for each in held if each[1:] != (0x360, 0x001A1A08)]
    rig = CardRig(tmp_path_factory.mktemp("card"), image_of(*held), straps={0x300: straps})
    before = uplink()
    try:
        rig.restore(image_of(*held * keeps, *new), force=True)
    except (BadInputError, ConflictError):
        assert rig.eeprom.writes == 0
    rig.reboot()
    assert uplink() == before


def test_all_of_the_part_is_stored_before_the_first_write(tmp_path):
    whole = FRESH_IMAGE.ljust(8000, b"\xff") + b"serial 1234"
    rig = CardRig(tmp_path, whole, address_width=2)
    named = rig.set_widths("keep x16 x16", dry_run=True, back_up=True).backup
    assert (Path(named).read_bytes(), rig.eeprom.writes) == (whole, 0)
    assert rig.set_widths("keep x16 x16").backup == named


@pytest.mark.parametrize("folder", ["backups", "switch-journals"])
def test_nothing_is_written_without_a_backup_and_a_journal(rig, tmp_path, folder):
    (tmp_path / folder).write_text("in the way")
    with pytest.raises(SxmError, match="nothing was written"):
        rig.set_widths("keep x16 x16")
    assert rig.eeprom.writes == 0


def test_a_slow_part_is_waited_for_and_a_dead_one_is_not(rig, monkeypatch):
    monkeypatch.setattr(spi_eeprom, "WRITE_CYCLE_S", 0.1)
    rig.set_widths("keep x16 x16")
    assert (rig.status().last_change, rig.eeprom.writes) == ("pending", 1)
    monkeypatch.setattr(rig.eeprom, "status", lambda: 1)
    with pytest.raises(ConflictError, match="stays busy"), rig.command() as operations:
        operations.read(Reading())


def test_a_part_that_takes_no_data_keeps_its_image(rig):
    rig.eeprom.ignores_writes = True
    rig.set_widths("keep x16 x16")
    assert (rig.status().last_change, rig.eeprom.contents) == ("rolled-back", FRESH_IMAGE)


def test_an_image_with_the_same_splits_is_verified_only_by_a_reset(rig):
    rig.restore(image_of((0, 0x300, 0x91), (8, 0x98, 2)))
    assert rig.status().last_change == "pending"
    rig.reboot()
    assert rig.status().last_change == "verified"


@pytest.mark.parametrize("other", [BLANK, image_of((0, 0x300, 0x92)), image_of((0, 0x300, 0x89))])
def test_another_card_in_the_slot_is_not_written_to(rig, other):
    rig.set_widths("keep x8x4x4 keep")
    rig.eeprom.load(other)
    rig.reboot()
    assert (rig.status().last_change, rig.eeprom.contents) == (None, other)


def test_a_change_that_a_reset_leaves_without_effect_is_undone(rig, monkeypatch):
    load = rig.chip._load
    monkeypatch.setattr(rig.chip, "_load", lambda memory: load(FRESH_IMAGE + bytes(4)))
    rig.set_widths("keep x8x4x4 keep")
    rig.reboot()
    assert (rig.status().last_change, rig.eeprom.contents) == ("rolled-back", FRESH_IMAGE)


def test_a_controller_that_keeps_no_command_is_not_taken_for_reset(rig):
    rig.after_a_write = lambda: setattr(rig.chip, "_control", 0)
    rig.set_widths("keep x8x4x4 keep")
    assert rig.status().last_change == "pending"


def test_a_change_is_undone_after_a_start_with_the_jumper(rig):
    rig.set_widths("keep x8x4x4 keep")
    rig.eeprom.jumper = True
    rig.reboot()
    assert "jumper" in rig.status().reason
    assert "may have no whole image" in format_change(rig.status())
    rig.eeprom.jumper = False
    assert (rig.status().last_change, rig.eeprom.contents) == ("rolled-back", FRESH_IMAGE)


def test_a_card_that_another_tool_has_lost_is_recovered_by_jumper(tmp_path):
    rig = CardRig(tmp_path, image_of((0, 0x300, 0x91), (0, 0x360, 0x001A1A08)))
    assert not rig.is_present()
    rig.eeprom.jumper = True
    rig.reboot()
    rig.eeprom.jumper = False
    rig.restore(FRESH_IMAGE, force=True)
    rig.reboot()
    assert rig.status().last_change == "verified"


@pytest.mark.parametrize(
    ("held", "jumper"),
    [
        (image_of((0, 0x300, 0x91), (0, 0x360, 0x001A1A08)), True),
        (image_of((0, 0x300, 0x91), (0, 0x360, 0x001A1A08)), False),
        (image_of((0, 0x300, 0x92), UPLINK), False),
        (b"\xff" + WITH_CRC[1:], False),
    ],
    ids=["started with the jumper", "another uplink", "another split", "unsigned"],
)
def test_a_rollback_puts_back_nothing_that_costs_the_uplink(tmp_path, held, jumper):
    rig = CardRig(tmp_path, image_of((0, 0x300, 0x49), UPLINK))
    rig.eeprom.load(held)  # by another tool
    if jumper:
        rig.eeprom.jumper = True
        rig.reboot()
        rig.eeprom.jumper = False
    else:
        rig.chip.straps[0x360] = 0x001A1A08
    rig.chip.wrong_lane_table = True
    proposal = rig.restore(image_of((0, 0x300, 0xC9), UPLINK, crc=True), force=True)
    assert "would not put its contents back" in proposal.power_cut
    rig.reboot()
    assert rig.status().last_change == "rolled-back"
    rig.reboot()
    assert (rig.is_present(), rig.chip.widths) == (True, {0: 16, 8: 16, 16: 16})
    assert (rig.status().eeprom, Path(proposal.backup).read_bytes()) == ("loaded", held)


def test_the_plan_says_that_a_rollback_undoes_an_unproven_change_too(rig):
    assert "rollback" not in rig.set_widths("keep x16 keep").power_cut
    assert "would undo both" in rig.set_widths("keep keep x16").power_cut


def test_a_flag_of_unknown_effect_is_not_written(rig):
    with pytest.raises(ConflictError, match="flags 0x40"):
        rig.restore(b"\x5a\x40" + FRESH_IMAGE[2:], force=True)


def test_a_report_leaves_the_sign_of_a_reset(rig):
    rig.restore(image_of((0, 0x300, 0x91), (8, 0x98, 2)))
    for reboot, ending in ((lambda: None, "pending"), (rig.reboot, "verified")):
        reboot()
        with rig.command(hands_off=True) as operations:
            operations.look(Reading())
        assert rig.status().last_change == ending


def test_a_report_leaves_a_failed_change_as_it_is(rig):
    rig.chip.wrong_lane_table = True
    rig.set_widths("keep keep x8x4x4")
    rig.reboot()
    with rig.command(hands_off=True) as operations:
        assert bytes.fromhex(operations.read(Reading()).image) == image_of((0, 0x300, 0xD1))
    assert rig.eeprom.writes == 1


@pytest.mark.parametrize(
    ("held", "words"),
    [
        (image_of((8, 0x98, 2)), "which give its uplink now too"),
        (WITH_CRC, "IF NOT, THE CARD IS GONE"),
        (image_of((0, 0x220, 1)), "IF NOT, THE CARD IS GONE"),
    ],
)
def test_the_plan_says_what_a_cut_would_mean_for_this_card(tmp_path, held, words):
    proposal = CardRig(tmp_path, held).set_widths("keep x8x4x4 keep", dry_run=True)
    assert (proposal.unsigned, words in proposal.power_cut) == (True, True)


def test_a_stored_journal_of_version_1_repairs_a_garbled_word(tmp_path):
    folder = tmp_path / "switch-journals" / ("0" * 16)
    folder.mkdir(parents=True)
    (folder / "switch-old-0.bin").write_bytes(bytes.fromhex("5a000600c00091000000ffff"))
    (folder / "switch-new-0.bin").write_bytes(bytes.fromhex("5a000600c000d1000000ffff"))
    (folder / "switch.json").write_text(
        '{"version":1,"phase":"writing","slot":0,"width":1,"plan":{"splits":209,"upstream":null,'
        '"widths":[[16,8],[17,4],[18,4]]},"before":[1,145,0],"rejected":null,'
        '"bodies":[2025866539,2006470471,2006470471],"old_crc32":2990380139,'
        '"new_crc32":3177553415,"begun":"writing","changing":"2"}'
    )
    rig = CardRig(tmp_path, image_of((0, 0x300, 0x49)))
    rig.status()
    assert rig.eeprom.contents == image_of((0, 0x300, 0xD1))


def _interrupt(rig, monkeypatch, count, action):
    """Ends `action` after so many writes to the EEPROM or the disk. False if it had fewer."""
    replace, first, files = Path.replace, rig.eeprom.writes, []

    def check():
        if rig.eeprom.writes - first + len(files) == count:
            raise Killed

    def replacing(self, target):
        files.append(replace(self, target))
        check()

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replacing)
        patch.setattr(rig, "after_a_write", check)
        try:
            action()
        except Killed:
            return True
    return False


@pytest.mark.one_case_in(8)
@pytest.mark.parametrize("garbled", range(0, 256, 5))
def test_the_next_command_mends_the_one_word_whatever_a_cut_left(tmp_path, garbled):
    """The card starts on the garbled splits. This needs them to leave it an uplink."""
    rig = CardRig(tmp_path, FRESH_IMAGE)
    new = bytes.fromhex(rig.set_widths("keep keep x8x4x4", dry_run=True).image)

    def cut():
        if rig.eeprom.writes:
            raise Killed

    rig.after_a_write = cut
    with pytest.raises(Killed):
        rig.set_widths("keep keep x8x4x4")
    rig.after_a_write = lambda: None
    rig.clock.sleep(0.006)
    rig.eeprom.memory[6] = garbled
    rig.reboot()
    rig.status()
    rig.reboot()
    assert (rig.eeprom.contents, rig.status().last_change) == (new, "verified")


@pytest.mark.one_case_in(5)
@pytest.mark.parametrize("ending", ["kill", "cut", "cut within the write"])
@pytest.mark.parametrize("rollback", [False, True], ids=["change", "rollback"])
@pytest.mark.parametrize(
    "old",
    [FRESH_IMAGE, WITH_CRC, image_of((8, 0x98, 2)), BLANK],
    ids=["word", "crc", "entry", "blank"],
)
def test_an_end_after_each_write_leaves_a_whole_image(tmp_path, monkeypatch, old, rollback, ending):
    for count in itertools.count(1):
        rig = CardRig(tmp_path / str(count), old)
        rig.chip.wrong_lane_table = rollback

        def change(rig=rig, **options):
            return rig.set_widths("keep keep x8x4x4", address_width=1, **options)

        plan = change(dry_run=True)
        whole = {old, bytes.fromhex(plan.image)}
        if rollback:
            change()
            rig.reboot()
        if not _interrupt(rig, monkeypatch, count, rig.status if rollback else change):
            break
        rig.clock.sleep(0 if ending == "cut within the write" else 0.006)
        if ending != "kill":
            rig.reboot()
        if rig.eeprom.contents not in whole and plan.unsigned:
            assert rig.eeprom.memory[0] != 0x5A
        elif rig.eeprom.contents not in whole:
            assert ending == "cut within the write"
            assert "garbles the word" in plan.power_cut
        rig.status()
        assert rig.eeprom.contents in ({old} if rollback else whole)
        rig.reboot()
        endings = ("rolled-back", None) if rig.eeprom.contents == old else ("verified",)
        assert rig.status().last_change in endings
    assert count > 4
