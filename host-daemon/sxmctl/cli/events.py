"""`events`."""

import contextlib
from datetime import datetime
from typing import Annotated

import typer
from rich.text import Text

from sxmctl.cli import options
from sxmctl.cli.client import Api, Json, board_path
from sxmctl.cli.output import SEVERITY_STYLES, console, print_json
from sxmctl.cli.past_boards import boards_with_a_past
from sxmctl.errors import BoardAwayError
from sxmctl.state.fault_text import is_ending

_FOLLOW_S = 0.25
_PAGE = 1000


def _boards(api: Api, wanted: str | None) -> list[Json]:
    try:
        return boards_with_a_past(api, wanted)
    except BoardAwayError:
        return []


def _newest(api: Api, board: Json, after: int, limit: int) -> list[Json]:
    found: list[Json] = []
    while len(found) < limit:
        query = {"after": after, "limit": min(_PAGE, limit - len(found))}
        query |= {"before": found[-1]["id"]} if found else {}
        page = api.call("GET", board_path(board, "events"), params=query)
        found += page
        if len(page) < _PAGE:
            break
    return found


def _time(event: Json) -> datetime:
    return datetime.fromisoformat(event["time"])


def _newer_than(api: Api, board: Json, last: Json) -> list[Json]:
    found = _newest(api, board, last["id"] - 1, _PAGE)
    if found and (found[-1]["id"], found[-1]["time"]) == (last["id"], last["time"]):
        return found[:-1]
    # A daemon that has restarted without its history uses the same ids again.
    return [each for each in _newest(api, board, 0, _PAGE) if _time(each) > _time(last)]


class _Reader:
    def __init__(self, api: Api, wanted: str | None, limit: int) -> None:
        self._api, self._wanted, self._limit = api, wanted, limit
        self._last: dict[str, Json] = {}  # by board

    def new_events(self) -> list[Json]:
        """Oldest first. If it fails part way, the next call still gives them all."""
        api, last, found = self._api, self._last.copy(), []
        for board in _boards(api, self._wanted):
            seen = last.get(board["id"])
            fresh = _newer_than(api, board, seen) if seen else _newest(api, board, 0, self._limit)
            for event in reversed(fresh):
                found.append(event | {"board": board["name"]})
                last[board["id"]] = event
        self._last, self._limit = last, _PAGE
        return sorted(found, key=_time) if len(last) > 1 else found


def _print_event(event: Json) -> None:
    style = SEVERITY_STYLES[event["severity"]] if event["active"] else "dim"
    label = f"{'ended' if is_ending(event['message']) else event['severity']:8} {event['kind']}"
    head = f"{event['time'][:19]}Z {event['board']} #{event['id']} "
    line = Text.assemble(head, (label, style), ": ")
    console.print(line + event["message"], soft_wrap=True)


def events(
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing new events.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="The newest so many of each board.")] = _PAGE,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """List faults and other events."""
    api = Api(url)
    if not _boards(api, board):
        typer.echo(api.why_no_board(), err=True)
    read = _Reader(api, board, limit).new_events
    if as_json and not follow:
        print_json(read()[::-1])
        return
    with contextlib.suppress(KeyboardInterrupt):
        for batch in api.polling(read, _FOLLOW_S) if follow else [read()]:
            for event in batch:
                if as_json:
                    print_json(event, one_line=True)
                else:
                    _print_event(event)
