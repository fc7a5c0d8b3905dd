"""What the experiments see of the hardware: its wires, and readings once a second."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

FULL = 100  # duties here are in percent
# Under either PWM sense, both of these give at least 30%.
SLOW, FAST = 30, 70


class Wire(NamedTuple):
    """A PWM output, which may drive several fans."""

    board: str  # its id
    pin: str


class Tach(NamedTuple):
    board: str
    pin: str


class Subject(NamedTuple):
    """A GPU as its driver reports it, or else a GPU part as the board's own sensors read it."""

    name: str  # the GPU's key, or the part
    board: str | None = None  # only of a part


class Heat(NamedTuple):
    celsius: float
    watts: float | None


@dataclass(frozen=True)
class Sample:
    time: float  # in seconds, by a board's clock
    rpm: dict[Tach, float]
    heat: dict[Subject, Heat]
    headroom: float  # the °C that are left before the warmest GPU ends the experiment


class Trace(NamedTuple):
    samples: list[Sample]
    duties: dict[Wire, list[int]]  # for each sample, the one that has held since the last


class Rig(Protocol):
    def hold(self, duties: Mapping[Wire, int], reversed_wires: Collection[Wire]) -> Sample:
        """Waits for about a second, reads everything, and then sets these duties."""
