"""`status` and `events`."""

import contextlib
import time
from collections.abc import Callable
from typing import Annotated

import typer
from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from sxmctl.cli import options
from sxmctl.cli.board_view import draw
from sxmctl.cli.client import Api, Json, UnreachableError, board_path
from sxmctl.cli.output import SEVERITY_STYLES, console, print_json
from sxmctl.errors import BoardAwayError

_WATCH_S = 1.0
_FOLLOW_S = 0.25


def _boards(api: Api, wanted: str | None) -> list[Json]:
    try:
        return api.boards(wanted, all_by_default=True)
    except BoardAwayError:
        return []


def screen(api: Api, wanted: str | None) -> RenderableType:
    boards = _boards(api, wanted)
    if not boards:
        return Text(api.why_no_board())
    return Group(*(Text(each, "yellow") for each in api.port_problems()), draw(boards))


def _pause(seconds: float) -> bool:
    time.sleep(seconds)
    return False


def watch(api: Api, wanted: str | None, wait: Callable[[float], bool] = _pause) -> None:
    """Redraws until `wait` returns true."""

    def frame() -> RenderableType:
        try:
            return screen(api, wanted)
        except UnreachableError as error:  # old values must not stay on the screen
            return Text(str(error), "bold red")

    if console.is_terminal:
        with Live(screen(api, wanted), console=console, auto_refresh=False) as live:
            while not wait(_WATCH_S):
                live.update(frame(), refresh=True)
    else:
        console.print(screen(api, wanted))
        while not wait(_WATCH_S):
            console.print(frame())


def status(
    keep_watching: Annotated[bool, typer.Option("--watch", help="Redraw each second.")] = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Show temperatures, power, fans and faults."""
    api = Api(url)
    with contextlib.suppress(KeyboardInterrupt):
        if as_json:
            print_json(_boards(api, board), one_line=keep_watching)
            while keep_watching and not _pause(_WATCH_S):
                print_json(_boards(api, board), one_line=True)
        elif keep_watching:
            watch(api, board)
        else:
            console.print(screen(api, board))


def _new_events(api: Api, wanted: str | None, last_ids: dict[str, int]) -> list[Json]:
    """Oldest first."""
    found = []
    for board in _boards(api, wanted):
        after = last_ids.get(board["id"], 0)
        for event in api.call("GET", board_path(board, "events"), params={"after": after})[::-1]:
            found.append(event | {"board": board["name"]})
            last_ids[board["id"]] = event["id"]
    return sorted(found, key=lambda event: event["time"]) if len(last_ids) > 1 else found


def _print_event(event: Json) -> None:
    style = SEVERITY_STYLES[event["severity"]] if event["active"] else "dim"
    label = f"{event['severity']:8} {event['kind']}"
    head = f"{event['time'][:19]}Z {event['board']} #{event['id']} "
    line = Text.assemble(head, (label, style), ": ")
    console.print(line + event["message"], soft_wrap=True)


def events(
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing new events.")] = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """List faults and other events."""
    api = Api(url)
    last_ids: dict[str, int] = {}
    if not _boards(api, board):
        typer.echo(api.why_no_board(), err=True)
    if as_json and not follow:
        print_json(_new_events(api, board, last_ids)[::-1])
        return
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            for event in _new_events(api, board, last_ids):
                if as_json:
                    print_json(event, one_line=True)
                else:
                    _print_event(event)
            if not follow:
                return
            time.sleep(_FOLLOW_S)
