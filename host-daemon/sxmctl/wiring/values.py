"""The parts that both the wiring drawings and the reference circuits use.

Resistances are in ohms. docs/hardware.md gives the source or the calculation of each.
"""

NPN = "2N3904"
BASE_OHM = 1000  # from a pin to the base of an NPN that it switches
BASE_PULL_DOWN_OHM = 4700  # from that base to ground
TACH_PULL_UP_OHM = 10_000  # to 3.3 V, for a long wire
BUFFER_PULL_UP_OHM = 4700  # to 3.3 V, on a PWM pin that drives a non-inverting buffer
BUFFER = "74AHCT125"
RELAY_PULL_DOWN_OHM = 4700  # on the input of a relay module
I2C_PULL_UP_OHM = 3300  # on SDA and SCL of each segment
MUX_RESET_PULL_UP_OHM = 4700
OVERT_PULL_UP_OHM = 10_000
PERST_PULL_DOWN_OHM = 4700
LATCH_PULL_DOWN_OHM = 4700  # on its set and clear pins
ENABLE_PULL_OHM = 10_000  # holds an enable off, and a `good` line low
WATER_PULL_UP_OHM = 10_000  # of a flow meter or a leak sensor
SERIES_OHM = 1000  # between a pin and a line of the host's, so that neither can short the other
HOST_POWER_PULL_DOWN_OHM = 4700
LED_OHM = 1000
INVERTER = "74LVC1G14"
DIVIDER_NANOFARADS = 100  # across a divider's bottom resistor
STANDBY_3V3 = "3V3_SB"  # the rail of a backplane's latch, expander, mux and sensors
SCHOTTKY = "1N5817"  # from a standby 5 V to VSYS


def ohms(value: float) -> str:
    """Formats a resistance, such as 4.7 kΩ."""
    for scale, unit in ((1e6, "MΩ"), (1e3, "kΩ"), (1, "Ω")):
        if value >= scale:
            return f"{value / scale:g} {unit}"
    return f"{value * 1000:g} mΩ"


def farads(value: float) -> str:
    """Formats a capacitance, such as 47 nF."""
    return f"{value * 1e6:g} µF" if value >= 1e-6 else f"{value * 1e9:g} nF"
