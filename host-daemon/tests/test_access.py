import asyncio
import base64
import re

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from sxmctl.api.access import AccessControl
from sxmctl.api.app import create_app
from sxmctl.api.context import Context
from sxmctl.config import Config
from sxmctl.errors import BadInputError
from sxmctl.gpus.service import GpuService
from sxmctl.history.archive import Archive
from sxmctl.sessions.supervisor import Supervisor
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmctl.tokens import Scope, Tokens

SESSIONS = "/redfish/v1/SessionService/Sessions"
RESET = "/redfish/v1/Chassis/x/Actions/Chassis.Reset"
REMOTE = {"host": "rig.example", "on_loopback": False}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    fleet, tokens = Fleet(NameStore(folder)), Tokens(folder)
    supervisor = Supervisor(fleet, [], {})
    gpu_service = GpuService(fleet, supervisor.connection, Config(), folder)
    app = create_app(Context(fleet, supervisor, folder, gpu_service, Archive(folder)))
    checked_apps = {each: AccessControl(app, tokens, "127.0.0.1", each) for each in (True, False)}

    def request(method, path, token=None, *, host="localhost:8749", on_loopback=True, **arguments):
        headers = {"Host": host} | arguments.pop("headers", {})
        if token:
            headers["Authorization"] = f"Bearer {tokens.by_scope.get(token, token)}".encode()
        transport = httpx.ASGITransport(checked_apps[on_loopback])
        client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
        return asyncio.run(client.request(method, path, headers=headers, **arguments))

    request.app, request.tokens = app, tokens.by_scope
    return request


def routes(ask):
    """The app's own table. A route that names no methods is tried with each."""
    return [
        (method, re.sub("{.*?}", "x", route.path_format))
        for route in iter_route_contexts(ask.app.routes)
        for method in sorted(route.methods or ("GET", "POST", "PUT", "PATCH", "DELETE"))
    ]


def basic(ask, token):
    pair = f"anyone:{ask.tokens.get(token, token)}"
    return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


def session(ask, token):
    reply = ask("POST", SESSIONS, json={"UserName": "", "Password": ask.tokens.get(token, token)})
    return {"X-Auth-Token": reply.headers.get("X-Auth-Token", "unknown")}


def test_every_write_route_refuses_a_missing_or_lesser_token(ask):
    writes = [route for route in routes(ask) if route[0] not in ("GET", "HEAD")]
    assert {("PUT", "/api/v1/feed"), ("POST", RESET)} <= set(writes)
    tokens = ("wrong", "é", *Scope)
    bearers = [{"Authorization": f"Bearer {ask.tokens.get(t, t)}".encode()} for t in tokens]
    only_redfish = [[form(ask, token) for token in tokens] for form in (basic, session)]
    least = {("PUT", "/api/v1/feed"): Scope.FEED, ("DELETE", f"{SESSIONS}/x"): Scope.READ}
    least["DELETE", f"{SESSIONS}/Members"] = Scope.READ  # it could be a session's id

    for method, path in writes:

        def refusals(credentials, method=method, path=path):
            body = {"UserName": "", "Password": ""} if "Sessions" in path else {"gpus": []}
            replies = [ask(method, path, headers=each, json=body) for each in ({}, *credentials)]
            return [each.status_code if each.status_code in (401, 403) else 0 for each in replies]

        needed = least.get((method, path), Scope.EVERYTHING)
        expected = [401, 401, 401, *(403 if scope < needed else 0 for scope in Scope)]
        if method == "POST" and path in (SESSIONS, f"{SESSIONS}/Members"):
            expected = [401] * 6  # only the password in the body counts
        assert refusals(bearers) == expected, (method, path)
        for credentials in only_redfish:
            counts = path.startswith("/redfish")
            assert refusals(credentials) == (expected if counts else [401] * 6), (method, path)


def test_beyond_loopback_every_read_needs_a_token(ask):
    public = ("/healthz", "/", "/redfish", "/redfish/v1")
    public += ("/redfish/v1/odata", "/redfish/v1/$metadata")
    reads = [path for method, path in routes(ask) if method == "GET"]
    assert {"/openapi.json", "/metrics", "/redfish/v1/Chassis"} <= set(reads)
    for path in reads:
        is_public = path in public or path.startswith("/dashboard/")
        for method in ("GET", "HEAD"):
            assert (ask(method, path, **REMOTE).status_code != 401) == is_public, path
        assert ask("GET", path, Scope.READ, **REMOTE).status_code not in (401, 403), path
        with_basic = ask("GET", path, headers=basic(ask, Scope.READ), **REMOTE)
        assert (with_basic.status_code != 401) == (is_public or path.startswith("/redfish")), path


