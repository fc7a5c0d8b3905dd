"""Stores one board's proposal: its board file and its bindings together, or neither."""

from sxmctl.boardfile.compiled import to_document
from sxmctl.errors import BoardAwayError, ConflictError, SxmError
from sxmctl.gpus.service import GpuService
from sxmctl.sessions.apply import apply_board_file
from sxmctl.sessions.operation_lock import OperationLock
from sxmctl.setup.proposal import Proposal


def _apply(proposal: Proposal, service: GpuService, lock: OperationLock) -> None:
    """Forces what `board apply` refuses under running GPUs, since setup has just measured it."""
    connection = service.connect(proposal.board.board)
    try:
        apply_board_file(connection, lock, proposal.file, force=False)
    except ConflictError as error:
        if error.code != "gpus-may-be-running":
            raise
        apply_board_file(connection, lock, proposal.file, force=True)


def store(proposal: Proposal, service: GpuService, lock: OperationLock) -> str | None:
    """Returns a note if only the calibration could not be stored, which the fans can do without."""
    board = proposal.board.board
    with service.lock:
        service.bindings.propose(board.id, to_document(proposal.file), proposal.bindings())
    try:
        _apply(proposal, service, lock)
    except BoardAwayError:
        raise  # the file may have passed, and then its bindings follow when the board is back
    except SxmError:
        with service.lock:
            service.bindings.withdraw(board.id)
        raise
    finally:
        with service.lock:
            service.registry.refresh_bindings()
    try:
        with service.connect(board).command() as client:
            client.store_calibration(proposal.fans.learned)
    except SxmError as error:
        return f"the fans' ranges were not stored ({error}); run `sxmctl fan calibrate`"
    return None
