"""The flight recorder: a ring of every reading, which a fault freezes and sends to flash."""

import os
import struct

from sxmfw.flash import storage
from sxmproto import recording
from sxmproto.messages import LATCHED, NOT_FOUND, RefusedError, pack_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from sxmfw.faults.table import Event
    from sxmfw.sensing.probes import Reading

_ROWS = 120  # 10 s before a fault, even one that has to wait for an earlier save
# A save reads the ring, oldest row first, while it goes on filling: there is no room for a copy.
_RING_ROWS = _ROWS + 10
_PART_ROWS = 5  # the ring is in parts small enough for the gaps in the heap
_MAX_CHANNELS = 128
_KEPT = 4  # of each pool, so that small faults never push out the cause of a cut
_TICKS_FOR_THE_HOST = 2  # it hears of the fault before the erases hold up the link
_BURST = 16
_PERIOD_MS = 600_000


class Recorder:
    def __init__(self, readings: "list[Reading]", boot_id: str) -> None:
        self.failed = False
        self._boot_id = boot_id
        self._channels = [(each, recording.step_of(each.sensor)) for each in readings]
        del self._channels[_MAX_CHANNELS:]
        self._format = f"<{1 + len(self._channels)}h"
        self._row_size = struct.calcsize(self._format)
        self._ring = [
            bytearray(_PART_ROWS * self._row_size) for _ in range(_RING_ROWS // _PART_ROWS)
        ]
        self._samples = self._now_ms = self._due = 0
        self._budget = storage.WriteBudget(_BURST, _PERIOD_MS)
        self._events: list[Event] = []
        self._status: dict[str, dict[str, int]] = {}
        self._saving: Iterator[None] | None = None
        try:
            self._files = storage.recordings()
        except OSError:
            self._files, self.failed = {}, True
        self._serial = max(self.serials + [0])  # never used twice, though its file may make room

    @property
    def serials(self) -> list[int]:
        return sorted(self._files)

    @property
    def busy(self) -> bool:
        return bool(self._events or self._saving)

    def _place(self, number: int) -> tuple[bytearray, int]:
        return self._ring[number % _RING_ROWS // _PART_ROWS], number % _PART_ROWS * self._row_size

    def sample(self, elapsed_ms: int) -> None:
        largest, missing = recording.LARGEST, recording.MISSING
        row = [elapsed_ms if elapsed_ms < largest else largest] * (1 + len(self._channels))
        index = 0
        for reading, step in self._channels:
            index += 1  # noqa: SIM113
            value = reading.value
            if value is None:
                row[index] = missing
            else:
                value = (value + step // 2) // step
                row[index] = largest if value > largest else -largest if value < -largest else value
        part, offset = self._place(self._samples)
        struct.pack_into(self._format, part, offset, *row)
        self._samples += 1
        self._now_ms += elapsed_ms
        self._budget.refill(elapsed_ms)

    def trigger(self, event: "Event", critical: bool, status: dict[str, dict[str, int]]) -> None:
        """A cut is always recorded. A warning leaves half of the budget to critical faults."""
        if not self._events and not event[5].endswith(LATCHED):
            if self._budget.left <= (0 if critical else _BURST // 2):
                return
            self._budget.spend()
        if not self._events:
            self._due = self._samples + _TICKS_FOR_THE_HOST
        self._events.append(event)
        self._status.update(status)

    def work(self) -> bool:
        """Writes one block, if there is one to write."""
        if not (self._saving or (self._events and self._samples >= self._due)):
            return False
        self._saving = self._saving or self._save()
        try:
            next(self._saving)
        except (StopIteration, OSError, MemoryError) as end:
            self._saving, self.failed = None, not isinstance(end, StopIteration)
        return True

    def _save(self) -> "Iterator[None]":
        events, status, self._events, self._status = self._events, self._status, [], {}
        is_cut = any(event[5].endswith(LATCHED) for event in events)
        pool = storage.CUT if is_cut else storage.FAULT
        serial = self._serial = self._serial + 1
        summary = {
            "version": recording.VERSION,
            "boot_id": self._boot_id,
            "end_ms": self._now_ms,
            "events": events,
            "status": status,
        }
        name = f"{pool}.{serial}.rec"
        try:
            yield from storage.stream_in_steps(name, self._pieces(summary, self._samples))
        except OSError as error:  # on a full flash, only a cut is worth an older recording
            if not (is_cut and storage.make_room(error)):
                raise
            self._events = events + self._events
            self._status.update(status)
            return
        self._files[serial] = name
        for old in [each for each in self.serials if self._files[each].startswith(pool)][:-_KEPT]:
            os.remove(self._files.pop(old))
        for draft in os.listdir():
            if draft.endswith(".rec.new"):  # left by a reset in mid-save
                os.remove(draft)

    def _pieces(self, summary: object, end: int) -> "Iterator[bytes | bytearray]":
        yield pack_json(summary) + b"\n"
        yield pack_json([(each.sensor, each.source, step) for each, step in self._channels]) + b"\n"
        for number in range(max(0, end - _ROWS), end):
            if self._samples - number >= _RING_ROWS:
                raise OSError("the ring has overtaken the save")
            part, offset = self._place(number)
            yield part[offset : offset + self._row_size]

    def read(self, serial: int, offset: int) -> bytes:
        if serial not in self._files:
            raise RefusedError(NOT_FOUND, "no such recording")
        with open(self._files[serial], "rb") as file:
            file.seek(offset)
            chunk: bytes = file.read(recording.CHUNK)
        return chunk
