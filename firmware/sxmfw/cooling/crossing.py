"""Suspects that fans or bindings are crossed, and then makes every fan follow the hottest zone.

The sign is a zone that heats from its warning to its critical level under fast fans, while
another zone's fans are slow.
"""

from sxmproto.catalogue import faults as kinds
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
    def __init__(self, zones: "list[Zone]", fans: "dict[str, Fan]") -> None:
        self._zones = zones
        self._fans = fans
        self._warm_ms = [0] * len(zones)
        self._suspect: tuple[Zone, str] | None = None
        self._left_ms = 0

    def forget(self) -> None:
        self._suspect = None

    def update(self, elapsed_ms: int) -> None:
        """Call after the zones' own update."""
        for index, zone in enumerate(self._zones):
            if zone.too_hot and self._warm_ms[index] == _WARM_MS:
                for source in zone.sources:
                    if source.too_hot and (source.value or 0) < source.critical + _NOT_WILD:
                        self._suspect, self._left_ms = (zone, source.part), _REMEMBERED_MS
            if zone.warm and not zone.failsafe and self._has_air_to_itself(zone):
                self._warm_ms[index] = min(self._warm_ms[index] + elapsed_ms, _WARM_MS)
            else:
                self._warm_ms[index] = 0
        if self._suspect:
            self._share_air(self._suspect[0], elapsed_ms)

    def _has_air_to_itself(self, zone: "Zone") -> bool:
        duties = {name: fan.duty.value or 0 for name, fan in self._fans.items()}
        own = min([duties[name] for name in zone.fans] or [0])
        return own >= _FAST and own - min(duties.values()) >= _SLOWER_BY

    def _share_air(self, suspect: "Zone", elapsed_ms: int) -> None:
        highest = max(FULL_DUTY if zone.failsafe else zone.duty for zone in self._zones)
        self._left_ms = _REMEMBERED_MS if suspect.duty >= _FAST else self._left_ms - elapsed_ms
        for zone in self._zones:
            zone.duty = highest
        if self._left_ms <= 0:
            self.forget()

    def report(self, faults: "FaultTable") -> None:
        if self._suspect:
            zone, part = self._suspect
            faults.observe(part, kinds.COOLING_CROSSED, ", ".join(zone.fans))
