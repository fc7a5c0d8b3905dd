"""A Hall-effect flow meter, and a leak sensor whose contact closes to ground while it is wet."""

from sxmsim.chips.base import Sensor
from sxmsim.parts import Coolant


class FlowMeter(Sensor):
    names = ("flow",)

    _pulses = 0.0

    @property
    def pulse_hertz(self) -> float:
        assert isinstance(self.part, Coolant)
        flow = 0 if "flow-meter-dead" in self.part.damage else self.part.loop.flow
        return float(flow / 60 * self.options["pulses_per_litre"])

    @property
    def pulses(self) -> int:
        return int(self._pulses)

    def advance(self, seconds: float) -> None:
        self._pulses += self.pulse_hertz * seconds


class LeakSensor(Sensor):
    names = ("leak",)

    @property
    def is_wet(self) -> bool:
        return "leak" in self.part.damage
