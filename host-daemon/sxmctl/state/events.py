"""A board's recent events."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

from sxmctl.link.replies import Severity
from sxmctl.state.views import Event, Outcome

EVENTS_KEPT = 1000


class EventLog:
    def __init__(
        self, past: Iterable[Event] = (), store: Callable[[Event], None] = lambda event: None
    ) -> None:
        self._events = deque(past, maxlen=EVENTS_KEPT)
        self._store = store
        self._adding = threading.Lock()
        self.last_id = self._events[-1].id if self._events else 0
        self._listeners: set[Callable[[], object]] = set()

    def add(
        self,
        part: str,
        kind: str,
        severity: Severity,
        message: str,
        *,
        active: bool = False,
        ended: bool = False,
        outcome: Outcome | None = None,
        time: datetime | None = None,
        latched: bool = False,
        origin: tuple[str | None, int | None] = (None, None),
    ) -> Event:
        """A fault begins if `active`, and ends if `ended`; with neither, the event is a note.

        `origin` is the firmware's boot id and sequence number.
        """
        with self._adding:
            event = Event(
                id=self.last_id + 1,
                time=time or datetime.now(UTC),
                part=part,
                kind=kind,
                severity=severity,
                active=active,
                ended=ended,
                outcome=outcome,
                message=message,
                latched=latched,
                boot_id=origin[0],
                sequence=origin[1],
            )
            self._store(event)  # first, so that what anyone has seen outlasts a crash
            self._events.append(event)
            self.last_id = event.id
        for listener in self._listeners.copy():
            with contextlib.suppress(RuntimeError):  # its event loop has just been closed
                listener()
        return event

    @contextlib.contextmanager
    def telling(self, listener: Callable[[], object]) -> Iterator[None]:
        """It is called after each event, in the thread that added it."""
        self._listeners.add(listener)
        try:
            yield
        finally:
            self._listeners.discard(listener)

    def after(self, event_id: int) -> list[Event]:
        """Oldest first. It takes no lock, and so never waits for the disk."""
        return [event for event in self._events.copy() if event.id > event_id]
