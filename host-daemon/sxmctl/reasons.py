"""Puts the firmware's reasons into words, from the catalogue."""

import json
import re
import string
from typing import Any

from sxmproto.catalogue import faults
from sxmproto.catalogue.reasons import BY_NUMBER, FAILED, chips, cooling, power, switch, system
from sxmproto.switch_chips import name_of

# A reason's code in the API is its name in the catalogue, such as host-running.
_CODES = {
    number: name.lower().replace("_", "-")
    for module in (chips, cooling, power, switch, system)
    for name, number in vars(module).items()
    if isinstance(number, int)
}


class RefusedError(Exception):
    """A request that the firmware would not carry out. The arguments are the reason."""

    def __init__(self, *reason: object) -> None:
        number = _number(reason)
        entry = BY_NUMBER.get(number)
        self.number = number
        self.code = _CODES.get(number)
        self.status = entry.status if entry else FAILED
        self.forcible = is_forcible(reason)
        self.reason = in_words(reason)
        super().__init__(self.reason)


class _Formatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec:
            case "milli":
                return f"{value / 1000:g}"
            case "whole":
                return str(value // 1000)
            case "kind":
                return kind_name(value)
            case "switch":
                return name_of(value)
            case "list":
                return ", ".join(map(in_words, value))
            case "stored":
                return in_words(from_stored(value))
            case "":
                return in_words(value)
        return format(value, format_spec)


def _number(reason: object) -> int:
    is_numbered = isinstance(reason, list | tuple) and reason and isinstance(reason[0], int)
    return reason[0] if is_numbered else 0  # type: ignore[index]


def is_forcible(reason: object) -> bool:
    entry = BY_NUMBER.get(_number(reason))
    return bool(entry and entry.forcible)


def in_words(reason: object) -> str:
    """A reason may also be plain text: a name, Python's own error, or what 0.3.1 stored."""
    text = "" if reason is None else str(reason)
    if isinstance(reason, list | tuple):
        try:
            text = _Formatter().vformat(BY_NUMBER[_number(reason)].text, reason[1:], {})
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
            text = f"reason {text[:80]}, which this sxmctl does not know; upgrade it"
    return re.sub(r"[\0-\x1f\x7f]", " ", text)  # it ends up in a terminal


def from_stored(text: str) -> object:
    """The launcher stores why a trial failed as text: its own, or the firmware's reason as JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def kind_name(kind: int | str) -> str:
    """A latch that other firmware stored may have a kind that this one knows only by name."""
    known = faults.BY_NUMBER.get(kind) if isinstance(kind, int) else None
    return known.name if known else kind if isinstance(kind, str) else f"fault-{kind}"


def kind_names(*kinds: int) -> frozenset[str]:
    return frozenset(map(kind_name, kinds))
