"""Routes that change a board. Each answers with the board as it then is."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from sxmctl import curves
from sxmctl.api import bodies
from sxmctl.api.boards import ShownBoard
from sxmctl.api.context import PREFIX, WRITES, Daemon, TheBoard
from sxmctl.boardfile.kinds import COOLANT
from sxmctl.boardfile.loading import load
from sxmctl.errors import BadInputError, ConflictError
from sxmctl.selection import pick_name
from sxmctl.sensor_names import part_of
from sxmctl.sessions.apply import apply_board_file
from sxmctl.state import views
from sxmctl.state.host import HostBoard
from sxmproto.telemetry import to_milli

router = APIRouter(prefix=PREFIX, **WRITES)

_YAML_BODY = {"required": True, "content": {"application/yaml": {"schema": {"type": "string"}}}}


def _set_curve(
    daemon: Daemon, board: TheBoard, zone: str, points: list[list[int]] | None
) -> views.Board:
    connection = daemon.supervisor.connection(board)
    zone = pick_name("zone", zone, board.snapshot.status.state.zones)
    with connection.command() as client:
        client.set_curve(zone, points)
    return board.view()


def _set_override(
    daemon: Daemon, board: TheBoard, fan: str, duty: int | None, duration_ms: int
) -> views.Board:
    connection = daemon.supervisor.connection(board)
    fan = pick_name("fan", fan, board.snapshot.status.state.fans)
    with connection.command() as client:
        client.set_override(fan, duty, duration_ms)
    return board.view()


def _refuse_if_too_hot_for_coolant(board: views.Board, zone: str, target: float) -> None:
    """A target that suits a die would leave the fans at their slowest until the failsafe."""
    for name, sensor in board.sensors.items() if board.zones[zone].follows_coolant else ():
        part = board.parts.get(part_of(name))
        if part and part.kind == COOLANT and sensor.levels and target >= sensor.levels.warning:
            raise BadInputError(
                f"zone {zone} follows the coolant, so its target must be under the coolant's "
                f"warning level of {sensor.levels.warning:g} °C; name the GPUs' zone instead"
            )


@router.put("/boards/{id}/zones/{zone}/curve")
def set_curve(daemon: Daemon, board: TheBoard, zone: str, body: bodies.Curve) -> views.Board:
    """The curve is stored on the MCU."""
    return _set_curve(daemon, board, zone, curves.from_units(body.points))


@router.put("/boards/{id}/zones/{zone}/target")
def set_target(daemon: Daemon, board: TheBoard, zone: str, body: bodies.Target) -> views.Board:
    """A PID holds that temperature, in place of the curve. It is stored on the MCU."""
    connection = daemon.supervisor.connection(board)
    zone = pick_name("zone", zone, board.snapshot.status.state.zones)
    _refuse_if_too_hot_for_coolant(board.view(), zone, body.target)
    with connection.command() as client:
        client.set_target(zone, to_milli(body.target))
    return board.view()


@router.delete("/boards/{id}/zones/{zone}/curve")
def reset_curve(daemon: Daemon, board: TheBoard, zone: str) -> views.Board:
    """Goes back to the board file's curve or target."""
    return _set_curve(daemon, board, zone, None)


@router.put("/boards/{id}/fans/{fan}/override")
def set_override(daemon: Daemon, board: TheBoard, fan: str, body: bodies.Override) -> views.Board:
    """Holds a duty for a time. A zone's failsafe still wins."""
    return _set_override(daemon, board, fan, to_milli(body.duty), to_milli(body.seconds))


@router.delete("/boards/{id}/fans/{fan}/override")
def end_override(daemon: Daemon, board: TheBoard, fan: str) -> views.Board:
    return _set_override(daemon, board, fan, None, 0)


@router.put("/boards/{id}/name")
def rename_board(daemon: Daemon, board: ShownBoard, body: bodies.Rename) -> views.Board:
    bound = {(each.board or "").casefold() for each in daemon.gpus.config.gpus}
    if board.name.casefold() in bound - {body.name.casefold()}:
        raise ConflictError(f"the config file binds GPUs to that name; use the id {board.id} there")
    daemon.fleet.rename(board, body.name)
    return board.view()


@router.delete("/boards/{id}")
def forget_board(daemon: Daemon, board: ShownBoard) -> views.Board:
    """Stops listing a board that is not connected, or the absent GPUs of `host`.

    The history is kept. The answer is the board as it was.
    """
    if not isinstance(board, HostBoard):
        daemon.fleet.forget(board)
        return board.view()
    before = board.view()
    if not (absent := [part for part, gpu in before.gpus.items() if gpu.status != "ok"]):
        raise ConflictError(f"every GPU of {board.name} answers, so there is none to forget")
    daemon.gpus.forget_absent()
    board.timeline.log.add("board", "board-forgotten", "info", f"forgot {', '.join(absent)}")
    return before


@router.put("/boards/{id}/config", openapi_extra={"requestBody": _YAML_BODY})
async def set_board_file(
    daemon: Daemon, board: TheBoard, request: Request, force: bool = False
) -> views.Board:
    """Takes a board file as YAML or JSON, and answers once it has passed its trial."""
    file = await run_in_threadpool(load, await request.body())
    connection = daemon.supervisor.connection(board)
    operation_lock = daemon.supervisor.operation_lock
    await run_in_threadpool(apply_board_file, connection, operation_lock, file, force)
    return board.view()
