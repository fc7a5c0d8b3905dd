import asyncio
import contextlib
import socket

import httpx

from snapshots import A, snapshot
from sxmctl import webserver
from sxmctl.api import metrics
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore


class Counter:
    calls = 0

    async def __call__(self, request, receive, send):
        self.calls += 1
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"%d" % self.calls})


def test_past_the_limit_the_oldest_idle_connection_makes_room(monkeypatch):
    monkeypatch.setattr(webserver, "MAX_CONNECTIONS", 3)
    listener = webserver.listen("127.0.0.1", 0)
    with webserver.serving(Counter(), listener), contextlib.ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(listener.getsockname(), timeout=30))
            for _ in range(3)
        ]
        assert httpx.get(webserver.url_of(listener), trust_env=False).text == "1"
        assert idle[0].recv(1) == b""
        idle[2].sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        assert idle[2].recv(12) == b"HTTP/1.1 200"


def test_metrics_are_repeated_only_while_nothing_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(metrics, "_OLDEST_S", 3600)
    monkeypatch.setattr("sxmctl.state.fleet.STALE_AFTER_S", 3600)
    fleet = Fleet(NameStore(tmp_path))
    board = fleet.publish(snapshot(A))
    client = httpx.AsyncClient(
        transport=httpx.ASGITransport(metrics.MetricsCache(Counter(), fleet))
    )
    changes = [
        lambda: None,
        lambda: fleet.publish(snapshot(A, (1, 2))),
        lambda: fleet.rename(board, "rig"),
        lambda: board.timeline.findings.set("gpus", {("gpu0", "gpu-hot"): ""}),
        lambda: setattr(board, "linked", False),
    ]
    for renders, change in enumerate(changes, 1):
        change()
        for _ in range(2):
            assert asyncio.run(client.get("http://x/metrics")).text == str(renders)
    monkeypatch.setattr(metrics, "_OLDEST_S", -1)
    assert asyncio.run(client.get("http://x/metrics")).text == "6"
