"""Boards across a restart of the daemon: lost ones, `board forget`, `--board all`, and the lock."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from sxmtest.harness import Daemon, Sim, eventually

HERE, GONE = "a" * 16, "b" * 16
STORED = Path(__file__).parents[1] / "host-daemon/tests/stored"
STORED_ID = "3692664726e84549"


def stop(daemon):
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0


def start_board(lab, board_id, *options):
    return Sim.start(lab, "cpython", "--id", board_id, *options, name=board_id, warm=False)


def connected(daemon):
    return {board["id"]: board["connected"] for board in daemon.boards()}


def events(daemon, board_id):
    return daemon.http.get(f"/api/v1/boards/{board_id}/events").json()[::-1]


def kinds(daemon, board_id):
    return [event["kind"] for event in events(daemon, board_id)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def one_lost(lab):
    """Two boards were known. The daemon was killed, one was unplugged, and the daemon is back."""
    here, gone = start_board(lab, HERE), start_board(lab, GONE)
    daemon = Daemon.start(lab, here.link, gone.link)
    eventually(lambda: [board["power"] for board in daemon.boards()] == ["on", "on"])
    lab.run("board", "rename", "attic", "--board", GONE)
    daemon.process.kill()
    daemon.process.wait()
    gone.inject("unplug")
    daemon = Daemon.start(lab, here.link, gone.link)
    daemon.board()
    return daemon, here, gone


def test_a_known_board_is_lost_everywhere_until_it_is_forgotten(lab, one_lost):
    daemon, here, gone = one_lost
    lost = daemon.http.get(f"/api/v1/boards/{GONE}").json()
    assert (lost["name"], lost["health"], lost["device"]) == ("attic", "unknown", str(gone.link))
    assert {sensor["value"] for sensor in lost["sensors"].values()} == {None}
    assert daemon.metric("sxmctl_up", board="attic") == [0]
    assert "attic  lost" in lab.run("status")
    assert "lost" in lab.run("board", "list")
    assert "attic: not connected" in lab.run("fan", "curve", "gpu0")
    chassis = daemon.http.get("/redfish/v1/Chassis").json()["Members"][0]["@odata.id"]
    assert daemon.http.get(chassis).json()["Status"]["State"] == "UnavailableOffline"
    assert daemon.http.delete(f"/api/v1/boards/{GONE}/fans/fan0/override").status_code == 503
    eventually(lambda: kinds(daemon, GONE)[-1] == "board-lost")
    assert "board-lost" not in kinds(daemon, HERE)

    assert f"board forget {GONE}" in lab.run("fan", "auto", expect=2)
    assert f"board forget {GONE}" in lab.run("board", "rename", "attic", "--board", HERE, expect=1)
    assert "is connected" in lab.run("board", "forget", HERE, expect=1)
    for wrong in ("cellar", "all"):
        lab.run("board", "forget", wrong, expect=2)
    past = events(daemon, GONE)
    assert "attic is forgotten" in lab.run("board", "forget", "ATTIC")
    assert daemon.metric("sxmctl_up") == [1]
    lab.run("fan", "auto", "--board", "all")

    daemon.process.kill()
    daemon.process.wait()
    daemon = Daemon.start(lab, here.link, gone.link)
    daemon.board()
    assert connected(daemon) == {HERE: True}
    assert events(daemon, GONE)[: len(past)] == past
    assert "board-forgotten" in lab.run("events", "--board", GONE)
    gone.repair()
    assert daemon.board(lambda board: board["id"] == GONE)["name"] == "attic"
    assert "the board is back" in lab.run("events", "--board", GONE)
    stop(daemon)
    assert connected(Daemon.start(lab, here.link)).get(GONE) is False


def test_all_acts_on_the_board_that_answers_and_names_the_other(lab, one_lost):
    daemon, _, gone = one_lost
    for command in (
        "board apply pex8749",
        "fan set fan0 90",
        "fan target gpu1 70",
        "fan curve gpu0 40:30 80:100",
        "fan auto fan1",
        "flash",
        "power policy on",
        "power clear",
        "power on",
        "power off --force --yes",
    ):
        complaint = lab.run(*command.split(), "--board", "all", expect=1)
        assert complaint == "sxmctl: attic is not connected; check its USB cable\n"
    board = daemon.board()
    assert (board["power"], board["fans"]["fan0"]["override"]["duty"]) == ("off", 90)
    assert (board["zones"]["gpu0"]["points"][0], board["zones"]["gpu1"]["target"]) == ([40, 30], 70)

    gone.repair()
    eventually(lambda: all(connected(daemon).values()))
    lab.run("power", "on", "--board", HERE)
    lab.run("board", "rename", "a bare pico", "--board", GONE)
    lab.run("board", "apply", "retrofit", "--force", "--yes", "--board", GONE)
    refusal = lab.run("power", "off", "--force", "--yes", "--board", "all", expect=1)
    assert refusal.startswith("sxmctl: a bare pico")
    assert daemon.board(lambda board: board["id"] == HERE)["power"] == "off"


def test_all_names_a_port_whose_board_has_never_answered(lab):
    here, later = start_board(lab, HERE), lab.folder / "later"
    daemon = Daemon.start(lab, here.link, later)
    daemon.board(lambda board: board["power"] == "on")
    assert str(later) in lab.run("power", "off", "--force", "--yes", "--board", "all", expect=1)
    assert daemon.board()["power"] == "off"
    assert "takes one board" in lab.run("board", "export", "--board", "all", expect=2)


def test_a_feed_that_names_no_board_reaches_the_one_that_replaced_a_lost_one(lab):
    (lab.folder / "state").mkdir()
    with contextlib.closing(sqlite3.connect(lab.folder / "state/history.sqlite3")) as db:
        db.executescript((STORED / "history-1.sql").read_text())
    daemon = Daemon.start(lab, start_board(lab, HERE, "--profile", "retrofit").link)
    daemon.board()
    assert connected(daemon) == {HERE: True, STORED_ID: False}
    assert "rig  lost" in lab.run("status")
    feed = {"gpus": [{"part": "gpu0", "temperature": 61}]}
    assert daemon.http.put("/api/v1/feed", json=feed).json()["accepted"] == 1
    assert "fuse has blown" in lab.run("explain", "--board", "rig")


def test_version_1_of_the_boards_file_opens_and_a_newer_one_is_left_alone(lab):
    file = lab.folder / "state/boards.json"
    file.parent.mkdir()
    file.write_bytes((STORED / "boards-1.json").read_bytes())
    daemon = Daemon.start(lab, lab.folder / "no-port")
    (board,) = daemon.boards()
    assert (board["name"], board["profile"], board["device"]) == ("rig", "retrofit", "/dev/ttyACM0")
    stop(daemon)

    file.write_text(newer := '{"version": 2, "boards": {}}')
    sim = start_board(lab, HERE)
    daemon = Daemon.start(lab, sim.link)
    daemon.board(lambda board: "boards-unreadable" in [each["kind"] for each in board["faults"]])
    stop(daemon)
    daemon = Daemon.start(lab, lab.folder / "no-port")
    assert "newer sxmctl" in lab.run("board", "forget", HERE, expect=1)
    assert connected(daemon) == {HERE: False}  # the history knows it too
    stop(daemon)
    assert file.read_text() == newer

    file.write_text("{")
    assert connected(Daemon.start(lab, lab.folder / "no-port")) == {HERE: False}
    eventually(lambda: HERE in file.read_text())
    assert file.with_suffix(".json.bad").read_text() == "{"


def test_a_forgotten_board_is_found_by_its_name_even_with_no_history(lab):
    (lab.folder / "state").mkdir()
    names = {"version": 1, "names": {HERE: "rig"}}
    (lab.folder / "state/names.json").write_text(json.dumps(names))
    daemon = Daemon.start(lab, lab.folder / "no-port")
    lab.run("board", "forget", "rig")
    assert "Z rig #" in lab.run("events", "--board", "rig")
    stop(daemon)

    for file in (lab.folder / "state").glob("history.sqlite3*"):
        file.unlink()
    Daemon.start(lab, lab.folder / "no-port")
    assert json.loads(lab.run("events", "--board", "rig", "--json")) == []


def test_a_demo_leaves_no_lost_board(lab):
    demo = Daemon(lab, lab.start("demo", "--port", 0, "--sim-port", 0, "--state", "state"))
    lab.run("board", "rename", "toy")
    stop(demo)
    assert Daemon.start(lab, lab.folder / "no-port").boards() == []


def test_a_reset_while_the_daemon_is_down_is_logged_once(lab):
    sim = start_board(lab, HERE)

    def resets_after_a_start():
        daemon = Daemon.start(lab, sim.link)
        daemon.board()
        logged = json.loads(lab.run("events", "--json"))
        stop(daemon)
        return [event["kind"] for event in logged].count("mcu-reset")

    def reset():
        boots = sim.truth()["mcu"]["boots"]
        sim.inject("mcu-reset")
        eventually(lambda: sim.truth()["mcu"]["boots"] > boots)

    assert [resets_after_a_start(), resets_after_a_start()] == [0, 0]
    reset()
    assert [resets_after_a_start(), resets_after_a_start()] == [1, 1]
    reset()
    (lab.folder / "state/boards.json").unlink()  # either record is enough
    assert resets_after_a_start() == 2
    reset()
    (lab.folder / "state/history.sqlite3").unlink()
    assert resets_after_a_start() == 1


def test_a_second_daemon_on_a_state_folder_is_refused_until_the_first_is_killed(lab):
    state, first = lab.folder / "state", Daemon.start(lab, lab.folder / "no-port")
    (state / "token-read").unlink()  # a start would make it again
    before = set(contents(state))
    refusal = lab.run("serve", "--device", "other-port", "--port", 0, expect=1)
    assert f"{state} is in use by another sxmctl daemon" in refusal
    assert set(contents(state)) == before
    first.process.kill()
    first.process.wait()
    assert Daemon.start(lab, lab.folder / "no-port").http.get("/healthz").is_success
