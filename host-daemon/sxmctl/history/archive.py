"""The one thread that writes the database. Nothing waits long for it, whatever the disk does."""

import contextlib
import functools
import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from sxmctl.history import consumption, query, records, samples
from sxmctl.history.clock import SampleClock
from sxmctl.history.database import DamagedError, Database, UnusableError
from sxmctl.sensor_names import part_of
from sxmctl.state.energy import Energy
from sxmctl.state.events import EVENTS_KEPT, EventLog
from sxmctl.state.fleet import Shown
from sxmctl.state.recordings import Copy, RecordingCache
from sxmctl.state.timeline import Timeline
from sxmctl.state.views import Event

log = logging.getLogger(__name__)

Result = TypeVar("Result")

FILE_NAME = "history.sqlite3"
_FLUSH_EVERY_S = 10.0
_SYNC_AFTER_EVENT_S = 0.5  # the host may be about to lose its power
_PATIENCE_S = 0.5
# The waits of a burst of events add up, and hold up the board's polls and its feed.
_BURST_PATIENCE_S, _BURST_FORGOTTEN_PER_S = 1.0, 0.25
_HUNG_AFTER_S = 30.0
_POLLS_HELD = 700  # of each board, while the disk fails or the clock is in doubt
_RECORDS_HELD = 2000
# After a crash, a total must not start lower than someone last saw it: Prometheus would take
# that for a reset, and count it all again. This is what a GPU can use between two flushes.
_ENERGY_MARGIN_MJ = 400 * 15 * 1000


