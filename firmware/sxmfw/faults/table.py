"""Turns conditions seen in each tick into active faults and numbered events."""

from sxmproto.messages import LATCHED

TYPE_CHECKING = False
if TYPE_CHECKING:
    Event = tuple[int, int, str, str, str, str, bool]

WARNING = "warning"
CRITICAL = "critical"

_CLEAR_AFTER_MS = 1000  # so a condition that flickers is one fault, not a stream of events
_EVENTS_KEPT = 32
_EVENTS_PER_REPLY = 8


class _Condition:
    def __init__(self, severity: str) -> None:
        self.severity = severity
        self.ticks_seen = 1  # with this one, until it is confirmed
        self.confirmed = False
        self.details_now: list[str] = []
        self.detail = ""
        self.absent_ms = 0
        self.since_ms: int | None = None


class FaultLog:
    def __init__(self) -> None:
        self.uptime_ms = 0
        self.last_event = 0
        self.begun: list[Event] = []  # in the last tick
        self._conditions: dict[tuple[str, str], _Condition] = {}
        self._events: list[Event] = []

    def observe(
        self, part: str, kind: str, severity: str, detail: str = "", confirm_ticks: int = 1
    ) -> None:
        """Call in every tick in which the condition holds, once for each of its causes."""
        condition = self._conditions.get((part, kind))
        if not condition:
            condition = self._conditions[part, kind] = _Condition(severity)
        if condition.ticks_seen >= confirm_ticks:
            condition.confirmed = True
        if detail not in condition.details_now:
            condition.details_now.append(detail)

    def observe_latch(self, part: str, kind: str, detail: str) -> None:
        """Call last. It replaces the fault's other causes, and begins anew if it was active."""
        condition = self._conditions.get((part, kind))
        if not condition or not condition.detail.endswith(LATCHED):
            condition = self._conditions[part, kind] = _Condition(CRITICAL)
            condition.confirmed = True
        condition.details_now = [detail + LATCHED]

    def end(self, part: str, kind: str) -> None:
        condition = self._conditions.pop((part, kind), None)
        if condition and condition.since_ms is not None:
            self._record((part, kind), condition, False)

    def settle(self, elapsed_ms: int) -> None:
        """Ends the tick: raises what is confirmed, and clears what has been absent for long."""
        self.uptime_ms += elapsed_ms
        self.begun = []
        for key, condition in list(self._conditions.items()):
            if condition.details_now:
                self._hold(key, condition)
                continue
            condition.absent_ms += elapsed_ms
            if condition.absent_ms >= _CLEAR_AFTER_MS:
                self.end(*key)

    def _hold(self, key: tuple[str, str], condition: _Condition) -> None:
        condition.detail = "; ".join(condition.details_now)
        condition.details_now = []
        condition.absent_ms = 0
        if not condition.confirmed:
            condition.ticks_seen += 1
        elif condition.since_ms is None:
            condition.since_ms = self.uptime_ms
            self._record(key, condition, True)
            self.begun.append(self._events[-1])

    def active(self) -> list[tuple[int, str, str, str, str]]:
        return [
            (each.since_ms, part, kind, each.severity, each.detail)
            for (part, kind), each in self._conditions.items()
            if each.since_ms is not None
        ]

    def events_after(self, number: int) -> "list[Event]":
        return [event for event in self._events if event[0] > number][:_EVENTS_PER_REPLY]

    def _record(self, key: tuple[str, str], condition: _Condition, active: bool) -> None:
        self.last_event += 1
        severity, detail = condition.severity, condition.detail
        self._events.append(
            (self.last_event, self.uptime_ms, key[0], key[1], severity, detail, active)
        )
        if len(self._events) > _EVENTS_KEPT:
            self._events.pop(0)
