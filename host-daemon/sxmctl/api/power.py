"""Routes that switch power. The firmware decides what is safe, and answers before it is done."""

import contextlib
import functools

from fastapi import APIRouter

from sxmctl.api import bodies
from sxmctl.api.context import PREFIX, WRITES, Daemon, TheBoard
from sxmctl.errors import BadInputError, NotFoundError
from sxmctl.selection import pick_name
from sxmctl.sensor_names import part_of
from sxmctl.sessions.operation_lock import Unfinished
from sxmctl.state import views
from sxmctl.state.fleet import BoardState

router = APIRouter(prefix=PREFIX, **WRITES)


def _locked(
    daemon: Daemon, board: BoardState, body: bodies.PowerAction
) -> contextlib.AbstractContextManager[None]:
    if body.action == "off":  # it waits for nobody
        return contextlib.nullcontext()
    hold = functools.partial(daemon.supervisor.operation_lock.hold, board, "switching its power")
    if body.action == "cycle":
        return hold(forcible=[Unfinished.WRITING], force=body.force)
    return hold([Unfinished.STARTING, Unfinished.WRITING])  # `on` and `clear` only add power


@router.post("/boards/{id}/power")
def switch_power(daemon: Daemon, board: TheBoard, body: bodies.PowerAction) -> views.Board:
    """It answers at once. The board's `command` is `pending`, and later `done` or `failed`."""
    until, only = body.until, body.only
    if body.action != "on" and (until, only) != (None, None):
        raise BadInputError("`until` and `only` go with the action `on`")
    connection, view = daemon.supervisor.connection(board), board.view()
    if view.power_control is None:  # the firmware will say why
        until = only = None
    elif until is not None:
        until = pick_name("step", until, view.power_control.steps)
    if only is not None:
        only, parts = only.lower(), {part_of(sensor) for sensor in view.sensors}
        if only not in parts:  # no guess at another, which might then be energised
            raise NotFoundError(f"{board.name} has no part {only[:32]!r}")
    words = ["power", body.action, "(forced)" * body.force, until and f"until {until}", only]
    with _locked(daemon, board, body):
        if body.action == "clear":
            daemon.gpus.forget_absent()
        with connection.command() as client:
            client.power(body.action, body.force, until, only)
            board.timeline.log.add("board", "power-command", "info", " ".join(filter(None, words)))
    return board.follow_command(body.action, view)


@router.put("/boards/{id}/power/policy")
def set_policy(daemon: Daemon, board: TheBoard, body: bodies.Policy) -> views.Board:
    """The policy is stored on the MCU. It may switch the power, so it has a `command` too."""
    before = board.view()
    with daemon.supervisor.connection(board).command() as client:
        client.set_policy(body.policy)
    return board.follow_command("policy", before)
