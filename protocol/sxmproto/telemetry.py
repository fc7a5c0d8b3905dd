"""The telemetry reply: 32-bit integers, each within MicroPython's small ones.

Two bytes of padding come first, so that the integers are aligned within the payload. After the
header comes a value for each channel, then megajoules and millijoules for each meter, and last the
control temperature of each zone.
"""

REVISION, LAST_EVENT, UPTIME_S, UPTIME_MS, HEADER_LENGTH = 0, 1, 2, 3, 4
PADDING = 2
MISSING = -(1 << 30)
LARGEST = (1 << 30) - 1
MILLIJOULES_A_MEGAJOULE = 1_000_000_000


def to_milli(value: float) -> int:
    return round(value * 1000)
