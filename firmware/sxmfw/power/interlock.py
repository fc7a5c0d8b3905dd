"""The lines that need no bus: each GPU's THERM_OVERT#, and the latch that forces the supply off."""

from sxmfw import hal

_TICKS_TO_NAME_THE_GPU = 2


class HardwareLatch:
    def __init__(self, set_gpio: int, clear_gpio: int, sense_gpio: int) -> None:
        self._set, self._clear = set_gpio, clear_gpio
        self._sense = hal.InputLine(sense_gpio, pull_up=False)

    def is_set(self) -> bool:
        return self._sense.stays(1)

    def set(self) -> bool:
        """Whether it worked."""
        hal.pulse(self._set, 1)
        return self.is_set()

    def clear(self) -> bool:
        """Whether it worked."""
        hal.pulse(self._clear, 1)
        return not self.is_set()


class Interlock:
    def __init__(self, gpios: dict[str, int], latch: HardwareLatch | None) -> None:
        self.latch = latch
        self.parts = sorted(gpios)
        self.low: list[str] = []  # an unpowered GPU may hold its line low too
        self.fell: list[str] = []  # since the last tick, in order
        self._lines = {part: hal.InputLine(gpio, pull_up=True) for part, gpio in gpios.items()}
        self._edges: list[str] = []
        self._set_ticks = 0
        for part in self._lines:
            self._watch(part)

    def _watch(self, part: str) -> None:
        # The latch takes the GPU's power, and the signal with it, long before the next tick.
        def note_edge() -> None:
            if part not in self._edges:
                self._edges.append(part)

        self._lines[part].on_fall(note_edge)

    @property
    def tripped(self) -> bool:
        return self._set_ticks > 0

    @property
    def tripped_unseen(self) -> bool:
        """The latch is set, and an edge that set it would have been reported by now."""
        return self._set_ticks == _TICKS_TO_NAME_THE_GPU

    def sample(self) -> None:
        self.fell, self._edges = self._edges, []
        self.low = [part for part, line in self._lines.items() if line.stays(0)]
        is_set = self.latch is not None and self.latch.is_set()
        self._set_ticks = min(self._set_ticks + 1, _TICKS_TO_NAME_THE_GPU) if is_set else 0
