"""What is wrong with a board file, and where."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sxmctl.errors import BadInputError

Location = tuple[str | int, ...]
Findings = Iterator[tuple[Location, str]]
LineOf = Callable[[Location], int]


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    message: str


class BoardFileError(BadInputError):
    def __init__(self, problems: list[Problem], origin: str = "board file") -> None:
        self.problems = sorted(set(problems))
        first, more = self.problems[0], len(self.problems) - 1
        rest = f" ({more} more to fix)" if more else ""
        super().__init__(f"{origin}, line {first.line}: {first.message}{rest}")
