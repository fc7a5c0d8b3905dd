"""Suspects that fans or bindings are crossed, and then makes every fan follow the hottest zone.

The sign is a zone that heats from its warning to its critical level under fast fans, while
another zone's fans are slow.
"""

from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import cooling as reasons
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.cooling.fans import Fan
    from sxmfw.cooling.zones import Zone
    from sxmfw.faults.table import FaultTable

_FAST = 60_000
_SLOWER_BY = 25_000
_WARM_MS = 2000
_NOT_WILD = 3000
_REMEMBERED_MS = 600_000  # after the zone last needed fast fans


class Crossing:
    def __init__(self, zones: "list[Zone]", fans: "list[Fan]") -> None:
        self.suspect: Zone | None = None
        self._zones = zones
        self._fans = fans
        self._warm_ms = {zone.name: 0 for zone in zones}
        self._part = ""
        self._left_ms = 0

    def watch(self, zone: "Zone", elapsed_ms: int) -> None:
        """Call after the zone's update, while it is warm and in the tick in which that ends."""
        warm_ms = self._warm_ms[zone.name]
        if zone.too_hot and warm_ms == _WARM_MS:
            self._blame(zone)
        if zone.warm and not zone.failsafe and self._has_air_to_itself(zone):
            self._warm_ms[zone.name] = min(warm_ms + elapsed_ms, _WARM_MS)
        else:
            self._warm_ms[zone.name] = 0

    def _blame(self, zone: "Zone") -> None:
        for source in zone.sources:
            if source.too_hot and (source.value or 0) < source.critical + _NOT_WILD:
                self.suspect, self._part, self._left_ms = zone, source.part.name, _REMEMBERED_MS

    def _has_air_to_itself(self, zone: "Zone") -> bool:
        own = self._lowest_duty(zone) if zone.fan_names else 0
        return own >= _FAST and own - self._lowest_duty(None) >= _SLOWER_BY

    def _lowest_duty(self, zone: "Zone | None") -> int:
        """The lowest duty of the zone's fans, or with no zone that of all fans."""
        lowest = FULL_DUTY
        for fan in self._fans:
            if (zone is None or zone in fan.zones) and (fan.duty.value or 0) < lowest:
                lowest = fan.duty.value or 0
        return lowest

    def share_air(self, suspect: "Zone", elapsed_ms: int) -> None:
        """Call after the zones' update, while there is a suspect."""
        self._left_ms = _REMEMBERED_MS if suspect.duty >= _FAST else self._left_ms - elapsed_ms
        duty = max(FULL_DUTY if zone.failsafe else zone.duty for zone in self._zones)
        for zone in self._zones:
            zone.duty = duty
        if self._left_ms <= 0:
            self.suspect = None

    def report(self, faults: "FaultTable", suspect: "Zone") -> None:
        faults.observe(self._part, kinds.COOLING_CROSSED, (reasons.FANS_OF_ZONE, suspect.fan_names))
