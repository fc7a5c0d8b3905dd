"""HTTP to the daemon: its address, TLS, the token, and failures as SxmError."""

import contextlib
import os
import sys
import threading
from pathlib import Path
from typing import Any

import httpx

from sxmctl.errors import NO_ROUTE, BadInputError, SxmError
from sxmctl.storage import SERVICE_STATE, state_folder
from sxmctl.tls import handshake_problem, trusting
from sxmctl.tokens import clean_token, service_folder_at, strongest_token

_TIMEOUT = httpx.Timeout(30, connect=3)
_TELL_A_PERSON_AFTER_S = 3.0
_TELL_AFTER_S = 12.0  # a script's log should not hear of the daemon's ordinary waits
_BAD_INPUT = (404, 413, 422)


class UnreachableError(SxmError):
    """No daemon answers at the URL."""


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
    if isinstance(error, httpx.ReadTimeout):
        is_change = error.request.method != "GET"
        doubt = "; the command may still be carried out, so see `sxmctl status`" * is_change
        advice = "if it stays silent, restart it. A Pico protects its GPUs without it"
        return UnreachableError(f"no answer from the daemon at {url} in time{doubt}; {advice}")
    advice = "start `sxmctl serve` or `sxmctl demo`, or set --url"
    hung_up = isinstance(error, httpx.RemoteProtocolError | httpx.ReadError)
    if hung_up and url.lower().startswith("http:"):
        advice = f"if it serves TLS, use https:{url[len('http:') :]}"
    return UnreachableError(f"no answer from the daemon at {url} ({error}); {advice}")


class Transport:
    def __init__(self, url: str, token: str | None = None, ca: Path | None = None) -> None:
        self.url = url if "://" in url else f"http://{url}"
        base = _parse(self.url)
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

    def close(self) -> None:
        self._http.close()

    def _tell_of_the_wait(self) -> None:
        sys.stderr.write(f"sxmctl: still waiting for the daemon at {self.url}\n")

    def _request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        after_s = _TELL_A_PERSON_AFTER_S if sys.stderr.isatty() else _TELL_AFTER_S
        notice = threading.Timer(after_s, self._tell_of_the_wait)
        notice.start()
        try:
            response = self._http.request(method, path, **arguments)
        except httpx.RequestError as error:
            raise _failure(self.url, error) from None
        finally:
            notice.cancel()
        if response.status_code in (401, 403) and self._spare_token:
            self._http.headers["Authorization"] = f"Bearer {self._spare_token}"
            self._spare_token = None
            return self._request(method, path, **arguments)
        return response

    def _refusal(self, response: httpx.Response, document: dict[str, Any]) -> SxmError:
        detail = document["detail"]
        if response.status_code != 401:
            kind = BadInputError if response.status_code in _BAD_INPUT else SxmError
            return kind(detail, code=document.get("code"), force=document.get("force", False))
        advice = (
            f"for this machine's service: export SXMCTL_TOKEN=$(sudo cat {self._service}/token)"
            if self._service
            else "set SXMCTL_STATE to that folder, or SXMCTL_TOKEN to the token; "
            f"a service's folder is {SERVICE_STATE}"
        )
        return SxmError(f"{detail}\n{advice}")

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        """Returns the answer's JSON. The keyword arguments are those of httpx."""
        response = self._request(method, path, **arguments)
        with contextlib.suppress(ValueError, KeyError, TypeError):
            document = response.json()
            if response.is_success:
                return document
            if response.status_code != 404 or document["code"] != NO_ROUTE:
                raise self._refusal(response, document)
        raise SxmError(
            f"{self.url} is not an sxmctl daemon (HTTP {response.status_code}), "
            "or is an older one that needs a restart"
        )
