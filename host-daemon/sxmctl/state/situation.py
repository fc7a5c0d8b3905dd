"""What a board is made of and how it stands now, as far as the words of its faults depend on it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sxmctl.boardfile.kinds import FAN, GPU
from sxmctl.boardfile.model import BoardFile
from sxmctl.link import replies
from sxmctl.reasons import kind_names
from sxmctl.state import views
from sxmproto.catalogue import faults

BOARD = "board"  # the part of a fault that is no single part's
FED = "host"  # the source of a sensor that the driver gives
Means = Literal["part", "supply", "doubtful", "none"]


class FeedProblem(NamedTuple):
    """Why the host has no temperature for a part."""

    why: str
    remedy: str


def cooled_by(parts: Mapping[str, replies.PartFacts | views.Part], fan: str) -> set[str]:
    """Returns the GPU parts that a fan cools. A GPU with no fan of its own may depend on any."""
    gpus = {name: part for name, part in parts.items() if part.kind == GPU and part.fitted}
    found = {name for name, part in gpus.items() if fan in (part.fans or [fan])}
    on_the_loop = {name for name, part in gpus.items() if part.water_cooled}
    return found or on_the_loop  # a pump or a radiator's fan may follow only the coolant


@dataclass(frozen=True)
class Situation:
    description: replies.Description = field(default_factory=replies.Description)
    board_file: BoardFile | None = None
    state: replies.State | None = None  # None for a moment whose state is not known
    feed_problems: Mapping[str, FeedProblem] = field(default_factory=dict)  # by part
    is_host: bool = False  # the board `host`, which has only GPUs
    bound: frozenset[str] = frozenset()  # the parts whose GPUs the daemon knows

    @functools.cached_property
    def gpus(self) -> list[str]:
        parts = self.description.parts
        return sorted(name for name, part in parts.items() if part.kind == GPU and part.fitted)

    def gpus_of(self, part: str) -> list[str]:
        """Returns the GPUs that depend on a part. All of them depend on a supply or the board."""
        parts = self.description.parts
        if part in self.gpus or self.is_host:
            return [part] * (part != BOARD)
        if self.is_a_fan(part):
            return sorted(cooled_by(parts, part)) or self.gpus
        return self.gpus

    def is_a_fan(self, part: str) -> bool:
        facts = self.description.parts.get(part)
        return part in self.description.fans or bool(facts and facts.kind == FAN)

    def has(self, *kinds: int, part: str | None = None) -> bool:
        """True if the firmware reports a fault of one of these kinds."""
        names = kind_names(*kinds)
        active = self.state.faults if self.state else ()
        return any(each.kind in names and part in (None, each.part) for each in active)

    def fan_state(self, fan: str) -> str:
        return self.state.fans[fan].state if self.state and fan in self.state.fans else "unknown"

    @property
    def control(self) -> replies.PowerControl | None:
        return self.state.power_control if self.state else None

    @property
    def knows_its_steps(self) -> bool:
        """False if the board file cannot be read, and so does not say what each step switches."""
        return bool(self.board_file and self.description.parts)

    @functools.cached_property
    def _own_steps(self) -> dict[str, str]:
        """By step, the GPU that it alone switches."""
        power = self.board_file.power if self.board_file else None
        steps = (power.sequence or ()) if power else ()
        return {step.name: step.part for step in steps if step.part and step.part in self.gpus}

    @property
    def _is_forced_off(self) -> bool:
        """True if the hardware latch holds the supply off, though its steps were last seen on."""
        if not self.control or self.control.relay or self.has(faults.CANNOT_CUT_POWER):
            return False
        if not self.knows_its_steps:
            return False
        still_on = {self._own_steps.get(step) for step, is_on in self.control.steps if is_on}
        own = set(self._own_steps.values())
        return any(part in still_on or part not in own for part in self.control.latched)

    @property
    def awaits_mains(self) -> bool:
        """True if the board has lost 12 V, and has left only its first step on."""
        if not (self.control and self.state and self.has(faults.POWER_LOST)):
            return False
        on = [is_on for _, is_on in self.control.steps]
        if len(on) == 1:  # the steps look the same with a broken PWR_OK wire, and the fans do not
            return on[0] and all(fan.state != "ok" for fan in self.state.fans.values())
        return any(on) and not any(on[1:])

    @property
    def has_12v(self) -> bool:
        """True unless the board knows that its supply is off."""
        if not self.control:
            return True
        is_on = any(is_on for _, is_on in self.control.steps)
        return is_on and not self.awaits_mains and not self._is_forced_off

    def is_off(self, gpu: str) -> bool:
        """True if the board knows that this GPU does not run."""
        steps = self.control.steps if self.control and self.knows_its_steps else ()
        needed = (is_on for step, is_on in steps if self._own_steps.get(step, gpu) == gpu)
        return not self.has_12v or not all(needed)

    def measured_temperatures(self, part: str) -> set[str]:
        """Returns the part's watched sensors that the board reads itself, unless one has failed."""
        failed = faults.SENSOR_LOST, faults.SENSOR_ABSENT, faults.SENSOR_IMPLAUSIBLE
        if self.has(*failed, part=part) or self.has(faults.BUS_STUCK):
            return set()
        levels = self.description.levels
        measured = (sensor for sensor, source in self.description.channels if source != FED)
        return {each for each in measured if each.startswith(f"{part}.") and each in levels}

    def is_fed(self, gpu: str) -> bool:
        """True if the host sends temperatures for this GPU, and the board believes them."""
        doubts = faults.FEED_LOST, faults.FEED_MISMATCH, faults.SENSOR_IMPLAUSIBLE
        return (
            gpu in self.gpus and gpu not in self.feed_problems and not self.has(*doubts, part=gpu)
        )

    def has_overt_line(self, part: str) -> bool:
        parts = self.board_file.parts if self.board_file else {}
        return part in parts and bool(parts[part].overt)

    def means_to_cut(self, part: str) -> Means:
        """Returns what the board would cut to save this part."""
        if not self.control or self.has(faults.CANNOT_CUT_POWER):
            return "none"
        if self.has(faults.RELAY_DOUBTED):
            return "doubtful"
        if self.has(faults.POWER_CONTROL_LOST):
            power = self.board_file.power if self.board_file else None
            return "supply" if power and power.latch else "none"
        return "part" if part in self._own_steps.values() else "supply"
