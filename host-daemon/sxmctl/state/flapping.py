"""Keeps a fault that comes and goes from pushing every other event out of the log."""

import functools
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sxmctl.link.replies import Severity
from sxmctl.state.events import EventLog
from sxmctl.state.views import Outcome

BEGINNINGS = 10
WINDOW_S = 3600.0
QUIET_S = 600.0
FLAPPING = (
    f"; it keeps coming back, and is only counted until {QUIET_S / 60:.0f} minutes without it"
)

Write = Callable[[str], object]  # logs the event, with that added to its message


@dataclass
class _Run:
    begun_at: deque[float] = field(default_factory=lambda: deque(maxlen=BEGINNINGS))
    grades: set[Hashable] = field(default_factory=set)
    flapping: bool = False
    returns: int = 0
    held: Write | None = None  # the last change, if it was not logged
    ended: bool = False
    changed_at: float = 0

    def hold(self, write: Write, *, ended: bool) -> None:
        self.held, self.ended, self.changed_at = write, ended, time.monotonic()

    def release(self) -> None:
        if write := self.held:
            unlogged = self.returns if self.ended else self.returns - 1
            self.held, self.flapping, self.returns = None, not self.ended, 0
            write(f"; returns not logged: {unlogged}" if unlogged else "")


class Damper:
    """The log has a flapping fault as active throughout, so it is never called over too soon."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, _Run] = {}
        self._lock = threading.Lock()

    def begin(self, key: Hashable, grade: Hashable, write: Write) -> None:
        """A return with another `grade`, such as a warning that has become a cut, is news."""
        with self._lock:
            run, now = self._runs.setdefault(key, _Run()), time.monotonic()
            if run.flapping and grade in run.grades:
                run.returns += 1
                run.hold(write, ended=False)
                return
            run.held = None
            run.begun_at.append(now)
            if not run.flapping:
                run.grades.clear()
                run.flapping = len(run.begun_at) == BEGINNINGS and now - run.begun_at[0] < WINDOW_S
            run.grades.add(grade)
            write(FLAPPING if run.flapping else "")

    def end(self, key: Hashable, write: Write) -> None:
        with self._lock:
            run = self._runs.get(key)
            if run and run.flapping:
                run.hold(write, ended=True)
            else:
                write("")

    def once(self, key: Hashable, write: Write) -> None:
        """For what has no end. The last of those that were only counted stands in for one."""
        self.begin(key, None, write)
        self.end(key, lambda count: count and write(count))

    def forget(self, key: Hashable) -> None:
        """Logs what is held of it, and lets its next changes through."""
        with self._lock:
            if run := self._runs.pop(key, None):
                run.release()

    def release(self, quiet_s: float = QUIET_S) -> None:
        """Logs the ends and the returns that have lasted."""
        with self._lock:
            now = time.monotonic()
            for key, run in list(self._runs.items()):
                if now - run.changed_at >= quiet_s:
                    run.release()
                if not run.flapping and now - run.begun_at[-1] >= WINDOW_S:
                    del self._runs[key]


class DampedLog(Damper):
    def __init__(self, log: EventLog) -> None:
        super().__init__()
        self._log = log

    def change(
        self,
        part: str,
        kind: str,
        severity: Severity,
        message: str,
        *,
        active: bool = False,
        outcome: Outcome | None = None,
        time: datetime | None = None,
        latched: bool = False,
        origin: tuple[str | None, int | None] = (None, None),
    ) -> datetime:
        """A fault begins or ends. Returns when."""
        time = time or datetime.now(UTC)
        write = functools.partial(
            self._log.add,
            part,
            kind,
            severity,
            active=active,
            ended=not active,
            outcome=outcome,
            time=time,
            latched=latched,
        )
        if active:
            self.begin(
                (part, kind), (severity, latched), lambda more: write(message + more, origin=origin)
            )
        else:
            self.end((part, kind), lambda more: write(message + more, origin=origin))
        return time

    def note(self, part: str, kind: str, severity: Severity, message: str) -> None:
        """Something that has no end, and that may happen over and over with nobody asking."""
        time = datetime.now(UTC)

        def write(more: str) -> None:
            self._log.add(part, kind, severity, message + more, time=time)

        self.once((part, kind, message), write)
