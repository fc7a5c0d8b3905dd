"""The PCIe switch. Reading its EEPROM uses the link, so that is a POST and needs the token."""

import contextlib
from collections.abc import Iterator

from fastapi import APIRouter

from sxmctl.api.context import PREFIX, WRITES, Context, Daemon, TheBoard, errors
from sxmctl.errors import ConflictError
from sxmctl.state.fleet import BoardState
from sxmctl.switch.messages import Contents, Found, Proposal, Reading, Restore, SetWidths
from sxmctl.switch.operations import SWITCH_BACKUPS, Operations, is_a_card
from sxmctl.switch.report import Report, gather
from sxmctl.switch.status import Status

reads = APIRouter(prefix=PREFIX)
writes = APIRouter(prefix=PREFIX, **WRITES)


# Generated clients know a proposal by this name, which the OpenAPI schema takes from the class.
class Plan(Proposal):
    """What a change would do, or has done."""


@reads.get("/boards/{id}/switch", responses=errors(404, 409, 422, 503))
async def get_switch(daemon: Daemon, board: TheBoard) -> Status:
    daemon.supervisor.connection(board)
    if status := board.view().switch:
        return status
    raise ConflictError(f"{board.name} has no switch: its board file or its firmware lacks one")


@contextlib.contextmanager
def _operations(daemon: Context, board: BoardState) -> Iterator[Operations]:
    connection = daemon.supervisor.connection(board)
    identity = board.snapshot.identity
    board_file, in_band = identity.board_file, is_a_card(identity.hello, identity.description)
    links = board_file.switch.links if board_file and board_file.switch else []
    with daemon.supervisor.operation_lock.hold(board, "with another request to its switch"):
        backup_stem = daemon.folder / SWITCH_BACKUPS / board.id
        yield Operations(connection.command, links, backup_stem, in_band=in_band)


def _logged(board: BoardState, proposal: Proposal, written: bool) -> Plan:
    if written and proposal.changed:
        backup = f"; the old image is in {proposal.backup}" if proposal.backup else ""
        board.timeline.log.add("switch", "switch-change", "info", f"writing a new image{backup}")
    return Plan(**dict(proposal))


@writes.post("/boards/{id}/switch/scan")
def scan(daemon: Daemon, board: TheBoard) -> list[Found]:
    with _operations(daemon, board) as operations:
        return operations.scan()


@writes.post("/boards/{id}/switch/eeprom")
def read_eeprom(daemon: Daemon, board: TheBoard, body: Reading | None = None) -> Contents:
    with _operations(daemon, board) as operations:
        return operations.read(body or Reading())


@writes.post("/boards/{id}/switch/report")
def switch_report(daemon: Daemon, board: TheBoard, body: Reading | None = None) -> Report:
    """What settles the table of split codes, with nothing personal. It changes nothing."""
    with _operations(daemon, board) as operations:
        return gather(operations, body or Reading())


@writes.put("/boards/{id}/switch/eeprom")
def restore(daemon: Daemon, board: TheBoard, body: Restore) -> Plan:
    """Answers once the MCU has journalled the change; the switch's `writing` shows the rest."""
    with _operations(daemon, board) as operations:
        return _logged(board, operations.restore(body), not body.dry_run)


@writes.put("/boards/{id}/switch/widths")
def set_widths(daemon: Daemon, board: TheBoard, body: SetWidths) -> Plan:
    """Answers once the MCU has journalled the change; the switch's `writing` shows the rest."""
    with _operations(daemon, board) as operations:
        return _logged(board, operations.set_widths(body), not body.dry_run)
