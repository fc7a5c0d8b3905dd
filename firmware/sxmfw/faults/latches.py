"""The faults that keep power off until the user clears them, in flash."""

import json

from sxmfw.faults.table import CRITICAL, WARNING
from sxmfw.flash import storage
from sxmproto.messages import pack_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.faults.table import FaultLog

LATCHES_VERSION = 1
_MAX_SIZE = 4096
_RETRY_MS = 60_000


class Latches:
    def __init__(self) -> None:
        self.causes: dict[str, tuple[str, str]] = {}  # by part: its first fault's kind and detail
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
        causes = {part: (str(kind), str(why)) for part, (kind, why) in document["causes"].items()}
        self.causes, self.supply = causes, document["supply"] and bool(causes)
        self.unreadable = "unreadable" in document

    def add(self, part: str, kind: str, detail: str, supply: bool) -> None:
        if part not in self.causes:
            self.causes[part], self.unsaved = (kind, detail), True
        if supply and not self.supply:
            self.supply = self.unsaved = True

    def clear(self, faults: "FaultLog") -> None:
        if self._stored:
            self._write({}, False, False)
        self.unsaved, self._retry_ms = False, 0
        for part, (kind, _) in self.causes.items():
            faults.end(part, kind)
        faults.end("board", "latches-invalid")
        self.causes, self.supply, self.unreadable = {}, False, False

    def store(self, elapsed_ms: int) -> None:
        """Call once the power is cut: this can stall the CPU."""
        self._retry_ms = max(0, self._retry_ms - elapsed_ms)
        if self.unsaved and not self._retry_ms:
            try:
                self._write(self.causes, self.supply, self.unreadable)
            except OSError:
                self._retry_ms = _RETRY_MS

    def _write(self, causes: dict[str, tuple[str, str]], supply: bool, unreadable: bool) -> None:
        document = {"version": LATCHES_VERSION, "supply": supply, "causes": causes}
        if unreadable:  # the file that this replaces may have held other latches
            document["unreadable"] = True
        storage.write(storage.LATCHES, pack_json(document))
        self.unsaved, self._stored = False, bool(causes)

    def report(self, faults: "FaultLog") -> None:
        for part, (kind, detail) in self.causes.items():
            faults.observe_latch(part, kind, detail)
        if self.unreadable:
            faults.observe("board", "latches-invalid", CRITICAL)
        if self._retry_ms:
            faults.observe("board", "flash-failed", WARNING, "the latch")
