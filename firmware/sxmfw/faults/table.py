"""Turns the conditions seen in each tick into active faults and numbered events."""

from sxmfw.common.timers import Uptime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.errors import Reason

    Kind = int | str  # a name only for a latch that other firmware stored
    # Number, time, part, kind, reasons, whether it is latched, and whether it began or ended.
    Event = tuple[int, int, str, Kind, list[Reason], bool, bool]

_CLEAR_AFTER_MS = 1000  # so a condition that flickers is one fault, not a stream of events
_EVENTS_KEPT = 32
_EVENTS_PER_REPLY = 8


class Fault:
    def __init__(self, part: str, kind: "Kind") -> None:
        self.part = part
        self.kind = kind
        self.reasons: list[Reason] = []
        self.latched = False
        self.since_ms: int | None = None  # None until it is confirmed
        # What has been observed in this tick, and in those before.
        self.seen: list[Reason] | None = None
        self.confirmed = False
        self.ticks_seen = self.absent_ms = 0


class FaultTable:
    def __init__(self) -> None:
        self.uptime = Uptime()
        self.last_event = 0
        self.revision = 0  # counts the changes to what `active` gives
        self.begun: list[Event] = []  # in the last tick
        self._faults: list[Fault] = []
        self._events: list[Event] = []

    def _find(self, part: str, kind: "Kind") -> Fault:
        for fault in self._faults:
            if fault.kind == kind and fault.part == part:
                return fault
        self._faults.append(Fault(part, kind))
        return self._faults[-1]

    def observe(
        self, part: str, kind: int, reason: "Reason | None" = None, confirm_ticks: int = 1
    ) -> None:
        """Call in every tick in which the condition holds, once for each of its causes."""
        fault = self._find(part, kind)
        if fault.ticks_seen + 1 >= confirm_ticks:
            fault.confirmed = True
        if fault.seen is None:
            fault.seen = []
        if reason and reason not in fault.seen:
            fault.seen.append(reason)

    def observe_latch(self, part: str, kind: "Kind", reason: "Reason | None") -> None:
        """Reports a latch, whose reason replaces the others of this tick. Call it after `observe`.

        A fault that was already active gets a new event, which says that it is now latched.
        """
        fault = self._find(part, kind)
        if not fault.latched:
            fault.latched, fault.confirmed, fault.since_ms = True, True, None
        fault.seen = [reason] if reason else []

    def end(self, part: str, kind: "Kind") -> None:
        fault = self._find(part, kind)
        self._faults.remove(fault)
        if fault.since_ms is not None:
            self._record(fault, False)

    def settle(self, elapsed_ms: int) -> None:
        """Ends the tick: raises what is confirmed, and clears what has been absent for long."""
        self.uptime.advance(elapsed_ms)
        if self.begun:
            self.begun = []
        for fault in self._faults[:] if self._faults else ():
            if fault.seen is not None:
                self._hold(fault, fault.seen)
                continue
            fault.absent_ms += elapsed_ms
            if fault.absent_ms >= _CLEAR_AFTER_MS:
                self.end(fault.part, fault.kind)

    def _hold(self, fault: Fault, reasons: "list[Reason]") -> None:
        if reasons != fault.reasons:
            fault.reasons = reasons
            self.revision += fault.confirmed
        fault.seen, fault.absent_ms = None, 0
        if not fault.confirmed:
            fault.ticks_seen += 1
        elif fault.since_ms is None:
            fault.since_ms = self.uptime.total_ms()
            self._record(fault, True)
            self.begun.append(self._events[-1])

    def active(self) -> "list[tuple[int, str, Kind, list[Reason], bool]]":
        return [
            (each.since_ms, each.part, each.kind, each.reasons, each.latched)
            for each in self._faults
            if each.since_ms is not None
        ]

    def events_after(self, number: int) -> "tuple[int, list[Event]]":
        """The uptime, and the next few events."""
        events = [event for event in self._events if event[0] > number]
        return self.uptime.total_ms(), events[:_EVENTS_PER_REPLY]

    def _record(self, fault: Fault, began: bool) -> None:
        self.last_event += 1
        self.revision += 1
        at_ms = self.uptime.total_ms()
        self._events.append(
            (self.last_event, at_ms, fault.part, fault.kind, fault.reasons, fault.latched, began)
        )
        if len(self._events) > _EVENTS_KEPT:
            self._events.pop(0)
