"""`events`."""

import contextlib
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import typer
from rich.text import Text

from sxmctl.cli import options
from sxmctl.cli.choice import Named, boards_with_a_past, why_no_board
from sxmctl.cli.output import SEVERITY_STYLES, console, format_time, print_json
from sxmctl.cli.polling import polling
from sxmctl.client.api import Api
from sxmctl.client.received import Json, json_of
from sxmctl.errors import BoardAwayError
from sxmctl.state.views import Event

_FOLLOW_S = 0.25
_PAGE = 1000
_OUTCOMES = {"cleared": "cleared", "superseded": "worse", "unknown": "unknown"}


class _Entry(NamedTuple):
    board_name: str
    event: Event

    def as_json(self) -> Json:
        return json_of(self.event) | {"board": self.board_name}

    def as_text(self) -> Text:
        event = self.event
        style = SEVERITY_STYLES[event.severity] if event.active else "dim"
        state = _OUTCOMES.get(event.outcome or "", "ended") if event.ended else event.severity
        label = f"{state:8} {event.kind}"
        head = f"{format_time(event.time)} {self.board_name} #{event.id} "
        return Text.assemble(head, (label, style), ": ", event.message)


def _boards(api: Api, wanted: str | None) -> Sequence[Named]:
    try:
        return boards_with_a_past(api, wanted)
    except BoardAwayError:
        return []


def _newest(api: Api, board_id: str, after: int, limit: int) -> list[Event]:
    found: list[Event] = []
    while len(found) < limit:
        before = found[-1].id if found else None
        page = api.events(
            board_id, after=after, limit=min(_PAGE, limit - len(found)), before=before
        )
        found += page
        if len(page) < _PAGE:
            break
    return found


def _newer_than(api: Api, board_id: str, last: Event) -> list[Event]:
    found = _newest(api, board_id, last.id - 1, _PAGE)
    if found and (found[-1].id, found[-1].time) == (last.id, last.time):
        return found[:-1]
    # A daemon that has restarted without its history uses the same ids again.
    return [each for each in _newest(api, board_id, 0, _PAGE) if each.time > last.time]


class _Reader:
    def __init__(self, api: Api, wanted: str | None, limit: int) -> None:
        self._api, self._wanted, self._limit = api, wanted, limit
        self._last: dict[str, Event] = {}  # by board

    def new_entries(self) -> list[_Entry]:
        """Returns what is new, oldest first. After a failure, the next call gives it all."""
        api, last, found = self._api, self._last.copy(), []
        for board in _boards(api, self._wanted):
            if seen := last.get(board.id):
                fresh = _newer_than(api, board.id, seen)
            else:
                fresh = _newest(api, board.id, 0, self._limit)
            for event in reversed(fresh):
                found.append(_Entry(board.name, event))
                last[board.id] = event
        self._last, self._limit = last, _PAGE
        return sorted(found, key=lambda entry: entry.event.time) if len(last) > 1 else found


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
        typer.echo(why_no_board(api), err=True)
    read = _Reader(api, board, limit).new_entries
    if as_json and not follow:
        print_json([entry.as_json() for entry in reversed(read())])
        return
    with contextlib.suppress(KeyboardInterrupt):
        for batch in polling(api, read, _FOLLOW_S) if follow else [read()]:
            for entry in batch:
                if as_json:
                    print_json(entry.as_json(), one_line=True)
                else:
                    console.print(entry.as_text(), soft_wrap=True)
