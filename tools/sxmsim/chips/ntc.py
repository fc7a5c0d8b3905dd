"""A thermistor to ground, under a fixed resistor to the ADC's reference."""

import math

from sxmsim.parts import Part, Spec


class Ntc:
    def __init__(self, part: Part, options: Spec) -> None:
        self._part = part
        self._options = options

    def level(self) -> float:
        if "sensor-lost" in self._part.damage:
            return 1.0  # an open circuit
        exponent = self._options["beta"] * (1 / (self._part.sensed_c + 273.15) - 1 / 298.15)
        ohms: float = self._options["nominal_ohm"] * math.exp(exponent)
        fixed_ohms: float = self._options["fixed_ohm"]
        return ohms / (ohms + fixed_ohms)
