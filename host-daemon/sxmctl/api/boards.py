"""Routes that read. None of them touches a serial port."""

from typing import Any

from fastapi import APIRouter

from sxmctl.api.context import Daemon, TheBoard, errors
from sxmctl.errors import ConflictError
from sxmctl.selection import not_connected
from sxmctl.state import views
from sxmproto.catalogue import quantities

router = APIRouter()


@router.get("/boards")
async def list_boards(daemon: Daemon) -> list[views.Board]:
    return [board.view() for board in daemon.fleet.listed()]


@router.get("/quantities")
async def list_quantities() -> dict[str, views.Quantity]:
    """What sensors can measure, in the order in which the dashboard shows it."""
    known = sorted(
        quantities.BY_NAME.values(), key=lambda q: q.dashboard.order if q.dashboard else 0
    )
    return {
        each.name: views.Quantity(
            unit=each.unit,
            decimals=each.decimals,
            has_levels=each.limits is not None,
            dashboard=each.dashboard and views.Display(**each.dashboard._asdict()),
        )
        for each in known
    }


@router.get("/ports")
async def list_ports(daemon: Daemon) -> list[views.Port]:
    """Each serial port that is watched, and why no board answers there."""
    return daemon.supervisor.ports()


@router.get("/boards/{id}", responses=errors(404, 422))
async def get_board(board: TheBoard) -> views.Board:
    return board.view()


@router.get("/boards/{id}/config", responses=errors(404, 409, 422))
async def get_board_file(board: TheBoard) -> dict[str, Any]:
    """The board file in use, as JSON and with its defaults filled in."""
    if document := board.snapshot.identity.document:
        return document
    if not board.has_answered:
        raise ConflictError(not_connected(board.name))
    raise ConflictError(f"{board.name} has no usable board file; run `sxmctl board apply`")
