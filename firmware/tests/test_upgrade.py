"""The daemon takes a board from release 0.3.1, with that release's launcher, to this firmware."""

import contextlib
import json
import logging
from pathlib import Path

import pytest

from sxmctl.errors import ConflictError
from sxmctl.flashing import bundle
from sxmctl.sessions import update
from sxmfw import VERSION
from sxmsim import flash
from sxmsim.mcu import ERASE_S
from sxmtest.rig import Rig
from sxmtest.switch_rig import SwitchRig
from sxmtest.updating_daemon import UpdatingDaemon

OLD = "0.3.1"
STORED = Path(__file__).parent / "stored"
OUTDATED = ("board", "firmware-outdated")
DONE = ("done", None)
CURVE = [(30_000, 40_000), (70_000, 100_000)]
CALIBRATED = b'{"version":1,"curves":{},"fans":{"fan0":{"top":12390000,"stall":6000}}}'


@pytest.fixture
def stack():
    with contextlib.ExitStack() as made:
        yield made


@pytest.fixture
def old_board(old_release, tmp_path, stack):
    def make(profile="pex8749", document=None, files=None):
        folder, document = tmp_path / "flash", document or old_release.document(profile)
        flash.write_board_file(folder, document)
        board = stack.enter_context(contextlib.closing(Rig(document, folder)))
        old_release.install(folder, compiled=False)
        for name, content in (files or {}).items():
            (folder / name).write_bytes(content)
        board.mcu.erase_s = 0.001
        board.run(6)
        assert old_release.client(board).describe().profile == document["name"]
        return board

    return make


@pytest.fixture
def serve(tmp_path, stack):
    (tmp_path / "state").mkdir()

    def start(board):
        daemon = stack.enter_context(UpdatingDaemon(board, tmp_path / "state"))
        stack.callback(lambda: daemon.log.unexpected and pytest.fail(str(daemon.log.unexpected)))
        return daemon

    return start


def firmware():
    """The source of the chip's bytecode, which is also half as long to send."""
    return bundle.linked_sources()


def data_files(board):
    files = flash.read_files(board.flash)
    return {name: files[name] for name in files if "/" not in name and name != "boot.json"}


def during_the_trial(daemon, action):
    """Acts once, when the new firmware has been running for a second."""

    def check():
        if daemon.version == VERSION and daemon.rig.mcu.uptime > 1:
            daemon.on_poll = lambda: None
            action()

    daemon.on_poll = check


def test_a_loaded_board_is_upgraded_and_loses_no_gpu(old_board, serve):
    board = old_board()
    board.mcu.erase_s = ERASE_S
    board.load(300)
    board.run(200)
    hottest, stored, daemon = max(board.gpus("temperature")), data_files(board), serve(board)
    seen = []
    daemon.on_poll = lambda: seen.append(max(board.gpus("temperature")))
    assert (daemon.version, daemon.update(firmware()), daemon.version) == (OLD, DONE, VERSION)
    daemon.run(10)
    assert (board.gpus("power_losses"), board.gpus("power")) == ([0] * 4, [300] * 4)
    assert (max(seen) < hottest + 1, board.mcu.boots, daemon.faults()) == (True, 2, set())
    assert (data_files(board), daemon.events("board-lost")) == (stored, [])
    assert daemon.board.view().sensors["gpu0.power"].value == pytest.approx(300, rel=0.02)


def change_the_switch(old_release, board, folder):
    client, switch = old_release.client(board), old_release.module("sxmctl.switch.operations")
    links = board.board.document["switch"]["links"]
    switch.Operations(
        lambda: contextlib.nullcontext(client), links, folder / "backup", board.run
    ).set_widths(switch.SetWidths(widths=["keep", "keep", "x8x4x4"], force=True))
    board.time_until(lambda: client.state().switch.phase == "pending", limit=200, step=0.1)


