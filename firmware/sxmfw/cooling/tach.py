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
        # Each has the time and the count of one tick, modulo 2^16.
        self._window: list[tuple[int, int]] = []

    def read(self, elapsed_ms: int) -> int | None:
        """Thousandths of an rpm, or None until enough time has passed to tell."""
        window = self._window
        now_ms = (window[-1][0] + elapsed_ms) & 0xFFFF if window else 0
        count = self._counter.count()
        window.append((now_ms, count))
        then_ms, earlier = window.pop(0) if len(window) > _WINDOW_TICKS else window[0]
        window_ms = (now_ms - then_ms) & 0xFFFF
        if window_ms < _SHORTEST_WINDOW_MS:
            return None
        return ((count - earlier) & 0xFFFF) * self._rpm_at_one_per_ms // window_ms * 1000
