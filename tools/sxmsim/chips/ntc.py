"""A thermistor to ground, under a fixed resistor to the ADC's reference."""

import math

from sxmsim.chips.base import Sensor


class Ntc(Sensor):
    names = ("ntc",)

    def level(self) -> float:
        if "sensor-lost" in self.part.damage:
            return 1.0  # an open circuit
        exponent = self.options["beta"] * (1 / (self.part.sensed_c + 273.15) - 1 / 298.15)
        ohms: float = self.options["nominal_ohm"] * math.exp(exponent)
        fixed_ohms: float = self.options["fixed_ohm"]
        return ohms / (ohms + fixed_ohms)
