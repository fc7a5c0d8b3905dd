"""Updates: the slots, the trial and the way back."""

import contextlib
import copy
import hashlib
import json
import random
from pathlib import Path

import pytest

from sxmctl.boardfile.compiler import plan_files
from sxmctl.flashing import archive, bundle
from sxmctl.reasons import RefusedError
from sxmfw import VERSION
from sxmproto import messages
from sxmproto.catalogue import reasons
from sxmsim import flash
from sxmtest.rig import Rig, edited
from sxmtest.switch_rig import SwitchRig
from sxmtest.update_rig import (
    NEXT,
    await_verdict,
    code_in,
    copy_flash_at_each_write,
    insist,
    next_release,
    send,
    start_trial,
)

CURVE = [(30_000, 40_000), (70_000, 100_000)]
CALIBRATED = b'{"version":1,"curves":{},"fans":{"fan0":{"top":12390000,"stall":6000}}}'
CRASH_AFTER_A_SECOND = """
def tick(self, *arguments, tick=Controller.tick):
    assert self.faults.uptime.seconds < 1
    tick(self, *arguments)
Controller.tick = tick
"""
SMALL = {"sxmfw/__init__.py": b"", "sxmfw/entry.py": b"raise ImportError('tiny')\n" + b"#" * 900}
SPIN = b"import time\nwhile True:\n    time.sleep_us(1000)\n"
FEED_ONLY = b"import time\ndef run(launcher):\n    while True:\n        launcher.feed()\n"
FEED_ONLY += b"        time.sleep_us(50000)\n"


def test_an_update_under_full_load_drops_no_gpu_and_takes_the_slots_in_turn(rig):
    board = rig()
    board.load(300)
    board.run(200)
    hottest = max(board.gpus("temperature"))
    for files, version, slot in (
        (next_release(), NEXT, "b"),
        (bundle.slot_files(False), VERSION, "a"),
    ):
        start_trial(board, files)
        assert await_verdict(board) is None
        hello = board.client.hello()
        assert (hello.version, hello.slot) == (version, slot)
        assert code_in(board.flash / slot) == files
        assert (board.gpus("power_losses"), board.gpus("power")) == ([0] * 4, [300] * 4)
        assert max(board.gpus("temperature")) < hottest + 0.5
    board.run(30)
    assert (board.mcu.boots, board.faults(), board.state().power) == (3, set(), "on")
    board.power_cut()
    assert board.client.hello().slot == "a"


@pytest.mark.parametrize("goes_back", [False, True])
def test_all_that_is_stored_survives(rig, tmp_path, goes_back):
    board = rig(files={"settings.json": CALIBRATED})
    switch = SwitchRig(board, tmp_path)
    board.client.set_curve("gpu0", CURVE)
    board.client.set_policy("follow-host")
    switch.set_widths("keep keep x8x4x4", force=True)
    board.inject("overcurrent", "gpu2")
    board.run(2)
    before, stored = board.state(), flash.read_files(board.flash)
    late_crash = ("controller", CRASH_AFTER_A_SECOND)
    start_trial(board, next_release(*[late_crash] * goes_back))
    assert bool(await_verdict(board)) == goes_back
    after = board.state()
    assert (after.zones["gpu0"].points, after.fans["fan0"].min_duty) == (CURVE, 11_000)
    assert (after.power_control, after.recordings) == (before.power_control, before.recordings)
    assert (after.power_control.latched, after.switch.phase) == (["gpu2"], "pending")
    assert stored.items() <= flash.read_files(board.flash).items()
    assert board.gpus("power_losses") == [0, 0, 1, 0]
    switch.warm_reset()
    assert switch.status().last_change == "verified"


def miscompiled_plan():
    """The plan of the board in use, but with gpu1's heatsink sensor at another address."""
    document = copy.deepcopy(edited("pex8749"))
    document["power"]["policy"] = "on"
    (name,) = plan_files(messages.pack_json(document))
    document["parts"]["gpu1"]["chips"][1]["address"] = 0x48
    (wrong,) = plan_files(messages.pack_json(document)).values()
    return {name: wrong}


