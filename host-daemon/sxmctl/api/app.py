"""Puts the routes together, and gives every error the same form."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sxmctl.api import (
    boards,
    changes,
    curves,
    dashboard,
    error_replies,
    feed,
    firmware,
    governor,
    history,
    jobs,
    log,
    metrics,
    notifications,
    power,
    recordings,
    setup,
    stream,
    switch,
)
from sxmctl.api.context import Context
from sxmctl.api.redfish import service as redfish
from sxmctl.errors import BadInputError, SxmError
from sxmctl.wording import validation_message


class _HeadSentError(Exception):
    """Stops a route before its body, which for a stream has no end."""


def _answering_head(app: ASGIApp) -> ASGIApp:
    async def answer(request: Scope, receive: Receive, send: Send) -> None:
        async def send_head(start: Message) -> None:
            await send(start)
            await send({"type": "http.response.body"})
            raise _HeadSentError

        if request.get("method") != "HEAD":
            await app(request, receive, send)
            return
        try:
            await app({**request, "method": "GET"}, receive, send_head)
        except* _HeadSentError:
            pass

    return answer


def create_app(context: Context) -> FastAPI:
    # No /docs: that page loads its scripts from a CDN.
    app = FastAPI(title="sxmctl", version=version("sxmctl"), docs_url=None, redoc_url=None)
    app.state.context = context
    app.state.setup = None  # until it is first asked for
    routers = [
        each.router for each in (boards, curves, stream, history, recordings, changes, power)
    ]
    routers += [
        router
        for each in (jobs, switch, firmware, feed, governor, notifications, setup)
        for router in (each.reads, each.writes)
    ]
    # `include_router` would build each route a second time, which costs memory.
    for router in (*routers, log.writes, metrics.router):
        app.router.routes += router.routes
    app.router.routes += redfish.routes
    app.include_router(dashboard.router)
    app.add_middleware(_answering_head)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        """The daemon is up, with or without boards."""
        return {"status": "ok"}

    @app.exception_handler(SxmError)
    async def refuse(request: Request, error: SxmError) -> JSONResponse:
        return error_replies.of_error(error)

    @app.exception_handler(HTTPException)
    async def refuse_unrouted(request: Request, error: HTTPException) -> JSONResponse:
        return error_replies.of_status(error.status_code, error.detail, error.headers)

    @app.exception_handler(400)
    async def refuse_unparsable(request: Request, error: HTTPException) -> JSONResponse:
        return error_replies.of_error(BadInputError("the body is not usable JSON"))

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            detail = f"the body is not valid JSON: {first['ctx']['error']}"
        else:
            where = ".".join(map(str, first["loc"][1:] or first["loc"]))[:80]
            detail = f"{where}: {validation_message(first)}"
        return error_replies.of_error(BadInputError(detail))

    return app
