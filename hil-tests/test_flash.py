"""`flash` as an update, `board repl` and `board bootloader`."""

import contextlib
import json
import os
import select

import pytest

from sxmctl.boardfile.compiler import plan_files
from sxmctl.flashing import archive, bundle
from sxmsim import flash
from sxmtest.harness import SXMCTL, Daemon, Lab, Sim, eventually, value
from sxmtest.rig import edited
from sxmtest.update_rig import next_release

SETTINGS = b'{"version":1,"curves":{"gpu0":[[30000,50000],[70000,100000]]}}'
BROKEN = {"sxmfw/__init__.py": b"", "sxmfw/entry.py": b"import no_such_module\n"}


@pytest.fixture
def sim(lab, runtime):
    return Sim.start(lab, runtime, "--speed", 2, "--state", "flash")


@pytest.fixture
def old_sim(lab, runtime, old_release):
    """Today's simulator, whose Pico was flashed by release 0.3.1."""
    compiled = runtime != "cpython"
    ours = bundle.installed_files(compiled)
    folder = flash.prepare(lab.folder / "flash", edited("pex8749"), ours, plan_files)
    flash.write_board_file(folder, old_release.document("pex8749"))
    old_release.install(folder, compiled)
    (folder / "settings.json").write_bytes(SETTINGS)
    sim = Sim.start(lab, runtime, "--speed", 5, "--state", "flash")
    sim.load(gpu0=300, gpu1=300, gpu2=300, gpu3=300)
    return sim


def old_lab(lab, old_release):
    """Runs the commands of release 0.3.1, with the same state folder."""
    made = Lab(lab.folder, SXMCTL)
    made.environment = lab.environment | {"PYTHONPATH": os.pathsep.join(old_release.python_path)}
    return made


def firmware(daemon):
    return daemon.http.get(daemon.path("firmware")).json()


def losses(sim):
    return [gpu["power_losses"] for gpu in sim.truth()["gpus"].values()]


def test_an_update_under_full_load(lab, sim, daemon):
    sim.load(gpu0=300, gpu1=300, gpu2=300, gpu3=300)
    lab.run("fan", "curve", "gpu0", "30:50", "70:100")
    assert "already runs" in lab.run("flash", "--device", sim.link)
    assert "board apply" in lab.run("flash", "--board", "all", "--profile", "retrofit", expect=2)
    assert sim.truth()["mcu"]["boots"] == 1
    (result,) = json.loads(lab.run("flash", "--device", sim.link, "--force", "--json"))
    status = firmware(daemon)
    assert (result["updated"], status["slot"], status["on_trial"]) == (True, "b", None)
    assert (status["build"], losses(sim)) == (bundle.build_id(), [0] * 4)
    assert daemon.board()["zones"]["gpu0"]["points"] == [[30, 50], [70, 100]]
    assert ("firmware-update", False) in daemon.events()
    assert "board-lost" not in dict(daemon.events())


def test_0_3_1_is_upgraded_with_no_daemon(lab, old_sim):
    closed = f"http://127.0.0.1:{lab.closed_port()}"
    (result,) = json.loads(lab.run("flash", "--device", old_sim.link, "--url", closed, "--json"))
    assert (result["updated"], "it ran 0.3.1" in result["message"]) == (True, True)
    board = Daemon.start(lab, old_sim.link).board(lambda board: value(board, "gpu0.power"))
    assert (board["power"], losses(old_sim)) == ("on", [0] * 4)
    assert board["zones"]["gpu0"]["points"] == [[30, 50], [70, 100]]


def test_0_3_1_is_upgraded_once_its_daemon_has_been_restarted(lab, old_sim, old_release):
    with contextlib.closing(old_lab(lab, old_release)) as before:
        old = Daemon.start(before, old_sim.link)
        name = old.board()["name"]
        assert "restart it" in lab.run("flash", "--url", old.url, expect=1)
        assert firmware(old)["update"] is None

    daemon = Daemon.start(lab, old_sim.link)
    assert daemon.board(lambda board: board["faults"])["name"] == name
    refusal = lab.run("fan", "curve", "gpu0", "30:40", "70:100", expect=1)
    for text in (lab.run("status"), daemon.process.log(), refusal):
        assert "run `sxmctl flash`" in text
    daemon.http.put(daemon.path("firmware"), content=archive.pack(BROKEN)).raise_for_status()
    assert "no_such_module" in eventually(lambda: firmware(daemon)["update"]["reason"])
    assert firmware(daemon)["version"] == "0.3.1"

    assert "it ran 0.3.1" in lab.run("flash", "--board", "all")
    assert (firmware(daemon)["build"], losses(old_sim)) == (bundle.build_id(), [0] * 4)
    assert "sxmctl flash" not in lab.run("status")


@pytest.mark.only_on("micropython")
@pytest.mark.thorough
def test_0_3_1_can_be_flashed_back_through_the_new_daemon(lab, old_sim, old_release):
    sim, daemon = old_sim, Daemon.start(lab, old_sim.link)
    daemon.board()
    lab.run("flash", "--board", "all")
    assert "it ran" in old_lab(lab, old_release).run("flash", "--force", "--board", "all")
    assert (firmware(daemon)["version"], losses(sim)) == ("0.3.1", [0] * 4)
    lab.run("power", "off", "--force", "--yes")
    assert not any(gpu["powered"] for gpu in sim.truth()["gpus"].values())


def test_the_simulators_state_from_0_3_1_opens(lab, runtime, old_release):
    document, old_flash = old_release.document("pex8749"), old_release.module("sxmsim.flash")
    folder = old_flash.prepare(lab.folder / "flash", document, old_release.firmware(False))
    old_flash.write_board_file(folder, document | {"name": "applied"})
    (folder / "settings.json").write_bytes(SETTINGS)
    board = Daemon.start(lab, Sim.start(lab, runtime, "--state", "flash").link).board()
    assert (board["profile"], board["faults"]) == ("applied", [])
    assert board["zones"]["gpu0"]["points"] == [[30, 50], [70, 100]]


