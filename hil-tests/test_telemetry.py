import json
import subprocess

import pytest
from pytest import approx

from sxmtest.harness import Daemon, Sim, eventually, value


def demo(lab, runtime, profile):
    options = ("--port", 0, "--sim-port", 0, "--speed", 2)
    process = lab.start("demo", "--profile", profile, "--runtime", runtime, *options)
    return Sim(process), Daemon(lab, process)


def check_metrics(daemon, promtool):
    text = daemon.http.get("/metrics").text
    result = subprocess.run([promtool, "check", "metrics"], input=text, text=True)
    assert result.returncode == 0
    keys = [(sample.name, *sorted(sample.labels.items())) for sample in daemon.series()]
    assert len(keys) == len(set(keys)) > 10


@pytest.mark.parametrize("profile", ["pex8749", "passive", "retrofit"])
@pytest.mark.both_runtimes
def test_a_load_shows_everywhere_and_speeds_up_that_gpus_fan(lab, runtime, profile):
    sim, daemon = demo(lab, runtime, profile)
    board = daemon.board(lambda board: board["health"] == "ok" and value(board, "gpu1.power"))
    assert board["firmware"]["implementation"] == runtime.replace("rp2040", "micropython")
    assert board["power"] == ("unmanaged" if profile == "retrofit" else "on")
    sim.load(gpu1=300)
    board = daemon.board(lambda board: (value(board, "gpu1.power") or 0) > 200)
    watts = approx(sim.truth()["gpus"]["gpu1"]["power"], rel=0.02)
    assert watts == 300
    assert value(board, "gpu1.power") == watts
    assert daemon.metric("sxmctl_power_watts", part="gpu1") == [watts]
    assert value(json.loads(lab.run("status", "--json"))[0], "gpu1.power") == watts
    row = next(line for line in lab.run("status").splitlines() if line.startswith("gpu1"))
    assert watts in [float(cell) for cell in row.split() if cell[0].isdigit()]

    def sped_up(board):
        return (value(board, "fan1.speed") or 0) > 5500 and value(board, "fan0.speed") < 3500

    daemon.board(sped_up)
    fans = sim.truth()["fans"]
    assert fans["fan1"]["duty"] > 40 > fans["fan0"]["duty"]
    assert "gpu0" in eventually(lambda: sim.process.log().partition("Watts")[2])


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
@pytest.mark.one_case_in(2)
def test_a_blown_fuse_is_named(lab, runtime, profile, program):
    sim, daemon = demo(lab, runtime, profile)
    sim.inject("fuse-blown", "gpu2")
    others = "ok" if profile == "pex8749" else "unknown"  # once the whole supply is cut
    board = daemon.board(lambda board: board["faults"] and board["fuses"]["gpu0"] == others)
    assert [(fault["part"], fault["kind"]) for fault in board["faults"]] == [("gpu2", "fuse-blown")]
    assert (board["health"], board["fuses"]["gpu2"]) == ("critical", "blown")
    assert daemon.metric("sxmctl_fuse_ok") == ([1, 1, 0, 1] if profile == "pex8749" else [0])
    assert daemon.metric("sxmctl_fault", part="gpu2", kind="fuse-blown") == [1]
    assert "gpu2's fuse has blown" in lab.run("status")
    assert "gpu2's fuse has blown" in lab.run("events")
    check_metrics(daemon, program("promtool"))
    sim.repair()
    lab.run("power", "clear")
    assert daemon.board()["health"] == "ok"
    assert daemon.events()[:3] == [
        ("fuse-blown", False),
        ("power-command", False),
        ("fuse-blown", True),
    ]


def test_a_lost_sensor_is_null_and_has_no_series(sim, daemon):
    sim.inject("sensor-lost", "inlet")
    board = daemon.board(lambda board: board["health"] == "warning")
    missing = {"value": None, "unit": "°C", "status": "missing", "source": "tmp1075"}
    missing |= {"quantity": "temperature", "levels": None, "state": None}
    assert board["sensors"]["inlet.temperature"] == missing
    assert daemon.metric("sxmctl_temperature_celsius", part="inlet") == []


def test_a_hostile_name_stays_text(lab, daemon, program):
    name = '<img src=x onerror=alert(1)> "a/b#+\\ [bold]:fire: é'
    lab.run("board", "rename", name)
    assert daemon.metric("sxmctl_up", board=name) == [1]
    assert name in lab.run("status", "--board", name)
    assert name in lab.run("board", "list")
    check_metrics(daemon, program("promtool"))


def test_a_stream_gives_boards_and_events_and_resumes(sim, daemon):
    with daemon.http.stream("GET", daemon.path("stream")) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        data = (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))
        assert next(data)["connected"]
        sim.inject("overcurrent", "gpu3")
        event = next(message for message in data if "kind" in message)
    assert (event["part"], event["kind"], event["active"]) == ("gpu3", "overcurrent", True)
    assert event["time"].endswith("Z")
    resume = {"Last-Event-ID": str(event["id"] - 1)}
    with daemon.http.stream("GET", daemon.path("stream"), headers=resume) as response:
        assert json.loads(next(x for x in response.iter_lines() if x[:5] == "data:")[5:]) == event


def test_watch_and_follow_keep_reporting(lab, sim, daemon):
    watch, follow = lab.start("status", "--watch"), lab.start("events", "--follow", "--json")
    eventually(lambda: "board-found" in follow.log() and "health ok" in watch.log())
    sim.inject("converter-off", "switch_core")
    eventually(lambda: "converter-off" in follow.log() and "converter-off" in watch.log())
    kinds = [json.loads(line)["kind"] for line in follow.log().splitlines()]
    assert kinds == ["board-found", "converter-off"]
    daemon.process.terminate()
    eventually(lambda: all("no answer from the daemon" in each.log() for each in (watch, follow)))
    daemon.process.wait(15)
    sim.repair()
    port = daemon.url.rpartition(":")[2]
    daemon = Daemon(lab, lab.start("serve", "--port", port, "--device", sim.link))
    eventually(lambda: "health" in watch.log().partition("no answer")[2])
    eventually(lambda: follow.log().count("board-found") == 2)
    ids = [json.loads(line)["id"] for line in follow.log().splitlines() if line[0] == "{"]
    assert ids == list(range(1, len(ids) + 1))
    assert [each.log().count("no answer") for each in (watch, follow)] == [1, 1]
