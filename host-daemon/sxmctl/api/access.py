"""Host check, tokens and the body limit. It goes by method, so no new route can be forgotten."""

import functools
import ipaddress
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Send
from starlette.types import Scope as Request

from sxmctl.api import error_replies
from sxmctl.api.redfish import uris
from sxmctl.api.redfish.logins import CALLER, Caller, Logins
from sxmctl.api.redfish.replies import RedfishError
from sxmctl.boardfile.loading import MAX_FILE_SIZE
from sxmctl.host_names import name_in_header
from sxmctl.tokens import FILES, Scope, Tokens

MAX_BODY_SIZE = MAX_FILE_SIZE
_TOO_LARGE = f"the body is over {MAX_BODY_SIZE // 1000} kB"
_READS = ("GET", "HEAD")
_PROXY_HEADERS = (b"forwarded", b"x-forwarded-", b"x-real-ip", b"via")  # how their names begin
_FOREIGN_HOST = (
    "a foreign Host header is refused on loopback; use localhost or 127.0.0.1, "
    "or start the daemon with `--allow-host NAME` for a reverse proxy"
)

_Refusal = tuple[int, str]


@functools.lru_cache(maxsize=8)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _shows_a_proxy(request: Request) -> bool:
    """By default nginx 1.22 adds no header and rewrites Host, but it speaks HTTP/1.0."""
    return request["http_version"] == "1.0" or any(
        name.startswith(_PROXY_HEADERS) for name, _ in request["headers"]
    )


def _is_public(path: str) -> bool:
    """The dashboard's files hold no data, and must load before it can ask for a token."""
    return path in ("/healthz", "/", *uris.OPEN) or path.startswith("/dashboard/")


def _limited(receive: Receive) -> Receive:
    size = 0

    async def receive_counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_SIZE:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return receive_counting


def _where(scope: Scope) -> str:
    return f"the file `{FILES[scope]}` in the daemon's state folder"


def _forgeable(method: str, headers: Headers) -> _Refusal | None:
    """A browser remembers Basic credentials, and adds them to what any web page sends here."""
    basic = headers.get("authorization", "").lower().startswith("basic")
    if method in _READS or not basic or headers.get("x-auth-token"):
        return None
    if "origin" in headers:
        return 403, "a web page may not write with Basic auth; use a session"
    # Old browsers send a form with no Origin. A form cannot claim to be JSON.
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if method == "POST" and media_type != "application/json":
        return 415, "with Basic auth, send the header `Content-Type: application/json`"
    return None


def _response(path: str, status: int, detail: str) -> Response:
    if uris.is_redfish(path):
        return RedfishError(status, detail).response()
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return error_replies.of_status(status, detail, challenge)


class AccessControl:
    def __init__(
        self,
        app: ASGIApp,
        tokens: Tokens,
        listen_host: str,
        on_loopback: bool,
        allowed_hosts: Collection[str] = (),
    ) -> None:
        self._app = app
        self._tokens = tokens
        self._logins = Logins(tokens)
        self._known_hosts = {listen_host.lower().removesuffix("."), *allowed_hosts}
        self._on_loopback = on_loopback
        # A proxy's requests can look exactly like local ones, so beside a proxy no read is open.
        self._has_open_reads = on_loopback and not allowed_hosts

    async def __call__(self, request: Request, receive: Receive, send: Send) -> None:
        if uris.is_redfish(request["path"]):
            # Here, so that this check and the routes go by the same path.
            request["path"] = request["path"].rstrip("/")
        if refusal := self._refusal(request):
            await _response(request["path"], *refusal)(request, receive, send)
            return
        # The token keeps web pages out, so `curl -d` need not say that it sends JSON.
        others = [header for header in request["headers"] if header[0] != b"content-type"]
        request["headers"] = [*others, (b"content-type", b"application/json")]
        await self._app(request, _limited(receive), send)

    def _needed_scope(self, request: Request) -> Scope | None:
        method, path = request["method"], request["path"]
        if method in _READS:
            is_local = self._has_open_reads and not _shows_a_proxy(request)
            return None if is_local or _is_public(path) else Scope.READ
        if uris.is_logout(method, path):
            return Scope.READ
        return Scope.FEED if path == "/api/v1/feed" else Scope.EVERYTHING

    def _refusal(self, request: Request) -> _Refusal | None:
        headers = Headers(scope=request)
        host = name_in_header(headers.get("host", ""))
        # A web page can point its own name at 127.0.0.1, but cannot change the Host header.
        if self._on_loopback and not is_loopback(host) and host not in self._known_hosts:
            return 403, _FOREIGN_HOST
        check = self._check_redfish if uris.is_redfish(request["path"]) else self._check_bearer
        if refusal := check(request, headers):
            return refusal
        if int(headers.get("content-length", 0)) > MAX_BODY_SIZE:
            return 413, _TOO_LARGE
        return None

    def _check_bearer(self, request: Request, headers: Headers) -> _Refusal | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        held = self._tokens.scope_of(token.strip()) if scheme.lower() == "bearer" else None
        return self._check_scope(request, held, f"{'wrong' if token else 'no'} token")

    def _check_redfish(self, request: Request, headers: Headers) -> _Refusal | None:
        held = self._logins.scope_of(headers)
        request[CALLER] = Caller(self._logins, held)
        if uris.is_login(request["method"], request["path"]):
            return None  # its body has the token; its headers may have a session that timed out
        if held is None and headers.get("x-auth-token"):
            return 401, "the session is unknown or has timed out; log in again"
        if held is None and headers.get("authorization"):
            return 401, f"wrong password; it is in {_where(Scope.EVERYTHING)}"
        refusal = self._check_scope(request, held, "no password")
        return refusal or _forgeable(request["method"], headers)

    def _check_scope(self, request: Request, held: Scope | None, lack: str) -> _Refusal | None:
        if needed := self._needed_scope(request):
            if held is None:
                return 401, f"{lack}; it is in {_where(needed)}"
            if held < needed:
                return 403, f"this token may not do that; use the one in {_where(needed)}"
        return None
