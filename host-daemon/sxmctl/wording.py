"""Phrases that several messages share."""

import difflib
from collections.abc import Iterable
from typing import Any


def unknown(what: str, name: object, choices: Iterable[str]) -> str:
    """Names an unknown thing, with the nearest match or else all that there are."""
    known = list(choices)
    nearest = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"known: {', '.join(known) or 'none'}"
    return f"unknown {what} {str(name)[:64]!r}; {hint}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listing(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def as_cell(text: str) -> str:
    """Keeps text as text in a CSV. A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def validation_message(error: Any) -> str:
    """The text of one pydantic error, without the prefix that it puts before ours."""
    message: str = error["msg"].removeprefix("Value error, ")
    return message[0].lower() + message[1:]
