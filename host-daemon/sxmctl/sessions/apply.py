"""Stores a board file on the MCU, and waits for the restart that puts it to use."""

import contextlib
import time

from sxmctl.boardfile.compiled import compile_board, power_wiring, to_document
from sxmctl.boardfile.model import BoardFile
from sxmctl.errors import BoardAwayError, ConflictError
from sxmctl.sessions.connection import Connection

_RESTART_TIMEOUT_S = 20.0


def apply_board_file(connection: Connection, file: BoardFile, force: bool) -> None:
    board, document = connection.board, to_document(file)
    before = board.snapshot
    current = before.identity.document
    if document == current:
        return
    may_be_on = before.status.state.power not in ("off", "unmanaged")
    if current and may_be_on and power_wiring(current) != power_wiring(document) and not force:
        raise ConflictError(
            "this file changes the power wiring or what is fitted, and the GPUs may be running; "
            "use --force to apply it anyway"
        )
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
