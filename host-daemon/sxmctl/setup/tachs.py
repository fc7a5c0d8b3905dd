"""Finds which PWM wire each tach follows, and in which sense, without stopping any fan.

All the wires go fast and then slow, which shows the sense. Then they spell their own numbers in
binary, each bit once as it is and once reversed, and each tach repeats the number of its wire.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sxmctl import levels

_CHANGE = 0.1  # of its speed, which a fan on the wire exceeds and a steady one does not
_ALIKE = 0.4  # the smallest of its changes, against the largest


class Following(NamedTuple):
    wire: int | None  # None for a fan that turns, whatever the wires do
    is_reversed: bool = False
    stops_when_slow: bool = False


class ErraticError(Exception):
    """The speed changes, but not with any one wire."""


def steps(count: int) -> list[list[bool]]:
    """Returns, for each step, which of so many wires are fast."""
    bits = range(max(count - 1, 0).bit_length())
    firsts = [[True] * count] + [[wire >> bit & 1 == 1 for wire in range(count)] for bit in bits]
    return [step for first in firsts for step in (first, [not fast for fast in first])]


def follows(rpm: Sequence[float], count: int) -> Following | None:
    """Takes a tach's speed at the end of each step. Returns None if no fan turns there."""
    if max(rpm) < levels.STALL_RPM:
        return None
    changes = [first - second for first, second in zip(rpm[::2], rpm[1::2], strict=True)]
    sizes = [abs(each) for each in changes]
    if max(sizes) < _CHANGE * max(rpm):
        return Following(None)
    sense, *bits = (each > 0 for each in changes)
    wire = sum((bit == sense) << place for place, bit in enumerate(bits))
    if min(sizes) < _ALIKE * max(sizes) or wire >= count:
        raise ErraticError
    return Following(wire, not sense, min(rpm) < max(levels.STALL_RPM, max(rpm) / 10))
