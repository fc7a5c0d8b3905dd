"""`power on`, `off`, `cycle`, `clear` and `policy`. Each waits until the board has finished."""

import enum
import time
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.board_view import format_power_control
from sxmctl.cli.choice import chosen_boards
from sxmctl.cli.targets import Targets, report
from sxmctl.client.api import Api
from sxmctl.errors import SxmError
from sxmctl.state.views import Board, Fault

app = typer.Typer(help="Switch the board's power.")

_POLL_S = 0.1
_QUIET_POLLS = 8  # a fuse that is still blown takes a moment to show
_STATE_WORDS = {"starting": "partly on", "fault": "held by a fault"}
_REBOOT = "a running host must reboot to see its GPUs again"

Force = Annotated[bool, typer.Option("--force", help="Even under a running host.")]


class Policy(enum.StrEnum):
    ON = "on"
    OFF = "off"
    FOLLOW_HOST = "follow-host"


def settled(api: Api, board_id: str) -> Board:
    """Returns the board once it has switched nothing for a moment."""
    quiet = 0
    while quiet < _QUIET_POLLS:
        time.sleep(_POLL_S)
        board = api.board(board_id)
        quiet = 0 if board.power_control and board.power_control.busy else quiet + 1
    return board


def _is_host_up(board: Board) -> bool:
    return bool(board.power_control and board.power_control.host_up)


def _has_relay(board: Board) -> bool:
    return bool(board.power_control and board.power_control.relay)


def _relay_outcome(before: Board, after: Board) -> str:
    """A relay only interrupts the supply, so closing it promises no power."""
    if after.power_control and after.power_control.relay == "open":
        if after.power_control.may_be_live:
            return "the relay is told to open, but the supply is still on"
        until = "power on" if after.power == "off" else "power clear"
        state = _STATE_WORDS.get(after.power, after.power)
        return f"power is {state}: the relay is open until `sxmctl {until}`"
    line = "the relay is closed, so the supply follows the host"
    was_cut = before.power_control and not before.power_control.may_be_live
    return f"{line}; {_REBOOT}" if was_cut else line


def _outcome(before: Board, after: Board) -> str:
    control = after.power_control
    if control is None:
        return f"power is {after.power}"
    if control.relay:
        return _relay_outcome(before, after)
    line = (
        f"power is {_STATE_WORDS.get(after.power, after.power)} ({format_power_control(control)})"
    )
    changed = not before.power_control or control.steps != before.power_control.steps
    lost_devices = changed or before.power == "stopping"
    if lost_devices and control.host_up is not False and after.power != "starting":
        line += f"; {_REBOOT}"
    return line


def _rank(fault: Fault) -> tuple[bool, bool, str]:
    """Sorts first the fault that best says why a command did not get there."""
    return fault.kind != "cannot-cut-power", not fault.latched, fault.severity


def _finish(
    api: Api, targets: Targets, started: list[Board], as_json: bool, *wanted: str, cut: bool = False
) -> None:
    """Waits for each board, and reports it. One that ends in none of the `wanted` states fails.

    With `cut`, the GPUs have lost power on the way, even if the board ends as it began.
    """
    before = {board.id: board for board in (started if cut else targets.boards)}
    ended = targets.each(lambda board: settled(api, board.id), started)
    report([(board, _outcome(before[board.id], board)) for board in ended], as_json)
    for board in ended:
        doubts = [fault.message for fault in board.faults if fault.kind == "relay-doubted"]
        if wanted and board.power not in wanted:
            faults = sorted(board.faults, key=_rank)
            cause = faults[0].message if faults else "`sxmctl status` shows why"
            targets.fail(SxmError(f"{board.name} is not {wanted[0]}: {cause}"))
        elif doubts and (cut or board.power == "off"):
            targets.fail(SxmError(f"{board.name} may have kept its power: {doubts[0]}"))


def _confirm_cut(boards: list[Board], yes: bool) -> None:
    live = [board.name for board in boards if board.power not in ("off", "unmanaged")]
    if live and not yes:
        question = f"Cut the power of {', '.join(live)}? A running host must then reboot."
        typer.confirm(question, abort=True, err=True)


@app.command()
def on(
    until: Annotated[str | None, typer.Option(metavar="STEP", help="Stop after this step.")] = None,
    only: Annotated[str | None, typer.Option(metavar="GPU", help="Skip the other GPUs.")] = None,
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Run the power sequence, or close the relay. What is already on stays on."""
    api = Api(url)
    with Targets(api, board) as targets:
        started = targets.each(lambda each: api.power(each.id, "on", until=until, only=only))
        _finish(api, targets, started, as_json, "on", "starting")


@app.command()
def off(
    force: Force = False,
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Run the sequence in reverse, or open the relay. The board stays off until `power on`."""
    api = Api(url)
    with Targets(api, board) as targets:
        _confirm_cut(targets.boards, yes)
        started = targets.each(lambda each: api.power(each.id, "off", force=force))
        _finish(api, targets, started, as_json, "off")


@app.command()
def cycle(
    force: Force = False,
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Turn off, wait three seconds, and turn on."""
    api = Api(url)
    with Targets(api, board) as targets:
        _confirm_cut(targets.boards, yes)
        started = targets.each(lambda each: api.power(each.id, "cycle", force=force))
        _finish(api, targets, started, as_json, "on", "starting", cut=True)


@app.command()
def clear(
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Clear latched faults. What they cut comes back on, unless you have turned it off."""
    api = Api(url)
    with Targets(api, board) as targets:
        started = targets.each(lambda each: api.power(each.id, "clear"))
        _finish(api, targets, started, as_json, "on", "off", "starting", "unmanaged")


@app.command()
def policy(
    name: Annotated[
        Policy | None, typer.Argument(case_sensitive=False, help="None shows it.")
    ] = None,
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Set when the board powers up: with its standby power, with the host, or only when asked."""
    api = Api(url)
    if name is None:
        boards = chosen_boards(api, board, all_by_default=True)
        report([(each, _outcome(each, each)) for each in boards], as_json)
        return
    with Targets(api, board) as targets:
        if name == Policy.FOLLOW_HOST:
            sequenced = [each for each in targets.boards if not _has_relay(each)]
            _confirm_cut([each for each in sequenced if not _is_host_up(each)], yes)
        started = targets.each(lambda each: api.set_policy(each.id, name))
        _finish(api, targets, started, as_json)
