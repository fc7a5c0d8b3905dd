"""Changes to the switch's EEPROM: the daemon's planning and the whole firmware, on one clock."""

import itertools
import json
from pathlib import Path

import pytest

from sxmctl.errors import BadInputError, ConflictError
from sxmctl.reasons import RefusedError
from sxmctl.switch.image import Entry, Image, crc_of
from sxmctl.switch.messages import Reading, Restore
from sxmfw.switch import pex87xx
from sxmsim.chips.pex87xx import FRESH_IMAGE
from sxmtest.rig import edited
from sxmtest.switch_rig import SMALL_PART, SwitchRig

SPLITS = {"x16": [16], "x8x8": [8, 8], "x8x4x4": [8, 4, 4], "x4x4x4x4": [4, 4, 4, 4]}
WIRED = {0: 16, 8: 8, 9: 8, 16: 8, 17: 8}
# Repeated addresses, an NT port, a vendor's tail, and no split: a new entry moves every byte.
VENDOR_IMAGE = Image(
    (Entry(0, 0x360, 0x1A1A00), Entry(8, 0xBFC, 1), Entry(8, 0xBFC, 2), Entry(0x38, 0x10, 7)),
    tail=b"v1.2",
).encode()


@pytest.fixture
def bench(rig, tmp_path):
    return lambda **options: SwitchRig(rig(**options), tmp_path)


def test_every_published_command_packet(vectors):
    assert len(vectors["pex8749"]) == 126
    for row in vectors["pex8749"]:
        name, port, offset = row["value"]
        operation = {"read": pex87xx.READ, "write": pex87xx.WRITE}[name]
        packet = pex87xx.command(operation, port, int(offset, 16))
        assert packet == bytes.fromhex(row["raw"])


@pytest.mark.parametrize("first", SPLITS)
def test_all_64_splits_apply_and_verify(bench, first):
    switch = bench(edits=SMALL_PART)
    for names in itertools.product([first], SPLITS, SPLITS):
        if switch.set_widths(" ".join(names), force=True).changed:
            assert switch.status().last_change == "pending"
        switch.warm_reset()
        expected = {
            8 * station + port: lanes
            for station, name in enumerate(names)
            for port, lanes in enumerate(SPLITS[name])
        }
        status = switch.status()
        assert (switch.chip.widths, status.last_change) == (expected, "verified")
        assert {port.port: port.max_width for port in status.ports} == expected


def test_only_changed_words_are_written_between_the_signatures_going_and_coming(bench):
    switch = bench()
    image = Image((Entry(0, 0x300, 0x91), *[Entry(8, 0xBFC, n) for n in range(20)]), tail=b"v1")
    switch.boot_with(image.encode())
    seen = []
    switch.eeprom.on_change = lambda: seen.append(switch.eeprom.memory[:10].hex(" "))
    plan = switch.set_widths("keep KEEP x4x4x4x4", force=True)
    assert [line[:2] + line[17:23] for line in seen] == ["ff 91 00", "ff 11 01", "5a 11 01"]
    assert switch.eeprom.contents == image.with_bits(0x300, 0x1C0, 0x100).encode()
    assert Path(plan.backup).read_bytes() == image.encode()


def test_a_dry_run_a_refusal_and_a_change_to_the_same_write_nothing(bench, tmp_path):
    switch = bench()
    assert switch.set_widths("x8x8 keep keep", dry_run=True).needs_force
    assert not switch.set_widths("x16 x8x8 keep", upstream=0).changed
    assert not switch.restore(FRESH_IMAGE + b"\xff" * 9000).changed
    for words, options, reason in [
        ("x8x8 keep keep", {}, "narrows the uplink from x16 to x8"),
        ("keep x16 keep", {}, "wires port 9 as x8, to gpu1"),
        ("keep keep keep", {"upstream": 8}, "moves the uplink"),
        ("keep x16 keep", {"force": True, "based_on": 1}, "has changed since"),
    ]:
        with pytest.raises(ConflictError, match=reason):
            switch.set_widths(words, **options)
    with pytest.raises(BadInputError, match="no port 1 for the uplink"):
        switch.set_widths("keep keep keep", upstream=1, force=True)
    assert (switch.eeprom.writes, switch.board.mcu.erases) == (0, 0)
    assert not list(tmp_path.glob("backup*"))


