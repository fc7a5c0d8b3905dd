"""Clients that race, dawdle or never stop, against a daemon under a memory cap."""

import contextlib
import resource
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from shared_board import shared_board
from sxmctl.api.stream import MAX_CLIENTS
from sxmctl.flashing import archive
from sxmtest.file_readers import zipped
from sxmtest.harness import eventually
from sxmtest.oversized import ALIAS_BOMB, lying_zip

pytestmark = pytest.mark.xdist_group("crowds")

MEMORY_CAP = 400 << 20  # of writable memory, in which each thread's 8 MiB of stack counts
# It fails its trial, and so can be sent again.
BROKEN = archive.pack({"sxmfw/entry.py": b"import no_such_module\n" + b"#" * 5000})


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with shared_board(tmp_path_factory.mktemp("crowds"), "--speed", 2) as (sim, daemon):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield sim, daemon


def at_rest(daemon):
    def is_idle(board):
        if board["power"] != "on" or board["switch"]["problem"]:
            return False
        update = daemon.http.get(daemon.path("firmware")).json()["update"]
        updating = update and update["state"] in ("uploading", "trying")
        return not updating and board["switch"]["writing"] is None

    eventually(lambda: is_idle(daemon.board()), 90)


@pytest.fixture
def daemon(stage):
    at_rest(stage[1])
    return stage[1]


def connect(daemon, head=""):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    client.settimeout(30)
    client.connect(("127.0.0.1", daemon.http.base_url.port))
    client.sendall(head.encode())
    return client


def status_of(client):
    return int(client.recv(12, socket.MSG_WAITALL)[-3:])


def feed(daemon):
    body = {"gpus": [{"part": "gpu0", "temperature": 50}]}
    assert daemon.http.put("/api/v1/feed", json=body).json()["accepted"] == 1
    assert daemon.boards()[0]["connected"]


def changes(daemon):
    """By name, a request that would succeed on its own."""
    http, board = daemon.http, daemon.path()
    image = http.post(f"{board}/switch/eeprom").json()["image"] + "00"  # only the tail grows
    return {
        "switch": lambda: http.put(f"{board}/switch/eeprom", json={"image": image}),
        "update": lambda: http.put(f"{board}/firmware", content=BROKEN),
        "power": lambda: http.post(f"{board}/power", json={"action": "cycle", "force": True}),
    }


@pytest.mark.parametrize("racer", ["switch", "update", "power"])
def test_a_race_has_one_winner_which_keeps_the_others_out(daemon, racer):
    requests, start = changes(daemon), threading.Barrier(2)

    def race(_):
        start.wait()
        return requests[racer]()

    with ThreadPoolExecutor() as pool:
        racing = [pool.submit(race, each) for each in range(2)]
        eventually(lambda: any(each.done() for each in racing))
        cycle = partial(daemon.http.post, daemon.path("power"), json={"action": "cycle"})
        others = [requests["switch"], requests["update"], cycle]
        refusals = list(pool.map(lambda request: request(), others))
    won, lost = sorted((each.result() for each in racing), key=lambda reply: reply.status_code)
    assert won.is_success, won.text
    for reply in (lost, *refusals):
        assert (reply.status_code, "is busy" in reply.text) == (409, True), reply.text


def test_a_power_off_waits_for_nobody(stage, daemon):
    path = daemon.path("power")
    changes(daemon)["power"]().raise_for_status()
    assert "busy powering down" in daemon.http.post(path, json={"action": "on"}).text
    daemon.http.post(path, json={"action": "off", "force": True}).raise_for_status()
    daemon.board(lambda board: board["power"] == "off")
    assert not any(gpu["powered"] for gpu in stage[0].truth()["gpus"].values())
    for action in ("on", "clear", "on"):  # none of these waits for the one before
        daemon.http.post(path, json={"action": action}).raise_for_status()


def test_streams_that_nobody_reads_hold_up_nobody_and_a_burst_of_them_is_capped(daemon):
    path = daemon.path("stream")
    head = f"GET {path} HTTP/1.1\r\nHost: localhost\r\nLast-Event-ID: 0\r\n"
    with contextlib.ExitStack() as stack:
        reader = stack.enter_context(daemon.http.stream("GET", path))
        clients = [stack.enter_context(connect(daemon, head)) for _ in range(MAX_CLIENTS + 15)]
        for client in clients:
            client.sendall(b"\r\n")
        assert sorted(map(status_of, clients)) == [200] * (MAX_CLIENTS - 1) + [409] * 16
        assert "64 streams are open" in daemon.http.get(path).json()["detail"]
        feed(daemon)
        daemon.http.post(daemon.path("power"), json={"action": "clear"}).raise_for_status()
        assert any("power clear" in line for line in reader.iter_lines())
    eventually(lambda: daemon.http.head(path).status_code == 200)


def test_requests_past_a_limit_are_refused(daemon):
    many = {f"sxmfw/m{number}.py": b"" for number in range(201)}
    refused = [
        ("config", b"#" * 256_001, 413, "over 256 kB"),
        ("config", ALIAS_BOMB, 422, "once aliases are expanded"),
        ("config", b"[" * 200_000, 422, "12 levels deep"),
        ("name", b"[" * 200_000, 422, "not usable JSON"),
        ("name", b'{"name": "%s"}' % (b"x" * 65), 422, "64 characters"),
        ("firmware", archive.pack({"sxmfw/entry.py": bytes(600_000)}), 413, "600 kB"),
        ("firmware", zipped(many, zipfile.ZIP_STORED), 413, "200 files"),
        ("firmware", lying_zip(zipfile.ZIP_DEFLATED), 422, "not a readable zip"),
        ("firmware", lying_zip(zipfile.ZIP_BZIP2), 422, "stored or deflated"),
        ("switch/eeprom", b'{"image": "5a000000%s"}' % (b"00" * 4093), 422, "4096 can be written"),
    ]
    for route, body, status, words in refused:
        reply = daemon.http.put(daemon.path(route), content=body)
        assert (reply.status_code, words in reply.text) == (status, True), reply.text
    crowd = {"gpus": [{"uuid": f"GPU-{number}"} for number in range(257)]}
    assert "at most 256" in daemon.http.put("/api/v1/feed", json=crowd).text
    for query, words in [
        ("history?points=5001", "5000"),
        ("history?sensor=gpu0.power&since=30d&step=60", "over 5000"),
        ("events?limit=1001", "1000"),
    ]:
        reply = daemon.http.get(daemon.path(query))
        assert (reply.status_code, words in reply.text) == (422, True), reply.text


def test_a_request_with_no_end_is_refused(daemon):
    token = daemon.http.headers["Authorization"]
    head = f"PUT /api/v1/feed HTTP/1.1\r\nHost: localhost\r\nAuthorization: {token}\r\n"
    chunk = b"4000\r\n" + b" " * 0x4000 + b"\r\n"
    for start, piece, status in [
        (f"{head}Transfer-Encoding: chunked\r\n\r\n", chunk, 413),
        (f"{head}X-Endless: ", b"x" * 0x4000, 400),
    ]:
        with connect(daemon, start) as client:
            with contextlib.suppress(ConnectionError):
                for _ in range(100):
                    client.sendall(piece)
            assert status_of(client) == status
    feed(daemon)
