"""Server-sent events. Each client reads at its own pace, so a slow one holds up nobody."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from sxmctl.api.boards import ShownBoard
from sxmctl.api.context import PREFIX, Context, Daemon, errors
from sxmctl.errors import ConflictError
from sxmctl.state.fleet import Shown

router = APIRouter(prefix=PREFIX)

MAX_CLIENTS = 64
_BOARD_EVERY_S = 1.0
# Without the second, nginx holds an event back until more has filled its buffer.
_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


async def _messages(daemon: Context, board: Shown, last_id: int) -> AsyncIterator[str]:
    log, news, board_due = board.timeline.log, asyncio.Event(), 0.0
    with log.telling(functools.partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)):
        while not daemon.closing.is_set() and not board.forgotten:
            news.clear()
            if log.last_id > last_id:
                for event in log.after(last_id):
                    last_id = event.id
                    yield f"event: event\nid: {event.id}\ndata: {event.model_dump_json()}\n\n"
            if time.monotonic() >= board_due:
                board_due = time.monotonic() + _BOARD_EVERY_S
                yield f"event: board\ndata: {board.view().model_dump_json()}\n\n"
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(board_due - time.monotonic()):
                    await news.wait()


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Counted here, with no wait after the check, so that a burst cannot all slip past it."""
        daemon: Context = scope["app"].state.context
        if daemon.stream_clients >= MAX_CLIENTS:
            raise ConflictError(f"{MAX_CLIENTS} streams are open already; close one")
        daemon.stream_clients += 1
        try:
            await super().__call__(scope, receive, send)
        finally:
            daemon.stream_clients -= 1


@router.get(
    "/boards/{id}/stream",
    response_class=EventStream,
    responses={
        status: {"description": "Error", "content": {"application/json": {}}}
        for status in errors(404, 409, 422)
    },
)
async def stream(
    daemon: Daemon, board: ShownBoard, last_event_id: Annotated[int | None, Header(ge=0)] = None
) -> EventStream:
    """A `board` message each second, and an `event` message for each new event."""
    newest = board.timeline.log.last_id
    start = newest if last_event_id is None else min(last_event_id, newest)
    return EventStream(_messages(daemon, board, start), headers=_HEADERS)
