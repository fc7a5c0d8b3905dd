"""Changes that the user makes at run time: stored first, and then put to use."""

from sxmfw.board import zone_law
from sxmfw.flash import storage
from sxmfw.power.control import Power

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.board import Board
    from sxmfw.flash.settings import Settings

_BURST = 60
_PERIOD_MS = 60_000


class Preferences:
    def __init__(self, board: "Board", settings: "Settings") -> None:
        self.settings = settings
        self.budget = storage.WriteBudget(_BURST, _PERIOD_MS)
        self._board = board
        self.apply()

    def set_law(self, zone: str, points: list[list[int]] | None, target: int | None) -> None:
        """Either replaces the other. With neither, the zone goes back to the board file."""
        self._store(
            {
                "curves": self._with("curves", {zone: points}),
                "targets": self._with("targets", {zone: target}),
            }
        )

    def set_policy(self, policy: str) -> None:
        self._store({"policy": policy})

    def store_calibration(self, learned: dict[str, dict[str, int]]) -> None:
        self._store({"fans": self._with("fans", learned)})

    def changes_for(self, document: "dict[str, Any]") -> "dict[str, Any]":
        """What was set at run time stays, unless a new board file changes or removes its own."""
        old, new = self._board.laws, document["zones"]
        changes: dict[str, Any] = {
            key: {
                name: value
                for name, value in self.settings.section(key).items()
                if name in new and (name not in old or old[name] == zone_law(new[name]))
            }
            for key in ("curves", "targets")
        }
        policy = document.get("power", {}).get("policy")
        another = document["name"] != self._board.name or policy != self._board.policy
        if self._board.name and another:
            changes["policy"] = None
        return changes

    def _with(self, key: str, entries: "dict[str, Any]") -> "dict[str, Any]":
        section = self.settings.section(key).copy()
        section.update(entries)
        return {name: value for name, value in section.items() if value is not None}

    def _store(self, changes: "dict[str, Any]") -> None:
        if self.settings.differs(changes) or self.settings.problem:
            self.budget.spend()
            self.settings.save(changes)
        self.apply()

    def apply(self) -> None:
        board, settings = self._board, self.settings
        for name, zone in board.zones.items():
            points, target = board.laws[name]
            if name in settings.section("curves"):
                zone.follow(settings.section("curves")[name], None)
            else:
                zone.follow(points, settings.section("targets").get(name, target))
        for name, fan in board.fans.items():
            fan.learn(settings.section("fans").get(name, fan.learned))
        if isinstance(board.power, Power):
            board.power.set_policy(settings.policy or board.policy)