def test_the_uplink_moves_only_when_it_is_named(bench):
    switch = bench()
    switch.set_widths("keep x16 keep", upstream=8, force=True)
    switch.warm_reset()
    assert (switch.status().upstream, switch.status().last_change) == (8, "verified")
    assert switch.set_widths("x8x8 keep keep", dry_run=True).after.upstream == 8


def test_the_table_is_proved_on_the_stations_that_change(bench):
    switch = bench()
    switch.board.inject("wrong-lane-table")
    switch.boot_with(Image((Entry(0, 0x300, 0b101_011_001),)).encode())
    with pytest.raises(ConflictError, match="station 1 runs x4x4x4x4, but its code 3"):
        switch.set_widths("keep x8x8 keep", force=True)
    with pytest.raises(ConflictError, match=r"code 5, which is not known.*--force"):
        switch.set_widths("keep keep x8x8")
    switch.set_widths("keep keep x8x8", force=True)
    switch.warm_reset()
    assert switch.status().last_change == "verified"
    switch.restore(FRESH_IMAGE)
    switch.warm_reset()
    assert (switch.status().last_change, switch.chip.widths) == ("verified", WIRED)


def test_a_wrong_lane_table_is_rolled_back_with_no_host_and_no_cycle(bench):
    switch = bench()
    board = switch.board
    switch.boot_with(VENDOR_IMAGE)
    before = bytes(switch.eeprom.memory)
    board.inject("wrong-lane-table")
    switch.set_widths("x16 x8x8 x8x4x4", force=True)
    switch.warm_reset(seconds=20)
    status = switch.status()
    assert (bytes(switch.eeprom.memory), status.last_change) == (before, "rolled-back")
    assert status.reason == "port 16 came up as x4, not x8"
    assert (("switch", "switch-rolled-back") in board.faults(), board.gpus("power_losses")) == (
        True,
        [0] * 4,
    )
    switch.cycle()
    assert ("switch", "switch-rolled-back") not in board.faults()


def test_a_rollback_on_a_full_flash_deletes_a_recording_to_make_room(bench):
    switch = bench(edits=SMALL_PART)
    board, before = switch.board, bytes(switch.eeprom.memory)
    board.inject("rail-sag")
    board.run(2)
    board.repair()
    board.inject("wrong-lane-table")
    switch.set_widths("x16 x8x8 x8x4x4", force=True)

    def full(action, name):
        if action == "wb" and list(board.flash.glob("*.rec")):
            raise OSError(28)

    board.on_flash = full
    switch.warm_reset(seconds=20)
    assert (bytes(switch.eeprom.memory), switch.status().last_change) == (before, "rolled-back")


@pytest.mark.parametrize("split", ["x8x4x4", "x4x4x4x4"])
def test_after_a_rollback_the_split_shown_is_that_of_the_ports_and_no_gpu_is_blamed(bench, split):
    switch = bench(edits=SMALL_PART)
    switch.board.inject("wrong-lane-table")
    switch.board.inject("link-narrow", "gpu0")
    switch.set_widths(f"keep keep {split}", force=True)
    switch.warm_reset(seconds=12)
    running = "".join(f"x{lanes}" for port, lanes in switch.chip.widths.items() if port >= 16)
    assert (running != split, switch.status().widths) == (True, ["x16", "x8x8", running])
    assert switch.board.faults() == {("switch", "switch-rolled-back"), ("gpu0", "link-narrow")}


def test_a_second_change_keeps_the_last_proven_image_as_its_fallback(bench):
    switch = bench()
    switch.board.inject("wrong-lane-table")
    switch.set_widths("keep x16 keep", force=True)
    switch.restore(Image((Entry(0, 0x300, 0xD1),) * 5, tail=b"longer").encode(), force=True)
    switch.cycle(seconds=12)
    assert (switch.eeprom.contents, switch.status().last_change) == (FRESH_IMAGE, "rolled-back")