class Archive:
    def __init__(self, folder: Path) -> None:
        self.database = Database(folder / FILE_NAME)
        self.set_aside: Path | None = None
        self._clock = SampleClock(time.time(), time.monotonic())
        self._failure: str | None = None
        self._damage: str | None = None
        self._busy_since: float | None = None
        self._waited = 0.0, time.monotonic()  # how long events have lately waited, as of when
        self._records: deque[tuple[str, Event | Copy]] = deque()
        self._polls: dict[str, tuple[Shown, deque[samples.Poll]]] = {}
        self._unread: set[str] = set()  # boards whose stored totals are yet to be added
        self._told_of_reset: set[str] = set()
        self._requests: queue.SimpleQueue[tuple[bool, threading.Event] | None] = queue.SimpleQueue()

    @property
    def problem(self) -> str | None:
        hung = self._busy_for() > _HUNG_AFTER_S
        return f"{self.database.path}: the disk does not answer" if hung else self._failure

    def _busy_for(self) -> float:
        since = self._busy_since
        return 0 if since is None else time.monotonic() - since

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._write(everything=True)
        thread = threading.Thread(target=self._run, name="history", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._requests.put(None)
            thread.join(5)

    def timeline(self, board_id: str) -> Timeline:
        def load(db: Connection) -> Timeline:
            return Timeline(
                EventLog(records.read_events(db, board_id, EVENTS_KEPT)[::-1], store),
                RecordingCache(records.read_recordings(db, board_id), store),
                Energy(records.read_energy(db, board_id)),
            )

        store = functools.partial(self._store, board_id)
        if self._busy_for() < _HUNG_AFTER_S:
            with contextlib.suppress(UnusableError):
                return self._read(load)
        self._unread.add(board_id)
        return Timeline(EventLog((), store), RecordingCache((), store))

    def note(self, board: Shown) -> None:
        """Called at every poll."""
        if board.id not in self._polls:
            self._polls[board.id] = board, deque(maxlen=_POLLS_HELD)
        poll = samples.Poll(self._clock.stamp(time.monotonic()), board.channels, board.values)
        self._polls[board.id][1].append(poll)
        problem = self.problem
        found = {("board", "history-failed"): problem} if problem else {}
        board.timeline.findings.set("history", found)
        if self.set_aside and board.id not in self._told_of_reset:
            self._told_of_reset.add(board.id)
            message = f"the history was damaged, and starts anew; it is kept as {self.set_aside}"
            board.timeline.log.add("board", "history-reset", "warning", message)

    def boards(self) -> list[records.PastBoard]:
        with contextlib.suppress(UnusableError):
            return self._read(records.read_boards)
        return []

    def parts(self, board_id: str) -> set[str]:
        with contextlib.suppress(UnusableError):
            sensors = self._read(lambda db: records.read_sensors(db, board_id))
            return {part_of(name) for name in sensors.values()}
        return set()

    def consumption(self, since: float, until: float) -> consumption.Consumption:
        self.flush()
        return self._read(lambda db: consumption.read(db, since, until, time.time()))

    def events(self, board_id: str, limit: int, before: int) -> list[Event]:
        return self._read(lambda db: records.read_events(db, board_id, limit, before))

    def history(self, board_id: str, live: set[str], question: query.Question) -> query.History:
        if question.until > time.time() - 2 * _FLUSH_EVERY_S:
            self.flush()
        return self._read(lambda db: query.read(db, board_id, live, question, time.time()))

    def flush(self) -> None:
        self._ask_to_write(_PATIENCE_S, everything=True)

    def _ask_to_write(self, patience_s: float, *, everything: bool) -> None:
        """Waits for the disk only while that answers promptly."""
        if self._busy_for() < _PATIENCE_S:
            done = threading.Event()
            self._requests.put((everything, done))
            done.wait(patience_s)

    def _read(self, read: Callable[[Connection], Result]) -> Result:
        try:
            with self.database.reading() as db:
                return read(db)
        except DamagedError as error:
            if not self.set_aside:
                self._damage = str(error)
                self.flush()
            raise

    def _store(self, board_id: str, record: Event | Copy) -> None:
        if len(self._records) < _RECORDS_HELD:
            self._records.append((board_id, record))
        if not self._failure:
            (waited, then), began = self._waited, time.monotonic()
            waited = max(0, waited - (began - then) * _BURST_FORGOTTEN_PER_S)
            self._ask_to_write(min(_PATIENCE_S, _BURST_PATIENCE_S - waited), everything=False)
            now = time.monotonic()
            self._waited = min(waited + now - began, _BURST_PATIENCE_S), now

    def _run(self) -> None:
        due = time.monotonic() + _FLUSH_EVERY_S
        while True:
            try:
                request = self._requests.get(timeout=max(0, due - time.monotonic()))
            except queue.Empty:
                request = True, threading.Event()
            if request is None:
                break
            everything = request[0] or time.monotonic() >= due
            self._write(everything=everything)
            request[1].set()
            now = time.monotonic()
            due = now + _FLUSH_EVERY_S if everything else min(due, now + _SYNC_AFTER_EVENT_S)
        self._write(everything=True, last=True)
        self.database.close()

    def _write(self, *, everything: bool, last: bool = False) -> None:
        self._busy_since = time.monotonic()
        try:
            try:
                self._commit(everything, last)
            except DamagedError as error:
                self._start_anew(error)
                self._commit(everything, last)
            if everything and self._failure:
                log.warning("history is being stored again")
                self._failure = None
        except Exception as error:  # the thread must go on
            problem = str(error) if isinstance(error, UnusableError) else f"unexpected {error!r}"
            if problem != self._failure:
                log.error("history is not being stored: %s", problem)
            self._failure = problem
        finally:
            self._busy_since = None

    def _start_anew(self, error: DamagedError) -> None:
        if self.set_aside:  # only once, or a failing disk would fill with kept files
            raise error
        self.set_aside = self.database.set_aside()
        log.error("%s; the damaged file is kept as %s, and a new one begun", error, self.set_aside)

    def _commit(self, everything: bool, last: bool) -> None:
        """Stores the queued records and polls in one transaction. If that fails, they stay."""
        if self._damage and not self.set_aside:
            raise DamagedError(self._damage)
        waiting = self._records.copy()
        is_due = self._clock.is_settled(time.time(), time.monotonic()) or last
        boards = [
            (board, held, held.copy() if is_due else deque())
            for board, held in self._polls.copy().values()
        ]
        with self.database.writing(synced=everything) as db:
            for board_id, record in waiting:
                key = records.touch_board(db, board_id)
                if isinstance(record, Event):
                    records.write_event(db, key, record)
                else:
                    records.write_recording(db, key, record)
            if everything:
                for board, _, polls in boards:
                    self._write_board(db, board, list(polls), last)
                samples.prune(db, time.time())
        for _ in waiting:
            self._records.popleft()
        for _, held, polls in boards if everything else ():
            for poll in polls:
                if held and held[0] is poll:  # a full queue drops its oldest by itself
                    held.popleft()

    def _write_board(
        self, db: Connection, board: Shown, polls: list[samples.Poll], last: bool
    ) -> None:
        # A board that is away is written too: that write is what syncs its `board-lost`.
        key = records.touch_board(db, board.id, board.name)
        shift = self._clock.shift
        samples.write(db, key, [poll._replace(second=poll.second + shift) for poll in polls])
        energy = board.timeline.energy
        if board.id in self._unread:
            energy.add_earlier(records.read_energy(db, board.id))
            self._unread.remove(board.id)
        margin = _ENERGY_MARGIN_MJ if board.connected and not last else 0
        records.write_energy(db, key, energy.totals.copy(), margin)
