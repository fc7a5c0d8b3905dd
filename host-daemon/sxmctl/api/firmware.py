"""Routes that update a board's firmware, or restart it into the REPL or the bootloader."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from sxmctl.api import bodies
from sxmctl.api.context import PREFIX, WRITES, Daemon, TheBoard, errors
from sxmctl.errors import BoardAwayError, SxmError
from sxmctl.flashing import archive, bundle
from sxmctl.sessions.operation_lock import Unfinished
from sxmctl.sessions.update import start_update
from sxmctl.state import views
from sxmctl.state.firmware import FirmwareStatus
from sxmctl.state.fleet import BoardState

reads = APIRouter(prefix=PREFIX)
writes = APIRouter(prefix=PREFIX, **WRITES)

_ZIP = {"application/zip": {"schema": {"type": "string", "format": "binary"}}}
_BUILD = bundle.build_id()  # taken at the start, since an upgrade replaces a daemon's files


def _status(board: BoardState) -> FirmwareStatus:
    update = board.update and board.update.model_copy()  # first: what follows is then as fresh
    snapshot = board.snapshot
    boot = snapshot.status.state.boot
    failed = boot.failed and ": ".join(boot.failed[:2])
    facts = dict(snapshot.identity.hello, on_trial=boot.trial, rolled_back=failed, update=update)
    return FirmwareStatus.model_validate(facts | {"daemon_build": _BUILD})


@reads.get("/boards/{id}/firmware", responses=errors(404, 422))
async def get_firmware(board: TheBoard) -> FirmwareStatus:
    """As last heard, so that an update can be followed across its restart."""
    return _status(board)


@writes.put(
    "/boards/{id}/firmware",
    status_code=202,
    openapi_extra={"requestBody": {"required": True, "content": _ZIP}},
)
async def update_firmware(daemon: Daemon, board: TheBoard, request: Request) -> FirmwareStatus:
    """Starts an update, from a zip file of the packages sxmfw and sxmproto.

    The daemon adds the plan that it compiles from the board's stored board file.
    """
    files = await run_in_threadpool(archive.unpack, await request.body())
    connection = daemon.supervisor.connection(board)
    await run_in_threadpool(start_update, connection, daemon.supervisor.operation_lock, files)
    return _status(board)


@writes.post("/boards/{id}/restart")
def restart(daemon: Daemon, board: TheBoard, body: bodies.Restart) -> views.Board:
    """The firmware stops: the fans run at full speed, and nothing watches the GPUs."""
    released_ports, device = daemon.supervisor.released_ports, board.snapshot.identity.device
    connection, answered = daemon.supervisor.connection(board), False
    with daemon.supervisor.operation_lock.hold(board, "restarting", despite=list(Unfinished)):
        if body.into == "repl":
            released_ports.release(device)
        try:
            with connection.command() as client:
                client.restart(body.into, body.force)
                answered = True
        except SxmError as error:
            if not (answered and isinstance(error, BoardAwayError)):
                released_ports.cancel(device)
                raise
    board.timeline.log.add("board", "firmware-stopped", "warning", f"sent to its {body.into}")
    return board.view()
