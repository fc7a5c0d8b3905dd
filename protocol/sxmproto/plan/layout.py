"""The line of the plan that every layer refers to."""

from typing import NamedTuple

Slots = list[int]  # indexes into the board's readings
Curve = list[list[int]]
ControlLaw = tuple[Curve, int | None]  # a curve, and a target that replaces it


class Layout(NamedTuple):
    name: str
    parts: list[str]  # the fitted ones; other rows give a part as an index into these
    slot_count: int
    # The first slots are the channels, which the host is shown. Each has its step in a recording.
    steps: list[int]
    meters: list[Slots]  # for each energy meter its readings of power, the most trusted first
    # What the user's settings replace.
    laws: dict[str, ControlLaw]
    policy: str
