"""Watches the switch in the loop's spare time, and loads the programmer when there is work for it.

A poll repeats the reads of the last look, and allocates nothing. Only a difference, a request or a
change that needs the programmer starts a round, which looks at the switch afresh.
"""

from sxmfw.common.errors import ChipError, RefusalError
from sxmfw.switch.facts import PERST, POWER_CYCLE
from sxmfw.switch.pex87xx import RETRY_MS, SAMPLE_SIZE, SilentError
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue import switch as phases
from sxmproto.catalogue.reasons import switch as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from types import ModuleType
    from typing import Any, Protocol

    from sxmfw.common.errors import Reason
    from sxmfw.common.parts import Part
    from sxmfw.common.timers import Debounce
    from sxmfw.faults.table import FaultTable
    from sxmfw.switch.facts import Facts
    from sxmfw.switch.pex87xx import Live, Steps
    from sxmfw.switch.programming.tasks import Tasks

    class Power(Protocol):
        holds_reset: bool | None

        def switch_may_be_on(self) -> bool: ...

        def rail_is_up(self, part: Part) -> bool: ...

    Link = tuple[int, int, Part | None, Debounce]  # port, lanes, and the part unless it is the host

_POLL_MS = 1000
_POLLS_PER_FULL_POLL = 10  # the others read only the splits and the links
_TICK_MS = 100  # a wait may begin just before a tick, which counts in full
_LOAD_MS = 500  # after a reset, for the image to load
_SILENT_MS = 10_000
_LONGEST_BACKOFF_MS = 600_000  # each try at a failing EEPROM wears it
_IMPORT_ATTEMPTS = 3
_IDLE_MS = 4000  # longer than the host takes between the tasks of one command
_IMAGE_KEPT_MS = 60_000


def _reason_of(error: Exception) -> "Reason":
    if isinstance(error, (ChipError, RefusalError)):
        return error.args
    return (reasons.SWITCH_OUT_OF_MEMORY,) if isinstance(error, MemoryError) else str(error)[:80]


