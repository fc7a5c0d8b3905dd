"""Durations and moments as users type them."""

import re
from datetime import datetime

from sxmctl.errors import BadInputError

_SECONDS_IN = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_TERM = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(week|w|day|d|hour|hr|h|minute|min|m|second|sec|s)"
_TERM += r"(?:(?<=[a-z]{2})s)? ?"  # a plural, but `ms` is not minutes


def parse_seconds(text: str) -> float:
    if len(text) > 64 or not re.fullmatch(f"(?:{_TERM})+", text.lower()):
        raise BadInputError(
            f"{text[:40]!r} is not a duration with a unit, such as 90s, 10m or 1h30m"
        )
    terms = re.findall(_TERM, text.lower())
    return sum(float(count) * _SECONDS_IN[unit[0]] for count, unit in terms)


def is_date(text: str) -> bool:
    return re.match(r"\s*[0-9]{4}-", text) is not None


def parse_moment(text: str, now: float) -> float:
    """A duration before `now`, or a date and time; as seconds since 1970."""
    text = text.strip()
    if not is_date(text):
        try:
            return now - parse_seconds(text.removeprefix("-").removesuffix(" ago"))
        except BadInputError as error:
            raise BadInputError(f"{error}, or a time such as 2026-01-31T08:00:00Z") from None
    try:
        # In a query, a `+` that was not escaped arrives as a space.
        iso = re.sub(r"(:[0-9.]+) (?=[0-9]{2}(?::?[0-9]{2})?$)", r"\1+", text.upper())
        return datetime.fromisoformat(iso).timestamp()
    except (ValueError, OverflowError):
        raise BadInputError(f"{text[:40]!r} is not a time such as 2026-01-31T08:00:00Z") from None
