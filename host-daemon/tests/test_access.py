import asyncio
import base64
import re
import socket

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
from sxmctl.host_names import allowed_name, name_in_header
from sxmctl.sessions.supervisor import Supervisor
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmctl.tokens import Scope, Tokens
from sxmtest.service_rig import boardless_daemon

SESSIONS = "/redfish/v1/SessionService/Sessions"
RESET = "/redfish/v1/Chassis/x/Actions/Chassis.Reset"
REMOTE = {"host": "rig.example", "setup": "remote"}
PROXIED = {"host": "Rig.Example.:8443", "setup": "proxy"}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    fleet, tokens = Fleet(NameStore(folder)), Tokens(folder)
    supervisor = Supervisor(fleet, [], {})
    gpu_service = GpuService(fleet, supervisor.connection, Config(), folder)
    app = create_app(Context(fleet, supervisor, folder, gpu_service, Archive(folder)))
    checked_apps = {
        "loopback": AccessControl(app, tokens, "127.0.0.1", True),
        "remote": AccessControl(app, tokens, "127.0.0.1", False),
        "proxy": AccessControl(app, tokens, "127.0.0.1", True, ["rig.example", "2001:db8::1"]),
    }

    def request(method, path, token=None, *, host="localhost:8749", setup="loopback", **arguments):
        headers = {"Host": host} | arguments.pop("headers", {})
        if token:
            headers["Authorization"] = f"Bearer {tokens.by_scope.get(token, token)}".encode()
        transport = httpx.ASGITransport(checked_apps[setup])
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


@pytest.mark.parametrize("where", [REMOTE, PROXIED], ids=["remote", "proxied"])
def test_beyond_loopback_every_read_needs_a_token(ask, where):
    public = ("/healthz", "/", "/redfish", "/redfish/v1")
    public += ("/redfish/v1/odata", "/redfish/v1/$metadata")
    reads = [path for method, path in routes(ask) if method == "GET"]
    assert {"/openapi.json", "/metrics", "/redfish/v1/Chassis"} <= set(reads)
    for path in reads:
        is_public = path in public or path.startswith("/dashboard/")
        for method in ("GET", "HEAD"):
            assert (ask(method, path, **where).status_code != 401) == is_public, path
        assert ask("GET", path, Scope.READ, **where).status_code not in (401, 403), path
        with_basic = ask("GET", path, headers=basic(ask, Scope.READ), **where)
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


@pytest.mark.parametrize(
    ("host", "with_a_token"),
    [
        ("127.0.0.1:8749", 200),  # a proxy may rewrite Host, and add nothing
        ("[2001:db8::1]:443", 200),
        ("rig.example.rebound.example", 403),
        ("other.rig.example", 403),
    ],
)
def test_beside_a_proxy_no_read_is_open_and_other_names_stay_out(ask, host, with_a_token):
    replies = [
        ask("GET", "/metrics", each, host=host, setup="proxy") for each in (None, Scope.READ)
    ]
    assert [each.status_code for each in replies] == [max(with_a_token, 401), with_a_token]


@pytest.mark.parametrize(
    "header", ["Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via"]
)
def test_a_proxy_that_was_not_announced_needs_a_token_too(ask, header):
    for path in ("/metrics", "/redfish/v1/Systems"):
        replies = [
            ask("GET", path, each, headers={header: "127.0.0.1"}) for each in (None, Scope.READ)
        ]
        assert [each.status_code for each in replies] == [401, 200]


def test_what_nginx_sends_by_default_needs_a_token(tmp_path):
    with boardless_daemon(tmp_path) as url:
        for version, status in [("1.0", b" 401 "), ("1.1", b" 200 ")]:
            with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as connection:
                connection.sendall(
                    f"GET /metrics HTTP/{version}\r\nHost: 127.0.0.1\r\n\r\n".encode()
                )
                assert status in connection.makefile("rb").readline()


@pytest.mark.parametrize(
    ("given", "header"),
    [
        (" Rig.Example.\r\n", "rig.example"),
        ("rig.example:8443", "RIG.example:443"),
        ("kühl.example", "xn--khl-hoa.example"),
        ("192.0.2.1:443", "192.0.2.1"),
        ("2001:DB8:0::1", "[2001:db8::1]"),
        ("[2001:db8::1]:443", "[2001:db8::1]:443"),
    ],
)
def test_an_allowed_host_matches_the_header_that_a_browser_sends(given, header):
    assert allowed_name(given) == name_in_header(header)


@pytest.mark.parametrize(
    "given",
    ["", ".", "*", "*.example", "https://rig.example", "rig/x", "a,b", "[x]", "a." * 9999],
    ids=range(9),
)
def test_an_allowed_host_must_be_a_name(given):
    with pytest.raises(BadInputError, match="is not a host name"):
        allowed_name(given)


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
