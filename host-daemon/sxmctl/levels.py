"""The levels of a temperature, and the defaults of fans and zones. Units are °C, percent and rpm.

Each quantity's usual critical and power-down levels are in the catalogue. The rest is a judgement.
"""

from typing import NamedTuple

from sxmproto.catalogue import quantities

WARNING_UNDER_CRITICAL = 3
POWER_DOWN_OVER_CRITICAL = 5  # at least
IDLE = 40  # about where an idle die and its heatsink agree

# A GPU's zones follow these quantities of it, even if no zone lists them.
IMPLICIT_SOURCES = (quantities.MEMORY_TEMPERATURE.name, quantities.TEMPERATURE.name)

MIN_DUTY = 10
STALL_RPM = 200
SPIN_UP_MS = 5000
PUMP_MIN_DUTY, LOWEST_PUMP_DUTY = 50, 30  # the default, and the least that a board file may set
PUMP_STALL_RPM = 600
GPUS_PER_EXHAUST = 4
GAIN_P, GAIN_I, GAIN_D = 3, 0.08, 0
FEED_FORWARD = 10  # °C for each 100 W
CURVE_UNDER_A_TARGET: list[list[float]] = [[40, 25], [80, 100]]

# Pumps and tubes are commonly rated for 60 °C, at which a loaded die is near its own limit.
COOLANT_LIMITS = quantities.Limits(critical=55, power_down=60)
COOLANT_CURVE: list[list[float]] = [[32, 25], [45, 100]]
COOLANT_IDLE = 25  # in a zone that also follows dies, its degrees are stretched from here


class Levels(NamedTuple):
    warning: float
    critical: float
    power_down: float


def levels_for(
    quantity: str,
    warning: float | None = None,
    critical: float | None = None,
    power_down: float | None = None,
    of_coolant: bool = False,
) -> Levels:
    """The levels of a temperature, with a default for each one that is not given."""
    known = quantities.BY_NAME.get(quantity)
    usual = (known and known.limits) or quantities.TEMPERATURE.limits
    usual = COOLANT_LIMITS if of_coolant else usual
    assert usual
    critical = critical or usual.critical
    return Levels(
        warning or critical - WARNING_UNDER_CRITICAL,
        critical,
        power_down or max(usual.power_down, critical + POWER_DOWN_OVER_CRITICAL),
    )


DIE_CRITICAL = levels_for(quantities.TEMPERATURE.name).critical


def stretch(critical: float, idle: float = IDLE) -> float:
    """The die's degrees for each of a sensor's above `idle`, so that one curve serves them both."""
    return max(1, (DIE_CRITICAL - idle) / (critical - idle))
