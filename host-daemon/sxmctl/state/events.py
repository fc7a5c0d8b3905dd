"""A board's recent events, in memory."""

import threading
from collections import deque
from datetime import UTC, datetime

from sxmctl.link.replies import Severity
from sxmctl.state.views import Event

EVENTS_KEPT = 1000


class EventLog:
    def __init__(self) -> None:
        self.last_id = 0
        self._events: deque[Event] = deque(maxlen=EVENTS_KEPT)
        self._lock = threading.Lock()

    def add(
        self,
        part: str,
        kind: str,
        severity: Severity,
        message: str,
        *,
        active: bool = False,
        time: datetime | None = None,
        latched: bool = False,
        origin: tuple[str | None, int | None] = (None, None),
    ) -> Event:
        """`origin` is the firmware's boot id and sequence number."""
        with self._lock:
            event = Event(
                id=self.last_id + 1,
                time=time or datetime.now(UTC),
                part=part,
                kind=kind,
                severity=severity,
                active=active,
                message=message,
                latched=latched,
                boot_id=origin[0],
                sequence=origin[1],
            )
            self._events.append(event)
            self.last_id = event.id
            return event

    def after(self, event_id: int) -> list[Event]:
        """Oldest first."""
        with self._lock:
            return [event for event in self._events if event.id > event_id]