def test_broken_firmware_is_rolled_back_and_a_bad_archive_is_refused(lab, sim, daemon):
    path = daemon.path("firmware")
    assert daemon.http.put(path, content=b"PK no zip").status_code == 422
    assert daemon.http.put(path, content=archive.pack(BROKEN)).status_code == 202
    assert daemon.http.put(path, content=archive.pack(BROKEN)).status_code == 409
    eventually(lambda: firmware(daemon)["update"]["state"] == "rolled-back")
    status = firmware(daemon)
    assert (status["slot"], losses(sim)) == ("a", [0] * 4)
    assert "no_such_module" in status["update"]["reason"]
    assert "no_such_module" in lab.run("events")


@pytest.mark.only_on("cpython")
@pytest.mark.thorough
def test_firmware_that_the_daemon_cannot_follow_is_rolled_back(lab, runtime):
    daemon = Daemon.start(lab, Sim.start(lab, runtime, "--speed", 10, "--profile", "retrofit").link)
    daemon.board()
    files = next_release(("link/report", "Report.state = lambda _: b'[]'"))
    daemon.http.put(daemon.path("firmware"), content=archive.pack(files)).raise_for_status()
    eventually(lambda: firmware(daemon)["update"]["reason"], 90)
    assert (firmware(daemon)["update"]["state"], firmware(daemon)["slot"]) == ("rolled-back", "a")


@pytest.mark.only_on("cpython")
@pytest.mark.parametrize(("fault", "reason"), [("mcu-reset", "too early"), ("unplug", "dropped")])
@pytest.mark.one_case_in(2)
def test_an_update_that_was_never_tried_is_not_given_an_older_verdict(sim, daemon, fault, reason):
    path = daemon.path("firmware")
    daemon.http.put(path, content=archive.pack(BROKEN))
    eventually(lambda: firmware(daemon)["update"]["reason"])
    padded = BROKEN | {"sxmfw/pad.py": b"#" * 50_000}
    daemon.http.put(path, content=archive.pack(padded)).raise_for_status()
    daemon.http.post(daemon.path("job"), json={"name": "calibrate"}).raise_for_status()
    eventually(lambda: firmware(daemon)["update"]["state"] == "trying")
    sim.inject(fault)
    eventually(lambda: fault == "mcu-reset" or not sim.link.exists())
    sim.repair()
    assert reason in eventually(lambda: firmware(daemon)["update"]["reason"])


@pytest.mark.only_on("micropython")
def test_an_update_needs_no_daemon_and_outlasts_the_simulator(lab, sim):
    closed = "http://127.0.0.1:" + str(lab.closed_port())
    assert "now runs" in lab.run("flash", "--device", sim.link, "--force", "--url", closed)
    sim.process.terminate()
    sim.process.wait()
    again = Sim.start(lab, "micropython", "--state", "flash")
    daemon = Daemon.start(lab, again.link)
    daemon.board()
    assert firmware(daemon)["slot"] == "b"


@pytest.mark.only_on("cpython")
def test_flash_does_not_choose_between_two_boards(lab, runtime):
    sims = [Sim.start(lab, runtime, "--profile", "retrofit", name=name) for name in ("one", "two")]
    daemon = Daemon.start(lab, *(each.link for each in sims))
    eventually(lambda: len(daemon.boards()) == 2)
    error = lab.run("flash", "--force", expect=2)
    assert all(f"--board {board['name']}" in error for board in daemon.boards())


def test_a_board_file_that_fails_its_trial_is_reported(lab, sim, daemon):
    lab.run("power", "off", "--force", "--yes")
    text = lab.run("board", "export").replace("address: 0x20", "address: 0x21")
    (lab.folder / "moved.yaml").write_text(text)
    error = lab.run("board", "apply", "moved.yaml", expect=1)
    assert "went back" in error and "power-control-lost" in error
    assert "address: 0x20" in lab.run("board", "export")


def test_the_repl_gets_the_port_and_the_daemon_takes_it_back(lab, sim, daemon):
    assert "--force" in lab.run("board", "repl", expect=1)
    assert "not confirmed" in lab.run("board", "repl", "--force", expect=1)
    assert "miniterm" in lab.run("board", "repl", "--force", "--yes")
    eventually(lambda: sim.truth()["mcu"]["boots"] == 2 and sim.link.exists())
    eventually(lambda: "REPL" in lab.run("board", "list"))
    port = os.open(sim.link, os.O_RDWR | os.O_NOCTTY)
    heard = bytearray()

    def prompted():
        os.write(port, b"\r")
        if select.select([port], [], [], 1)[0]:
            heard.extend(os.read(port, 999))
        return b">>> " in heard

    eventually(prompted)
    assert {fan["duty"] for fan in sim.truth()["fans"].values()} == {100}
    os.write(port, b"\x04")
    daemon.board()
    os.close(port)
    assert losses(sim) == [0] * 4


def test_the_bootloader_needs_the_gpus_off_and_a_reset_ends_it(lab, sim, daemon):
    assert "--force" in lab.run("board", "bootloader", expect=1)
    lab.run("power", "off", "--force", "--yes")
    lab.run("board", "bootloader")
    daemon.board(lambda board: not board["connected"])
    eventually(lambda: sim.truth()["fans"]["fan0"]["duty"] == 100)
    since = sim.truth()["time"]
    eventually(lambda: sim.truth()["time"] > since + 3)
    assert not sim.link.exists()
    sim.inject("mcu-reset")
    assert daemon.board()["power"] == "off"
