"""Power, latches, the recorder and bring-up, through the commands."""

import json
import signal

import pytest

from sxmtest.harness import Daemon, Sim, eventually, value


@pytest.fixture
def sim(lab, runtime):
    return Sim.start(lab, runtime, "--speed", 2, "--state", "flash")


def powered(sim):
    return [gpu["powered"] for gpu in sim.truth()["gpus"].values()]


def wait(sim, seconds):
    end = sim.truth()["time"] + seconds
    eventually(lambda: sim.truth()["time"] > end)


def test_a_trip_with_no_daemon_is_cut_kept_through_a_power_cut_and_explained(lab, sim):
    sim.inject("rail-sag")
    wait(sim, 0.5)
    sim.inject("overcurrent", "gpu2")
    wait(sim, 2)
    sim.inject("power-cut")
    assert powered(sim) == [False] * 4
    sim.repair()
    eventually(lambda: powered(sim) == [True, True, False, True])
    daemon = Daemon.start(lab, sim.link)
    board = daemon.board(lambda board: board["power"] == "fault")
    assert [(f["part"], f["kind"], f["latched"]) for f in board["faults"]] == [
        ("gpu2", "overcurrent", True)
    ]
    words = lab.run("explain")
    assert words.startswith("gpu2 tripped on overcurrent; likely cause: 12 V had fallen from 12.1")
    assert "STATUS_INPUT 0x04" in words
    number = json.loads(lab.run("explain", "--json"))["recording"]
    samples = daemon.http.get(daemon.path(f"recordings/{number}")).json()
    assert len(samples["uptimes"]) == len(samples["sensors"]["fan0.speed"]) > 40
    assert "no event #99" in lab.run("explain", "99", expect=2)
    assert "power clear" in lab.run("power", "on", expect=1)
    assert "must reboot" in lab.run("power", "clear")
    assert (powered(sim), daemon.board()["health"]) == ([True] * 4, "ok")


def test_clearing_a_fault_that_is_still_there_fails(lab, sim, daemon):
    sim.inject("fuse-blown", "gpu0")
    daemon.board(lambda board: board["power"] == "fault")
    assert "fuse has blown" in lab.run("power", "clear", expect=1)


def test_power_goes_off_only_by_force_and_comes_up_a_step_at_a_time(lab, sim, daemon):
    assert "--force" in lab.run("power", "off", "--yes", expect=1)
    assert "--yes" in lab.run("power", "cycle", "--force", expect=1)
    assert daemon.http.post(daemon.path("power"), json={"action": "off"}).status_code == 409
    assert powered(sim) == [True] * 4
    assert "must reboot" in lab.run("power", "off", "--force", "--yes")
    assert daemon.metric("sxmctl_power_state", state="off") == [1]
    assert "did you mean 'clocks'" in lab.run("power", "on", "--until", "clock", expect=2)
    assert "partly on" in lab.run("power", "on", "--until", "Clocks")
    assert (sim.truth()["supply"]["volts"] > 11, powered(sim)) == (True, [False] * 4)
    lab.run("power", "on", "--only", "gpu1")
    assert powered(sim) == [False, True, False, False]
    (board,) = json.loads(lab.run("power", "cycle", "--force", "--yes", "--json"))
    assert (board["power"], powered(sim)) == ("on", [False, True, False, False])


def test_the_board_follows_its_host(lab, sim, daemon):
    lab.run("power", "policy", "follow-host")
    assert "policy follow-host; host up" in lab.run("power", "policy")
    for up in (False, True):
        sim.http.put("/host", json={"up": up}).raise_for_status()
        eventually(lambda up=up: powered(sim) == [up] * 4)


def test_a_hang_and_a_reset_behind_a_paused_daemon_drop_nothing(sim, daemon):
    before = daemon.board(lambda board: (value(board, "gpu0.energy") or 0) > 400)
    assert daemon.metric("sxmctl_energy_joules_total", part="gpu0")[0] > 400
    daemon.process.send_signal(signal.SIGSTOP)
    sim.inject("mcu-hang")
    eventually(lambda: sim.truth()["mcu"]["boots"] == 2)
    daemon.process.send_signal(signal.SIGCONT)
    daemon.board(lambda board: board["firmware"] != before["firmware"] and board["power"] == "on")
    assert ("mcu-reset", False) in daemon.events()
    assert [gpu["power_losses"] for gpu in sim.truth()["gpus"].values()] == [0] * 4


def test_calibration_refuses_a_load_can_be_interrupted_and_finishes(lab, runtime):
    sim = Sim.start(lab, runtime, "--speed", 10, "--profile", "passive")
    daemon = Daemon.start(lab, sim.link)
    sim.load(gpu0=100)
    daemon.board(lambda board: (value(board, "gpu0.power") or 0) > 90)
    assert "gpu0 is under load" in lab.run("fan", "calibrate", expect=1)
    sim.load(gpu0=42)
    command = lab.start("fan", "calibrate")
    eventually(lambda: "%" in command.log())
    command.send_signal(signal.SIGINT)
    assert (command.wait(15), "automatic again" in command.log()) == (1, True)
    assert daemon.http.get(daemon.path("job")).json()["state"] == "cancelled"
    assert "12" in lab.run("fan", "calibrate", "fan1").splitlines()[-1]
    fans = daemon.board()["fans"]
    assert (fans["fan1"]["calibration"]["stall_duty"], fans["fan0"]["calibration"]) == (6, None)
    assert "its minimum of 11%" in lab.run("fan", "set", "fan1", "0")


def test_a_scan_and_a_self_test_name_what_is_wrong(lab, runtime):
    sim = Sim.start(lab, runtime, "--speed", 10, "--profile", "passive")
    Daemon.start(lab, sim.link).board()
    sim.inject("sensor-lost", "input")
    sim.inject("fan-stall", "fan3")
    assert "0x44     no" in lab.run("board", "scan")
    command = lab.start("board", "selftest")
    assert command.wait(60) == 1
    assert "problems with input ina226, fan3" in command.log()
    sim.repair()
    assert json.loads(lab.run("board", "selftest", "--json"))["ok"]


def test_a_target_is_set_and_undone(lab, daemon, destructive):
    zone = next(iter(daemon.board()["zones"]))
    assert "target 70 °C" in lab.run("fan", "target", zone, "70C")
    assert "40 to 78" in lab.run("fan", "target", zone, "90", expect=2)
    lab.run("fan", "curve", zone, "--reset")
    assert daemon.board()["zones"][zone]["target"] is None


def test_retrofit_fails_safe_on_a_silent_feed_and_cannot_cut(lab, runtime):
    options = ("--port", 0, "--sim-port", 0, "--speed", 3, "--runtime", runtime)
    process = lab.start("demo", "--profile", "retrofit", *options)
    sim, daemon = Sim(process), Daemon(lab, process)
    daemon.board(lambda board: board["health"] == "ok" and value(board, "fan0.duty") < 40)
    assert "no power control" in lab.run("power", "off", expect=1)
    sim.inject("overtemperature", "gpu1")
    board = daemon.board(lambda board: board["health"] == "critical")
    assert (board["faults"][0]["kind"], powered(sim)) == ("overtemperature", [True] * 4)
    sim.inject("feed-lost")
    eventually(lambda: [fan["duty"] for fan in sim.truth()["fans"].values()] == [100] * 4)
    eventually(lambda: ("feed-lost", True) in daemon.events())
