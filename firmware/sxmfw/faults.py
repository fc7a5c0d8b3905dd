"""Turns conditions seen in each tick into active faults and numbered events."""

WARNING = "warning"
CRITICAL = "critical"

_CLEAR_AFTER_MS = 1000  # so a condition that flickers is one fault, not a stream of events
_EVENTS_KEPT = 32
_EVENTS_PER_REPLY = 8


class _Condition:
    def __init__(self, severity: str) -> None:
        self.severity = severity
        self.detail = ""
        self.ticks_seen = 0
        self.seen_now = False
        self.absent_ms = 0
        self.since_ms: int | None = None


class FaultLog:
    def __init__(self) -> None:
        self.uptime_ms = 0
        self.last_event = 0
        self._conditions: dict[tuple[str, str], _Condition] = {}
        self._events: list[tuple[int, int, str, str, str, str, bool]] = []

    def observe(
        self, part: str, kind: str, severity: str, detail: str = "", confirm_ticks: int = 1
    ) -> None:
        """Call in every tick in which the condition holds. The tick's first call counts."""
        key = (part, kind)
        if key not in self._conditions:
            self._conditions[key] = _Condition(severity)
        condition = self._conditions[key]
        if condition.seen_now:
            return
        condition.seen_now = True
        if condition.since_ms is None:
            condition.ticks_seen += 1
            if condition.ticks_seen >= confirm_ticks:
                condition.since_ms = self.uptime_ms
                condition.detail = detail
                self._record(key, condition, True)

    def settle(self, elapsed_ms: int) -> None:
        """Ends the tick, and clears what has been absent for long enough."""
        self.uptime_ms += elapsed_ms
        for key, condition in list(self._conditions.items()):
            condition.absent_ms = 0 if condition.seen_now else condition.absent_ms + elapsed_ms
            condition.seen_now = False
            if condition.absent_ms >= _CLEAR_AFTER_MS:
                del self._conditions[key]
                if condition.since_ms is not None:
                    self._record(key, condition, False)

    def active(self) -> list[tuple[int, str, str, str, str]]:
        return [
            (each.since_ms, part, kind, each.severity, each.detail)
            for (part, kind), each in self._conditions.items()
            if each.since_ms is not None
        ]

    def events_after(self, number: int) -> list[tuple[int, int, str, str, str, str, bool]]:
        return [event for event in self._events if event[0] > number][:_EVENTS_PER_REPLY]

    def _record(self, key: tuple[str, str], condition: _Condition, active: bool) -> None:
        self.last_event += 1
        severity, detail = condition.severity, condition.detail
        self._events.append(
            (self.last_event, self.uptime_ms, key[0], key[1], severity, detail, active)
        )
        if len(self._events) > _EVENTS_KEPT:
            self._events.pop(0)
