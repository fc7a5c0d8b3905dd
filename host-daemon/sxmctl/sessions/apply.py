"""Sends a board file to the MCU, and waits until it has passed its trial or failed it."""

from sxmctl.boardfile.compiled import (
    Document,
    compile_board,
    cutting_pins,
    fan_wiring,
    power_wiring,
    to_document,
    watched_sensors,
)
from sxmctl.boardfile.compiler import compile_plan
from sxmctl.boardfile.model import BoardFile
from sxmctl.errors import ConflictError
from sxmctl.sessions.connection import Connection
from sxmctl.sessions.operation_lock import OperationLock, Unfinished
from sxmctl.sessions.restart import run_trial
from sxmctl.state.fleet import BoardState


def _hazard(board: BoardState, new: Document) -> str | None:
    view, old = board.view(), board.snapshot.identity.document
    if old is None or view.power == "off":
        return None
    if view.power_control and view.power != "unknown" and not view.power_control.may_be_live:
        return None
    moved = power_wiring(old) != power_wiring(new) or not cutting_pins(old) <= cutting_pins(new)
    if view.power != "unmanaged" and moved:
        return "changes the power wiring or what is fitted, and the GPUs may be running"
    for name, _, _ in sorted(fan_wiring(old) - fan_wiring(new)):
        if name in new["fans"] and new["fans"][name]["fitted"]:
            return f"changes {name}'s pin or sense, and the GPUs may be running"
    senses = {pin: inverted for _, pin, inverted in fan_wiring(old)}
    for name, pin, inverted in sorted(fan_wiring(new)):
        if senses.get(pin, inverted) != inverted:
            return f"drives {pin} with the other sense, for {name}, and the GPUs may be running"
    still_watched = {sensor.partition(".")[0] for sensor in watched_sensors(new)}
    for sensor in sorted(watched_sensors(old)):
        part = sensor.partition(".")[0]
        if part not in still_watched and view.sensors[sensor].value is not None:
            return f"stops cooling {part}, whose sensor answers: it may be running"
    return None


def apply_board_file(
    connection: Connection, operation_lock: OperationLock, file: BoardFile, force: bool
) -> None:
    board, document = connection.board, to_document(file)

    def store() -> None:
        with connection.command() as client:
            client.store_board(compile_board(file), compile_plan(file), watched=True, force=force)

    with operation_lock.hold(board, "trying a board file", forcible=list(Unfinished), force=force):
        if document == board.snapshot.identity.document:
            return
        if not force and (hazard := _hazard(board, document)):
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
