"""Runs a change on each chosen board. With `all`, one failure neither hides nor stops the rest."""

from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Self, TypeVar

import typer

from sxmctl.cli.choice import awaited_ports, chosen_boards, is_all
from sxmctl.cli.output import print_json
from sxmctl.client.api import Api
from sxmctl.errors import BadInputError, BoardAwayError, SxmError
from sxmctl.selection import not_connected
from sxmctl.state.views import Board

Result = TypeVar("Result")
Change = tuple[Board, str]  # the board afterwards, and what was done


def report(changes: list[Change], as_json: bool) -> None:
    """Prints what a command did to each board: in words, or as the boards then are."""
    if as_json:
        print_json(list({board.id: board for board, _ in changes}.values()))
    else:
        for board, line in changes:
            typer.echo(f"{board.name}: {line}")


class Targets:
    """Holds the chosen boards. Leaving it raises one error that names every board left out."""

    def __init__(self, api: Api, wanted: str | None) -> None:
        # The ports come first, so that a board that answers in between is in the second list.
        ports = awaited_ports(api) if is_all(wanted) else []
        listed = chosen_boards(api, wanted)
        self.boards = [board for board in listed if board.connected]
        self._failures: list[SxmError] = [
            BoardAwayError(not_connected(board.name)) for board in listed if not board.connected
        ]
        devices = {board.device for board in listed}
        self._failures += [
            BoardAwayError(f"no board answers on {port.device} ({port.problem or 'not yet'})")
            for port in ports
            if port.device not in devices
        ]
        self._is_several = len(self.boards) + len(self._failures) > 1
        if not self.boards:
            raise self._as_one()

    def each(
        self, action: Callable[[Board], Result], boards: Iterable[Board] | None = None
    ) -> list[Result]:
        """Acts on `boards`, by default all that are connected. Returns the results of successes."""
        results = []
        for board in self.boards if boards is None else boards:
            try:
                results.append(action(board))
            except SxmError as error:
                if not self._is_several:
                    raise
                self.fail(type(error)(f"{board.name}: {error}"))
        return results

    def fail(self, error: SxmError) -> None:
        self._failures.append(error)

    def _as_one(self) -> SxmError:
        if len(self._failures) == 1:
            return self._failures[0]
        is_input = all(isinstance(each, BadInputError) for each in self._failures)
        message = ". ".join(str(each).replace("\n", "; ") for each in self._failures)
        return (BadInputError if is_input else SxmError)(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, SxmError):
            self.fail(error)
        elif error:
            return
        if self._failures:
            raise self._as_one() from None
