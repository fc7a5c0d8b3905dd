"""The telemetry reply: two counters, then one integer a channel, in thousandths of its unit."""

import struct

# The ends of MicroPython's small integers, so that packing allocates nothing per value.
MISSING = -(1 << 30)
LARGEST = (1 << 30) - 1


def to_milli(value: float) -> int:
    return round(value * 1000)


def pack(revision: int, last_event: int, values: list[int | None]) -> bytes:
    numbers = [MISSING if value is None else value for value in values]
    return struct.pack(f"<II{len(numbers)}i", revision, last_event, *numbers)


def unpack(body: bytes, channel_count: int) -> tuple[int, int, list[int | None]]:
    """State revision, number of the last event, and the values. Later fields are ignored."""
    revision, last_event, *numbers = struct.unpack_from(f"<II{channel_count}i", body)
    return revision, last_event, [None if number == MISSING else number for number in numbers]