def test_head_answers_as_get_does(ask):
    for path in (path for method, path in routes(ask) if method == "GET"):
        get, head = ask("GET", path), ask("HEAD", path)
        assert (head.status_code, head.headers) == (get.status_code, get.headers), path


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": "Basic eDp3cm9uZw=="},
        {"Authorization": "Basic !"},
        {"Authorization": b"Basic \xff"},
        {"Authorization": "Basic /zr/"},
        {"Authorization": "Bearer wrong"},
        {"X-Auth-Token": b"\xff"},
    ],
    ids=range(6),
)
def test_on_loopback_only_redfish_refuses_a_read_with_wrong_credentials(ask, headers):
    assert ask("GET", "/api/v1/boards", headers=headers).status_code == 200
    for path in ("/redfish/v1/", "/redfish/v1/Chassis"):
        assert ask("GET", path).status_code == 200
        reply = ask("GET", path, headers=headers)
        assert (reply.status_code, reply.headers["WWW-Authenticate"][:5]) == (401, "Basic")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Type": "Application/JSON; charset=utf-8"}, 404),  # past the access control
        ({"Content-Type": "application/json", "Origin": "http://localhost:8749"}, 403),
        ({"Content-Type": "text/plain", "Origin": "null"}, 403),
        ({"Content-Type": "text/plain", "X-Auth-Token": ""}, 415),
        ({"Content-Type": "text/plain; application/json"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({}, 415),
    ],
)
def test_a_web_page_cannot_write_with_remembered_basic_credentials(ask, headers, status):
    headers = headers | basic(ask, Scope.EVERYTHING)
    reply = ask("POST", RESET, headers=headers, content='{"ResetType": "ForceOff"}')
    assert reply.status_code == status


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("LOCALHOST", 200),
        ("127.0.0.1:8749", 200),
        ("[::1]:8749", 200),
        ("rebound.example", 403),
        ("localhost.rebound.example:8749", 403),
        ("127.0.0.1.rebound.example", 403),
        ("", 403),
    ],
)
def test_a_foreign_host_header_is_refused_on_loopback(ask, host, status):
    assert ask("GET", "/api/v1/boards", host=host).status_code == status


def test_a_large_body_is_refused_with_or_without_a_length(ask):
    async def chunks():
        for _ in range(100):
            yield b" " * 10_000

    for content in (b" " * 256_001, chunks()):
        assert ask("PUT", "/api/v1/feed", Scope.FEED, content=content).status_code == 413
    for content in (b" " * 256_001, chunks()):
        reply = ask("POST", SESSIONS, content=content)
        assert (reply.status_code, reply.json()["error"]["code"][-8:]) == (413, "TooLarge")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"\xff",
        b"[" * 100_000,
        b'{"gpus": [{"part": "gpu0", "temperature": NaN}]}',
        b'{"gpus": [{"part": "gpu0", "temperature": 1e999}]}',
        b'{"gpus": [{"part": "gpu0", "temperature": true}]}',
        b'{"gpus": [], "\\ud800": 1}',
    ],
    ids=range(8),
)
def test_a_bad_body_gets_a_detail_in_words(ask, body):
    response = ask("PUT", "/api/v1/feed", Scope.FEED, content=body)
    assert (response.status_code, type(response.json()["detail"])) == (422, str)


def test_tokens_are_private_distinct_and_kept(tmp_path):
    tokens = Tokens(tmp_path / "new").by_scope
    files = sorted((tmp_path / "new").iterdir())
    assert [file.name for file in files] == ["token", "token-feed", "token-read"]
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert len(set(tokens.values())) == 3
    files[0].write_text(f"\ufeff{tokens[Scope.EVERYTHING]}\r\n\r\n")
    assert Tokens(tmp_path / "new").by_scope == tokens


def test_an_empty_token_file_does_not_let_everyone_in(tmp_path):
    (tmp_path / "token").write_text("\n")
    with pytest.raises(BadInputError, match="does not hold a token"):
        Tokens(tmp_path)
