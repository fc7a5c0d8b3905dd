"""A board's flight recordings: copied from its flash piece by piece, and decoded."""

import struct
from typing import Literal

from pydantic import BaseModel, Field, TypeAdapter

from sxmctl.link.replies import FaultEvent
from sxmproto import recording

_MAX_SIZE = 128_000
_CHANNELS = TypeAdapter(list[tuple[str, str, int]])


class _Summary(BaseModel):
    version: Literal[1]
    boot_id: str
    end_ms: int
    events: list[FaultEvent] = Field(min_length=1)
    status: dict[str, dict[str, int]]


class Trigger(BaseModel):
    sequence: int
    uptime: float
    part: str
    kind: str
    severity: str
    detail: str


class Heading(BaseModel):
    id: int = Field(description="Counts up over the life of the MCU's flash")
    boot_id: str
    events: list[Trigger] = Field(description="The faults that froze it")
    chip_status: dict[str, dict[str, int]] = Field(description="By part, its status registers")


class Recording(Heading):
    uptimes: list[float] = Field(description="Of each sample, in seconds since that boot")
    sensors: dict[str, list[float | None]]


def decode(serial: int, data: bytes) -> Recording:
    """Raises ValueError if it is damaged. Of several chips, the first with a value counts."""
    summary_line, channels_line, packed = data.split(b"\n", 2)
    summary = _Summary.model_validate_json(summary_line)
    channels = _CHANNELS.validate_json(channels_line)
    row = struct.Struct(f"<{1 + len(channels)}h")
    if not packed or len(packed) % row.size:
        raise ValueError("the recording is cut short")
    gaps, *columns = zip(*row.iter_unpack(packed), strict=True)
    sensors: dict[str, list[float | None]] = {}
    for (name, _, step), column in zip(channels, columns, strict=True):
        known = sensors.get(name, [None] * len(column))
        sensors[name] = [
            steps * step / 1000 if value is None and steps != recording.MISSING else value
            for value, steps in zip(known, column, strict=True)
        ]
    events = [
        Trigger(sequence=number, uptime=at / 1000, part=part, kind=kind, severity=how, detail=why)
        for number, at, part, kind, how, why, _ in summary.events
    ]
    return Recording(
        id=serial,
        boot_id=summary.boot_id,
        events=events,
        chip_status=summary.status,
        uptimes=[(summary.end_ms - sum(gaps[row + 1 :])) / 1000 for row in range(len(gaps))],
        sensors=sensors,
    )


class Shelf:
    """One thread fills it, and others read it."""

    def __init__(self) -> None:
        self._done: dict[int, Recording | None] = {}  # None: unreadable
        self._unfinished: dict[int, bytes] = {}

    def newest_first(self) -> list[Recording]:
        return [each for _, each in sorted(self._done.items(), reverse=True) if each]

    def has_all(self, serials: list[int]) -> bool:
        return all(serial in self._done for serial in serials)

    def keep(self, serials: list[int]) -> None:
        self._done = {serial: each for serial, each in self._done.items() if serial in serials}
        self._unfinished = {
            serial: self._unfinished.get(serial, b"")
            for serial in serials
            if serial not in self._done
        }

    def next_piece(self) -> tuple[int, int] | None:
        """The serial number and offset to ask for."""
        serial = max(self._unfinished, default=None)
        return None if serial is None else (serial, len(self._unfinished[serial]))

    def add_piece(self, serial: int, piece: bytes) -> None:
        data = self._unfinished[serial] = self._unfinished[serial] + piece
        if len(piece) == recording.CHUNK and len(data) < _MAX_SIZE:
            return
        del self._unfinished[serial]
        try:
            found = decode(serial, data)
        except ValueError:
            found = None
        self._done = self._done | {serial: found}