def test_all_that_0_3_1_stored_survives_both_outcomes(old_release, old_board, serve, tmp_path):
    board = old_board(files={"settings.json": CALIBRATED})
    client = old_release.client(board)
    client.set_curve("gpu0", CURVE)
    client.set_target("gpu1", 70_000)
    client.set_policy("follow-host")
    change_the_switch(old_release, board, tmp_path)
    board.inject("overcurrent", "gpu2")
    board.run(2)
    stored, daemon = data_files(board), serve(board)
    assert {"latches.json", "switch.json", "cut.1.rec"} <= stored.keys()
    during_the_trial(daemon, lambda: board.inject("mcu-reset"))
    assert daemon.update(firmware()) == ("rolled-back", "it hung, or lost its power")
    assert (client.hello().version, client.state().switch.phase) == (OLD, "pending")
    daemon.run(5)
    assert daemon.faults() == {OUTDATED, ("board", "rolled-back"), ("gpu2", "overcurrent")}
    assert data_files(board) == stored
    assert daemon.update(firmware()) == DONE
    daemon.run(2)
    view = daemon.board.view()
    assert (view.zones["gpu0"].points, view.zones["gpu1"].target) == ([(30, 40), (70, 100)], 70)
    assert (view.fans["fan0"].calibration.top_speed, view.fans["fan0"].min_duty) == (12390, 11)
    assert (view.power_control.policy, view.power_control.latched) == ("follow-host", ["gpu2"])
    assert (view.switch.last_change, board.gpus("power_losses")) == ("pending", [0, 0, 1, 0])
    assert [each.kind for each in view.faults if each.latched] == ["overcurrent"]
    (recording,) = daemon.board.timeline.recordings.newest_first
    assert (recording.heading.events[0].part, data_files(board)) == ("gpu2", stored)
    SwitchRig(board, tmp_path).warm_reset()
    daemon.run(1)
    assert daemon.board.view().switch.last_change == "verified"


@pytest.mark.parametrize("damage", ["overtemperature", "fuse-blown"])
@pytest.mark.one_case_in(2)
def test_a_latch_of_0_3_1_holds_until_the_new_firmware_clears_it(old_board, serve, damage):
    board = old_board()
    board.inject(damage, "gpu1")
    board.run(2)
    board.repair()
    powered, daemon = board.gpus("powered"), serve(board)
    assert (daemon.update(firmware()), powered[1]) == (DONE, False)
    daemon.run(10)
    latched = [(each.part, each.kind) for each in daemon.board.view().faults if each.latched]
    assert (board.gpus("powered"), latched) == (powered, [("gpu1", damage)])
    for action in ("clear", "on"):
        with daemon.connection().command() as client:
            client.power(action)
    daemon.run(10)
    assert (board.gpus("powered"), daemon.board.view().power) == ([True] * 4, "on")


@pytest.mark.parametrize(
    ("is_readable", "response"),
    [
        (True, "The board has cut gpu2's power; gpu0, gpu1 and gpu3 are still on."),
        (False, "The board acted to cut gpu2's power."),
    ],
)
def test_one_cut_gpu_is_not_told_as_the_whole_supply(
    old_board, serve, monkeypatch, is_readable, response
):
    if not is_readable:
        monkeypatch.setattr("sxmctl.state.snapshot.Identity.board_file", None)
    board = old_board()
    board.inject("fuse-blown", "gpu2")
    board.inject("fan-stall", "fan0")
    board.run(3)
    faults = {each.kind: each for each in serve(board).board.view().faults}
    assert board.gpus("powered") == [True, True, False, True]
    assert faults["fuse-blown"].response == response
    assert faults["fan-stall"].gpus == ["gpu0"] * is_readable


def test_an_old_board_is_listed_and_says_what_to_do(old_board, serve):
    daemon = serve(old_board())
    view = daemon.board.view()
    assert (view.connected, view.power, view.health) == (True, "on", "warning")
    assert {sensor.value for sensor in view.sensors.values()} == {None}
    assert ["run `sxmctl flash`" in fault.message for fault in view.faults] == [True]
    command = daemon.connection().command
    with pytest.raises(ConflictError, match="run `sxmctl flash`"), command() as client:
        client.set_curve("gpu0", CURVE)
    with command() as client:
        client.power("off", force=True)
    daemon.run(3)
    assert daemon.rig.gpus("powered") == [False] * 4


