"""History through the commands and routes, across restarts of the daemon and of the MCU."""

import csv
import io
import json
import resource
import sqlite3

import pytest

from sxmtest.harness import HOSTILE_NAME, Daemon, Sim, eventually, value


def kinds(daemon):
    return [kind for kind, _ in daemon.events()]


def test_a_killed_daemon_loses_no_event_recording_peak_or_energy(lab):
    sim = Sim.start(lab, "cpython", "--speed", 2)
    daemon = Daemon.start(lab, sim.link)
    daemon.board(lambda board: board["power"] == "on")
    lab.run("board", "rename", HOSTILE_NAME)
    sim.load(gpu0=300)
    daemon.board(lambda board: value(board, "gpu0.power") > 290)
    sim.load(gpu0=42)
    sim.inject("fuse-blown", "gpu2")
    daemon.board(lambda board: board["faults"])
    told, _ = lab.run("explain").split("Now: ")
    daemon.http.get(daemon.path("history")).raise_for_status()
    path = daemon.path("events")
    seen, energy = daemon.http.get(path).json(), value(daemon.board(), "gpu0.energy")
    daemon.process.kill()

    sim.inject("unplug")
    daemon = Daemon.start(lab, sim.link)
    assert [board["connected"] for board in daemon.boards()] == [False]
    assert daemon.http.get(path).json()[-len(seen) :] == seen
    assert lab.run("explain").startswith(f"{told}At the time: gpu2's fuse has blown")
    rows = list(csv.DictReader(io.StringIO(lab.run("history", "gpu0.power", "--csv"))))
    assert {row["board"] for row in rows} == {HOSTILE_NAME}
    assert max(float(row["gpu0.power.max"]) for row in rows) == pytest.approx(300, rel=0.02)
    (month,) = json.loads(lab.run("history", "GPU0.Power", "--since", "30d", "--json"))
    assert max(month["sensors"]["gpu0.power"]["max"]) == pytest.approx(300, rel=0.02)

    sim.repair()
    daemon.board()
    assert kinds(daemon).count("fuse-blown") == 1  # the MCU still has it, and it is not taken again
    boot = daemon.board()["firmware"]["boot_id"]
    sim.inject("mcu-reset")
    after = daemon.board(lambda b: b["firmware"]["boot_id"] != boot and value(b, "gpu0.energy"))
    assert energy < value(after, "gpu0.energy") <= sim.truth()["time"] * 300
    assert "kWh" in lab.run("history", "gpu0")
    assert "did you mean 'gpu0.power'" in lab.run("history", "gpu0.powr", expect=2)
    assert "duration" in lab.run("history", "--since", "10", expect=2)
    stepped = lab.run("history", "fan0.speed", "--csv", "--step", "1s", "--since", "59m")
    times = [line.partition(",")[0] for line in stepped.splitlines()[1:]]
    assert times == sorted(set(times))
    assert {row["time"] for row in rows[1:]} <= set(times)


def test_a_corrupt_file_and_a_full_disk_stop_neither_monitoring_nor_the_feed(lab):
    state, junk = lab.folder / "state", b"not a database" * 500
    state.mkdir()
    (state / "history.sqlite3").write_bytes(junk)
    sim = Sim.start(lab, "cpython", "--profile", "retrofit", warm=False)
    daemon = Daemon.start(lab, sim.link)
    daemon.board()
    eventually(lambda: "history-reset" in kinds(daemon))
    assert [file.read_bytes() for file in state.glob("*.bad")] == [junk]

    # No file of the daemon's may grow past its log's size: the kernel refuses SQLite's writes.
    pid, unlimited = daemon.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (8192, unlimited))
    lab.run("history")
    daemon.board(lambda board: "history-failed" in str(board["faults"]))
    feed = {"gpus": [{"part": "gpu0", "temperature": 61}]}
    assert daemon.http.put("/api/v1/feed", json=feed).json()["accepted"] == 1
    daemon.board(lambda board: value(board, "gpu0.temperature") == 61)
    assert "history is not being stored" in daemon.process.log()

    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert "61.0" in eventually(lambda: "61.0" in (text := lab.run("history", "gpu0")) and text)
    daemon.board(lambda board: "history-failed" not in str(board["faults"]))
    daemon.process.terminate()
    assert daemon.process.wait(15) == 0
    rows = sqlite3.connect(state / "history.sqlite3").execute("SELECT json FROM events ORDER BY id")
    stored = [json.loads(text)["kind"] for (text,) in rows]
    # The board may report its silent feed just as the daemon stops.
    own = [kind for kind in stored if kind != "feed-lost"]
    assert (own.count("history-failed"), own[-1]) == (2, "daemon-stopped")
