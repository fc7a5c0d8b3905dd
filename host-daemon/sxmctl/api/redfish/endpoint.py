"""Serves one URI. Plain Starlette routes stay out of OpenAPI, and cost little to build."""

import codecs
from collections.abc import Awaitable, Callable

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from sxmctl.api.context import Context
from sxmctl.api.redfish.replies import HEADERS, RedfishError
from sxmctl.api.redfish.schemas import Json, json_schema_url
from sxmctl.errors import NotFoundError, SxmError
from sxmctl.state.fleet import Shown

Reader = Callable[[Request], Json | Response]
Writer = Callable[[Request], Awaitable[Response]]


def daemon_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


def board_of(request: Request) -> Shown:
    return daemon_of(request).fleet.find_shown(request.path_params["board"])


def board_ids(request: Request) -> list[str]:
    return [board.id for board in daemon_of(request).fleet.shown()]


def manager_ids(request: Request) -> list[str]:
    """Beside a Pico, `host` has no Manager: tools such as rf_logs.py then still find only one."""
    return [board.id for board in daemon_of(request).fleet.primary()]


def system_ids(request: Request) -> list[str]:
    """The Picos' boards, or else `host`: sushy and Ansible need no id if they find only one."""
    fleet = daemon_of(request).fleet
    hosts = [board for board in fleet.shown() if board is fleet.host]
    return [board.id for board in fleet.picos() or hosts]


async def body_of(request: Request) -> Json:
    try:
        body = from_json((await request.body()).removeprefix(codecs.BOM_UTF8) or b"{}")
    except ValueError as error:
        raise RedfishError(400, f"the body is not valid JSON: {error}", "MalformedJSON") from None
    if not isinstance(body, dict):
        raise RedfishError(400, "the body must be a JSON object", "MalformedJSON")
    return body


def _as_response(payload: Json | Response) -> Response:
    if isinstance(payload, Response):
        return payload
    if "@odata.type" not in payload:
        return JSONResponse(payload)
    return JSONResponse(payload, headers={"Link": f"<{json_schema_url(payload)}>; rel=describedby"})


class _Endpoint:
    def __init__(
        self, read: Reader | None, writes: dict[str, Writer], queries: tuple[str, ...]
    ) -> None:
        self._read, self._writes, self._queries = read, writes, queries
        self._allowed = ", ".join([*(("GET", "HEAD") if read else ()), *writes])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._answer(Request(scope, receive))
        except RedfishError as error:
            response = error.response()
        except NotFoundError as error:
            uri = scope["path"][:200]
            response = RedfishError(404, str(error), "ResourceMissingAtURI", uri).response()
        except SxmError as error:
            response = RedfishError(error.http_status, str(error)).response()
        except HTTPException as error:  # AccessControl's limit on a body of unstated length
            response = RedfishError(error.status_code, error.detail).response()
        response.headers.update(HEADERS)
        if self._allowed:
            response.headers["Allow"] = self._allowed
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        if not self._allowed:
            raise NotFoundError("there is no such resource; follow the links from /redfish/v1")
        for name in request.query_params:
            # To ignore one would pass off the whole resource as the part that was asked for.
            if name.startswith("$") and name not in self._queries:
                raise RedfishError(501, f"{name[:32]} is not supported here; leave it out")
        if request.method == "GET" and self._read:
            return _as_response(self._read(request))
        if write := self._writes.get(request.method):
            return await write(request)
        raise RedfishError(405, f"this resource takes only {self._allowed}")


def route(
    uri: str, read: Reader | None = None, queries: tuple[str, ...] = (), **writes: Writer
) -> Route:
    """`writes` are by method. A route with no method at all answers 404."""
    return Route(uri, _Endpoint(read, writes, queries))
