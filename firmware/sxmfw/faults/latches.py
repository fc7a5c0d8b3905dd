"""The faults that keep power off until the user clears them, in flash."""

import json

from sxmfw.common.parts import BOARD
from sxmfw.flash import storage
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import system as reasons
from sxmproto.messages import pack_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.common.errors import Reason
    from sxmfw.faults.table import FaultTable, Kind

    Causes = dict[str, tuple[Kind, Reason | None]]

LATCHES_VERSION = 1
_MAX_SIZE = 4096
_RETRY_MS = 60_000


def _translated(kind: "Kind") -> "Any":
    """Turns a kind's number into the name that the file stores, and such a name into its number."""
    for number, name in kinds.LATCHING:
        if kind in (number, name):
            return name if kind == number else number
    return kind


class Latches:
    def __init__(self) -> None:
        self.causes: Causes = {}  # by part: its first fault's kind and reason
        self.supply = False  # the whole supply is cut, not only those parts
        self.unreadable = False
        self.unsaved = False
        self._stored = True
        self._retry_ms = 0
        try:
            self._load()
        except Exception:  # whatever is stored, the board must boot
            self.unreadable = True

    def _load(self) -> None:
        data = storage.read(storage.LATCHES, _MAX_SIZE)
        if data is None:
            self._stored = False
            return
        document = json.loads(data)
        if document["version"] != LATCHES_VERSION or type(document["supply"]) is not bool:
            raise ValueError
        self.causes = {
            part: (_translated(str(kind)), reason if isinstance(reason, list) else str(reason))
            for part, (kind, reason) in document["causes"].items()
        }
        self.supply = document["supply"] and bool(self.causes)
        self.unreadable = "unreadable" in document

    def add(self, part: str, kind: int, reason: "Reason | None", supply: bool) -> None:
        if part not in self.causes:
            self.causes[part], self.unsaved = (kind, reason), True
        if supply and not self.supply:
            self.supply = self.unsaved = True

    def clear(self, faults: "FaultTable") -> None:
        if self._stored:
            self._write({}, False, False)
        self.unsaved, self._retry_ms = False, 0
        for part, (kind, _) in self.causes.items():
            faults.end(part, kind)
        faults.end(BOARD, kinds.LATCHES_INVALID)
        self.causes, self.supply, self.unreadable = {}, False, False

    def store(self, elapsed_ms: int) -> None:
        """Writes any new latch to the flash. That stalls the CPU, so cut the power first."""
        if self._retry_ms:
            self._retry_ms = max(0, self._retry_ms - elapsed_ms)
        if self.unsaved and not self._retry_ms:
            try:
                self._write(self.causes, self.supply, self.unreadable)
            except OSError:
                self._retry_ms = _RETRY_MS

    def _write(self, causes: "Causes", supply: bool, unreadable: bool) -> None:
        named = {part: (_translated(kind), reason or "") for part, (kind, reason) in causes.items()}
        document = {"version": LATCHES_VERSION, "supply": supply, "causes": named}
        if unreadable:  # the file that this replaces may have held other latches
            document["unreadable"] = True
        storage.write(storage.LATCHES, pack_json(document))
        self.unsaved, self._stored = False, bool(causes)

    def report(self, faults: "FaultTable") -> None:
        if self.causes:
            self._report_causes(faults)
        if self.unreadable:
            faults.observe(BOARD, kinds.LATCHES_INVALID)
        if self._retry_ms:
            faults.observe(BOARD, kinds.FLASH_FAILED, (reasons.LATCH_UNSAVED,))

    def _report_causes(self, faults: "FaultTable") -> None:
        for part, (kind, reason) in self.causes.items():
            faults.observe_latch(part, kind, reason)
