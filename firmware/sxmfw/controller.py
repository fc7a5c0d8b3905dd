"""One control tick: read, decide, write the outputs."""

from sxmfw import storage
from sxmfw.faults import CRITICAL, WARNING, FaultLog
from sxmfw.rails import report_converter
from sxmproto import curve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.board import Board
    from sxmfw.settings import Settings

_SLOW_SOURCE_GRACE_MS = 3000  # a GPU or the host needs a moment to give its first reading


class Controller:
    def __init__(self, board: "Board", settings: "Settings") -> None:
        self.board = board
        self.faults = FaultLog()
        self._settings = settings
        self._flash_budget = storage.WriteBudget()
        self._grace_ms = _SLOW_SOURCE_GRACE_MS
        self._revision = 0
        self._last_summary: object = None
        self._use_stored_curves()

    def tick(self, elapsed_ms: int) -> None:
        board = self.board
        for bus in board.buses.values():
            bus.forget_channel()
        for probe in board.probes:
            probe.poll(elapsed_ms)
        for zone in board.zones.values():
            zone.update(elapsed_ms, board.power.stray)
        for fan in board.fans.values():
            fan.update(elapsed_ms, [zone for zone in board.zones.values() if fan.name in zone.fans])
        board.power.step(elapsed_ms, self.faults)
        self._report_faults(elapsed_ms)
        self._flash_budget.refill(elapsed_ms)

    def _report_faults(self, elapsed_ms: int) -> None:
        board, faults = self.board, self.faults
        powered = board.power.supplies(None)
        self._grace_ms = max(0, self._grace_ms - elapsed_ms) if powered else _SLOW_SOURCE_GRACE_MS
        for probe in board.probes:
            probe.report(faults, board.power.supplies(probe.part))
        for zone in board.zones.values():
            zone.report(faults, not self._grace_ms)
        for fuse in board.fuses:
            fuse.update(faults, board.power.supplies(fuse.part))
        for part, converter in board.converters:
            if board.power.supplies(part):
                report_converter(faults, part, converter)
        if board.problem:
            faults.observe("board", board.problem[0], CRITICAL, board.problem[1])
        if self._settings.problem:
            faults.observe("board", "settings-invalid", WARNING, self._settings.problem)
        faults.settle(elapsed_ms)

    def revision(self) -> int:
        """Changes whenever the state reply would, so that the host asks for that only then."""
        board, now_ms = self.board, self.faults.uptime_ms
        summary = (
            board.power.state,
            self.faults.active(),
            [(zone.failsafe, zone.points) for zone in board.zones.values()],
            [
                # When an override ends stays the same as it counts down.
                (fan.state, fan.override, fan.override_ms and now_ms + fan.override_ms)
                for fan in board.fans.values()
            ],
            [fuse.state for fuse in board.fuses],
        )
        if summary != self._last_summary:
            self._last_summary = summary
            self._revision += 1
        return self._revision

    def set_curve(self, zone: str, points: list[list[int]] | None) -> None:
        """Stores the curve and then follows it. None goes back to the board file's."""
        curves = {name: each for name, each in self._settings.curves.items() if name != zone}
        if points is not None:
            curves[zone] = points
        if curves != self._settings.curves or self._settings.problem:
            self._flash_budget.spend()
            self._settings.save(curves)
        self._use_stored_curves()

    def store_board(self, data: bytes, new_zones: "dict[str, Any]") -> None:
        """A curve set at run time stays, unless the new file changes or removes that zone's."""
        old_zones = self.board.zones
        kept = {
            name: points
            for name, points in self._settings.curves.items()
            if name in new_zones
            and (
                name not in old_zones
                or old_zones[name].default_points == curve.from_units(new_zones[name]["curve"])
            )
        }
        self._flash_budget.spend()
        storage.write(storage.BOARD, data)
        if kept != self._settings.curves:
            self._settings.save(kept)

    def _use_stored_curves(self) -> None:
        for name, zone in self.board.zones.items():
            zone.points = self._settings.curves.get(name, zone.default_points)
