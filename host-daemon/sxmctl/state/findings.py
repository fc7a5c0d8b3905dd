"""The faults that the daemon itself finds on a board, as opposed to its firmware."""

import threading

from sxmctl.link.replies import severity_of
from sxmctl.state import endings, fault_text, views
from sxmctl.state.endings import Key
from sxmctl.state.flapping import DampedLog
from sxmctl.state.situation import Situation

Findings = dict[Key, str]  # the detail of each


class FindingList:
    def __init__(self, log: DampedLog) -> None:
        self.active: dict[Key, views.Fault] = {}  # replaced, never changed
        self._situation = Situation()
        self._log = log
        self._found_by: dict[str, Findings] = {}
        self._lock = threading.Lock()

    def set(self, finder: str, found: Findings) -> None:
        """All the faults that this part of the daemon now sees."""
        if found != self._found_by.get(finder, {}):
            with self._lock:
                self._found_by[finder] = found
                self._show()

    def follow(self, situation: Situation) -> None:
        """Keeps the faults' words true to the board."""
        with self._lock:
            self._situation = situation
            if self.active:
                self._show()

    def _show(self) -> None:
        found = {key: why for by in self._found_by.values() for key, why in by.items()}
        state = self._situation.state
        others = [*found, *((each.part, each.kind) for each in (state.faults if state else ()))]
        for key, fault in self.active.items():
            if key not in found:
                outcome, message = endings.ending(key, others, self._situation)
                self._log.change(*key, fault.severity, message, outcome=outcome)
        self.active = {key: self._fault(*key, detail) for key, detail in found.items()}

    def _fault(self, part: str, kind: str, detail: str) -> views.Fault:
        severity, words = (
            severity_of(kind),
            fault_text.began(part, kind, detail, now=self._situation),
        )
        if known := self.active.get((part, kind)):
            since = known.since
        else:
            since = self._log.change(part, kind, severity, words.message, active=True)
        return words.as_fault(part, kind, severity, since)