def test_a_change_stays_pending_through_an_mcu_reset_and_a_link_that_is_down_is_no_mismatch(bench):
    switch = bench()
    board = switch.board
    switch.set_widths("keep keep x8x4x4", force=True)
    board.reset()
    board.run(15)
    assert (switch.status().last_change, switch.chip.widths) == ("pending", WIRED)
    board.inject("fuse-blown", "gpu0")
    board.set_host(False)
    board.set_host(True)  # far too short for the MCU to see
    board.run(3)
    assert switch.status().last_change == "verified"


def test_a_reset_that_does_not_reload_the_image_is_no_mismatch_but_a_power_cycle_is(bench):
    switch = bench()
    switch.set_widths("keep keep x16", force=True)
    load = switch.chip._load
    switch.chip._load = lambda memory: load(FRESH_IMAGE + bytes(8))
    switch.warm_reset()
    assert switch.status().last_change == "pending"
    switch.cycle()
    assert (switch.status().reason, switch.eeprom.contents) == (
        "the switch did not load the image",
        FRESH_IMAGE,
    )


def test_silence_is_unverified_after_ten_seconds_and_the_jumper_brings_the_old_image_back(bench):
    switch = bench()
    board = switch.board
    switch.chip.hangs_on = lambda registers: registers[0x300] == 0x51
    switch.set_widths("keep keep x16", force=True)
    written = switch.eeprom.contents
    board.set_host(False)
    board.run(30)
    board.set_host(True)
    waited = board.time_until(lambda: switch.status().last_change == "unverified", 13, 0.1)
    assert (waited > 9, switch.eeprom.contents) == (True, written)
    board.run(0.2)
    assert [event.kind for event in board.events()] == ["switch-unverified"]
    switch.eeprom.jumper = True
    switch.cycle(seconds=20)
    assert switch.eeprom.contents == written
    assert ("switch", "switch-write-failed") in board.faults()
    switch.eeprom.jumper = False
    board.run(25)
    assert (switch.eeprom.contents, switch.status().last_change) == (FRESH_IMAGE, "rolled-back")


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("contents", [b"", b"\0" * 256, b"\x5a\x00\xff\xffjunk"], ids=range(3))
@pytest.mark.one_case_in(4)
def test_a_blank_or_corrupt_part_gets_its_first_image(bench, width, contents):
    stored = json.dumps(
        edited("pex8749", (("address_width: 2", ""), ("policy: off", "policy: on")))
    )
    switch = bench(
        edits=[("address_width: 2", f"address_width: {width}")],
        files={"board.json": stored.encode()},
    )
    switch.boot_with(contents)
    with pytest.raises(BadInputError, match="--address-width"):
        switch.restore(FRESH_IMAGE)
    if contents[:1] == b"\x5a":
        with pytest.raises(ConflictError, match="damaged"):
            switch.set_widths("x16 x8x8 x8x8", address_width=width)
        switch.restore(FRESH_IMAGE, address_width=width)
    else:
        switch.set_widths("x16 x8x8 x8x8", address_width=width)
    switch.warm_reset()
    assert (switch.eeprom.contents[:10], switch.chip.widths) == (FRESH_IMAGE, WIRED)
    switch.board.time_until(lambda: switch.status().last_change == "verified", 30, 0.5)


@pytest.mark.parametrize("wrong", [1, 3])
def test_the_wrong_address_width_leaves_no_signature_and_the_right_one_then_works(bench, wrong):
    switch = bench()
    with pytest.raises(ConflictError, match="with 2 address bytes"):
        switch.restore(VENDOR_IMAGE, address_width=wrong, force=True)
    switch.boot_with(b"")
    switch.operations.restore(Restore(image=FRESH_IMAGE.hex(), address_width=wrong))
    switch.board.run(10)
    status = switch.status()
    assert (
        status.last_change == "rolled-back" or status.stuck,
        switch.eeprom.memory[0] == 0x5A,
    ) == (True, False)
    switch.restore(FRESH_IMAGE, address_width=2)
    switch.warm_reset()
    assert (switch.status().last_change, switch.chip.widths) == ("verified", WIRED)


