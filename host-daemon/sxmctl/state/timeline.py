"""Turns what one board reports, across its boots and absences, into one run of events."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sxmctl.link import replies
from sxmctl.reasons import kind_names
from sxmctl.state import endings, fault_text, views
from sxmctl.state.endings import Ending, Key
from sxmctl.state.energy import Energy
from sxmctl.state.events import EventLog
from sxmctl.state.findings import FindingList
from sxmctl.state.flapping import QUIET_S, DampedLog
from sxmctl.state.recordings import RecordingCache
from sxmctl.state.situation import FeedProblem, Situation
from sxmproto.catalogue import faults as kinds

_IN_FLIGHT_MS = 1000  # the event of a younger fault may be yet to come
_CLEARABLE = kind_names(*kinds.CLEARABLE)
_LOST = "board", views.BOARD_LOST
_RESTARTED = "the controller restarted; any events that it had not yet sent are lost"
_RESTARTED_UNWATCHED = (
    "the controller restarted while the daemon was not watching; the events before that are lost"
)


def _wall_time(at_ms: int, uptime_ms: int) -> datetime:
    return datetime.now(UTC) - timedelta(milliseconds=uptime_ms - at_ms)


def _judged_anew(key: Key, restarted: str) -> Ending:
    return endings.unknown(key, f"the {restarted} restarted, and reports it again only if so")


class _Open(NamedTuple):
    severity: replies.Severity
    since: datetime
    latched: bool
    unchecked: bool = False  # the firmware has dropped it only because it has no power

    @property
    def outlasts_a_restart(self) -> bool:
        return self.latched or self.unchecked


def is_unchecked(event: views.Event) -> bool:
    """True for the event of a cooling fault that is kept in view, as a warning, with no power."""
    return event.active and event.kind in endings.KEPT_WHILE_OFF and event.severity == "warning"


class Timeline:
    def __init__(
        self,
        log: EventLog | None = None,
        recordings: RecordingCache | None = None,
        energy: Energy | None = None,
    ) -> None:
        """Each of them may hold what an earlier run of the daemon stored."""
        self.log = log or EventLog()
        self.recordings = recordings or RecordingCache()
        self.energy = energy or Energy()
        self.last_number = 0
        self.has_mcu = True
        self.stored_boot_id = ""  # the last that an earlier run of the daemon saw
        self.damped = DampedLog(self.log)
        self.findings = FindingList(self.damped, lambda: self._with_the_feed(self.situation))
        self.feed_problems: dict[str, FeedProblem] = {}  # by part
        self.bound: frozenset[str] = frozenset()  # the parts whose GPUs the daemon knows
        self.situation = Situation()
        self._restart_expected: str | None = None
        self._unreported_loss: str | None = None
        self._boot_id: str | None = None
        self._away = False
        self._open: dict[Key, _Open] = {}
        self._cut_before_restart: set[Key] = set()
        self._missed_some = False
        self._caught_up = False
        self._arriving = threading.Lock()

    def arrived(self, boot_id: str, device: str, *, has_mcu: bool = True) -> None:
        """A switch on the host's own bus has no MCU, and a new boot id at each start."""
        self.has_mcu = has_mcu
        if self._boot_id is None:
            with self._arriving:
                self._boot_id = boot_id
            self.log.add("board", "board-found", "info", f"found on {device}")
            if has_mcu and (earlier := self._stored_boots()) and boot_id not in earlier:
                self.log.add("board", "mcu-reset", "warning", _RESTARTED_UNWATCHED)
            self._resume(boot_id, device)
        elif self._away:
            back = f"the board is back, on {device}"
            self.damped.change(*_LOST, "warning", back, outcome="recovered")
        if self._boot_id != boot_id:
            self._restarted()
        self._boot_id, self._away, self._unreported_loss = boot_id, False, None

    def absent(self) -> None:
        """Logs a loss if the board has not arrived, unless an earlier run has logged it."""
        with self._arriving:
            if self._boot_id is None and _LOST not in self._unended():
                message = "lost the board: it has not answered since the daemon started"
                self.log.add(*_LOST, "warning", message, active=True)

    def _stored_boots(self) -> set[str]:
        """Every record counts, so that one whose last write failed gives no false reset."""
        boots: set[str | None] = set()
        for event in self.log.after(0):
            boots = set() if event.kind == "mcu-reset" else boots | {event.boot_id}
        boots |= {self.stored_boot_id, *(each.boot_id for each in self.energy.totals.values())}
        return {boot for boot in boots if boot}

    def _unended(self) -> dict[Key, views.Event]:
        unended: dict[Key, views.Event] = {}
        for event in self.log.after(0):
            unended.pop((event.part, event.kind), None)
            if event.active:
                unended[event.part, event.kind] = event
        return unended

    def _resume(self, boot_id: str, device: str) -> None:
        """Goes on from the stored events: none is taken twice, and none is left open for good."""
        for event in self.log.after(0):
            if event.boot_id == boot_id and event.sequence:
                self.last_number = max(self.last_number, event.sequence)
        self._missed_some = self.last_number > 0  # the earlier run may have only counted some
        for (part, kind), event in self._unended().items():
            if (part, kind) == _LOST:
                back = f"the board is back, on {device}"
                self.log.add(*_LOST, "warning", back, ended=True, outcome="recovered")
                continue
            opened = _Open(event.severity, event.time, event.latched, is_unchecked(event))
            if event.boot_id == boot_id or opened.outlasts_a_restart:
                self._open[part, kind], self._missed_some = opened, True
                if event.latched and not self.last_number:
                    self._cut_before_restart.add((part, kind))
            else:
                who = "controller" if event.boot_id else "daemon"
                outcome, message = _judged_anew((part, kind), who)
                self.log.add(part, kind, event.severity, message, ended=True, outcome=outcome)

    def _restarted(self) -> None:
        if self._restart_expected:
            self.log.add("board", "mcu-reset", "info", self._restart_expected)
        elif self.has_mcu:
            self.damped.note("board", "mcu-reset", "warning", _RESTARTED)
        # The new boot raises again whichever of these still holds. A cut has held throughout.
        for key, opened in list(self._open.items()):
            if not opened.outlasts_a_restart:
                self._close(key, _judged_anew(key, "controller" if self.has_mcu else "daemon"))
        self._cut_before_restart = {key for key, opened in self._open.items() if opened.latched}
        self._missed_some = self._missed_some or bool(self._open)
        self.last_number = 0

    def left(self, reason: str) -> None:
        if self._restart_expected:
            self._unreported_loss = reason
        elif not self._away:
            self._away = True
            self.damped.change(*_LOST, "warning", f"lost the board: {reason}", active=True)

    def close(self) -> None:
        """The link that is about to go is not a lost board."""
        self.damped.release(quiet_s=0)
        if self._boot_id is not None:
            self._away = True
            self.log.add("board", "daemon-stopped", "info", "the daemon was stopped")

    @contextlib.contextmanager
    def expecting_restart(self, message: str) -> Iterator[None]:
        """The board's absence in this time is a loss only if it outlasts it."""
        self._restart_expected = message
        try:
            yield
        finally:
            self._restart_expected = None
            if self._unreported_loss:
                self.left(self._unreported_loss)

    def follow(self, situation: Situation) -> None:
        """Takes how the board stands after its latest events. Call it before `add` and `faults`."""
        self.situation = self._with_the_feed(situation)
        self.findings.reword()

    def _with_the_feed(self, situation: Situation) -> Situation:
        """Adds what the daemon now knows of the host's GPUs, which the board cannot report."""
        return dataclasses.replace(situation, feed_problems=self.feed_problems, bound=self.bound)

    @property
    def has_outdated_words(self) -> bool:
        """True if the feed or the bindings have changed since the faults were put in words."""
        now = self.situation
        has_changed = (self.feed_problems, self.bound) != (now.feed_problems, now.bound)
        return has_changed and bool(now.state and now.state.faults)

    def add(self, batch: replies.Events) -> None:
        last_of = {(event.part, event.kind): event for event in batch.events}
        for event in batch.events:
            time = _wall_time(event.at_ms, batch.uptime_ms)
            if missed := event.number - self.last_number - 1:
                self._note_gap(missed, time)
            self.last_number = event.number
            key = event.part, event.kind
            if not self._caught_up or batch.uptime_ms - event.at_ms > QUIET_S * 1000:
                self.damped.forget(key)  # a backlog comes at once, however slowly it grew
            # The board's present state says nothing of an event that another has followed.
            now, is_last = self.situation, last_of[key] is event
            if event.active:
                then = now if is_last else dataclasses.replace(now, state=None)
                self._begin(event, then, time, event.number)
                continue
            opened = self._open.setdefault(key, _Open(event.severity, time, event.latched))
            if is_last or opened.latched:
                self._end(key, time, event.number)
            else:
                self._close(key, endings.came_back(key), time, event.number)

    def _begin(
        self,
        fault: replies.FaultEvent | replies.ActiveFault,
        now: Situation,
        time: datetime,
        number: int | None,
    ) -> None:
        key, severity, latched = (fault.part, fault.kind), fault.severity, fault.latched
        is_the_same_cut = latched and key in self._cut_before_restart
        self._cut_before_restart.discard(key)
        if is_the_same_cut:
            return
        if latched:
            self.damped.forget(key)  # cuts cannot flood: each takes a `power clear` first
        self._open[key] = _Open(severity, time, latched)
        text = fault_text.began(*key, fault.detail, latched, now).message
        origin = self._boot_id, number
        self.damped.change(
            *key, severity, text, active=True, time=time, latched=latched, origin=origin
        )

    def _end(self, key: Key, time: datetime | None, number: int | None) -> None:
        opened, now = self._open[key], self.situation
        if opened.latched:
            self._close(key, endings.cleared(key), time, number)
        elif key[1] in endings.KEPT_WHILE_OFF and endings.lacks_power(key, now):
            self._open[key] = opened._replace(severity="warning", unchecked=True)
            text, origin = fault_text.unchecked(*key, now).message, (self._boot_id, number)
            self.damped.change(*key, "warning", text, active=True, time=time, origin=origin)
        else:
            active = [(each.part, each.kind) for each in now.state.faults] if now.state else []
            others = [each for each, opened in self._open.items() if not opened.unchecked]
            self._close(key, endings.ending(key, others + active, now), time, number)

    def _close(
        self, key: Key, ending: Ending, time: datetime | None = None, number: int | None = None
    ) -> None:
        severity, origin = self._open.pop(key).severity, (self._boot_id, number)
        self._cut_before_restart.discard(key)
        self.damped.change(
            *key, severity, ending.message, outcome=ending.outcome, time=time, origin=origin
        )

    def _make_up_for_missed(self, state: replies.State) -> None:
        """Logs what began or ended in events that never came, such as a cut that was pushed out."""
        self._missed_some = False
        active = {(fault.part, fault.kind) for fault in state.faults}
        for key, opened in list(self._open.items()):
            if key in self._cut_before_restart and key not in active:
                self._close(key, endings.unknown(key, "the controller restarted without its cut"))
            elif key not in active and not opened.unchecked:
                self._end(key, None, None)
        for fault in sorted(state.faults):
            known, at_ms = self._open.get((fault.part, fault.kind)), fault.at_ms
            if known and known.latched == fault.latched and not known.unchecked:
                continue
            if state.uptime_ms - at_ms < _IN_FLIGHT_MS:
                self._missed_some = True
            else:
                self._begin(fault, self.situation, _wall_time(at_ms, state.uptime_ms), None)

    def _note_gap(self, missed: int, time: datetime) -> None:
        self._missed_some = True
        self._cut_before_restart.clear()  # the next beginning may be that of a new cut
        message = f"{missed} earlier events did not fit in the controller's memory"
        write = functools.partial(self.log.add, "board", "events-lost", "warning", time=time)
        self.damped.once("events-lost", lambda more: write(message + more))

    def faults(self, state: replies.State) -> list[views.Fault]:
        """Returns those that the firmware reports."""
        self._caught_up = True
        if self._missed_some:
            self._make_up_for_missed(state)
        faults = []
        for at_ms, part, kind, severity, detail, latched, labels in sorted(state.faults):
            event = self._open.get((part, kind))
            words = fault_text.began(part, kind, detail, latched, self.situation)
            faults.append(
                words.as_fault(
                    part,
                    kind,
                    severity,
                    event.since if event else _wall_time(at_ms, state.uptime_ms),
                    latched=latched,
                    clearable=latched or kind in _CLEARABLE,
                    sensors=[each for each in labels if each.startswith(f"{part}.")],
                )
            )
        return faults

    def unchecked(self) -> list[views.Fault]:
        """Returns the cooling faults that wait for power, and ends those that have it again."""
        now, found = self.situation, []
        active = {(each.part, each.kind) for each in now.state.faults} if now.state else set()
        for key, opened in list(self._open.items()):
            if not opened.unchecked or key in active:
                continue
            if endings.lacks_power(key, now):
                words = fault_text.unchecked(*key, now)
                found.append(words.as_fault(*key, opened.severity, opened.since))
            else:
                self._close(key, endings.powered_again(key, now))
        return found
