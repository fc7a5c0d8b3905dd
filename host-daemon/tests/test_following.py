"""`events --follow` and `status --watch`, against a daemon that comes and goes."""

import json
import time

import httpx
import pytest

from snapshots import board_json
from sxmctl.cli.events import events
from sxmctl.cli.status import status
from sxmctl.client.transport import UnreachableError

URL = "http://daemon.invalid"
GONE = f"sxmctl: no answer from the daemon at {URL}; still trying"
DOWN = None
EVENT = {"part": "board", "kind": "note", "severity": "info", "active": False, "message": ""}


@pytest.fixture
def daemon(monkeypatch, tmp_path):
    """Takes a state for each poll: by board, the seconds of its events. DOWN does not answer."""
    states, board = [], board_json(tmp_path)

    def answer(transport, request):
        boards, (_, _, *path) = states[0], request.url.path.split("/")[1:]
        if boards is DOWN or (path[1:] and boards[path[1]] is DOWN):
            raise httpx.ConnectError("refused")
        if path == ["boards"]:
            return httpx.Response(200, json=[board | {"id": each, "name": each} for each in boards])
        log = [
            EVENT | {"id": number, "time": f"2025-01-01T00:00:{second:02}Z"}
            for number, second in enumerate(boards[path[1]], 1)
        ]
        newest_first = log[int(request.url.params["after"]) :][::-1]
        return httpx.Response(200, json=newest_first[: int(request.url.params["limit"])])

    def next_state(seconds):
        del states[0]
        if not states:
            raise KeyboardInterrupt

    monkeypatch.setenv("SXMCTL_STATE", str(tmp_path))
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
    monkeypatch.setattr(time, "sleep", next_state)
    return states.extend


@pytest.mark.parametrize(
    "states",
    [
        [{"a": [1, 2]}, DOWN, DOWN, {"a": [1, 2, 3, 4]}, {"a": [1, 2, 3, 4]}],
        [{"a": [1, 2]}, DOWN, {"a": []}, {"a": [3]}, {"a": [3, 4]}],
        [{"a": [1]}, DOWN, {"a": [2, 3, 4]}],
        [{"a": [1], "b": [2]}, {"a": [1, 4], "b": DOWN}, {"a": [1, 4], "b": [2, 3]}],
    ],
    ids=["same history", "no history", "ids used again", "stopped between two boards"],
)
def test_each_event_is_printed_once_across_a_restart(daemon, capsys, states):
    daemon(states)
    events(follow=True, url=URL, as_json=True)
    printed = capsys.readouterr()
    assert [int(json.loads(line)["time"][-3:-1]) for line in printed.out.splitlines()] == [
        1,
        2,
        3,
        4,
    ]
    assert printed.err.splitlines() == [GONE]


def test_a_watch_waits_for_the_daemon_and_then_for_its_board(daemon, capsys):
    daemon([{"a": []}, DOWN, DOWN, {"b": []}, {"b": []}, {"a": [], "b": []}, DOWN])
    status(keep_watching=True, board="a", url=URL, as_json=True)
    printed = capsys.readouterr()
    shown = [[each["id"] for each in json.loads(line)] for line in printed.out.splitlines()]
    assert shown == [["a"], ["a"]]
    first, no_board, second = printed.err.splitlines()
    assert (first, "board 'a'" in no_board, second) == (GONE, True, GONE)


@pytest.mark.parametrize("command", [events, status])
def test_no_daemon_at_the_start_is_an_error(daemon, command):
    daemon([DOWN, {"a": [1]}])
    with pytest.raises(UnreachableError):
        command(True, url=URL)