BROKEN = {
    "import": (lambda: SMALL, "ImportError('tiny')", 2),
    "syntax": (lambda: SMALL | {"sxmfw/entry.py": b"def"}, "SyntaxError", 2),
    "returns": (lambda: SMALL | {"sxmfw/entry.py": b"run = id"}, "it hung", 2),
    "hang": (lambda: SMALL | {"sxmfw/entry.py": SPIN}, "it hung", 4),
    "feeds-the-watchdog": (lambda: SMALL | {"sxmfw/entry.py": FEED_ONLY}, "did not answer", 22),
    "deaf": (
        lambda: next_release(("link/server", "Server._receive = lambda *_: None")),
        "did not answer",
        22,
    ),
    "slow": (lambda: next_release(("loop", "TICK_MS = 400")), "too slow", 13),
    "plan": (lambda: next_release(("tasks/plan_file", "PLAN_VERSION = 0")), "file-invalid", 2),
    "settings": (
        lambda: next_release(("tasks/settings_file", "SETTINGS_VERSION = 2")),
        "settings-invalid",
        2,
    ),
    "driver": (lambda: next_release() | miscompiled_plan(), "sensor-lost", 3),
    "empty-readings": (
        lambda: next_release(("sensing/sensors", "Sensors.read = lambda *_: None")),
        "sensor-lost",
        5,
    ),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_broken_firmware_is_rolled_back_with_its_reason(rig, kind):
    make, reason, seconds = BROKEN[kind]
    board = rig(files={"settings.json": CALIBRATED})
    board.load(300)
    board.run(100 if seconds > 5 else 2)  # the slow ones must be survived by a hot GPU
    start_trial(board, make())
    assert board.time_until(lambda: board.mcu.boots == 3, limit=30, step=0.1) < seconds
    assert max(board.gpus("temperature")) < 80
    assert reason in await_verdict(board)
    assert (board.client.hello().slot, board.gpus("power_losses")) == ("a", [0] * 4)
    board.run(0.2)
    (fault,) = board.state().faults
    assert (fault.kind, reason in fault.detail) == ("rolled-back", True)
    assert not (board.flash / "b").exists()
    board.reset()
    assert (board.client.hello().slot, board.faults()) == ("a", set())


def test_firmware_is_kept_only_once_the_host_has_confirmed_it_after_its_healthy_ticks(rig):
    board = rig("retrofit")
    start_trial(board, next_release())
    board.connect()
    board.client.confirm_trial()
    board.run(5)
    board.sensors()
    board.run(0.5)
    assert (board.client.hello().slot, board.state().boot.trial) == ("b", "firmware")
    for request in (
        lambda: board.client.begin_update(9, ""),
        lambda: board.client.restart("repl", True),
    ):
        with pytest.raises(RefusedError, match="still on trial"):
            request()
    board.run(16)
    assert (await_verdict(board), board.client.hello().slot) == ("it did not answer the host", "a")


def test_firmware_that_could_not_take_the_next_update_is_rolled_back(rig):
    board = rig("retrofit")
    start_trial(board, next_release(("tasks/installer", "import gone")))
    assert ("gone" in await_verdict(board), board.client.hello().slot) == (True, "a")


def test_a_fault_that_was_there_before_does_not_fail_the_trial(rig):
    board = rig()
    board.inject("sensor-lost", "inlet")
    board.run(1)
    start_trial(board, next_release())
    assert (await_verdict(board), board.faults()) == (None, {("inlet", "sensor-lost")})


def test_an_optional_sensor_that_was_lost_before_does_not_excuse_a_broken_driver(rig):
    board = rig()
    board.inject("sensor-lost", "inlet")
    board.run(1)
    start_trial(board, BROKEN["driver"][0]())
    assert "sensor-lost" in await_verdict(board)


@pytest.mark.parametrize(("part", "kept"), [("inlet", True), ("gpu1", False)])
def test_only_a_required_sensor_that_is_lost_in_the_trial_fails_it(rig, part, kept):
    board = rig()
    start_trial(board, next_release())
    board.inject("sensor-lost", part)
    assert (await_verdict(board) is None, board.client.hello().slot == "b") == (kept, kept)


@pytest.mark.parametrize("share", range(2))
def test_a_power_cut_at_every_write_boots_one_whole_version(rig, tmp_path, share):
    old, new = bundle.slot_files(False), next_release()
    board = rig("retrofit", files={"settings.json": CALIBRATED})
    older = next_release(("loop", "TICK_MS = 99"))
    flash.write_files(board.flash / "b", older)
    copies = copy_flash_at_each_write(board, tmp_path / "cuts")
    start_trial(board, new)
    assert await_verdict(board) is None
    board.on_flash("wb", "after-the-end")
    assert len(copies) > 3 * len(new)
    versions = []
    for folder in copies[share::2]:
        assert not (folder / "b").exists() or code_in(folder / "b") in (older, new)
        with contextlib.closing(Rig(edited("retrofit"), folder)) as cut:
            cut.run(0.1)
            await_verdict(cut)
            hello = cut.client.hello()
            assert code_in(folder / hello.slot) == {VERSION: old, NEXT: new}[hello.version]
            assert cut.client.describe().profile == "retrofit"
            assert (cut.mcu.boots, cut.state().fans["fan0"].min_duty) == (1, 11_000)
            versions.append(hello.version)
    assert (versions[0], versions[-1]) == (VERSION, NEXT)


def test_an_update_after_a_cut_one_clears_what_was_left(rig):
    board, stream = rig("retrofit"), archive.to_stream(SMALL | {"sxmfw/deep/er.py": b"#" * 999})
    for reset in (True, False):
        board.client.begin_update(len(stream) + 1, "")
        for at in range(0, len(stream), 300):
            insist(board, lambda at=at: board.client.send_update_piece(at, stream[at : at + 300]))
        board.reset() if reset else None
    send(board, archive.to_stream(SMALL))
    board.run(2)
    assert flash.read_files(board.flash / "b") == SMALL
    assert not (board.flash / "draft").exists()


def assert_not_installed(board, reason):
    with pytest.raises(RefusedError, match=reason) as refusal:
        insist(board, lambda: board.client.restart("update"))
    assert refusal.value.status == (reasons.BUSY if reason == "not written yet" else reasons.FAILED)
    board.run(1)
    assert (board.mcu.boots, (board.flash / "b").exists()) == (1, False)


def test_the_sha256_is_of_what_the_flash_holds(rig):
    board, stream = rig("retrofit"), archive.to_stream(SMALL)
    send(board, stream, hashlib.sha256(b"another").hexdigest())
    assert_not_installed(board, "SHA-256")

    def rot(action, name):
        if (action, name) == ("rb", "draft/sxmfw/entry.py"):
            (board.flash / name).write_bytes(SMALL["sxmfw/entry.py"].replace(b"t", b"u", 1))

    board.on_flash = rot
    send(board, stream)
    assert_not_installed(board, "SHA-256")


def test_a_full_flash_fails_the_update_and_nothing_else(rig):
    board = rig("retrofit")

    def full(action, name):
        if action == "wb" and name.endswith("entry.py"):
            raise OSError(28, "full")

    board.on_flash = full
    with contextlib.suppress(RefusedError):
        send(board, archive.to_stream(SMALL))
    assert_not_installed(board, "flash is full")


@pytest.mark.parametrize(
    "stream",
    [
        b"sxmfw/a.py 1\nx../main.py 1\nx",
        b"sxmfw/a.py 9\nx",
        b"sxmfw/a.py -1\n",
        b"a b c\n",
        b"\xff 1\nx",
        b"x" * 99,
    ],
)
def test_a_malformed_update_writes_nothing_outside_its_draft(rig, stream):
    board = rig("retrofit")
    before = flash.read_files(board.flash)
    send(board, stream)
    assert_not_installed(board, None)
    after = flash.read_files(board.flash)
    assert {name: after[name] for name in after if not name.startswith("draft/")} == before


def test_no_mangled_update_is_installed_or_stops_the_loop(rig):
    board, chance, good = rig("retrofit"), random.Random(5), archive.to_stream(SMALL)
    for _ in range(40):
        stream, at = bytearray(good), chance.randrange(60)
        stream[at : at + chance.randint(1, 3)] = bytes([chance.choice(b"\n /.9-\0\xfe")])
        if stream != good:
            with contextlib.suppress(RefusedError):
                send(board, bytes(stream), hashlib.sha256(good).hexdigest())
            assert_not_installed(board, None)


def test_pieces_must_come_in_order_and_within_the_size(rig):
    board = rig("retrofit")
    with pytest.raises(RefusedError, match="no update has begun"):
        board.client.send_update_piece(0, b"x")
    with pytest.raises(RefusedError, match="bad request"):
        board.client.begin_update(messages.MAX_UPDATE_SIZE + 1, "")
    board.client.begin_update(4, "")
    for offset, piece in ((1, b"x"), (0, b"xxxxx")):
        with pytest.raises(RefusedError, match="in order"):
            board.client.send_update_piece(offset, piece)
    assert_not_installed(board, "not written yet")


def test_the_restart_waits_for_the_switchs_eeprom_the_power_and_a_job(rig, tmp_path):
    board = rig()
    switch = SwitchRig(board, tmp_path)
    send(board, archive.to_stream(SMALL))
    board.run(1)
    switch.set_widths("keep keep x8x4x4", force=True, finish=False)
    with pytest.raises(RefusedError, match="EEPROM"):
        board.client.restart("update")
    switch.finish()
    board.client.start_job("scan")
    with pytest.raises(RefusedError, match="busy with scan"):
        board.client.restart("update")
    board.client.stop_job()
    board.client.power("cycle", force=True)
    with pytest.raises(RefusedError, match="being switched"):
        board.client.restart("update")


def test_the_restart_waits_for_a_recording_and_for_a_latch_that_is_not_stored(rig):
    board = rig()
    send(board, archive.to_stream(SMALL))
    board.inject("converter-off", "gpu0")
    board.time_until(lambda: board.state().recording)
    with pytest.raises(RefusedError, match="being stored"):
        board.client.restart("update")

    def refuse_the_latch(action, name):
        if name == "latches.json.new":
            raise OSError(28)

    board.on_flash = refuse_the_latch
    board.inject("overcurrent", "gpu1")
    board.run(2)
    assert not board.state().recording
    with pytest.raises(RefusedError, match="being stored"):
        board.client.restart("update")


def test_a_trip_in_the_midst_of_an_update_is_cut_in_time(rig):
    board, delays = rig(), []
    board.mcu.erase_s, erase = 0.4, board.mcu._on_erase

    def trip_in_an_erase():
        if board.mcu.erases == 20:
            board.inject("overcurrent", "gpu1")
            delays.append(board.board.time)
        erase()

    def note_latch(action, name):
        if (action, name) == ("rename", "latches.json"):
            delays.append(board.board.time - delays.pop())

    board.mcu._on_erase, board.on_flash = trip_in_an_erase, note_latch
    start_trial(board, next_release())
    assert (await_verdict(board), board.state().power_control.latched) == (None, ["gpu1"])
    assert delays[0] < 2 * 0.4 + 0.15  # that erase, a tick, and the latch's own


@pytest.mark.parametrize("record", [b"", b"[]", b'{"slot":"c"}', b'{"slot":"b","trial":7}'])
def test_with_an_unusable_record_the_launcher_takes_a_slot_that_exists(rig, record):
    board = rig("retrofit", files={"boot.json": record})
    assert board.client.hello().slot == "a"
    (board.flash / "a").rename(board.flash / "b")
    board.reset()
    assert board.client.hello().slot == "b"


def test_a_trial_that_cannot_be_recorded_is_not_run(rig):
    board = rig("retrofit")
    send(board, archive.to_stream(SMALL | {"sxmfw/entry.py": SPIN}))
    insist(board, lambda: board.client.restart("update"))

    def worn_out(action, name):
        if action == "wb":
            raise OSError(5)

    board.on_flash = worn_out
    board.run(5)
    assert (await_verdict(board), board.mcu.boots) == ("the flash cannot be written", 2)


def test_the_first_launcher_and_its_record_still_work(rig):
    """Boards keep the launcher of their first flash, and the release before writes the record."""
    trial = {"of": "firmware", "slot": "b", "fatal": ["bus-stuck"], "needs_host": True}
    files = {
        "main.py": (Path(__file__).parent / "stored" / "launcher-1.txt").read_bytes(),
        "boot.json": json.dumps({"version": 1, "slot": "a", "trial": trial}).encode(),
    }
    board = rig("retrofit", files=files, seconds=0)
    source = (board.flash / "board.json").read_bytes()
    flash.write_files(board.flash / "b", next_release() | plan_files(source))
    assert (await_verdict(board), board.client.hello().version) == (None, NEXT)
    assert board.stored("boot.json") == {"version": 1, "slot": "b"}
