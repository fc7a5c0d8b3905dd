"""The two signal wires of a 4-wire fan: its PWM input and its tach.

Source: Intel, 4-Wire PWM Controlled Fans Specification, pp. 9-14: 25 kHz, high means run, and two
pulses a revolution.
"""

from array import array

from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Protocol

    from sxmfw.faults.table import FaultTable
    from sxmfw.hal import PulseCounter

    class Output(Protocol):
        def set_duty(self, duty: int) -> None: ...

    class Tach(Protocol):
        def read(self, elapsed_ms: int) -> int | None: ...

        def is_coasting(self) -> bool: ...

    class Wires(Output, Tach, Protocol):
        pass

    class FanController(Protocol):
        """A chip that has the wires of several fans."""

        @property
        def channels(self) -> Sequence[Wires]: ...

        def poll(self, elapsed_ms: int) -> None: ...

        def report(self, faults: FaultTable) -> None: ...


_HERTZ = 25_000
_ALWAYS_HIGH = 65535
_WINDOW_TICKS = 10
_SHORTEST_WINDOW_MS = 300
RECENT_TICKS = 3 * _WINDOW_TICKS
COASTING_PERCENT = 85  # of its highest recent speed


class FanPwm:
    """Starts at full speed. `inverted`: the GPIO drives a transistor that pulls the wire low."""

    def __init__(self, open_pwm: "Callable[[int, int], Any]", inverted: bool) -> None:
        self._inverted = inverted
        self._pwm = open_pwm(_HERTZ, 0 if inverted else _ALWAYS_HIGH)

    def set_duty(self, duty: int) -> None:
        high = duty // 10 * _ALWAYS_HIGH // (FULL_DUTY // 10)  # stays a small integer
        self._pwm.duty_u16(_ALWAYS_HIGH - high if self._inverted else high)


class Tachometer:
    """Gives the speed from the pulses that were counted over the last second."""

    def __init__(self, counter: "PulseCounter", pulses_per_revolution: int) -> None:
        self._counter = counter
        self._rpm_at_one_per_ms = 60_000 // pulses_per_revolution
        # Rings with an entry for each tick. Counts are modulo 2^16.
        self._durations = [0] * _WINDOW_TICKS
        self._counts: list[int] = []
        self._speeds = array("H", bytes(2 * RECENT_TICKS))  # in rpm
        self._tick = self._window_ms = 0

    def read(self, elapsed_ms: int) -> int | None:
        """Thousandths of an rpm, or None until enough time has passed to tell."""
        count = self._counter.count()
        if not self._counts:
            self._counts = [count] * _WINDOW_TICKS
            return None
        self._tick = (self._tick + 1) % RECENT_TICKS
        oldest = self._tick % _WINDOW_TICKS
        self._window_ms += elapsed_ms - self._durations[oldest]
        pulses = (count - self._counts[oldest]) & 0xFFFF
        self._durations[oldest], self._counts[oldest] = elapsed_ms, count
        if self._window_ms < _SHORTEST_WINDOW_MS:
            return None
        rpm = pulses * self._rpm_at_one_per_ms // self._window_ms
        self._speeds[self._tick] = rpm if rpm < 0xFFFF else 0xFFFF
        return rpm * 1000

    def is_coasting(self) -> bool:
        """True if the speed is well under the highest of the last three seconds."""
        return self._speeds[self._tick] * 100 < max(self._speeds) * COASTING_PERCENT
