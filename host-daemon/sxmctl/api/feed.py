"""GPU readings from the host, passed on to the boards that cool those GPUs."""

from collections import defaultdict

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sxmctl.api import bodies
from sxmctl.api.context import WRITES, Daemon
from sxmctl.errors import BadInputError, SxmError
from sxmctl.selection import pick_board, pick_name
from sxmctl.state.fleet import BoardState
from sxmproto.messages import FEED_QUANTITIES
from sxmproto.telemetry import to_milli

router = APIRouter(**WRITES)


class FeedReply(BaseModel):
    accepted: int
    ignored: list[str] = Field(description="Why each of the other entries was not used")


def _fed_part(board: BoardState, name: str | None) -> str:
    if name is None:
        raise BadInputError("an entry needs a `part`, such as gpu0; a `uuid` is not enough")
    channels = board.snapshot.identity.description.channels
    parts = {sensor.partition(".")[0] for sensor, source in channels if source == "host"}
    return pick_name("part with a `host` chip", name, parts)


@router.put("/feed")
def feed(daemon: Daemon, body: bodies.Feed) -> FeedReply:
    """Send it about once a second: the values expire after 4 s."""
    names = {board.id: board.name for board in daemon.fleet.boards()}
    by_board: dict[str, dict[str, list[int | None]]] = defaultdict(dict)
    # One bad entry or absent board must not starve the other GPUs of their readings.
    accepted, failures = 0, []
    for gpu in body.gpus:
        try:
            board_id = pick_board(names, gpu.board, "`board`")
            part = _fed_part(daemon.fleet.find(board_id), gpu.part)
        except SxmError as error:
            failures.append(error)
            continue
        if part in by_board[board_id]:  # no way to tell which of them is right
            raise BadInputError(f"{part} is listed twice")
        values = (getattr(gpu, quantity) for quantity in FEED_QUANTITIES)
        by_board[board_id][part] = [None if value is None else to_milli(value) for value in values]
    for board_id, gpus in by_board.items():
        try:
            with daemon.supervisor.connection(daemon.fleet.find(board_id)).command() as client:
                client.feed(gpus)
            accepted += len(gpus)
        except SxmError as error:
            failures.append(error)
    if failures and not accepted:
        raise failures[0]
    return FeedReply(accepted=accepted, ignored=[str(error) for error in failures])
