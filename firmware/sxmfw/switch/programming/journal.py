"""The last change to the switch's EEPROM, stored so that it can be finished or undone.

The two images go in one of two files, and then the record that names that file is replaced in one
step. So a cut at any moment leaves one whole change, the last or the new one.
"""

import json

from sxmfw.common.errors import RefusalError
from sxmfw.switch.programming.image import BLOCK_SIZE, Image
from sxmproto.catalogue import switch as phases
from sxmproto.catalogue.reasons import switch as reasons
from sxmproto.catalogue.switch import MAX_IMAGE_SIZE, MAX_PORTS, MAX_REGISTER_MASK
from sxmproto.messages import pack_json, whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from sxmfw.switch.facts import Facts
    from sxmfw.switch.pex87xx import Steps

    Expected = dict[str, Any]  # what the switch should show once it has loaded an image

JOURNAL_VERSION = 1
EXPECTED = "plan"  # its key in the record

_RECORD = "switch.json"
_MAX_RECORD_SIZE = 2048


def check_expected(expected: "Expected") -> None:
    """Raises ValueError or the like."""
    for key in ("splits", "upstream"):
        if expected[key] is not None:
            whole_number(expected[key], 0, MAX_REGISTER_MASK)
    whole_number(len(expected), 3, 3)
    whole_number(len(expected["widths"]), 0, MAX_PORTS)
    for port, width in expected["widths"]:
        whole_number(port, 0, MAX_PORTS - 1)
        whole_number(width, 0, 16)


def load(known: "Facts") -> None:
    known.record = {}
    try:
        data = known.store.read(_RECORD, _MAX_RECORD_SIZE)
        if data is not None:
            known.record = json.loads(data)
            _check(known)
            _adopt(known, known.record)
    except Exception:  # whatever is stored, the board must boot
        known.record, known.unreadable = {}, True


def _check(known: "Facts") -> None:
    record = known.record
    if record["phase"] == "checked":  # as 0.3.1 stored an image that may not have loaded
        record["phase"] = phases.PENDING
    if record["version"] != JOURNAL_VERSION or record["phase"] not in phases.PHASES:
        raise ValueError
    whole_number(record["width"], 1, 3)
    whole_number(record["slot"], 0, 1)
    check_expected(record[EXPECTED])
    whole_number(len(record["bodies"]), 3, 3)
    if record["phase"] in phases.UNPROVEN:
        read_image(known, "old")
        read_image(known, "new")


def _adopt(known: "Facts", record: "dict[str, Any]") -> None:
    """Of a change that is over, only what the monitor and the next change need stays in memory."""
    phase = record["phase"]
    if phase not in phases.UNPROVEN:
        kept = "phase", "slot", "width", "written", "rejected", "reason"
        record = {key: record.get(key) for key in kept}
    known.record, known.phase = record, phase
    known.unreadable, known.undecided = False, None


def read_image(known: "Facts", which: str) -> Image:
    """`which` is `old` or `new`. Raises OSError, or RefusalError if the image is damaged."""
    name = f"switch-{which}-{known.record['slot']}.bin"
    try:
        image = Image(known.store.read_in_pieces(name, BLOCK_SIZE))
    except OSError:
        image = Image(known.store.read_in_pieces(name, BLOCK_SIZE))
    if not 0 < image.size <= MAX_IMAGE_SIZE or image.crc32() != known.record[which + "_crc32"]:
        raise RefusalError(reasons.JOURNAL_DAMAGED)
    return image


def begin(known: "Facts", old: Image, new: Image, entries: "dict[str, Any]") -> "Steps":
    slot = 1 - known.record.get("slot", 1)
    record = {"version": JOURNAL_VERSION, "phase": phases.WRITING, "slot": slot}
    record.update(entries)
    for which, image in (("old", old), ("new", new)):
        record[which + "_crc32"] = image.crc32()
        yield from _write(known, f"switch-{which}-{slot}.bin", image.blocks)
    yield from _save(known, record)


def move_to(known: "Facts", phase: str, entries: "dict[str, Any]") -> "Steps":
    record = known.record.copy()
    record.update(entries)
    record["phase"] = phase
    yield from _save(known, record)


def _save(known: "Facts", record: "dict[str, Any]") -> "Steps":
    yield from _write(known, _RECORD, (pack_json(record),))
    _adopt(known, record)


def _write(known: "Facts", name: str, pieces: "Sequence[bytes]") -> "Steps":
    yield 0  # each erase in a step of its own
    for _ in known.store.write_in_steps(name, pieces):
        yield 0
