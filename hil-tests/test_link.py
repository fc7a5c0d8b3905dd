"""What goes wrong between a daemon and its board."""

import itertools
import operator
import random
import signal
from pathlib import Path

import pytest

from cable import Cable
from sxmtest.harness import Daemon, Sim, eventually, value


def away(board):
    return not board["connected"]


@pytest.fixture
def cable(device):
    made = Cable(device)
    yield made
    made.close()


def test_an_unplugged_boards_series_vanish_and_come_back(lab, sim, daemon):
    sim.inject("unplug")
    board = daemon.board(away)
    assert [(each.name, each.value) for each in daemon.series()] == [("sxmctl_up", 0)]
    assert {sensor["value"] for sensor in board["sensors"].values()} == {None}
    assert (board["power"], board["health"]) == ("unknown", "unknown")
    assert "not connected" in lab.run("status")
    assert daemon.http.delete(daemon.path("fans/fan0/override")).status_code == 503
    sim.inject("converter-off", "gpu0")
    started = sim.truth()["time"]
    eventually(lambda: sim.truth()["time"] > started + 0.6)
    sim.repair()
    eventually(lambda: daemon.metric("sxmctl_power_watts", part="gpu1"))
    eventually(lambda: ("converter-off", False) in daemon.events())
    assert daemon.events()[::-1] == [
        ("board-found", False),
        ("board-lost", True),
        ("board-lost", False),
        ("converter-off", True),  # raised while the host was away
        ("converter-off", False),
    ]


def test_fifty_replugs_give_one_board_and_leak_no_descriptor(sim, daemon):
    def descriptors():
        return [len(list(Path(f"/proc/{each.process.pid}/fd").iterdir())) for each in (daemon, sim)]

    sim.truth()
    before = descriptors()
    for _ in range(50):
        sim.inject("unplug")
        daemon.board(away)
        sim.repair()
        daemon.board()
    assert len(daemon.boards()) == 1
    # Either count may include the socket of a request that has just been answered.
    eventually(lambda: all(map(operator.le, descriptors(), before)))


def test_a_board_that_returns_on_another_port_is_the_same_board(lab, runtime):
    first = Sim.start(lab, runtime, "--id", "AB" * 8, name="ttyACM0")
    daemon = Daemon.start(lab, first.link, lab.folder / "ttyACM1")
    daemon.board()
    second = Sim.start(lab, runtime, "--id", "ab" * 8, name="ttyACM1")
    eventually(lambda: "is already on" in daemon.process.log())
    first.process.terminate()
    daemon.board(lambda board: board["connected"] and board["device"] == str(second.link))
    assert [board["id"] for board in daemon.boards()] == ["ab" * 8]


def test_two_boards_of_one_profile_work_side_by_side(lab, runtime):
    ids = ("e66038b7134f2a29", "e66038b7134e2a29")
    sims = [Sim.start(lab, runtime, "--id", each, name=each) for each in ids]
    daemon = Daemon.start(lab, *(sim.link for sim in sims))
    eventually(lambda: daemon.metric("sxmctl_up") == [1, 1])
    assert len({board["name"] for board in daemon.boards()}) == 2
    assert "--board" in lab.run("fan", "set", "fan0", "70", expect=2)
    lab.run("fan", "set", "fan0", "70", "--board", ids[1].upper())
    lab.run("fan", "set", "fan1", "80", "--board", "all")

    def duties():
        return [[fan["duty"] for fan in sim.truth()["fans"].values()][:2] for sim in sims]

    eventually(lambda: duties() == [[25, 80], [70, 80]])
    sims[0].inject("unplug")
    eventually(lambda: sorted(daemon.metric("sxmctl_up")) == [0, 1])


def test_a_reboot_is_noticed_after_the_daemon_was_paused(lab, sim, daemon):
    lab.run("fan", "set", "fan0", "70")
    boot_id = daemon.board()["firmware"]["boot_id"]
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        sim.inject("mcu-reset")
        eventually(lambda: sim.truth()["mcu"]["boots"] == 2 and sim.link.exists())
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    board = daemon.board(lambda each: each["connected"] and each["firmware"]["boot_id"] != boot_id)
    assert (board["fans"]["fan0"]["override"], board["power"]) == (None, "on")
    assert daemon.events().count(("mcu-reset", False)) == 1
    assert [gpu["power_losses"] for gpu in sim.truth()["gpus"].values()] == [0] * 4


def test_a_second_daemon_is_told_in_use_and_the_first_carries_on(lab, device, daemon):
    second = ("serve", "--device", device, "--port", 0, "--state", "other")
    assert f"{device}: in use" in lab.run(*second, expect=1)
    assert daemon.boards()[0]["connected"]
    assert ("board-lost", True) not in daemon.events()


def test_a_daemon_that_was_killed_does_not_keep_the_port(lab, device, daemon):
    daemon.process.kill()
    daemon.process.wait()
    assert Daemon.start(lab, device).board()


def test_garbage_in_both_directions_costs_only_the_frames_that_it_hits(lab, cable, destructive):
    chance, chunks, hits = random.Random(1), itertools.count(), []

    def spoil(data):
        noise = chance.randbytes(40) + b"\x03\x04AT\r"
        if next(chunks) % 13 == 0:
            hits.append(data)
            return data[: len(data) // 2] + noise + data[len(data) // 2 :]
        return noise + data if data.startswith(b"\n") else data

    daemon = Daemon.start(lab, cable.path)
    board = daemon.board()
    cable.to_board = cable.to_host = spoil
    fan, duty = next(iter(board["fans"])), 0
    while len(hits) < 20:
        duty = (duty + 1) % 10
        reply = daemon.http.put(daemon.path(f"fans/{fan}/override"), json={"duty": 90 + duty})
        assert reply.json()["fans"][fan]["override"]["duty"] == 90 + duty
    daemon.http.delete(daemon.path(f"fans/{fan}/override"))
    assert daemon.board()["firmware"] == board["firmware"]
    assert ("board-lost", True) not in daemon.events()


def test_held_frames_neither_count_as_fresh_nor_answer_a_new_request(lab, sim, cable):
    daemon = Daemon.start(lab, cable.path)
    daemon.board(lambda board: value(board, "gpu0.power"))
    held, started = [], sim.truth()["time"]
    cable.to_host = lambda data: held.append(data) or b""
    daemon.board(away)
    sim.load(gpu0=300)
    eventually(lambda: sim.truth()["time"] > started + 10)

    old, replays = b"".join(held), []
    cable.to_host = lambda data: replays.append(data) or old
    while len(replays) < 12:  # every new request is answered with all the old replies
        assert not daemon.boards()[0]["connected"]
    cable.to_host = lambda data: data
    assert value(daemon.board(), "gpu0.power") > 290
