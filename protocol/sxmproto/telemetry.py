"""The telemetry reply: two counters, then an integer for each channel and each energy meter."""

import struct

# The ends of MicroPython's small integers, so that packing allocates nothing per value.
MISSING = -(1 << 30)
LARGEST = (1 << 30) - 1


def to_milli(value: float) -> int:
    return round(value * 1000)


def pack(
    revision: int, last_event: int, values: list[int | None], meters: list[int | None]
) -> bytes:
    numbers = [MISSING if value is None else value for value in values + meters]
    return struct.pack(f"<II{len(values)}i{len(meters)}q", revision, last_event, *numbers)


def unpack(body: bytes, channels: int, meters: int = 0) -> tuple[int, int, list[int | None]]:
    """State revision, number of the last event, and the values. Later fields are ignored."""
    revision, last_event, *numbers = struct.unpack_from(f"<II{channels}i{meters}q", body)
    return revision, last_event, [None if number == MISSING else number for number in numbers]
