"""The typed client, against a daemon that is newer, older, or something else."""

import json

import httpx
import pytest

from snapshots import board_json
from sxmctl.cli.gpu import list_gpus
from sxmctl.cli.status import status
from sxmctl.client.api import Api
from sxmctl.errors import SxmError

URL = "http://daemon.invalid"


@pytest.fixture
def answering(monkeypatch, tmp_path):
    """Takes the JSON with which the daemon answers every request."""
    monkeypatch.setenv("SXMCTL_STATE", str(tmp_path))

    def answer_with(document, status=200):
        response = httpx.Response(status, json=document)
        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lambda *_: response)

    return answer_with


def test_json_output_keeps_unknown_keys_their_order_and_each_number(answering, tmp_path, capsys):
    board = {"new": {"µ": 1.50}} | dict(reversed(board_json(tmp_path).items()))
    board["sensors"]["gpu0.power"] |= {"value": 41, "also new": [None]}
    answering([board])
    status(url=URL, as_json=True)
    assert capsys.readouterr().out == json.dumps([board], indent=2, ensure_ascii=False) + "\n"


def test_a_gpu_may_have_keys_that_a_feed_may_not(answering, capsys):
    gpu = {"sender": "here", "status": "ok", "use": "none", "limit": {}, "fan_speed": 1}
    answering([gpu := gpu | {"problem": None, "guard": None}])
    list_gpus(url=URL, as_json=True)
    assert json.loads(capsys.readouterr().out) == [gpu]


def test_a_daemon_of_another_version_is_named_as_the_cause(answering, tmp_path):
    board = board_json(tmp_path)
    del board["health"]
    answering([board])
    with pytest.raises(SxmError, match=r"another version.*Board\.health.*service install"):
        Api(URL).boards()


@pytest.mark.parametrize("answer", [{"boards": []}, "boards", 7, [7]])
def test_another_program_at_the_url_is_an_error(answering, answer):
    answering(answer)
    with pytest.raises(SxmError):
        Api(URL).boards()


def test_a_refusal_keeps_its_code_and_whether_force_overrides_it(answering):
    answering({"detail": "the host runs", "code": "host-running", "force": True}, 409)
    with pytest.raises(SxmError, match="the host runs") as refusal:
        Api(URL).power("0" * 16, "off")
    assert (refusal.value.code, refusal.value.force) == ("host-running", True)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"code": "not-found"}, "^no zone$"),
        ({"code": "no-route"}, "not an sxmctl daemon"),
        ({}, "not an sxmctl daemon"),
    ],
)
def test_a_404_for_a_missing_route_doubts_the_url(answering, extra, message):
    answering({"detail": "no zone"} | extra, 404)
    with pytest.raises(SxmError, match=message):
        Api(URL).reset_curve("0" * 16, "gpu9")
