"""A coolant loop's flow meter and leak sensor. Flows are in mL/min."""

from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import cooling as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading
    from sxmfw.faults.table import FaultTable
    from sxmfw.hal import InputLine, PulseCounter

_WINDOW_TICKS = 15
_SHORTEST_WINDOW_MS = 1000
_HIGHEST_FLOW = 30_000
_PUMP_STARTS_MS = 4000
_LOW_MS = 1000

_WET_TICKS = 3
_LOOKS_A_MAINS_CYCLE = 100  # each takes 0.2 ms
_DRY_MS = 2000


class FlowMeter:
    """Gives the flow from the pulses of the last second and a half."""

    def __init__(
        self,
        part: "Part",
        counter: "PulseCounter",
        reading: "Reading",
        flow_at_one_per_ms: int,
        min_flow: int,
    ) -> None:
        self.part = part
        self.flows = False  # it shows enough flow
        self.is_lost = False  # it has shown too little for a while, though the pump has power
        self._counter = counter
        self._reading = reading
        self._flow_at_one_per_ms = flow_at_one_per_ms
        self._min_flow = min_flow
        # Rings with an entry for each tick. Counts are modulo 2^16.
        self._durations = [0] * _WINDOW_TICKS
        self._counts = [counter.count()] * _WINDOW_TICKS
        self._is_impossible = False
        self._tick = self._window_ms = self._powered_ms = self._low_ms = 0

    def measure(self, elapsed_ms: int) -> None:
        count = self._counter.count()
        oldest = self._tick = (self._tick + 1) % _WINDOW_TICKS
        self._window_ms += elapsed_ms - self._durations[oldest]
        pulses = (count - self._counts[oldest]) & 0xFFFF
        self._durations[oldest], self._counts[oldest] = elapsed_ms, count
        if self._window_ms >= _SHORTEST_WINDOW_MS:
            flow = pulses * self._flow_at_one_per_ms // self._window_ms
            self._is_impossible = flow > _HIGHEST_FLOW
            self._reading.value = None if self._is_impossible else flow

    def judge(self, elapsed_ms: int, powered: bool | None) -> None:
        flow = self._reading.value
        self.flows = flow is not None and flow >= self._min_flow
        self._powered_ms = min(self._powered_ms + elapsed_ms, _PUMP_STARTS_MS) if powered else 0
        is_low = flow is not None and not self.flows and self._powered_ms == _PUMP_STARTS_MS
        self._low_ms = min(self._low_ms + elapsed_ms, _LOW_MS) if is_low else 0
        self.is_lost = self._low_ms == _LOW_MS

    def report(self, faults: "FaultTable") -> None:
        if self.is_lost:
            faults.observe(
                self.part.name, kinds.FLOW_LOST, (reasons.UNDER_MIN_FLOW, self._min_flow)
            )
        elif self._is_impossible:
            faults.observe(self.part.name, kinds.SENSOR_LOST, (reasons.IMPOSSIBLE_FLOW,))


class LeakSensor:
    """It is wet while its line is low. The line has a pull-up, so a broken wire reads as dry."""

    def __init__(self, part: "Part", line: "InputLine") -> None:
        self.part = part
        self.is_wet: bool | None = None  # None in the first ticks
        self._line = line
        self._low_ticks = self._high_ms = 0

    def measure(self, elapsed_ms: int) -> None:
        if self._line.stays(0):
            self._high_ms = 0
            if not self.is_wet:
                self._count_low_tick()
        else:
            self._low_ticks = 0
            if self.is_wet is not False:
                self._high_ms += elapsed_ms
                if self.is_wet is None or self._high_ms >= _DRY_MS:
                    self.is_wet = False

    def _count_low_tick(self) -> None:
        """A tick is a whole number of mains cycles, so hum could look low in every one of them."""
        self._low_ticks += 1
        if self._low_ticks == _WET_TICKS:
            self._low_ticks = 0
            for _ in range(_LOOKS_A_MAINS_CYCLE):
                if not self._line.stays(0):
                    return
            self.is_wet = True
