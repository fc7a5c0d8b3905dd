"""An NTC thermistor from an ADC pin to ground, with a fixed resistor to the ADC's reference.

Source: the beta equation, and the 0.1 V margin at each rail, as in tjko/fanpico src/sensors.c.
"""

import math

from sxmfw.common.errors import ChipError
from sxmfw.sensing.drivers.base import Sensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.sensing.drivers.base import Options, Sample

_FULL_SCALE = 65535
_RAIL_MARGIN = _FULL_SCALE // 33  # 0.1 V of 3.3 V
_KELVIN_AT_0_C = 273.15
_KELVIN_AT_25_C = 298.15
_SAMPLES = 4


class Ntc(Sensor):
    def __init__(self, adc: "Any", options: "Options") -> None:
        self.quantities = (options["measures"],)
        self._adc = adc
        self._beta = float(options["beta"])
        self._fixed_to_nominal: float = options["fixed_ohm"] / options["nominal_ohm"]

    def read(self, elapsed_ms: int) -> "Sample":
        raw = sum(self._adc.read_u16() for _ in range(_SAMPLES)) // _SAMPLES
        if raw < _RAIL_MARGIN:
            raise ChipError("short circuit")
        if raw > _FULL_SCALE - _RAIL_MARGIN:
            raise ChipError("open circuit")
        ratio = self._fixed_to_nominal * raw / (_FULL_SCALE - raw)
        kelvin = 1 / (1 / _KELVIN_AT_25_C + math.log(ratio) / self._beta)
        return (round((kelvin - _KELVIN_AT_0_C) * 1000),)