class Switch:
    # What `_publish` works out for the tick.
    _conditions: "list[tuple[int, Reason | None]]"
    _narrow: "list[tuple[Part | None, Reason, Debounce]]"

    def __init__(
        self, known: "Facts", links: "list[Link]", unload: "Callable[[ModuleType], None]"
    ) -> None:
        self.known = known
        self._links = links
        self._unload = unload
        self._trouble: Reason | None = None  # why the writing that is due does not get done
        self._task: object = None  # the state of the last task, its reason, and what it found
        self._request: tuple[dict[str, Any], list[bytes]] | None = None
        self._steps: Steps | None = None  # of the round that is under way
        self._package: ModuleType | None = None  # while any of it is loaded
        self._tasks: Tasks | None = None
        self._published: object = None
        self._may_write = True
        self._wait_ms = self._poll_ms = self._up_ms = self._silent_ms = 0
        self._backoff_ms = self._retry_ms = self._unload_ms = 0
        self._polled_size = self._polls = 0
        self.revision = 0  # counts the changes to what `state` gives
        self._publish()

    def is_writing(self) -> bool:
        """True while the EEPROM is being written, which includes each new try of a stuck write."""
        resting = self._trouble and self._retry_ms > 0
        return self.known.phase in phases.WRITE_IS_DUE and bool(self.known.live) and not resting

    def is_unproven(self) -> bool:
        """True if the last change may still have to be finished or undone."""
        return self.known.phase in phases.UNPROVEN

    def is_interrupted(self) -> bool:
        """True if a write waits for the switch, and nothing says yet that it cannot go on."""
        is_due = self.known.phase in phases.WRITE_IS_DUE
        return is_due and not self._trouble and self._silent_ms < _SILENT_MS

    def request(self, request: "dict[str, Any]", image: list[bytes]) -> None:
        """Starts a task: `read`, `scan`, or `write` with the image's pieces."""
        if self._request or (self.is_writing() and not self._trouble):
            raise RefusalError(reasons.SWITCH_BUSY)
        self._request, self._task = (request, image), ("running",)
        self._poll_ms = self.known.progress = 0
        if self._tasks:
            self._tasks.image = None
        self._publish()

    def take_image(self) -> list[bytes]:
        """Hands over, once, what the last task has read."""
        tasks = self._tasks
        if not tasks or not tasks.image:
            raise RefusalError(reasons.NO_IMAGE_READ)
        image, tasks.image, self._unload_ms = tasks.image, None, _IDLE_MS
        return image

    def tick(self, elapsed_ms: int, power: "Power", faults: "FaultTable") -> None:
        known = self.known
        known.in_reset = power.holds_reset
        if self._poll_ms > 0:
            self._poll_ms -= elapsed_ms
        if self._wait_ms > 0:
            self._wait_ms -= elapsed_ms
        if self._retry_ms > 0:
            self._retry_ms -= elapsed_ms
        if self._unload_ms > 0:
            self._unload_ms -= elapsed_ms
        if known.in_reset:
            self._note_reset(power.switch_may_be_on())
        elif self._up_ms < _LOAD_MS:
            self._up_ms += elapsed_ms
        if known.live or known.in_reset:
            self._silent_ms = 0
        elif self._silent_ms < _SILENT_MS:
            self._silent_ms += elapsed_ms
        is_lost = self._silent_ms >= _SILENT_MS and known.phase != phases.UNVERIFIED
        if is_lost and not known.awaits_an_answer():
            faults.observe("switch", kinds.SWITCH_LOST, known.error)
        if self._conditions or self._narrow:
            self._report(elapsed_ms, power, faults)

    def _note_reset(self, powered: bool) -> None:
        known = self.known
        known.reset_seen = (known.reset_seen or PERST) if powered else POWER_CYCLE
        self._up_ms = self._backoff_ms = self._retry_ms = self._poll_ms = self._polled_size = 0
        if known.error != (reasons.SWITCH_IN_RESET,) or (known.live and not self._steps):
            known.error = (reasons.SWITCH_IN_RESET,)
            if not self._steps:
                known.live = None
            self._publish()

    def _report(self, elapsed_ms: int, power: "Power", faults: "FaultTable") -> None:
        for kind, reason in self._conditions:
            faults.observe("switch", kind, reason)
        for part, reason, training in self._narrow:
            if training.update(not part or power.rail_is_up(part), elapsed_ms):
                faults.observe(part.name if part else "switch", kinds.LINK_NARROW, reason)

    def _publish(self) -> None:
        """Call after anything that may have changed the state."""
        known, trouble = self.known, self._trouble
        live, record = known.live, known.record
        now = live and live.samples, known.error, record, known.progress, trouble, self._task
        if now == self._published:
            return
        rejected = live and known.is_rejected(live)
        conditions: list[tuple[int, Reason | None]] = []
        if known.phase == phases.UNVERIFIED:
            conditions.append((kinds.SWITCH_UNVERIFIED, None))
        if trouble:
            conditions.append((kinds.SWITCH_WRITE_FAILED, trouble))
        if known.unreadable:
            conditions.append((kinds.SWITCH_JOURNAL_INVALID, None))
        if rejected and known.phase == phases.ROLLED_BACK:
            conditions.append((kinds.SWITCH_ROLLED_BACK, record.get("reason")))
        self._conditions, self._narrow = conditions, []
        for port, lanes, part, training in self._links:
            widest, width = live.widths(port) if live else (lanes, lanes)
            # A rejected split is its own fault, and a power cycle the cure.
            if width < lanes and not (rejected and widest < lanes):
                self._narrow.append((part, (reasons.PORT_NARROW, port, width, lanes), training))
            else:
                training.update(False, 0)
        self._published, self.revision = now, self.revision + 1 & 0xFFFFFF

    def work(self, may_write: bool = True) -> bool:
        """Does a few transfers, one import or one flash write, if there is any to do.

        Without `may_write`, no write to the EEPROM begins.
        """
        self._may_write = may_write
        if self._steps:
            if self._wait_ms > 0:
                return False
            self._step(self._steps)
        elif self._poll_ms <= 0 and (self._request or self._up_ms >= _LOAD_MS):
            live = self.known.live
            has_work = self._request or (not self._polled_size and self._change_has_work())
            if has_work or not live or not self._poll(live):
                self._steps, self._poll_ms, self._polled_size = self._round(), _POLL_MS, 0
        elif self._package and self._unload_ms <= 0:
            self._unload(self._package)
            self._package = self._tasks = None
        else:
            return False
        return True

    def _poll(self, live: "Live") -> bool:
        """Repeats one more of the last look's reads. Returns False if its reply has changed."""
        chip, at = self.known.chip, self._polled_size
        if not (chip.still_holds(live.samples, at) or chip.still_holds(live.samples, at)):
            self._polls = 1  # the look counts as a full poll, or a rising counter would repeat it
            return False
        at += SAMPLE_SIZE
        is_full = not self._polls or self.known.phase == phases.PENDING
        if at >= (len(live.samples) if is_full else live.urgent_size):
            at, self._poll_ms = 0, _POLL_MS
            self._polls = (self._polls + 1) % _POLLS_PER_FULL_POLL
        self._polled_size = at
        return True

    def _step(self, steps: "Steps") -> None:
        try:
            wait_ms = next(steps)
            self._wait_ms = wait_ms and wait_ms + _TICK_MS
        except StopIteration:  # the next round waits for a tick, however long this one took
            self._steps, self._poll_ms = None, max(1, self._poll_ms)
        self._publish()

    def _change_has_work(self) -> bool:
        """True if the last change is now to be written, judged, or marked as unverified."""
        known = self.known
        if self._retry_ms > 0:
            return False
        if not known.live:
            return self._silent_ms >= _SILENT_MS and known.awaits_an_answer()
        if self._trouble or known.phase == phases.UNVERIFIED or known.awaits_an_answer():
            return True
        if known.phase == phases.PENDING:
            return known.live.fingerprint != known.undecided
        return self._may_write and known.phase in phases.WRITE_IS_DUE

    def _round(self) -> "Steps":
        if self._request:
            yield from self._run_task(*self._request)
        try:
            yield from self._keep_up()
        except SilentError:
            pass  # the next round goes on from here
        except Exception as error:
            # One failure may be bad luck on the bus, or with the flash.
            if self._backoff_ms or not (type(error) is ChipError or isinstance(error, OSError)):
                self._trouble = _reason_of(error)
            self._backoff_ms = min(2 * self._backoff_ms + _POLL_MS, _LONGEST_BACKOFF_MS)
            self._retry_ms = self._backoff_ms

    def _keep_up(self) -> "Steps":
        known, programmer = self.known, None
        if self._change_has_work():
            programmer = (yield from self._load()).programmer
            if self._silent_ms >= _SILENT_MS and known.awaits_an_answer():
                yield from programmer.mark_unverified()
        try:
            live = yield from known.update(known.chip.look())
        except ChipError:
            return
        if programmer:
            if self._up_ms >= _LOAD_MS:
                yield from programmer.judge(live)
            if self._may_write:
                yield from programmer.resume()
                self._trouble, self._backoff_ms = None, 0
        elif self._change_has_work():
            self._poll_ms = 0  # loading takes time, so the programmer gets a look of its own

    def _run_task(self, request: "dict[str, Any]", image: list[bytes]) -> "Steps":
        try:
            tasks = yield from self._load()
            self._task = "done", None, (yield from tasks.run(request, image))
            self._unload_ms = _IMAGE_KEPT_MS if tasks.image else _IDLE_MS
            if image:  # a new change starts with a clean slate
                self._trouble, self._backoff_ms, self._retry_ms = None, 0, 0
        except Exception as error:
            is_absent = isinstance(error, ChipError) and not self.known.live
            self._task = "failed", self.known.error if is_absent else _reason_of(error)
        self._request = None

    def _load(self) -> "Generator[int, None, Tasks]":
        attempts_left = _IMPORT_ATTEMPTS
        while not self._tasks:
            try:
                from sxmfw.switch import programming

                self._package = programming
                self._tasks = yield from programming.load(self.known)
            except Exception:  # what it has imported stays, so the next attempt goes on from there
                attempts_left -= 1
                if not attempts_left:
                    raise
                yield RETRY_MS
        if not self._tasks.image:
            self._unload_ms = _IDLE_MS
        return self._tasks

    def state(self) -> object:
        known, live = self.known, self.known.live
        return (
            known.identity,
            None if live else known.error,
            live and known.describe(live, known.address_width(live)),
            known.phase,
            self._trouble or known.record.get("reason"),
            bool(self._trouble),
            known.progress,
            self._task,
        )
