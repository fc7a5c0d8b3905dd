"""Sends new firmware to a board, in a thread of its own, between that board's other commands."""

import contextlib
import hashlib
import threading
import time
from collections.abc import Callable

from sxmctl.errors import BoardAwayError, ConflictError, SxmError
from sxmctl.flashing import archive
from sxmctl.flashing.bundle import Files
from sxmctl.link.client import Client
from sxmctl.link.replies import Severity
from sxmctl.sessions.connection import Connection
from sxmctl.sessions.operation_lock import OperationLock
from sxmctl.sessions.restart import run_trial
from sxmctl.state import views
from sxmproto.messages import MAX_UPLOAD_CHUNK

_PIECES_A_TURN = 4
_PAUSE_S = 0.01  # lets a waiting command, such as the feed, have the link
_BUSY_PAUSE_S = 0.1
_PATIENCE_S = 300.0  # writing 4 KiB to the switch's EEPROM is the longest thing to wait for


class _Update:
    def __init__(self, connection: Connection, stream: bytes) -> None:
        self._connection = connection
        self._board = connection.board
        self._identity = self._board.snapshot.identity
        self._stream = stream
        self._sent = 0
        self.view = views.Update(state="uploading", progress=0, reason=None)

    def run(self, cleanup: contextlib.ExitStack) -> None:
        try:
            with cleanup:
                outcome, reason = self._upload_and_try()
        except SxmError as error:
            outcome, reason = "failed", str(error)
        if outcome != "rolled-back":  # the board reports that itself
            version = self._board.snapshot.identity.hello.version
            message = f"the update failed: {reason}" if reason else f"updated to {version}"
            severity: Severity = "warning" if reason else "info"
            self._board.timeline.log.add("board", "firmware-update", severity, message)
        self.view.reason, self.view.state = reason, outcome

    def _upload_and_try(self) -> tuple[views.UpdateState, str | None]:
        try:
            while self._sent < len(self._stream):
                self._insist(self._send_pieces)
                self.view.progress = 100 * self._sent // len(self._stream)
                time.sleep(_PAUSE_S)
        except BoardAwayError:
            raise BoardAwayError("the board went away, and keeps its old firmware") from None
        self.view.state = "trying"
        failed = run_trial(
            self._board,
            "new firmware",
            lambda: self._insist(lambda client: client.restart("update")),
        )
        if self._board.snapshot.identity.hello.slot != self._identity.hello.slot:
            return "done", None
        if failed:
            return "rolled-back", failed.reason
        return "failed", "the board restarted too early, and keeps its old firmware"

    def _send_pieces(self, client: Client) -> None:
        for _ in range(_PIECES_A_TURN):
            if piece := self._stream[self._sent : self._sent + MAX_UPLOAD_CHUNK]:
                client.send_update_piece(self._sent, piece)
                self._sent += len(piece)

    def _insist(self, command: Callable[[Client], None]) -> None:
        deadline = time.monotonic() + _PATIENCE_S * self._identity.slowdown
        while True:
            try:
                with self._connection.command() as client:
                    return command(client)
            except ConflictError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(_BUSY_PAUSE_S * self._identity.slowdown)


def _plan_for(source: bytes) -> Files:
    """The new slot needs the stored board file compiled. One that is damaged stays as it is."""
    from sxmctl.boardfile.compiler import plan_files

    with contextlib.suppress(ValueError):
        return plan_files(source)
    return {}


def start_update(connection: Connection, operation_lock: OperationLock, files: Files) -> None:
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(operation_lock.hold(connection.board, "updating its firmware"))
        with connection.command() as client:
            stream = archive.to_stream(files | _plan_for(client.read_board_source()))
            client.begin_update(len(stream), hashlib.sha256(stream).hexdigest())
        update = _Update(connection, stream)
        connection.board.update = update.view
        threading.Thread(target=update.run, args=(cleanup.pop_all(),), daemon=True).start()
