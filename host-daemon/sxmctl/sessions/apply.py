"""Sends a board file to the MCU, and waits until it has passed its trial or failed it."""

import contextlib

from sxmctl.boardfile.changes import added_hazard, cooling_hazard, power_hazard, sense_hazard
from sxmctl.boardfile.compiled import compile_board, to_document
from sxmctl.boardfile.model import BoardFile
from sxmctl.errors import ConflictError
from sxmctl.sessions.connection import Connection
from sxmctl.sessions.operation_lock import OperationLock, Unfinished
from sxmctl.sessions.restart import run_trial
from sxmctl.state.fleet import BoardState


def _hazard(board: BoardState, new: BoardFile) -> str | None:
    with contextlib.suppress(ConflictError):  # an unreadable file is judged below
        old = board.snapshot.identity.board_file
        if hazard := (old and sense_hazard(old, new)) or added_hazard(old, new):
            return hazard
    view = board.view()
    if view.power_control and view.power_control.relay == "open":
        return None  # the firmware refuses the restart itself, with the better reason
    if view.power == "off":
        return None
    if view.power_control and view.power != "unknown" and not view.power_control.may_be_live:
        return None
    try:
        old = board.snapshot.identity.board_file
    except ConflictError:
        return "replaces one that this sxmctl cannot read, and the GPUs may be running"
    if old is None:
        return None
    if view.power != "unmanaged" and (hazard := power_hazard(old, new)):
        return hazard
    answering = [name for name, sensor in view.sensors.items() if sensor.value is not None]
    return cooling_hazard(old, new, answering)


def apply_board_file(
    connection: Connection, operation_lock: OperationLock, file: BoardFile, force: bool
) -> None:
    from sxmctl.boardfile.compiler import compile_plan  # most runs of the daemon never need it

    board, document = connection.board, to_document(file)

    def store() -> None:
        with connection.command() as client:
            client.store_board(compile_board(file), compile_plan(file), watched=True, force=force)

    with operation_lock.hold(board, "trying a board file", forcible=list(Unfinished), force=force):
        if document == board.snapshot.identity.document:
            return
        if not force and (hazard := _hazard(board, file)):
            text = f"this file {hazard}; use --force to apply it anyway"
            raise ConflictError(text, code="gpus-may-be-running", force=True)
        failed = run_trial(board, "a new board file", store)
    if failed:
        reason, advice = failed.reason, "; --force applies it anyway" * failed.forcible
        text = f"the board tried the file, and went back to its own: {reason}{advice}"
        raise ConflictError(text, code="rolled-back", force=failed.forcible)
    if board.snapshot.identity.document != document:
        causes = "".join(f"; {fault.message}" for fault in board.snapshot.status.faults)
        raise ConflictError(f"the board restarted, but is not using the file{causes}")
