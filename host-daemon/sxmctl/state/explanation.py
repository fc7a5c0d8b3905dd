"""Finds the fault that a user means and its recording, and puts the two in words."""

import dataclasses
from collections.abc import Sequence

from pydantic import BaseModel, Field

from sxmctl.errors import NotFoundError
from sxmctl.state import causes, fault_text, views
from sxmctl.state.recordings import Copy, Trigger
from sxmctl.state.situation import Situation
from sxmctl.state.timeline import Timeline, is_unchecked
from sxmctl.state.trends import Trends
from sxmproto.catalogue.faults import BY_NAME


class Explanation(BaseModel):
    summary: str = Field(description="The fault and its likely cause, in one line")
    headline: str | None = Field(None, description="What happened")
    likely_cause: str | None = Field(None, description="Null if none shows")
    fault: views.Fault | None = Field(None, description="Null unless it is still active")
    message: str | None = Field(None, description="The fault in full, with what to do")
    part: str | None = None
    kind: str | None = None
    event: views.Event | None = Field(None, description="Null if the daemon never had it")
    recording: int | None = None
    boot_id: str | None = Field(None, description="Of the recording")
    findings: list[str] = Field([], description="What bears on it, the likely cause first")
    readings: dict[str, float] = Field({}, description="Just before the fault")
    chip_status: dict[str, dict[str, int]] = {}


def _beginning(events: list[views.Event], event_id: int) -> views.Event:
    """For the end of a fault, or its warning while the power is off, its beginning."""
    asked = next((event for event in events if event.id == event_id), None)
    if asked is None:
        raise NotFoundError(f"no event #{event_id}; `sxmctl events` lists them")
    same = [e for e in events if e.id <= event_id and (e.part, e.kind) == (asked.part, asked.kind)]
    same = [event for event in same if not is_unchecked(event)]
    return next((event for event in reversed(same[-2:]) if event.active), asked)


def _worst_active(events: list[views.Event], faults: list[views.Fault]) -> views.Event | None:
    active = {(fault.part, fault.kind) for fault in faults}
    newest = {(e.part, e.kind): e for e in events if e.active and (e.part, e.kind) in active}

    def rank(event: views.Event) -> tuple[bool, bool, bool, int]:
        is_an_effect = event.kind in ("cut-escalated", "cannot-cut-power", "gpu-lost")
        return event.latched, event.severity == "critical", not is_an_effect, event.id

    worst = max(newest.values(), key=rank, default=None)
    return worst and _beginning(events, worst.id)


def _other_cuts(events: list[views.Event], cut: views.Event) -> set[tuple[str | None, int | None]]:
    """The origins of those that were cleared before it, or that came after it."""
    same = [e for e in events if (e.part, e.kind) == (cut.part, cut.kind) and e.boot_id]
    cleared = max((e.id for e in same if not e.active and e.id < cut.id), default=0)
    return {(e.boot_id, e.sequence) for e in same if not cleared < e.id <= cut.id}


def _recorded(
    copies: list[Copy], event: views.Event, events: list[views.Event]
) -> tuple[Copy, Trigger] | None:
    triggers = [(copy, each) for copy in copies for each in copy.heading.events]
    for copy, each in triggers:
        if (copy.heading.boot_id, each.sequence) == (event.boot_id, event.sequence):
            return copy, each
    others = _other_cuts(events, event)
    for copy, each in triggers if event.latched else ():  # raised again by a boot, or missed
        is_same = (each.part, each.kind) == (event.part, event.kind)
        is_other = (copy.heading.boot_id, each.sequence) in others
        if is_same and each.latched and not is_other:
            return copy, each
    return None


def _find(
    events: list[views.Event], copies: list[Copy], faults: list[views.Fault], event_id: int | None
) -> tuple[views.Event | None, tuple[Copy, Trigger] | None]:
    """Returns the fault's event and its recording, as far as there are any."""
    event = _worst_active(events, faults) if event_id is None else _beginning(events, event_id)
    if event is None and copies:
        recorded = copies[0], max(copies[0].heading.events, key=lambda e: (e.latched, e.uptime))
    else:
        event = event or next((e for e in reversed(events) if e.active and e.boot_id), None)
        if event is None or (found := _recorded(copies, event, events)) is None:
            return event, None
        recorded = found
    origin = recorded[0].heading.boot_id, recorded[1].sequence
    stand_in = event if event and event.boot_id == origin[0] else None  # for one that was missed
    return next((e for e in events if (e.boot_id, e.sequence) == origin), stand_in), recorded


def _is_open(event: views.Event | None, events: list[views.Event]) -> bool:
    if event is None:
        return True
    later = (e for e in events if e.id > event.id and (e.part, e.kind) == (event.part, event.kind))
    return not any(each.ended for each in later)


def explain(
    timeline: Timeline,
    faults: list[views.Fault],
    event_id: int | None,
    older: Sequence[views.Event] = (),
) -> Explanation:
    """With no id: the worst active fault, or else the last one recorded, or else the last one."""
    events, copies = [*older, *timeline.log.after(0)], timeline.recordings.newest_first
    if event_id is None and not faults and not timeline.has_mcu:  # its faults are the daemon's
        past = [(each.severity == "critical", each.id) for each in events if each.active]
        event_id = max(past)[1] if past else None
    event, recorded = _find(events, copies, faults, event_id)
    board = dataclasses.replace(timeline.situation, state=None)
    if recorded:
        found, trends = _from_recording(*recorded, board)
    elif event:
        found, trends = _from_event(event, board), None
    else:
        return Explanation(summary="nothing to explain: there has been no fault")
    found.event = event
    same = (each for each in faults if (each.part, each.kind) == (found.part, found.kind))
    if _is_open(event, events) and (fault := next(same, None)):
        found.fault, found.message = fault, fault.message
    found.likely_cause, found.findings = causes.read(
        found.kind or "", event, trends, (events, copies), board
    )
    if found.likely_cause:
        found.summary = f"{found.headline}; likely cause: {found.likely_cause}"
    elif not recorded and found.message:
        found.summary = found.message
    return found


def _from_recording(copy: Copy, fault: Trigger, board: Situation) -> tuple[Explanation, Trends]:
    trends = Trends(copy.decode(), fault, board)
    words = fault_text.began(fault.part, fault.kind, fault.cause, fault.latched, board)
    found = Explanation(
        summary=f"{words.headline}; no cause shows in the seconds before",
        headline=words.headline,
        message=words.message,
        part=fault.part,
        kind=fault.kind,
        recording=copy.heading.id,
        boot_id=copy.heading.boot_id,
        readings=trends.last_readings(),
        chip_status=copy.heading.chip_status,
    )
    return found, trends


def _from_event(event: views.Event, board: Situation) -> Explanation:
    words = fault_text.began(event.part, event.kind, now=board)
    return Explanation(
        summary=event.message,
        headline=words.headline if event.kind in BY_NAME else event.message,
        message=event.message,
        part=event.part,
        kind=event.kind,
    )
