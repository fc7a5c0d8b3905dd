"""The faults that the daemon itself finds on a board, as opposed to its firmware."""

import threading
from collections.abc import Callable

from sxmctl.link.replies import severity_of
from sxmctl.state import endings, fault_text, views
from sxmctl.state.endings import Key
from sxmctl.state.flapping import DampedLog
from sxmctl.state.situation import Situation

Findings = dict[Key, str]  # the detail of each


class FindingList:
    def __init__(self, log: DampedLog, situation: Callable[[], Situation]) -> None:
        self.active: dict[Key, views.Fault] = {}  # replaced, never changed
        self._situation = situation
        self._log = log
        self._found_by: dict[str, Findings] = {}
        self._lock = threading.Lock()

    def set(self, finder: str, found: Findings) -> None:
        """Takes all the faults that this part of the daemon now sees."""
        if found != self._found_by.get(finder, {}):
            with self._lock:
                self._found_by[finder] = found
                self._show()

    def reword(self) -> None:
        """Keeps the faults' words true to the board. Call it when the situation has changed."""
        with self._lock:
            if self.active:
                self._show()

    def _show(self) -> None:
        found = {key: why for by in self._found_by.values() for key, why in by.items()}
        now = self._situation()
        state = now.state
        others = [*found, *((each.part, each.kind) for each in (state.faults if state else ()))]
        for key, fault in self.active.items():
            if key not in found:
                outcome, message = endings.ending(key, others, now)
                self._log.change(*key, fault.severity, message, outcome=outcome)
        self.active = {key: self._fault(*key, detail, now) for key, detail in found.items()}

    def _fault(self, part: str, kind: str, detail: str, now: Situation) -> views.Fault:
        severity, words = severity_of(kind), fault_text.began(part, kind, detail, now=now)
        if known := self.active.get((part, kind)):
            since = known.since
        else:
            since = self._log.change(part, kind, severity, words.message, active=True)
        return words.as_fault(part, kind, severity, since)
