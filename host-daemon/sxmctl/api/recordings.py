"""The flight recorder, from the daemon's copies."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Query

from sxmctl.api.context import TheBoard, errors
from sxmctl.errors import NotFoundError
from sxmctl.state.explanation import Explanation, explain
from sxmctl.state.fleet import BoardState
from sxmctl.state.recordings import Heading, Recording

router = APIRouter(responses=errors(404, 422))

_COPY_TIMEOUT_S = 20.0


async def _copied(board: BoardState) -> list[Recording]:
    """Waits for any that is still on its way, as just after a fault."""
    shelf, deadline = board.journal.recordings, time.monotonic() + _COPY_TIMEOUT_S
    while board.connected and time.monotonic() < deadline:
        state = board.snapshot.status.state
        if not state.recording and shelf.has_all(state.recordings):
            break
        await asyncio.sleep(0.05)
    return shelf.newest_first()


@router.get("/boards/{id}/recordings")
async def list_recordings(board: TheBoard) -> list[Heading]:
    """Newest first."""
    return list(await _copied(board))


@router.get("/boards/{id}/recordings/{number}")
async def get_recording(board: TheBoard, number: int) -> Recording:
    for recording in await _copied(board):
        if recording.id == number:
            return recording
    raise NotFoundError(f"{board.name} has no recording {number}")


@router.get("/boards/{id}/explanation")
async def get_explanation(
    board: TheBoard,
    event: Annotated[int | None, Query(description="By default the worst or last fault")] = None,
) -> Explanation:
    await _copied(board)
    return explain(board.journal, board.view().faults, event)
