"""The plan: a board file as the host has compiled it for the MCU.

It is a file of JSON lines. The rows in this package give each line's layout. The host builds them,
and the firmware unpacks them as plain lists, so it imports them only for their types.
"""

PLAN_VERSION = 1

# The first line is the version, and the CRC-32 of the others. The MCU only passes on the next two:
# the description to the host, and the channels to each recording.
HEADER, DESCRIPTION, CHANNELS, LAYOUT, SENSING, COOLING, POWER, SWITCH = 0, 1, 2, 3, 4, 5, 6, 7


def file_name(source_crc32: int) -> str:
    """A plan is stored in the slot of the firmware that it is for, and named after its source."""
    return f"plan-{source_crc32:08x}.json"