def test_until_the_update_the_board_is_fed_and_the_caps_guard_acts(old_board, serve):
    board = old_board("retrofit")
    daemon = serve(board)
    daemon.run(15)
    assert (daemon.faults(), max(board.duties()) < 100) == ({OUTDATED}, True)
    board.load(300)
    board.inject("fan-stall", "fan1")
    daemon.run(12)
    assert (("fan1", "fan-stall") in daemon.faults(), board.gpus("power")[1]) == (True, 150)
    watts = []
    daemon.on_poll = lambda: watts.append(board.gpus("power")[1])
    assert (daemon.update(firmware()), max(watts)) == (DONE, 150)


def test_a_board_that_nobody_feeds_has_full_fans_and_passes_its_trial(old_board, serve):
    board = old_board("retrofit")
    daemon, duties = serve(board), set()
    daemon.is_feeding = False
    daemon.run(8)
    daemon.on_poll = lambda: duties.update(board.duties())
    assert (daemon.update(firmware()), duties) == (DONE, {100})
    assert ("gpu0", "feed-lost") in daemon.faults()


@pytest.mark.parametrize("name", ["passive", "board-1.json", "every-key-1.json"])
def test_each_board_file_of_0_3_1_goes_on_running(old_release, old_board, serve, name):
    is_stored = name.endswith(".json")
    document = json.loads((STORED / name).read_text()) if is_stored else old_release.document(name)
    board = old_board(document=document)
    daemon = serve(board)
    assert (daemon.update(firmware()), daemon.board.view().profile) == (DONE, document["name"])
    assert (set(board.gpus("powered")), set(board.gpus("power_losses"))) == ({True}, {0})


def test_a_check_that_is_newer_than_the_board_file_does_not_strand_it(
    old_release, old_board, serve
):
    document = old_release.document("passive")
    for part in document["parts"].values():
        for chip in part["chips"]:
            if "shunt_mohm" in chip:
                chip["shunt_mohm"] = 5  # too large to measure a loaded GPU
    for bus in document["buses"].values():
        bus["frequency_khz"] = 400
    assert serve(old_board(document=document)).update(firmware()) == DONE


def test_a_running_board_file_that_cannot_be_compiled_stops_the_update(
    old_release, old_board, serve
):
    board = old_board(document=old_release.document("retrofit") | {"colour": "red"})
    stored, daemon = flash.read_files(board.flash), serve(board)
    with pytest.raises(ConflictError, match=r"colour.*nothing was sent; with sxmctl 0.3.1"):
        daemon.update(firmware())
    daemon.run(1)
    assert (flash.read_files(board.flash), board.mcu.boots) == (stored, 1)


@pytest.mark.parametrize(
    ("source", "kind"),
    [(None, "missing"), (b'{"version":1', "invalid"), (b" " * 13_000, "invalid")],
    ids=["none", "torn", "oversized"],
)
@pytest.mark.one_case_in(2)
def test_a_board_that_runs_no_board_file_is_upgraded(old_board, serve, source, kind):
    board = old_board()
    path = board.flash / "board.json"
    path.unlink() if source is None else path.write_bytes(source)
    board.inject("mcu-reset")
    daemon = serve(board)
    assert (daemon.update(firmware()), daemon.faults()) == (DONE, {("board", f"board-file-{kind}")})
    assert (board.duties(), board.gpus("power_losses")) == ([100] * 4, [0] * 4)


@pytest.mark.parametrize(("name", "content"), [("settings.json", b"{"), ("switch.json", b"{")])
def test_a_file_that_0_3_1_could_not_read_either_stops_no_gpu(old_board, serve, name, content):
    board = old_board(files={name: content})
    daemon = serve(board)
    assert daemon.update(firmware()) == DONE
    daemon.run(5)
    assert (board.gpus("powered"), board.gpus("power_losses")) == ([True] * 4, [0] * 4)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda name, plan: {}, "has not been compiled"),
        (lambda name, plan: {"plan-00000000.json": plan}, "has not been compiled"),
        (lambda name, plan: {name: plan.replace(b"gpu0", b"gpu1")}, "plan is damaged"),
    ],
    ids=["missing", "another file's", "damaged"],
)
@pytest.mark.one_case_in(2)
def test_an_update_with_a_wrong_plan_is_rolled_back(old_board, serve, monkeypatch, spoil, words):
    compile_stored = update.compile_stored
    monkeypatch.setattr(update, "compile_stored", lambda it: spoil(*compile_stored(it).popitem()))
    board = old_board()
    daemon = serve(board)
    state, reason = daemon.update(firmware())
    assert (state, daemon.version, board.gpus("power_losses")) == ("rolled-back", OLD, [0] * 4)
    (fault,) = (each for each in daemon.board.view().faults if each.kind == "rolled-back")
    assert all(words in text for text in (reason, fault.message, *daemon.events("firmware-update")))


