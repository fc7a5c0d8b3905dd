"""Fan speed from the pulses counted over the last second.

Source: Intel, 4-Wire PWM Controlled Fans Specification, p. 9: two pulses a revolution.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.hal import PulseCounter

_WINDOW_TICKS = 10
_SHORTEST_WINDOW_MS = 300


class Tachometer:
    def __init__(self, counter: "PulseCounter", pulses_per_revolution: int) -> None:
        self._counter = counter
        self._rpm_at_one_per_ms = 60_000 // pulses_per_revolution
        self._counts: list[int] = []
        self._gaps_ms: list[int] = []

    def read(self, elapsed_ms: int) -> int | None:
        """Thousandths of an rpm, or None until enough time has passed to tell."""
        if self._counts:
            self._gaps_ms.append(elapsed_ms)
        self._counts.append(self._counter.count())
        if len(self._gaps_ms) > _WINDOW_TICKS:
            self._gaps_ms.pop(0)
            self._counts.pop(0)
        window_ms = sum(self._gaps_ms)
        if window_ms < _SHORTEST_WINDOW_MS:
            return None
        pulses = (self._counts[-1] - self._counts[0]) & 0xFFFF
        return pulses * self._rpm_at_one_per_ms // window_ms * 1000