def test_a_write_protected_part_fails_cleanly(bench):
    switch = bench()
    board = switch.board
    board.inject("protected-eeprom")
    with pytest.raises(ConflictError, match=r"write-protected.*nothing was written"):
        switch.set_widths("keep x16 keep", force=True)
    assert (switch.status().last_change, board.mcu.erases) == (None, 0)
    board.repair()
    switch.eeprom.ignores_writes = True
    switch.set_widths("keep x16 keep", force=True)
    assert "write-protected" in switch.status().reason
    assert (switch.status().last_change, switch.eeprom.contents, board.faults()) == (
        "rolled-back",
        FRESH_IMAGE,
        set(),
    )


def test_an_image_with_a_crc_loads_after_an_edit(bench):
    switch = bench()
    body = bytes.fromhex("5a800600 c00091000000")
    switch.boot_with(body + crc_of(body).to_bytes(4, "little") + b"tail")
    switch.set_widths("keep x16 keep", force=True)
    switch.warm_reset()
    assert (switch.status().last_change, switch.eeprom.contents[-4:]) == ("verified", b"tail")


def test_a_part_that_failed_its_crc_is_read_right_and_restored(bench):
    switch = bench()
    broken = bytes.fromhex("5a800600 c00091000000 01020304")
    switch.boot_with(broken)
    assert bytes.fromhex(switch.operations.read(Reading()).image) == broken
    switch.restore(FRESH_IMAGE)
    assert switch.eeprom.contents == FRESH_IMAGE


@pytest.mark.parametrize(
    ("identity", "revision", "reason"),
    [
        (0xC0101000, 0, "a PEX88000, which sxmctl cannot"),
        (0xC0301000, 0, "a PEX89000, which sxmctl cannot"),
        (0x879610B5, 0, "a PEX8796, which sxmctl cannot"),
        (0x874710B5, 0xAA, "of a revision"),
        (0x12345678, 0, "no switch"),
    ],
)
def test_another_chip_is_refused_and_never_written_to(bench, identity, revision, reason):
    switch, writes = bench(), []
    switch.chip.identity, switch.chip.revision, switch.chip.write = (
        identity,
        revision,
        writes.append,
    )
    with pytest.raises(ConflictError, match=reason):
        switch.restore(VENDOR_IMAGE, force=True)
    switch.board.run(12)
    assert (writes, switch.board.faults()) == ([], {("switch", "switch-lost")})


def test_a_sibling_takes_only_the_splits_that_it_has_ports_for(bench):
    switch = bench(edits=[("chip: pex8749", "chip: pex8747")])
    with pytest.raises(BadInputError, match="PEX8747 cannot split station 1 as x8x4x4"):
        switch.set_widths("keep x8x4x4 keep", force=True)
    switch.set_widths("keep x16 keep", force=True)
    switch.warm_reset()
    assert switch.status().last_change == "verified"


def test_an_image_that_changed_the_chips_id_can_be_replaced(bench):
    switch = bench()
    switch.boot_with(Image((Entry(0, 0, 0xDEADBEEF), Entry(0, 0x300, 0x91))).encode())
    switch.restore(FRESH_IMAGE)
    assert switch.eeprom.contents == FRESH_IMAGE


def test_the_largest_image_goes_in_over_a_lossy_link_while_the_loop_keeps_time(bench):
    switch = bench()
    board = switch.board
    switch.chip.loses = 0.01
    entries = (
        Entry(0, 0x300, 0x91),
        *(Entry(8, 0xBFC, n * 2654435761 % 2**32) for n in range(681)),
    )
    with pytest.raises(BadInputError, match="oversized"):
        switch.restore(Image(entries, tail=b"!").encode())
    times, count = [], board.board.count_pulses
    board.board.count_pulses = lambda pin: (times.append(board.board.time), count(pin))[1]
    switch.operations.restore(Restore(image=Image(entries).encode().hex()))
    for action in ("cycle", "off"):
        with pytest.raises(RefusedError, match="being written"):
            board.client.power(action, force=action == "cycle")
    with pytest.raises(RefusedError, match="busy"):
        switch.operations.scan()
    board.inject("overcurrent", "gpu1")
    assert board.time_until(lambda: not board.board.expander.drives_high("P05")) <= 0.2
    board.time_until(lambda: switch.status().writing is None, limit=400, step=1)
    assert max(later - earlier for earlier, later in itertools.pairwise(times)) < 0.11 + 2 * 0.045
    assert switch.eeprom.contents == Image(entries).encode()
    assert bytes.fromhex(switch.operations.read(Reading()).image) == Image(entries).encode()


