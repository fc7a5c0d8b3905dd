"""Errors that carry a reason: its number in the catalogue, and then its arguments."""

from sxmproto.catalogue.reasons import chips as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # Plain text is a name, Python's own error, or a detail that release 0.3.1 stored.
    Reason = tuple[Any, ...] | list[Any] | str


class RefusalError(Exception):
    """A request that will not be carried out."""


class ChipError(Exception):
    """The chip answered, but with something that cannot be right."""


def reason_of(error: Exception) -> "Reason":
    """Why a chip could not be used. An OSError from the bus means that it did not answer."""
    return error.args if isinstance(error, ChipError) else (reasons.NO_ANSWER,)
