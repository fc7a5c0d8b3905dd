"""The last change to the switch's EEPROM, stored so that it can be finished or undone.

The two images go in one of two files, and then the record that names that file is replaced in one
step. So a cut at any moment leaves one whole change, the last or the new one.
"""

import binascii
import json

from sxmproto.messages import pack_json, whole_number
from sxmproto.switch_chips import MAX_IMAGE_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterable
    from typing import Any

JOURNAL_VERSION = 1
WRITING, PENDING, UNVERIFIED = "writing", "pending", "unverified"
VERIFIED, RESTORING, ROLLED_BACK = "verified", "restoring", "rolled-back"
ABANDONED = "abandoned"  # someone else has replaced it
UNPROVEN = (WRITING, PENDING, UNVERIFIED, RESTORING)

_RECORD = "switch.json"
_MAX_RECORD_SIZE = 2048


def check_plan(plan: "dict[str, Any]") -> None:
    """What the chip should show once it has loaded the image. Raises ValueError or the like."""
    for key in ("splits", "upstream"):
        if plan[key] is not None:
            whole_number(plan[key], 0, 0x1FF)
    if len(plan["widths"]) > 24 or len(plan) != 3:
        raise ValueError("not a plan")
    for port, width in plan["widths"]:
        whole_number(port, 0, 23)
        whole_number(width, 0, 16)


class Journal:
    def __init__(self, store: "Any") -> None:
        """`store` has read(name, limit) and write_in_steps(name, pieces), as sxmfw.storage has."""
        self.record: dict[str, Any] = {}
        self.unreadable = False
        self._store = store
        try:
            self._load()
        except Exception:  # whatever is stored, the board must boot
            self.record, self.unreadable = {}, True

    def _load(self) -> None:
        data = self._store.read(_RECORD, _MAX_RECORD_SIZE)
        if data is None:
            return
        record = self.record = json.loads(data)
        if record["phase"] == "checked":  # as 0.3.1 stored an image that may not have loaded
            record["phase"] = PENDING
        phases = UNPROVEN + (VERIFIED, ROLLED_BACK, ABANDONED)
        if record["version"] != JOURNAL_VERSION or record["phase"] not in phases:
            raise ValueError
        whole_number(record["width"], 1, 3)
        whole_number(record["slot"], 0, 1)
        check_plan(record["plan"])
        whole_number(len(record["bodies"]), 3, 3)
        if record["phase"] in UNPROVEN:
            self.image("old")
            self.image("new")

    @property
    def phase(self) -> str | None:
        return self.record.get("phase")

    @property
    def write_is_due(self) -> bool:
        return self.phase in (WRITING, RESTORING)

    def image(self, which: str) -> bytes:
        """`old` or `new`. Raises OSError or ValueError if it is damaged."""
        name = f"switch-{which}-{self.record['slot']}.bin"
        data: bytes | None = self._store.read(name, MAX_IMAGE_SIZE)
        if data is None or binascii.crc32(data) != self.record[which + "_crc32"]:
            raise ValueError("the journal is damaged")
        return data

    def begin(
        self, old: bytes, new: bytes, facts: "dict[str, Any]"
    ) -> "Generator[int, None, None]":
        slot = 1 - self.record.get("slot", 1)
        record = {"version": JOURNAL_VERSION, "phase": WRITING, "slot": slot}
        record.update(facts)
        for which, image in (("old", old), ("new", new)):
            record[which + "_crc32"] = binascii.crc32(image)
            yield from self._write(f"switch-{which}-{slot}.bin", (image,))
        yield from self._save(record)

    def move_to(self, phase: str, **facts: "Any") -> "Generator[int, None, None]":
        record = self.record.copy()
        record.update(facts)
        record["phase"] = phase
        yield from self._save(record)

    def _save(self, record: "dict[str, Any]") -> "Generator[int, None, None]":
        yield from self._write(_RECORD, (pack_json(record),))
        self.record, self.unreadable = record, False

    def _write(self, name: str, pieces: "Iterable[bytes]") -> "Generator[int, None, None]":
        yield 0  # each erase in a step of its own
        for _ in self._store.write_in_steps(name, pieces):
            yield 0
