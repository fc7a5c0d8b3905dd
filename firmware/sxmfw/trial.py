"""New firmware, or a new board file, has one boot in which to prove itself.

The launcher does the going back. This starts a trial, and keeps what has passed it.
"""

import os

from sxmfw import hal
from sxmfw.faults.table import WARNING
from sxmfw.flash import storage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.cooling.temperatures import Source
    from sxmfw.entry import Launcher
    from sxmfw.faults.table import FaultLog
    from sxmfw.flash.settings import Settings

FIRMWARE, BOARD_FILE = "firmware", "board file"

# Firmware needs longer, since a zone misses a sensor only after a GPU's three seconds of grace.
_HEALTHY_TICKS = {FIRMWARE: 40, BOARD_FILE: 20}
_SLOWEST_TICK_MS = 250  # on average; a recording and its erases may fall among them
_REPORTED_MS = 60_000


class Trial:
    def __init__(self, launcher: "Launcher", settings: "Settings", boot_id: str) -> None:
        self._boot_id = boot_id
        self._launcher = launcher
        self._settings = settings
        self.sources: list[Source] = []  # of every zone
        self._ticks = 0
        self._confirmed = False
        failed = launcher.record.get("failed")
        self._report = (
            f"{failed['of']}: {failed['reason']}" if failed and launcher.went_back else ""
        )
        if failed and failed["of"] == BOARD_FILE and not storage.exists(storage.NEW_BOARD):
            self._report = ""  # it had passed, and the power went while it was being kept
            settings.assume(failed["settings"])
            try:
                self._close(launcher.slot)
            except OSError:
                pass  # the next boot tries again
        if self._report and failed and failed["of"] == FIRMWARE:
            try:  # so that the launcher can never take it for a good slot
                os.rename(self.idle_slot, storage.DRAFT)
            except OSError:
                pass
        self.board_file = storage.BOARD
        if self.of == BOARD_FILE:
            self.board_file = storage.NEW_BOARD
            settings.assume(launcher.record["trial"]["settings"])

    @property
    def of(self) -> str | None:
        return self._launcher.record["trial"]["of"] if self._launcher.on_trial() else None

    @property
    def idle_slot(self) -> str:
        return "b" if self._launcher.slot == "a" else "a"

    def state(self) -> "dict[str, Any]":
        failed = self._launcher.record.get("failed")
        return {
            "trial": self.of,
            "failed": failed and [failed["of"], failed["reason"], failed.get("by")],
        }

    def propose(self, of: str, fatal: list[str], needs_host: bool, settings: object) -> None:
        """For the next boot. `fatal` has the kinds of fault that fail it."""
        slot = self._launcher.slot
        trial = {"of": of, "fatal": fatal, "needs_host": needs_host, "settings": settings}
        trial["by"] = self._boot_id
        trial["slot"] = self.idle_slot if of == FIRMWARE else slot
        self._save({"version": 1, "slot": slot, "trial": trial})

    def _save(self, record: "dict[str, Any]") -> None:
        storage.write_with(lambda: self._launcher.save(record))

    def confirm(self, request: object) -> None:
        """The host has made sense of all that this boot has told it."""
        of = self.of
        self._confirmed = of is not None and self._ticks >= _HEALTHY_TICKS[of]

    def judge(self, faults: "FaultLog") -> None:
        """Call after each tick. What it raises, the launcher stores as the reason."""
        if self._report and faults.uptime_ms < _REPORTED_MS:
            faults.observe("board", "rolled-back", WARNING, self._report)
        if not self._launcher.on_trial():
            return
        trial = self._launcher.record["trial"]
        for _, part, kind, _, detail in faults.active():
            if kind in trial["fatal"] and self.counts(part, kind):
                raise RuntimeError(f"{kind} on {part}: {detail}")
        self._ticks += 1
        healthy = _HEALTHY_TICKS[trial["of"]]
        if self._ticks < healthy and faults.uptime_ms > healthy * _SLOWEST_TICK_MS:
            raise RuntimeError("its ticks were too slow")
        if self._confirmed or (self._ticks >= healthy and not trial["needs_host"]):
            if trial["of"] == FIRMWARE:  # it must be able to take the next update
                from sxmfw.tasks import installer  # noqa: F401

                hal.unload("tasks.installer")
            self.keep()

    def counts(self, part: str, kind: str) -> bool:
        """A lost sensor counts against a trial only if a zone requires it."""
        lost = [each.part for each in self.sources if each.required and each.value is None]
        return kind != "sensor-lost" or part in lost

    def keep(self) -> None:
        if self.of == BOARD_FILE:
            os.rename(storage.NEW_BOARD, storage.BOARD)
            self.board_file = storage.BOARD
        self._close(self._launcher.slot)

    def _close(self, slot: str) -> None:
        self._settings.store_assumed()
        self._save({"version": 1, "slot": slot})
