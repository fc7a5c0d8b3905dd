"""Fan curves as users give them: in °C and percent."""

from collections.abc import Sequence

from sxmctl.reasons import in_words
from sxmproto import curve
from sxmproto.telemetry import to_milli


def from_units(points: Sequence[Sequence[float]]) -> list[list[int]]:
    """The curve in thousandths. Raises ValueError, with the cause, unless it is valid."""
    converted = [[to_milli(temperature), to_milli(duty)] for temperature, duty in points]
    if flaw := curve.find_flaw(converted):
        raise ValueError(in_words(flaw))
    return converted
