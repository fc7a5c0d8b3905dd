"""`setup` as a user runs it, against a demo."""

import json

import pytest

from sxmtest.harness import Daemon, Sim, eventually


def start_demo(lab, runtime):
    board = ("--profile", "retrofit-relay", "--flashed", "none", "--unbound", "--speed", 40)
    places = ("--port", 0, "--sim-port", 0, "--state", lab.folder / "state")
    process = lab.start("demo", *board, *places, "--runtime", runtime)
    daemon = Daemon(lab, process)
    eventually(lambda: daemon.http.get("/api/v1/gpus").json())
    return Sim(process), daemon


@pytest.mark.only_on("micropython")
def test_a_killed_command_changes_nothing_and_the_next_sets_the_board_up(lab, runtime):
    sim, daemon = start_demo(lab, runtime)

    def status():
        return daemon.http.get("/api/v1/setup").json()

    def board_is_busy():
        """Asking about the setup itself would keep it going."""
        return daemon.http.post(daemon.path("job"), json={"name": "scan"}).json()["code"] == busy

    def duties():
        return {fan["duty"] for fan in sim.truth()["fans"].values()}

    sim.inject("fans-crossed", "fan2")
    command = lab.start("setup", "--yes")
    eventually(lambda: 30 in duties())
    busy = daemon.http.post(daemon.path("job"), json={"name": "scan"}).json()["code"]
    command.kill()
    eventually(lambda: not board_is_busy())
    eventually(lambda: status()["state"] == "cancelled")
    assert (duties(), daemon.board()["profile"]) == ({100}, None)
    assert daemon.http.post("/api/v1/setup/store", json={}).status_code == 409

    stored = json.loads(lab.run("setup", "--yes", "--json"))
    (found,) = stored["result"]["boards"]
    assert [gpu["fans"] for gpu in found["gpus"]] == [["fan0"], ["fan1"], ["fan3"], ["fan2"]]
    assert (found["thermistors"], stored["seconds"] < 600) == ({"GP26": "inlet"}, True)
    assert [gpu["use"] for gpu in daemon.http.get("/api/v1/gpus").json()] == ["bound"] * 4
    daemon.board(lambda board: board["health"] == "ok")


def test_with_no_daemon_it_says_what_to_run(lab):
    assert "sxmctl serve" in lab.run("setup", "--url", f"127.0.0.1:{lab.closed_port()}", expect=1)
