"""Fan curves as users give them: in °C and percent, as points or as text."""

import re
from collections.abc import Iterable, Sequence

from sxmctl.errors import BadInputError
from sxmctl.levels import levels_for
from sxmctl.reasons import in_words
from sxmproto import curve
from sxmproto.catalogue.quantities import TEMPERATURE
from sxmproto.telemetry import to_milli

NUMBER = r"(\d{1,9}(?:\.\d{1,9})?)"
_POINT = re.compile(rf"(-?){NUMBER}(?:°?c)?:{NUMBER}%?,?", re.IGNORECASE)
_MIN_DUTY_WHEN_HOT = 50


def from_units(points: Sequence[Sequence[float]]) -> list[list[int]]:
    """The curve in thousandths. Raises ValueError, with the cause, unless it is valid."""
    converted = [[to_milli(temperature), to_milli(duty)] for temperature, duty in points]
    if flaw := curve.find_flaw(converted):
        raise ValueError(in_words(flaw))
    return converted


def format_curve(points: Iterable[Sequence[float]]) -> str:
    return " ".join(f"{temperature:g}:{duty:g}" for temperature, duty in points)


def parse_curve(text: str) -> list[list[float]]:
    """Reads a valid curve from text such as `40:25 70:60`, or names what is wrong with it."""
    points = []
    for word in text.split():
        if not (match := _POINT.fullmatch(word)):
            raise BadInputError(f"{word[:32]!r} is not a point; write TEMPERATURE:DUTY, as 70:60")
        points.append([float(match[1] + match[2]), float(match[3])])
    try:
        from_units(points)
    except ValueError as error:
        raise BadInputError(str(error)) from None
    return points


def low_curve_warning(points: list[list[float]], of_coolant: bool = False) -> str | None:
    """Warns of a valid curve that gives little air at the usual warning level."""
    hot = levels_for(TEMPERATURE.name, of_coolant=of_coolant).warning
    duty = curve.duty_at(from_units(points), to_milli(hot)) / 1000
    if duty >= _MIN_DUTY_WHEN_HOT:
        return None
    victim = "the coolant" if of_coolant else "a busy GPU"
    warning = f"this curve asks for only {duty:.3g}% at {hot:g} °C, so {victim} may overheat"
    if 0 < points[-1][1] <= 1:
        meant = format_curve([celsius, 100 * ratio] for celsius, ratio in points)
        warning += f"; duties are in percent: did you mean {meant}?"
    return warning