@pytest.mark.parametrize(("damage", "part"), [("overcurrent", "gpu2"), ("overtemperature", "gpu1")])
def test_0_3_1_honours_what_a_failed_trial_wrote(old_release, old_board, serve, damage, part):
    board = old_board()
    daemon, seen = serve(board), {}

    def write_all_and_fail():
        with daemon.connection().command() as client:
            client.set_curve("gpu0", CURVE)
        board.inject(damage, part)
        board.run(2)
        seen["latched"] = set(board.stored("latches.json")["causes"])
        seen["powered"] = board.gpus("powered")
        board.repair()
        board.inject("mcu-reset")

    during_the_trial(daemon, write_all_and_fail)
    assert daemon.update(firmware())[0] == "rolled-back"
    daemon.run(5)
    assert board.gpus("powered") == seen["powered"] != [True] * 4
    (latch,) = (each for each in daemon.board.view().faults if each.latched)
    assert ("[" not in latch.message, {latch.part}) == (True, seen["latched"])
    daemon.close()

    client = old_release.client(board)
    board.inject("power-cut")
    board.run(2)
    board.repair()
    board.run(8)
    client.hello()
    state = client.state()
    assert not board.board.truth()["gpus"][part]["powered"]
    assert (set(state.power_control.latched), state.zones["gpu0"].points) == (
        seen["latched"],
        CURVE,
    )
    assert not [fault for fault in state.faults if fault.kind.endswith("-invalid")]
    shelf = old_release.module("sxmctl.state.recordings").Shelf()
    shelf.want(state.recordings)
    while wanted := shelf.next_piece():
        shelf.add_piece(wanted[0], client.read_recording(*wanted))
    assert state.recordings and shelf.has_all(state.recordings)
    client.power("clear")
    assert board.stored("latches.json")["causes"] == {}


def test_0_3_1_reads_the_switch_journal_of_a_failed_trial(old_release, old_board, serve, tmp_path):
    board = old_board()
    change_the_switch(old_release, board, tmp_path)
    daemon, journal = serve(board), board.stored("switch.json")

    def prove_the_change_and_fail():
        SwitchRig(board, tmp_path).warm_reset()
        board.inject("mcu-reset")

    during_the_trial(daemon, prove_the_change_and_fail)
    assert daemon.update(firmware())[0] == "rolled-back"
    assert board.stored("switch.json") != journal
    assert old_release.client(board).state().switch.phase == "verified"
    assert ("switch", "switch-journal-invalid") not in daemon.faults()


@pytest.mark.parametrize("only", [None, "gpu1"])
def test_what_the_user_left_off_stays_off(old_release, old_board, serve, only):
    board = old_board()
    client = old_release.client(board)
    client.power("off", force=True)
    board.run(5)
    if only:
        client.power("on", only=only)
    daemon = serve(board)
    daemon.run(3)
    before = board.gpus("powered"), board.gpus("power_losses")
    assert (daemon.update(firmware()), sum(before[0])) == (DONE, bool(only))
    daemon.run(10)
    assert (board.gpus("powered"), board.gpus("power_losses")) == before


STAGES = {
    "upload": lambda daemon: daemon.board.update.progress > 40,
    "restart": lambda daemon: daemon.board.update.state == "trying",
    "trial": lambda daemon: daemon.version == VERSION,
}


