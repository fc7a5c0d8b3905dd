"""The daemon's API, as the commands use it."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import typer

from sxmctl.errors import BadInputError, BoardAwayError, SxmError
from sxmctl.selection import how_to_forget, pick_board
from sxmctl.storage import SERVICE_STATE, state_folder
from sxmctl.tls import handshake_problem, trusting
from sxmctl.tokens import clean_token, service_folder_at, strongest_token

Json = dict[str, Any]
Result = TypeVar("Result")

_TIMEOUT = httpx.Timeout(30, connect=3)
PATIENT = httpx.Timeout(None, connect=3)  # for what the daemon itself gives up on
_BAD_INPUT = (404, 413, 422)


class UnreachableError(SxmError):
    pass


def _parse(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url.rstrip("/") + "/api/v1")
    except httpx.InvalidURL as error:
        raise BadInputError(f"{url!r} is not a URL: {error}") from None
    if (parsed.port or 0) > 65535:  # it would wrap, and send the token elsewhere
        raise BadInputError(f"{url!r} is not a URL: its port is over 65535")
    return parsed


def _failure(url: str, error: httpx.RequestError) -> SxmError:
    if problem := handshake_problem(url, error):
        return SxmError(problem)
    advice = "start `sxmctl serve` or `sxmctl demo`, or set --url"
    hung_up = isinstance(error, httpx.RemoteProtocolError | httpx.ReadError)
    if hung_up and url.lower().startswith("http:"):
        advice = f"if it serves TLS, use https:{url[len('http:') :]}"
    return UnreachableError(f"no answer from the daemon at {url} ({error}); {advice}")


def board_path(board: Json, *segments: str) -> str:
    return "/".join(["/boards", board["id"], *(quote(each, safe="") for each in segments)])


def is_all(wanted: str | None) -> bool:
    return (wanted or "").lower() == "all"


def pause(seconds: float) -> bool:
    time.sleep(seconds)
    return False


def _to_stderr(line: str) -> None:
    typer.echo(f"sxmctl: {line}", err=True)


class Api:
    def __init__(self, url: str, token: str | None = None, ca: Path | None = None) -> None:
        self._url = url if "://" in url else f"http://{url}"
        base = _parse(self._url)
        is_secure = base.scheme == "https"
        self._service = service_folder_at(base.host, base.port or (443 if is_secure else 80))
        if not token and (text := os.environ.get("SXMCTL_TOKEN")):
            token = clean_token(text, "SXMCTL_TOKEN")
        # The user's own may be left from a demo, so the service's is tried when that is refused.
        self._spare_token = strongest_token(self._service) if self._service and not token else None
        token = token or strongest_token(state_folder())
        trusted = is_secure and (ca or os.environ.get("SXMCTL_CA"))
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=_TIMEOUT,
            # Plain HTTP is spared the time that loading the public authorities takes.
            # Not the environment's proxies: they would get the token, and cannot reach us.
            transport=httpx.HTTPTransport(verify=trusting(Path(trusted)) if trusted else is_secure),
        )

    def _request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **arguments)
        except httpx.RequestError as error:
            raise _failure(self._url, error) from None
        if response.status_code in (401, 403) and self._spare_token:
            self._http.headers["Authorization"] = f"Bearer {self._spare_token}"
            self._spare_token = None
            return self._request(method, path, **arguments)
        return response

    def _refusal(self, response: httpx.Response, detail: str) -> SxmError:
        if response.status_code != 401:
            return (BadInputError if response.status_code in _BAD_INPUT else SxmError)(detail)
        advice = (
            f"for this machine's service: export SXMCTL_TOKEN=$(sudo cat {self._service}/token)"
            if self._service
            else "set SXMCTL_STATE to that folder, or SXMCTL_TOKEN to the token; "
            f"a service's folder is {SERVICE_STATE}"
        )
        return SxmError(f"{detail}\n{advice}")

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        response = self._request(method, path, **arguments)
        with contextlib.suppress(ValueError, KeyError, TypeError):
            document = response.json()
            if response.is_success:
                return document
            if document["detail"] != "Not Found":  # ours say what was not found
                raise self._refusal(response, document["detail"])
        raise SxmError(
            f"{self._url} is not an sxmctl daemon (HTTP {response.status_code}), "
            "or is an older one that needs a restart"
        )

    def polling(
        self,
        read: Callable[[], Result],
        period_s: float,
        wait: Callable[[float], bool] = pause,
        tell: Callable[[str], None] = _to_stderr,
    ) -> Iterator[Result]:
        """Until `wait` returns true. Only the first read raises; a later failure is told once."""
        yield read()
        told = None
        while not wait(period_s):
            try:
                result = read()
            except SxmError as error:  # a daemon that restarts may not have found the board yet
                gone = isinstance(error, UnreachableError)
                cause = f"no answer from the daemon at {self._url}" if gone else str(error)
                if cause != told:
                    tell(f"{cause}; still trying")
                told = cause
            else:
                told = None
                yield result

    def boards(self, wanted: str | None, *, all_by_default: bool = False) -> list[Json]:
        boards: list[Json] = self.call("GET", "/boards")
        if not boards:
            raise BoardAwayError(self.why_no_board())
        if is_all(wanted) or (wanted is None and all_by_default):
            return boards
        if wanted is None and boards[1:] and (lost := [b for b in boards if not b["connected"]]):
            names = ", ".join(each["name"] for each in boards)
            raise BadInputError(
                f"there are several boards; name one with --board: {names}\n"
                f"{lost[0]['name']} is lost; {how_to_forget(lost[0]['id'])}"
            )
        chosen = pick_board({each["id"]: each["name"] for each in boards}, wanted, "--board")
        return [board for board in boards if board["id"] == chosen]

    def one_board(self, wanted: str | None) -> Json:
        awaited = self.awaited_ports() if is_all(wanted) else []
        first, *others = self.boards(wanted)
        if others or any(port["device"] != first["device"] for port in awaited):
            raise BadInputError("this command takes one board; name it with --board")
        return first

    def awaited_ports(self) -> list[Json]:
        """The ports where a board is expected, and none answers."""
        return [port for port in self.call("GET", "/ports") if port.get("awaited")]

    def port_problems(self) -> list[str]:
        ports = self.call("GET", "/ports")
        return [f"{port['device']}: {port['problem']}" for port in ports if port["problem"]]

    def why_no_board(self) -> str:
        advice = "plug in a Pico that runs sxmctl, or give `serve` its --device"
        return "no board yet; " + ("; ".join(self.port_problems()) or advice)
