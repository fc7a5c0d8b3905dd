"""The duty at which a zone's fans run, and why it is not the one that the curve gives."""

from collections.abc import Mapping
from typing import NamedTuple

from sxmctl.link import replies
from sxmctl.state import views
from sxmproto.catalogue.quantities import DUTY
from sxmproto.curve import duty_at, find_flaw

_SAME = 1  # points of duty
_CLEARLY_ABOVE = 5  # the fans are always allowed to stay a little above the curve


class ZoneDuty(NamedTuple):
    duty: float | None = None
    reason: str | None = None


class ZoneDuties:
    """`temperatures` are the zones', in thousandths."""

    def __init__(
        self,
        state: replies.State,
        facts: Mapping[str, replies.FanFacts],
        temperatures: Mapping[str, int | None],
        sensors: Mapping[str, views.Sensor],
    ) -> None:
        self._state, self._facts = state, facts
        self._temperatures, self._sensors = temperatures, sensors

    def of(self, zone: str) -> ZoneDuty:
        """Goes by the zone's fastest fan, and by a pump only where it has no fan."""
        duties = {
            fan: sensor.value
            for fan in self._state.zones[zone].fans
            if fan in self._state.fans
            and (sensor := self._sensors.get(f"{fan}.{DUTY.name}"))
            and sensor.value is not None
        }
        if not duties:
            return ZoneDuty()
        fan = max(duties, key=lambda each: (not self._facts_of(each).pump, duties[each]))
        return ZoneDuty(duties[fan], self._reason(zone, fan, duties[fan]))

    def _facts_of(self, fan: str) -> replies.FanFacts:
        return self._facts.get(fan, replies.FanFacts())

    def _by_curve(self, name: str) -> float | None:
        zone, temperature = self._state.zones[name], self._temperatures.get(name)
        points = [list(point) for point in zone.points]
        if temperature is None or zone.target is not None or find_flaw(points):
            return None
        return duty_at(points, temperature) / 1000

    def _reason(self, zone: str, fan: str, duty: float) -> str | None:
        """The cases are in the order in which the firmware lets one overrule the next."""
        state, asked = self._state, self._by_curve(zone)
        wire = {fan, *self._facts_of(fan).wire_mates}
        others = [name for name, it in state.zones.items() if name != zone and wire & set(it.fans)]
        if state.zones[zone].failsafe:
            return "Failsafe: full speed, whatever the curve says."
        for other in others:
            if state.zones[other].failsafe:
                return f"{fan} also serves the zone {other}, whose failsafe gives full speed."
        if state.job and state.job.state == "running":
            return f"The job `{state.job.name}` is running, and may set the fans itself."
        if state.fans[fan].override is not None:
            return f"{fan} is held at a fixed duty; `sxmctl fan auto` ends that."
        if asked is None or abs(duty - asked) <= _SAME:
            return None
        gives = f"The curve gives {asked:.0f}%, but"
        if duty < asked:
            is_limited = state.fan_limit is not None and duty >= state.fan_limit / 1000 - _SAME
            return f"{gives} the fan limit holds {fan} lower." if is_limited else None
        if duty <= (least := state.fans[fan].min_duty / 1000) + _SAME:
            return f"{gives} {fan} never runs under its minimum duty of {least:g}%."
        if duty <= asked + _CLEARLY_ABOVE:
            return None
        for other in others:
            wanted = self._by_curve(other)
            if state.zones[other].target is not None or (wanted and wanted > asked):
                return f"{gives} {fan} also serves the zone {other}, and follows the higher demand."
        if state.faults:
            return f"{gives} the fans slow down gradually, and a fault may keep them faster."
        return f"{gives} the fans slow down gradually."
