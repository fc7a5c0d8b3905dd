"""`power on`, `off`, `cycle`, `clear` and `policy`. Each waits until the board has finished."""

import enum
import time
from collections import Counter
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.choice import chosen_boards
from sxmctl.cli.targets import Targets, report
from sxmctl.client.api import Api
from sxmctl.errors import SxmError
from sxmctl.state.commands import power_in_words
from sxmctl.state.views import Board

app = typer.Typer(help="Switch the board's power.")

_POLL_S = 0.1
_QUIET_POLLS = 8  # a fuse that is still blown takes a moment to show
_TELL_AFTER_POLLS = 15  # of one wait; a healthy step is over sooner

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


def has_relay(board: Board) -> bool:
    return bool(board.power_control and board.power_control.relay)


def outcome(api: Api, board: Board) -> Board:
    """Returns the board once its command is over, and says meanwhile what it waits for."""
    if (sent := board.command) is None:
        raise SxmError("the daemon is an older one, and needs a restart; see `sxmctl status`")
    waits: Counter[str] = Counter()
    while (command := board.command) and (command.id, command.time) == (sent.id, sent.time):
        if command.state != "pending":
            return board
        waits[command.message] += 1
        if waits[command.message] == _TELL_AFTER_POLLS:
            typer.echo(f"{board.name}: {command.message}", err=True)
        time.sleep(_POLL_S)
        board = api.board(board.id)
    raise SxmError("another command or a restart of the daemon came between; see `sxmctl status`")


def _finish(api: Api, targets: Targets, started: list[Board], as_json: bool) -> None:
    """Waits for each board, and reports it."""
    changes = []
    for board in targets.each(lambda board: outcome(api, board), started):
        if board.command and board.command.state == "done":
            changes.append((board, board.command.message))
        elif board.command:
            changes.append((board, power_in_words(board, board)))
            targets.fail(SxmError(f"{board.name}: {board.command.message}"))
    report(changes, as_json)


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
        _finish(api, targets, started, as_json)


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
        _finish(api, targets, started, as_json)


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
        _finish(api, targets, started, as_json)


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
        _finish(api, targets, started, as_json)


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
        report([(each, power_in_words(each, each)) for each in boards], as_json)
        return
    with Targets(api, board) as targets:
        if name == Policy.FOLLOW_HOST:
            sequenced = [each for each in targets.boards if not has_relay(each)]
            _confirm_cut([each for each in sequenced if not _is_host_up(each)], yes)
        started = targets.each(lambda each: api.set_policy(each.id, name))
        _finish(api, targets, started, as_json)
