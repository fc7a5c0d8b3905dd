"""Finds the fault that a user means and its recording, and puts the two in words."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from sxmctl.errors import NotFoundError
from sxmctl.state import fault_text, trends, views
from sxmctl.state.recordings import Copy, Trigger
from sxmctl.state.timeline import Timeline


class Explanation(BaseModel):
    summary: str
    message: str | None = Field(None, description="The fault in full, with what to do")
    part: str | None = None
    kind: str | None = None
    event: views.Event | None = Field(None, description="Null if the daemon never had it")
    recording: int | None = None
    boot_id: str | None = Field(None, description="Of the recording")
    findings: list[str] = []
    readings: dict[str, float] = Field({}, description="Just before the fault")
    chip_status: dict[str, dict[str, int]] = {}


def _beginning(events: list[views.Event], event_id: int) -> views.Event:
    """For the end of a fault, its beginning."""
    asked = next((event for event in events if event.id == event_id), None)
    if asked is None:
        raise NotFoundError(f"no event #{event_id}; `sxmctl events` lists them")
    same = [e for e in events if e.id <= event_id and (e.part, e.kind) == (asked.part, asked.kind)]
    return next((event for event in reversed(same[-2:]) if event.active), asked)


def _worst_active(events: list[views.Event], faults: list[views.Fault]) -> views.Event | None:
    active = {(fault.part, fault.kind) for fault in faults}
    newest = {(e.part, e.kind): e for e in events if e.active and (e.part, e.kind) in active}
    return max(
        newest.values(), key=lambda e: (e.latched, e.severity == "critical", e.id), default=None
    )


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


def _from_recording(copy: Copy, fault: Trigger, events: list[views.Event]) -> Explanation:
    recording = copy.decode()
    findings = trends.changes(recording, fault)
    origin = recording.boot_id, fault.sequence
    first = findings[0] if findings else "the seconds before show no cause"
    return Explanation(
        summary=f"{fault_text.cause(fault.part, fault.kind)}; {first}",
        message=fault_text.began(fault.part, fault.kind, fault.cause, fault.latched),
        part=fault.part,
        kind=fault.kind,
        event=next((e for e in events if (e.boot_id, e.sequence) == origin), None),
        recording=recording.id,
        boot_id=recording.boot_id,
        findings=findings + trends.other_changes(recording, fault),
        readings=trends.last_readings(recording, fault),
        chip_status=recording.chip_status,
    )


def explain(
    timeline: Timeline,
    faults: list[views.Fault],
    event_id: int | None,
    older: Sequence[views.Event] = (),
) -> Explanation:
    """With no id: the worst active fault, or else the last one recorded, or else the last one."""
    events, recordings = [*older, *timeline.log.after(0)], timeline.recordings.newest_first
    event = _worst_active(events, faults) if event_id is None else _beginning(events, event_id)
    if event is None and recordings:
        triggers = recordings[0].heading.events
        worst = max(triggers, key=lambda e: (e.latched, e.uptime))
        return _from_recording(recordings[0], worst, events)
    event = event or next((each for each in reversed(events) if each.active and each.boot_id), None)
    if event is None:
        return Explanation(summary="nothing to explain: there has been no fault")
    if recorded := _recorded(recordings, event, events):
        found = _from_recording(*recorded, events)
        if found.event is None and found.boot_id == event.boot_id:
            found.event = event  # it stands in for one that was missed
        return found
    return Explanation(summary=event.message, part=event.part, kind=event.kind, event=event)
