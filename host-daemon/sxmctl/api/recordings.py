"""The flight recorder, from the daemon's copies."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool

from sxmctl.api.context import PREFIX, AnyBoard, Daemon, Known, errors
from sxmctl.errors import NotFoundError
from sxmctl.history.records import EVENTS_STORED
from sxmctl.state import views
from sxmctl.state.explanation import Explanation, explain
from sxmctl.state.fleet import BoardState
from sxmctl.state.recordings import Copy, Heading, Recording

router = APIRouter(prefix=PREFIX, responses=errors(404, 422))

_COPY_TIMEOUT_S = 20.0


async def _copied(known: Known) -> list[Copy]:
    """Waits for any that is still on its way, as just after a fault."""
    board, cache = known.state, known.timeline.recordings
    deadline = time.monotonic() + _COPY_TIMEOUT_S
    while isinstance(board, BoardState) and board.connected and time.monotonic() < deadline:
        state = board.snapshot.status.state
        if not state.recording and cache.has_all(state.recordings):
            break
        await asyncio.sleep(0.05)
    return cache.newest_first


@router.get("/boards/{id}/recordings")
async def list_recordings(board: AnyBoard) -> list[Heading]:
    """Newest first."""
    return [copy.heading for copy in await _copied(board)]


@router.get("/boards/{id}/recordings/{number}")
async def get_recording(
    board: AnyBoard,
    number: int,
    boot_id: Annotated[str | None, Query(description="If a new flash has reused numbers")] = None,
) -> Recording:
    for copy in await _copied(board):
        if copy.heading.id == number and boot_id in (None, copy.heading.boot_id):
            return copy.decode()
    raise NotFoundError(f"{board.name} has no recording {number}")


async def _older_events(daemon: Daemon, board: Known, wanted: int | None) -> list[views.Event]:
    """Oldest first, those that only the database has, if the wanted one is among them."""
    recent = board.timeline.log.after(0)
    if wanted is None or not recent or wanted >= recent[0].id:
        return []
    stored = await run_in_threadpool(daemon.archive.events, board.id, EVENTS_STORED, recent[0].id)
    return stored[::-1]


@router.get("/boards/{id}/explanation", responses=errors(409))
async def get_explanation(
    daemon: Daemon,
    board: AnyBoard,
    event: Annotated[int | None, Query(description="By default the worst or last fault")] = None,
) -> Explanation:
    await _copied(board)
    older = await _older_events(daemon, board, event)
    return explain(board.timeline, board.state.view().faults if board.state else [], event, older)