@pytest.mark.parametrize(
    ("stage", "seconds", "outcome"),
    [
        ("upload", 3, "keeps its old firmware"),
        ("restart", 3, None),
        ("restart", 25, "it did not answer the host"),
        ("trial", 3, None),
        ("trial", 25, "it did not answer the host"),
        ("trial", 60, "has not come back"),
    ],
)
@pytest.mark.one_case_in(2)
def test_the_link_may_drop_at_any_stage(old_board, serve, stage, seconds, outcome):
    board = old_board("retrofit" if seconds > 3 else "pex8749")
    daemon, unplugged = serve(board), []

    def pull_the_cable():
        if not unplugged and STAGES[stage](daemon):
            unplugged.append(board.board.time)
            board.inject("unplug")
        elif unplugged and board.board.time > unplugged[0] + seconds:
            board.repair()

    daemon.on_poll = pull_the_cable
    state, reason = daemon.update(firmware())
    board.time_until(lambda: daemon.run(1) or daemon.board.connected, limit=30)
    assert (state, daemon.version == VERSION) != ("done", False)
    assert outcome is None or (outcome in reason and daemon.version == OLD)
    if daemon.version == OLD:
        assert daemon.update(firmware()) == DONE
    assert board.gpus("power_losses") == [0] * 4


def test_an_update_that_fills_the_flash_is_removed_again(old_board, serve):
    board = old_board()
    stored, daemon = flash.read_files(board.flash), serve(board)

    def full(action, name):
        if action == "wb" and len(flash.read_files(board.flash / "draft")) >= 3:
            raise OSError(28)

    board.on_flash = full
    state, reason = daemon.update(firmware())
    daemon.run(2)
    assert (state, "flash is full" in reason, board.mcu.boots) == ("failed", True, 1)
    assert flash.read_files(board.flash) == stored


@pytest.mark.thorough
def test_the_way_back_to_0_3_1_is_an_update_too(old_release, old_board, serve):
    board = old_board()
    daemon, files = serve(board), old_release.firmware(compiled=False)
    old = {name.removeprefix("a/"): data for name, data in files.items() if "/" in name}
    assert (daemon.update(firmware()), daemon.update(old), daemon.version) == (DONE, DONE, OLD)
    assert (daemon.faults(), board.gpus("power_losses")) == ({OUTDATED}, [0] * 4)


def without_its_plan(board):
    for path in board.flash.glob("?/plan-*"):
        path.unlink()
    board.reset()
    assert board.faults() == {("board", "board-file-invalid")}
    return board


def test_firmware_that_was_copied_as_files_gets_its_plan(rig, serve, caplog):
    board = rig(files={"settings.json": CALIBRATED})
    board.client.set_curve("gpu0", CURVE)
    stored = data_files(board)
    daemon = serve(without_its_plan(board))
    daemon.run(5)
    assert (daemon.faults(), daemon.board.view().power, board.mcu.boots) == (set(), "on", 3)
    assert (data_files(board), board.gpus("power_losses")) == (stored, [0] * 4)
    assert ["was compiled" in each for each in daemon.events("firmware-update")] == [True]
    assert any("was compiled" in each.message for each in caplog.records)


def test_a_plan_that_does_not_help_is_sent_only_once(rig, serve):
    board = without_its_plan(rig("retrofit"))

    def unreadable(action, name):
        if action == "rb" and "plan-" in name:
            raise OSError(5)

    board.on_flash = unreadable
    daemon = serve(board)
    daemon.run(10)
    assert (("board", "board-file-invalid") in daemon.faults(), board.mcu.boots) == (True, 4)


def test_a_stored_file_that_cannot_be_compiled_is_reported(rig, serve, caplog):
    board = rig("retrofit", files={"board.json": b'{"version":1,"name":"torn"}'})
    daemon = serve(board)
    warnings = [each.message for each in caplog.records if each.levelno == logging.WARNING]
    assert ["cannot be compiled (parts" in each for each in warnings] == [True]
    assert (daemon.board.connected, board.mcu.boots) == (True, 1)
    flash.write_board_file(board.flash, board.board.document)
    for path in board.flash.glob("?/plan-*"):
        path.unlink()
    board.inject("mcu-reset")
    daemon.run(5)
    assert daemon.board.view().profile == "retrofit"


def test_a_plan_is_sent_again_after_one_failed_write(rig, serve):
    board, failures = without_its_plan(rig("retrofit")), [OSError(5)] * 2

    def fail(action, name):
        if action == "wb" and failures:  # the firmware itself tries twice
            raise failures.pop()

    board.on_flash = fail
    assert (serve(board).board.view().profile, failures) == ("retrofit", [])
