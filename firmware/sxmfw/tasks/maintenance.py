"""The requests that end in a restart: an update, a new board file, the REPL and the bootloader."""

import os

from sxmfw.board import load_board
from sxmfw.flash import storage
from sxmfw.power.control import Power
from sxmfw.trial import BOARD_FILE, FIRMWARE
from sxmproto.messages import BUSY, MAX_UPDATE_SIZE, RefusedError, whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.controller import Controller
    from sxmfw.tasks.installer import Installer
    from sxmfw.trial import Trial

# What a trial must not bring on: it could not read what is stored, or drive what is wired.
_FATAL = (
    "board-file-invalid",
    "power-control-lost",
    "settings-invalid",
    "latches-invalid",
    "switch-journal-invalid",
    "sensor-lost",
    "bus-stuck",
)


class Maintenance:
    def __init__(self, controller: "Controller", trial: "Trial") -> None:
        self.restart_wanted = False
        self._controller = controller
        self._trial = trial
        self._installer: Installer | None = None

    def work(self) -> bool:
        return self._installer is not None and self._installer.work()

    def is_installing(self) -> bool:
        return self._installer is not None and self._installer.is_under_way()

    def may_restart(self) -> bool:
        """True if a restart is coming, or a trial could end in one."""
        return self.restart_wanted or self._trial.of is not None

    def _end_trial(self) -> None:
        if self._trial.of == FIRMWARE:  # the idle slot is still the way back
            raise RefusedError(BUSY, "new firmware is still on trial; try again")
        if self._trial.of:
            self._trial.keep()

    def _not_yet_seen(self, kinds: tuple[str, ...]) -> list[str]:
        faults = self._controller.faults.active()
        active = [kind for _, part, kind, _, _ in faults if self._trial.counts(part, kind)]
        return [kind for kind in kinds if kind not in active]

    def store_board(self, pieces: list[bytes], request: "dict[str, Any]") -> None:
        """It is parsed from the flash, since the heap may have no gap that holds it whole."""
        self._refuse_under_a_write()
        preferences = self._controller.preferences
        preferences.budget.spend()
        storage.write(storage.UPLOAD, *pieces)
        try:
            self._propose_board(load_board(storage.UPLOAD), request)
        finally:
            if storage.exists(storage.UPLOAD):
                os.remove(storage.UPLOAD)

    def _propose_board(self, document: "dict[str, Any]", request: "dict[str, Any]") -> None:
        if "switch" not in document:
            self._refuse_to_drop_a_change(request.get("force") is True)
        self._end_trial()
        changes = self._controller.preferences.changes_for(document)
        os.rename(storage.UPLOAD, storage.NEW_BOARD)
        watched = request.get("watched") is True
        fatal = ["board-file-invalid"]
        if watched and request.get("force") is not True and self._controller.board.name:
            fatal += self._not_yet_seen(("power-control-lost",))
        self._trial.propose(BOARD_FILE, fatal, watched, changes)
        self.restart_wanted = True

    def begin_update(self, request: "dict[str, Any]") -> None:
        from sxmfw.tasks.installer import Installer  # rare, and the heap is small

        size, sha256 = whole_number(request["size"], 1, MAX_UPDATE_SIZE), str(request["sha256"])
        self._refuse_under_a_job()
        self._end_trial()
        self._controller.preferences.budget.spend()
        if self._installer:
            self._installer.abandon()
        self._installer = Installer(self._trial.idle_slot, size, sha256)

    def updating(self) -> "Installer":
        if not self._installer:
            raise ValueError("no update has begun")
        return self._installer

    def restart(self, request: "dict[str, Any]") -> None:
        into = request["into"]
        if into == "update":
            self.updating().check()
            if not self.updating().done:
                raise RefusedError(BUSY, "the update is not written yet")
            self._refuse_unless_at_rest()
            self._trial.propose(FIRMWARE, self._not_yet_seen(_FATAL), True, None)
        elif into in ("repl", "bootloader"):
            if request.get("force") is not True:
                self._refuse_under_power()
                self._refuse_unless_at_rest()
            self._refuse_under_a_write()
            self._end_trial()
            self._controller.preferences.budget.spend()
            storage.write("enter-" + into, b"")
        else:
            raise ValueError("nowhere to restart into")
        self.restart_wanted = True

    def _refuse_under_a_job(self) -> None:
        job = self._controller.job
        if job and job.running:
            raise RefusedError(BUSY, f"the board is busy with {job.name}")

    def _refuse_under_a_write(self) -> None:
        """Also if forced: the EEPROM has no signature until the write ends."""
        switch = self._controller.board.switch
        if switch and switch.writing:
            raise RefusedError(BUSY, "the switch's EEPROM is being written; try again")

    def _refuse_to_drop_a_change(self, force: bool) -> None:
        switch = self._controller.board.switch
        if switch and switch.interrupted:
            advice = "start the board and its host, so that it is finished"
            raise RefusedError(BUSY, f"a write of the switch's EEPROM is unfinished; {advice}")
        if switch and switch.unproven and not force:
            advice = "see `sxmctl switch status`, or use --force"
            raise RefusedError(BUSY, f"the switch's last change could not be undone; {advice}")

    def _refuse_unless_at_rest(self) -> None:
        board = self._controller.board
        self._refuse_under_a_job()
        if isinstance(board.power, Power) and board.power.busy:
            raise RefusedError(BUSY, "the power is being switched")
        self._refuse_under_a_write()
        if self._controller.recorder.busy or board.latches.unsaved:
            raise RefusedError(BUSY, "a fault is being stored")

    def _refuse_under_power(self) -> None:
        board = self._controller.board
        if isinstance(board.power, Power):
            powered = any(board.power.may_be_on(gpu) for gpu in board.gpus)
        else:
            powered = bool(board.problem or self._controller.mains.fans_powered())
        if powered:
            advice = "turn them off, or use --force"
            raise RefusedError(BUSY, f"the GPUs may have power, and would be unwatched; {advice}")
