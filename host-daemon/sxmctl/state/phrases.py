"""The phrases that the catalogue's texts name in braces. Each is true of one board as it is now.

A phrase that would not be true, or cannot be known, is empty.
"""

from sxmctl.state.situation import BOARD, FeedProblem, Situation
from sxmctl.wording import listing
from sxmproto.catalogue import faults

_NOT_TURNING = ("stalled", "stopped")
_FEED_UNKNOWN = FeedProblem(
    "", "Check the NVIDIA driver, or the guest and its `sxmctl gpu feed` if the GPU is in a VM."
)
_BY_HAND = "switch the supply off by hand"


def _verb(subjects: list[str], one: str, several: str) -> str:
    return f"{listing(subjects)} {one if len(subjects) == 1 else several}"


class Phrases:
    """Each public method is one phrase, about one part."""

    def __init__(self, situation: Situation, part: str, kind: int, detail: str) -> None:
        self._now = situation
        self._part, self._kind, self._detail = part, kind, detail
        self._gpus = situation.gpus_of(part)
        self._running = [gpu for gpu in self._gpus if not situation.is_off(gpu)]
        self._is_off = not situation.has_12v or bool(self._gpus and not self._running)

    def __getitem__(self, name: str) -> str:
        phrase: str = getattr(self, name)()
        return phrase

    def _named(self, gpus: list[str]) -> str:
        if len(gpus) > 2 and gpus == self._now.gpus:
            return f"all {len(gpus)} GPUs"
        return listing(gpus) if gpus else "the GPUs"

    # What happened

    def part(self) -> str:
        return self._part

    def detail(self) -> str:
        return f" ({self._detail})" if self._detail else ""

    def gpus(self) -> str:
        return self._named(self._gpus)

    def a_gpu(self) -> str:
        """The part, unless the fault is of a GPU that no part stands for."""
        return "a GPU" if self._part == BOARD else self._part

    def whose(self) -> str:
        return f"{self.a_gpu()}'s"

    def air(self) -> str:
        """What a failed fan, pump or flow means for the GPUs."""
        if not self._gpus:
            return ""
        if self._is_off:
            return f", and it should cool {self.gpus()}"
        if self._kind == faults.FLOW_LOST or self._is_the_only_pump():
            return f", so {self.gpus()} may have no cooling"  # one sensor may be a loose wire
        bare = [gpu for gpu in self._running if not self._has_another_fan(gpu)]
        amount = "too little" if self._kind == faults.FAN_SLOW else "no"
        gpus = bare or self._running
        verb = "have" if len(gpus) > 1 else "has"
        return f", so {self._named(gpus)} {verb} {amount if bare else 'less'} cooling"

    def _is_the_only_pump(self) -> bool:
        pumps = [name for name, fan in self._now.description.fans.items() if fan.pump]
        others = [name for name in pumps if name != self._part]
        return self._part in pumps and all(self._has_failed(name) for name in others)

    def _has_failed(self, fan: str) -> bool:
        return fan == self._part or self._now.fan_state(fan) == "stalled"

    def _fans_of(self, part: str) -> list[str]:
        facts = self._now.description.parts.get(part)
        return list(facts.fans) if facts else []

    def _has_another_fan(self, gpu: str) -> bool:
        own = self._fans_of(gpu)
        if own and self._part not in own:  # an exhaust fan
            return True
        return not all(map(self._has_failed, own or self._now.description.fans))

    def why(self) -> str:
        problem = self._now.feed_problems.get(self._part)
        return f": {problem.why}" if problem else ""

    # What the board has done

    def _at_full_speed(self, fans: list[str]) -> str:
        still = [fan for fan in fans if self._now.fan_state(fan) in _NOT_TURNING]
        turning = [fan for fan in fans if fan not in still]
        if not fans or self._is_off:
            return ""
        if not turning:
            return f"{_verb(still, 'is', 'are')} told to run at full speed, to no effect."
        if self._now.has(faults.FAN_CONTROL_LOST):
            return "The fans are told to run at full speed, but a fan controller has failed."
        if self._now.state and len(turning) > 2 and len(fans) == len(self._now.state.fans):
            others = "The other fans run" if still else "Every fan runs"
        else:
            others = _verb(turning, "runs", "run")
        failed = f"{_verb(still, 'does', 'do')} not work. " if set(still) - {self._part} else ""
        return f"{failed}{others} at full speed."

    def _failing_safe(self) -> set[str]:
        zones = self._now.state.zones.values() if self._now.state else ()
        return {fan for zone in zones if zone.failsafe for fan in zone.fans}

    def all_fans(self) -> str:
        return self._at_full_speed(sorted(self._failing_safe()))

    def its_fans(self) -> str:
        """For a lost reading: the fans that depend on it run at full speed, or go on without it."""
        if not self._now.state or self._is_off:
            return ""
        own = self._fans_of(self._part)
        if self._part == BOARD:
            return self.all_fans()
        if fans := [fan for fan in own if fan in self._failing_safe()]:
            return self._at_full_speed(fans)
        return "The fans go by the readings that remain."

    def at_worst(self) -> str:
        """Whether the board will cut the power if the heat goes on, or the user must."""
        if not self._now.state or self._is_off:
            return ""
        is_its_own = self._kind == faults.OVERTEMPERATURE and self._part != BOARD
        hot = [self._part] if is_its_own else self._running
        match self._now.means_to_cut(hot[0] if hot else BOARD):
            case "none":
                return f"This board cannot cut the power: if the heat goes on, {_BY_HAND}."
            case "doubtful":
                return f"The relay may fail to cut the power: if the heat goes on, {_BY_HAND}."
            case "part":
                cut = "its power"
            case "supply":
                cut = "the whole supply"
        if unwatched := [part for part in hot if not self._is_cut_for_heat(part)]:
            lack = f"The board has no sure temperature of {self._named(unwatched)}"
            return f"{lack}, so do not count on a power cut: if the heat goes on, {_BY_HAND}."
        who = hot[0] if len(hot) == 1 else "a GPU"
        levels = [level for part in hot if (level := self._cut_level(part))]
        if not hot or len(levels) < len(hot) or self._is_of_the_loop():
            return f"If {who} heats up, the board cuts {cut}."
        return f"If {who} reaches {max(levels) / 1000:g} °C, the board cuts {cut}."

    def _is_of_the_loop(self) -> bool:
        return self._kind == faults.FLOW_LOST or self._is_the_only_pump()

    def _cut_level(self, part: str) -> int | None:
        """Returns the level at which the part's own temperature cuts, if the board can go by it.

        The temperature of an unbound GPU may be another's, and cuts only once its cooling is gone.
        """
        now, sensor, fans = self._now, f"{part}.temperature", self._fans_of(part)
        has_no_air = bool(fans) and all(now.fan_state(fan) == "stalled" for fan in fans)
        is_its_own = part in now.bound or has_no_air or self._is_of_the_loop()
        is_known = sensor in now.measured_temperatures(part) or (is_its_own and now.is_fed(part))
        levels = now.description.levels.get(sensor)
        return levels.power_down if levels and is_known else None

    def _is_cut_for_heat(self, part: str) -> bool:
        now = self._now
        return bool(
            self._cut_level(part) or now.measured_temperatures(part) or now.has_overt_line(part)
        )

    def power(self) -> str:
        """How the power stands, for a fault that has latched nothing."""
        now = self._now
        if not now.state:
            return ""
        if not now.control:
            return "This board cannot switch the power, so the supply is left as it is."
        off = [gpu for gpu in now.gpus if now.is_off(gpu)]
        if off == now.gpus:
            return f"Every GPU {'should be' if now.control.relay else 'is'} off." if off else ""
        return f"{_verb(off, 'is', 'are')} off." if off else "The board has left the power on."

    def after_a_power_loss(self) -> str:
        """The board needs a second witness before it believes that 12 V has gone."""
        if self._now.awaits_mains:
            return f"{self.power()} The board starts by itself once 12 V is back."
        if self._now.control and self._running:
            return "The GPUs may be off, though the board has not switched them off."
        return self.power()

    def after_a_gpu_loss(self) -> str:
        """A board that does not measure its 12 V has no other sign of a loss of mains."""
        now = self._now
        if len(now.gpus) > 1 and all(now.has(faults.GPU_LOST, part=gpu) for gpu in now.gpus):
            return "Every GPU is lost, which points to their supply or its mains."
        return self.power()

    def cut(self) -> str:
        """What a latched fault has switched off."""
        now = self._now
        if not now.state:  # it is not known whether the cut took
            return "The board acted to cut the power."
        if not now.control:
            return "The board cut the power then, and cannot switch it now."
        if now.has(faults.CANNOT_CUT_POWER):
            return f"The board tried to cut the power and failed: {_BY_HAND}, now."
        if now.has(faults.RELAY_DOUBTED):
            return "The relay is open, but the supply may still be on: see that it is off."
        if now.has_12v and self._kind == faults.MOSFET_SHORTED:
            return f"The board has told {self._part} to go off, which may not work: {_BY_HAND}."
        if now.has_12v and not now.knows_its_steps:
            return f"The board acted to cut {self._part}'s power."
        if now.has_12v:
            others = [gpu for gpu in now.gpus if not now.is_off(gpu)]
            rest = f"; {_verb(others, 'is', 'are')} still on" if others else ""
            return f"The board has cut {self._part}'s power{rest}."
        if now.control.relay:  # no wire reports the supply, and its witnesses take seconds
            return "The relay was told to cut the whole supply, so every GPU should be off."
        return "The whole supply is cut, so every GPU is off."

    # What to do

    def stop(self) -> str:
        return "" if self._is_off else f"Stop the load on {self._named(self._running)} now."

    def cooling_check(self) -> str:
        """Names the failed fan if there is one, and else all that cools the part."""
        parts = self._now.description.parts
        own = self._fans_of(self._part)
        if failed := [fan for fan in own if self._now.fan_state(fan) == "stalled"]:
            return f"Repair or replace {listing(failed)}."
        if any(parts[gpu].water_cooled for gpu in self._gpus if gpu in parts):
            return "Check the pump, the coolant and the radiator's fans."
        if self._part in self._gpus:
            return f"Check {listing(own) if own else 'its fan'}, its airflow and its heatsink."
        return "Check the fans, the airflow and the room's temperature."

    def remedy(self) -> str:
        return self._now.feed_problems.get(self._part, _FEED_UNKNOWN).remedy
