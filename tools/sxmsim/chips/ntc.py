"""A thermistor to ground, under a fixed resistor to the ADC's reference."""

import math

from sxmsim.chips.base import PAD_PULL_OHMS, Sensor


class Ntc(Sensor):
    names = ("ntc",)

    def level(self, pull: int = 0) -> float:
        if "sensor-lost" in self.part.damage:
            return 1.0  # an open circuit
        exponent = self.options["beta"] * (1 / (self.part.sensed_c + 273.15) - 1 / 298.15)
        ohms: float = self.options["nominal_ohm"] * math.exp(exponent)
        fixed_ohms: float = self.options["fixed_ohm"]
        up = 1 / fixed_ohms + (pull > 0) / PAD_PULL_OHMS
        down = 1 / ohms + (pull < 0) / PAD_PULL_OHMS
        return up / (up + down)
