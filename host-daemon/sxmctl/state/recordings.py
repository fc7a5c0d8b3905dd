"""A board's flight recordings: copied from its flash piece by piece, and decoded."""

import contextlib
import itertools
import struct
import time
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter

from sxmctl.link.replies import FaultEvent, Milliseconds, Number, SentEvent
from sxmproto import recording

RECORDINGS_KEPT = 50
_MAX_SIZE = 128_000
_LATCHED = " [latched]"  # version 1 has only this mark, and the API has always shown it
_CHANNELS = TypeAdapter(list[tuple[str, str, Number]])


class _Summary(BaseModel):
    version: Literal[1, 2]
    boot_id: str
    end_ms: Milliseconds
    events: list[SentEvent] = Field(min_length=1)
    status: dict[str, dict[str, int]]


class Trigger(BaseModel):
    sequence: int
    uptime: float
    part: str
    kind: str
    severity: str
    detail: str = Field(description=f"It ends in `{_LATCHED}` if the fault cut power")
    latched: bool = False
    cause: str = Field("", description="The detail alone")


class Heading(BaseModel):
    id: int = Field(description="Counts up over the life of the MCU's flash")
    boot_id: str
    events: list[Trigger] = Field(description="The faults that froze it")
    chip_status: dict[str, dict[str, int]] = Field(description="By part, its status registers")


class Recording(Heading):
    uptimes: list[float] = Field(description="Of each sample, in seconds since that boot")
    sensors: dict[str, list[float | None]]


def _trigger(event: FaultEvent, version: int) -> Trigger:
    cause, latched = event.detail, event.latched
    if version == 1:
        cause, latched = cause.removesuffix(_LATCHED), cause.endswith(_LATCHED)
    return Trigger(
        sequence=event.number,
        uptime=event.at_ms / 1000,
        part=event.part,
        kind=event.kind,
        severity=event.severity,
        detail=cause + _LATCHED * latched,
        latched=latched,
        cause=cause,
    )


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
    events = [_trigger(event, summary.version) for event in summary.events]
    start_ms = summary.end_ms - sum(gaps)
    return Recording(
        id=serial,
        boot_id=summary.boot_id,
        events=events,
        chip_status=summary.status,
        uptimes=[(start_ms + since) / 1000 for since in itertools.accumulate(gaps)],
        sensors=sensors,
    )


class Copy(NamedTuple):
    """Kept packed, which takes a twentieth of the memory."""

    noticed: float  # numbers start again on a newly flashed Pico, so they cannot give the order
    heading: Heading
    data: bytes

    @classmethod
    def of(cls, noticed: float, serial: int, data: bytes) -> "Copy":
        return cls(noticed, Heading(**dict(decode(serial, data))), data)

    def decode(self) -> Recording:
        return decode(self.heading.id, self.data)


class RecordingCache:
    """One thread fills it, and others read it."""

    def __init__(
        self, past: Iterable[Copy] = (), store: Callable[[Copy], None] = lambda copy: None
    ) -> None:
        self.newest_first = list(past)
        self._store = store
        self._fetched: set[int] = set()
        self._unfinished: dict[int, tuple[float, bytes]] = {}

    def has_all(self, serials: list[int]) -> bool:
        return all(serial in self._fetched for serial in serials)

    def want(self, serials: list[int]) -> None:
        """Those that the MCU now holds."""
        self._fetched = self._fetched.intersection(serials)
        # After all that it has, even if the clock was set back, as on a host with no RTC.
        latest = self.newest_first[0].noticed if self.newest_first else 0
        fresh = max(time.time(), latest + 0.001), b""
        self._unfinished = {
            serial: self._unfinished.get(serial, fresh)
            for serial in serials
            if serial not in self._fetched
        }

    def next_piece(self) -> tuple[int, int] | None:
        """The serial number and offset to ask for."""
        serial = max(self._unfinished, default=None)
        return None if serial is None else (serial, len(self._unfinished[serial][1]))

    def add_piece(self, serial: int, piece: bytes) -> None:
        noticed, data = self._unfinished[serial]
        data += piece
        if len(piece) == recording.CHUNK and len(data) < _MAX_SIZE:
            self._unfinished[serial] = noticed, data
            return
        del self._unfinished[serial]
        with contextlib.suppress(ValueError):
            self._add(Copy.of(noticed, serial, data))
        self._fetched.add(serial)

    def _add(self, copy: Copy) -> None:
        if all(each.heading != copy.heading for each in self.newest_first):
            self._store(copy)
            copies = sorted(
                [copy, *self.newest_first], key=lambda each: (-each.noticed, -each.heading.id)
            )
            self.newest_first = copies[:RECORDINGS_KEPT]
