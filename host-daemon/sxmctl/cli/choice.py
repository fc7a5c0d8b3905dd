"""Finds the boards that `--board` means, and says why there is none."""

import contextlib
from collections.abc import Sequence
from typing import Protocol, TypeVar

from sxmctl.client.api import Api
from sxmctl.errors import BadInputError, BoardAwayError, NotFoundError, SxmError
from sxmctl.selection import how_to_forget, pick_board
from sxmctl.state.views import Board, Port


class Named(Protocol):
    """A board that the daemon lists, or one that only its history knows."""

    id: str
    name: str


NamedBoard = TypeVar("NamedBoard", bound=Named)


def is_all(wanted: str | None) -> bool:
    return (wanted or "").lower() == "all"


def pick(boards: Sequence[NamedBoard], wanted: str | None, option: str = "--board") -> NamedBoard:
    chosen = pick_board({each.id: each.name for each in boards}, wanted, option)
    return next(each for each in boards if each.id == chosen)


def awaited_ports(api: Api) -> list[Port]:
    """Returns the ports where a board is expected, and none answers."""
    return [port for port in api.ports() if port.awaited]


def port_problems(api: Api) -> list[str]:
    return [f"{port.device}: {port.problem}" for port in api.ports() if port.problem]


def why_no_board(api: Api) -> str:
    advice = "plug in a Pico that runs sxmctl, or give `serve` its --device"
    return "no board yet; " + ("; ".join(port_problems(api)) or advice)


def _several(boards: Sequence[Named]) -> str:
    names = ", ".join(each.name for each in boards)
    return f"there are several boards; name one with --board: {names}"


def chosen_boards(api: Api, wanted: str | None, *, all_by_default: bool = False) -> list[Board]:
    boards = api.boards()
    if not boards:
        raise BoardAwayError(why_no_board(api))
    if is_all(wanted) or (wanted is None and all_by_default):
        return boards
    lost = next((each for each in boards if not each.connected), None)
    if wanted is None and len(boards) > 1 and lost:
        raise BadInputError(f"{_several(boards)}\n{lost.name} is lost; {how_to_forget(lost.id)}")
    return [pick(boards, wanted)]


def one_board(api: Api, wanted: str | None) -> Board:
    awaited = awaited_ports(api) if is_all(wanted) else []
    first, *others = chosen_boards(api, wanted)
    if others or any(port.device != first.device for port in awaited):
        raise BadInputError("this command takes one board; name it with --board")
    return first


def boards_with_a_past(api: Api, wanted: str | None) -> Sequence[Named]:
    """Returns the listed boards that are meant or, failing that, those of the history."""
    try:
        return chosen_boards(api, wanted, all_by_default=True)
    except (BoardAwayError, NotFoundError):
        with contextlib.suppress(SxmError):
            stored = api.past_boards()
            return stored if stored and is_all(wanted or "all") else [pick(stored, wanted)]
        raise


def one_board_with_a_past(api: Api, wanted: str | None) -> Named:
    boards = boards_with_a_past(api, wanted)
    if len(boards) > 1:
        raise BadInputError(_several(boards))
    return boards[0]
