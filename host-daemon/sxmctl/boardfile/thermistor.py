"""The table from which the MCU reads a thermistor's temperature, with no floats.

The thermistor goes from an ADC pin to ground, with a fixed resistor to the ADC's reference.
Source: the beta equation, and the 0.1 V margin at each rail, as in tjko/fanpico src/sensors.c.
"""

import math
from collections.abc import Callable

from sxmproto.telemetry import LARGEST

_FULL_SCALE = 65535
_RAIL_MARGIN = _FULL_SCALE // 33  # 0.1 V of 3.3 V
_KELVIN_AT_0_C = 273.15
_KELVIN_AT_25_C = 298.15
_HOTTEST_C = 300  # the equation has a pole, if the resistors are badly matched
_ERROR_C = 0.05  # between 0 and 100 °C; ten times that outside


def table(beta: float, fixed_to_nominal: float) -> tuple[list[int], list[int]]:
    """Returns rising ADC levels, and the temperature at each in thousandths of a degree."""

    def celsius(level: float) -> float:
        ratio = fixed_to_nominal * level / (_FULL_SCALE - level)
        inverse = 1 / _KELVIN_AT_25_C + math.log(ratio) / beta
        return 1 / max(inverse, 1 / (_HOTTEST_C + _KELVIN_AT_0_C)) - _KELVIN_AT_0_C

    levels = [_RAIL_MARGIN, *_split(celsius, _RAIL_MARGIN, _FULL_SCALE - _RAIL_MARGIN)]
    return levels, [round(celsius(level) * 1000) for level in levels]


def _split(celsius: Callable[[float], float], low: int, high: int) -> list[int]:
    """Returns the levels after `low`, up to `high`, between which a straight line will do."""
    hot, cold, width = celsius(low), celsius(high), high - low
    allowed = _ERROR_C if cold < 100 and hot > 0 else _ERROR_C * 10
    error = max(
        abs(hot + (cold - hot) * share - celsius(low + width * share))
        for share in (0.25, 0.5, 0.75)
    )
    overflows = ((hot - cold) * 1000 + 1) * width > LARGEST
    if width == 1 or (error <= allowed and not overflows):
        return [high]
    middle = low + width // 2
    return _split(celsius, low, middle) + _split(celsius, middle, high)
