"""Turns a chip's scale into integers, and proves that the MCU's arithmetic on them cannot overflow.

MicroPython keeps an integer in one word only between -2^30 and 2^30. A larger one takes memory.
"""

from fractions import Fraction
from typing import NamedTuple

from sxmproto.telemetry import LARGEST

_TOLERANCE = Fraction(1, 5000)  # of the largest value, on top of rounding to a thousandth


class ScaleError(ValueError):
    """The scale cannot be computed on the MCU."""


class Scale(NamedTuple):
    """A value in thousandths is (raw * multiplier + offset) // divisor."""

    multiplier: int
    offset: int
    divisor: int


def integer_scale(slope: Fraction, intercept: Fraction, lowest: int, highest: int) -> Scale:
    """Approximates raw * slope + intercept, in thousandths, for every raw value in the range."""
    largest_raw = max(abs(lowest), abs(highest), 1)
    reach = abs(slope) * largest_raw + abs(intercept) + 1
    # The multiplier is within 1 of slope * divisor, and the offset within 1 of its ideal.
    largest_divisor = (LARGEST - largest_raw - 1) // reach
    if largest_divisor < 1:
        raise ScaleError(
            f"it reaches {float(reach) / 1000:.3g}, and the MCU counts only to {LARGEST // 1000}; "
            "check its scale, or narrow it with `valid`"
        )
    ratio = slope.limit_denominator(largest_divisor)
    offset = int((intercept + Fraction(1, 2)) * ratio.denominator // 1)
    # The error is linear in the raw value, so it is largest at an end of the range.
    if abs(ratio - slope) * largest_raw > reach * _TOLERANCE:
        raise ScaleError("it has too many bits for so fine a scale; drop the lowest with `bits`")
    return Scale(ratio.numerator, offset, ratio.denominator)
