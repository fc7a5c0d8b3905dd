"""The switch on its board: its power, its reset, and what is at the end of each link."""

from sxmsim.chips.pex87xx import Pex87xx
from sxmsim.parts import Gpu, Part, Spec


class Fabric:
    def __init__(self, chip: Pex87xx, links: list[Spec], parts: dict[str, Part]) -> None:
        self.chip = chip
        self._parts = parts
        self._by_first_lane: dict[int, Spec] = {}
        for link in links:
            station = link["port"] // 8
            earlier = [e for e in links if e["port"] // 8 == station and e["port"] < link["port"]]
            self._by_first_lane[16 * station + sum(each["lanes"] for each in earlier)] = link
        chip.trains_at = self._lanes_from

    def _lanes_from(self, first_lane: int) -> int:
        link = self._by_first_lane.get(first_lane)
        if link is None or link["to"] == "host":
            return link["lanes"] if link else 0
        part = self._parts.get(link["to"])
        if part is None or not (part.powered if isinstance(part, Gpu) else part.live):
            return 0
        lanes: int = link["lanes"]
        return lanes // 2 if "link-narrow" in part.damage else lanes

    def update(self, supply_up: bool, in_reset: bool) -> None:
        core = self._parts.get("switch_core")
        self.chip.set_lines(core.live if core else supply_up, in_reset)