WRONG = Image((Entry(0, 0x300, 0xD1),)).encode()


@pytest.mark.parametrize("phase", ["writing", "pending"])
def test_an_image_that_someone_else_wrote_is_neither_finished_nor_rolled_back(bench, phase):
    switch = bench()
    switch.set_widths("keep x16 keep", force=True, finish=phase == "pending")
    switch.board.inject("power-cut")
    switch.eeprom.load(WRONG)
    switch.board.power_cut()
    status = switch.status()
    assert (switch.eeprom.contents, status.last_change) == (WRONG, None)
    assert "another image" in status.reason


def test_an_image_that_changes_after_its_backup_is_not_overwritten(bench):
    switch = bench()
    client = switch.board.client
    start = client.start_switch_task

    def changing_first(task, image):
        if task["task"] == "write":
            switch.eeprom.load(WRONG)
        start(task, image)

    client.start_switch_task = changing_first
    with pytest.raises(ConflictError, match="changed since it was read"):
        switch.set_widths("keep x16 keep", force=True)
    assert switch.eeprom.contents == WRONG


def test_a_split_that_was_rolled_back_is_not_believed_while_it_still_runs(bench):
    switch = bench()
    switch.board.inject("wrong-lane-table")
    for _ in range(2):
        switch.restore(WRONG, force=True)
        switch.warm_reset(seconds=5)
        assert (switch.status().last_change, switch.eeprom.contents) == ("rolled-back", FRESH_IMAGE)
        with pytest.raises(ConflictError, match="cycle the power"):
            switch.set_widths("keep x16 keep", force=True)


def test_after_a_start_with_the_jumper_the_images_own_header_gives_the_address_width(bench):
    switch = bench(edits=[("address_width: 2", "address_width: 3")])
    switch.board.put_board_file(json.dumps(edited("pex8749")).encode())
    switch.board.reset()
    del switch.eeprom.memory[4096:]  # for a quick backup
    switch.eeprom.jumper = True
    switch.boot_with(VENDOR_IMAGE)
    switch.eeprom.jumper = False
    assert switch.operations.read(Reading()).image == VENDOR_IMAGE.hex()
    with pytest.raises(ConflictError, match="with 3 address bytes"):
        switch.restore(FRESH_IMAGE, address_width=2, force=True)


def test_a_controller_that_keeps_failing_in_mid_write_is_reported(bench):
    switch = bench()
    command = switch.chip._command

    def never_finishing(value):
        command(value)
        switch.chip._done_at += 1000 * (switch.eeprom.writes > 0)

    switch.chip._command = never_finishing
    switch.set_widths("keep x16 keep", force=True, finish=False)
    switch.board.run(15)
    assert (switch.status().stuck, switch.board.faults()) == (
        True,
        {("switch", "switch-write-failed")},
    )
    switch.chip._command = command
    switch.cycle(seconds=12)
    assert switch.status().last_change == "pending"


def test_two_lost_reads_of_one_word_are_not_taken_for_its_data(bench):
    switch, reads = bench(), itertools.count()
    switch.chip.loses, read = 0, switch.chip.read
    data_register = pex87xx.command(pex87xx.READ, 0, 0x264)
    switch.chip.read = lambda ask: read(b"" if ask == data_register and next(reads) < 2 else ask)
    assert switch.operations.read(Reading()).image == FRESH_IMAGE.hex()


def test_monitoring_is_not_misled_by_a_lost_command(bench):
    switch, asked = bench(), itertools.count()
    switch.chip.loses, read = 0, switch.chip.read
    switch.chip.read = lambda ask: read(b"" if next(asked) % 7 == 0 else ask)
    for _ in range(10):
        switch.board.run(1)
        assert {port.port: port.width for port in switch.status().ports} == WIRED


def test_a_port_whose_capability_the_image_sets_still_counts(bench):
    switch = bench()
    switch.restore(Image((Entry(0, 0x300, 0x89), Entry(8, 0x74, 0x00416D02))).encode(), force=True)
    switch.warm_reset()
    assert switch.status().last_change == "verified"
