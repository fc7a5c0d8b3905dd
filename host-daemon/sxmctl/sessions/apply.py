"""Stores a board file on the MCU, and waits for the restart that puts it to use."""

import contextlib
import time

from sxmctl.boardfile.compiled import (
    Document,
    compile_board,
    cutting_pins,
    power_wiring,
    to_document,
    watched_sensors,
)
from sxmctl.boardfile.model import BoardFile
from sxmctl.errors import BoardAwayError, ConflictError
from sxmctl.sessions.connection import Connection
from sxmctl.state.fleet import BoardState

_RESTART_TIMEOUT_S = 20.0


def _hazard(board: BoardState, new: Document) -> str | None:
    view, old = board.view(), board.snapshot.identity.document
    if old is None or view.power == "off":
        return None
    if (
        view.power_control
        and view.power != "unknown"
        and not any(view.power_control.steps.values())
    ):
        return None
    moved = power_wiring(old) != power_wiring(new) or not cutting_pins(old) <= cutting_pins(new)
    if view.power != "unmanaged" and moved:
        return "changes the power wiring or what is fitted, and the GPUs may be running"
    still_watched = {sensor.partition(".")[0] for sensor in watched_sensors(new)}
    for sensor in sorted(watched_sensors(old)):
        part = sensor.partition(".")[0]
        if part not in still_watched and view.sensors[sensor].value is not None:
            return f"stops cooling {part}, whose sensor answers: it may be running"
    return None


def apply_board_file(connection: Connection, file: BoardFile, force: bool) -> None:
    board, document = connection.board, to_document(file)
    before = board.snapshot
    if document == before.identity.document:
        return
    if not force and (hazard := _hazard(board, document)):
        raise ConflictError(f"this file {hazard}; use --force to apply it anyway")
    deadline = time.monotonic() + _RESTART_TIMEOUT_S
    with board.journal.expecting_restart():
        # The restart can swallow the reply; what the next boot runs is the real answer.
        with contextlib.suppress(BoardAwayError), connection.command() as client:
            client.store_board(compile_board(file))
        while board.snapshot.identity.hello.boot_id == before.identity.hello.boot_id:
            if time.monotonic() > deadline:
                raise BoardAwayError("the board has not restarted; check it, then apply again")
            time.sleep(0.05)
    if board.snapshot.identity.document != document:
        causes = "".join(f"; {fault.message}" for fault in board.snapshot.status.faults)
        raise ConflictError(f"the board restarted, but is not using the file{causes}")
