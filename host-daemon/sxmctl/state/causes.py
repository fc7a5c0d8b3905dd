"""Picks the likely cause of a fault from the faults before it and from its flight recording.

A fault's own effects are no cause: a die that warms, a fan that is sped up, or 12 V that is cut.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sxmctl.reasons import kind_names
from sxmctl.state import views
from sxmctl.state.recordings import Copy
from sxmctl.state.situation import BOARD, Situation
from sxmctl.state.trends import Trends
from sxmproto.catalogue import faults

_OF_HEAT = kind_names(
    faults.TEMPERATURE_HIGH,
    faults.OVERTEMPERATURE,
    faults.COOLING_LOST,
    faults.CANNOT_CUT_POWER,
    faults.GPU_HOT,
    faults.GPU_THROTTLED,
)
_OF_A_FAN = kind_names(faults.FAN_STALL, faults.FAN_SLOW)
_OF_THE_LOAD = kind_names(
    faults.FUSE_BLOWN,
    faults.OVERCURRENT,
    faults.OVERPOWER,
    faults.CONVERTER_OVERTEMPERATURE,
    faults.GPU_LOST,
)
_OF_THE_FEED = kind_names(
    faults.RAIL_SAG,
    faults.UNDERVOLTAGE,
    faults.INPUT_UNDERVOLTAGE,
    faults.POWER_NOT_GOOD,
    faults.POWER_LOST,
    faults.SUPPLY_FAULT,
)
# Earlier faults that explain heat, the likeliest first, and then those that only bear on it.
_CAUSES_OF_HEAT = {
    "fan-stall": "{part} had stalled",
    "fan-slow": "{part} had become far too slow",
    "flow-lost": "{part} had stopped flowing",
    "fan-control-lost": "the fan controller {part} had failed",
    "cooling-crossed": "fan plugs or bindings had seemed crossed",
    "fan-reversed": "{part} had run the wrong way round",
    "bad-mount": "{part} had run hotter per watt than the other GPUs",
}
_BEARS_ON_HEAT = _CAUSES_OF_HEAT | {
    "caps-lowered": "a guard had lowered the GPUs' caps",
    "feed-lost": "{part} had lost its feed",
    "sensor-implausible": "{part} had a reading that was not believed",
}


class Reading(NamedTuple):
    likely: str | None
    findings: list[str]  # all that bears on the fault, the likely cause first


def _lead_up(events: Sequence[views.Event], hot: views.Event, now: Situation) -> list[views.Event]:
    """Returns the faults that lasted until the heat and bear on it.

    A recording has only the last seconds, and a GPU whose fan has died can take minutes to heat.
    """
    # A fault of the same tick may have a later number.
    before = (e for e in events if (e.id < hot.id or e.time <= hot.time) and (e.active or e.ended))
    latest = {(e.part, e.kind): e for e in before}
    lasting = [e for e in latest.values() if e.active and e.kind in _BEARS_ON_HEAT]
    gpus = set(now.gpus_of(hot.part))

    def bears(part: str) -> bool:
        if part in (hot.part, BOARD) or not gpus:
            return True
        return bool(gpus.intersection(now.gpus_of(part)))

    order = list(_BEARS_ON_HEAT)
    return sorted((e for e in lasting if bears(e.part)), key=lambda e: (order.index(e.kind), e.id))


def _in_words(earlier: views.Event, later: views.Event, copies: Sequence[Copy]) -> str:
    """Says how long before, if both were recorded, since that gives the controller's own clock."""
    uptimes = {
        (copy.heading.boot_id, each.sequence): each.uptime
        for copy in copies
        for each in copy.heading.events
        if copy.heading.boot_id == later.boot_id
    }
    began, ended = (uptimes.get((e.boot_id or "", e.sequence or -1)) for e in (earlier, later))
    when = "" if began is None or ended is None else f" {ended - began:.0f} s before"
    return _BEARS_ON_HEAT[earlier.kind].format(part=earlier.part) + when


def _candidates(kind: str, trends: Trends) -> Iterator[str]:
    """Yields what in a recording could have caused a fault of this kind, the likeliest first."""
    if kind in _OF_HEAT:
        yield from trends.fans_stopped()
        yield from trends.flow_fell()
        if kind in kind_names(faults.OVERTEMPERATURE):
            yield from trends.was_cool()
        yield from trends.load_rose()
    elif kind in _OF_A_FAN:
        yield from trends.supply_sagged()
        yield from trends.fan_stopped_alone()
    elif kind in kind_names(faults.FLOW_LOST):
        yield from trends.pumps()
    elif kind in _OF_THE_LOAD:
        yield from trends.supply_sagged()
        yield from trends.load_rose()
    elif kind in _OF_THE_FEED:
        yield from trends.load_rose()
        yield from trends.supply_failed_alone()


def read(
    kind: str,
    event: views.Event | None,
    trends: Trends | None,
    past: tuple[Sequence[views.Event], Sequence[Copy]],
    now: Situation,
) -> Reading:
    """`past` is the board's events and recordings."""
    events, copies = past
    causes: list[str] = []
    others: list[str] = []
    told = set()
    if event and kind in _OF_HEAT:
        for earlier in _lead_up(events, event, now):
            words = _in_words(earlier, event, copies)
            (causes if earlier.kind in _CAUSES_OF_HEAT else others).append(words)
            told.add(earlier.part)
    if trends:
        trends = trends.without_fans(told)
        causes += _candidates(kind, trends)
        others += trends.all_changes()
    return Reading(next(iter(causes), None), list(dict.fromkeys(causes + others)))
