"""New firmware, or a new board file, has one boot in which to prove itself.

The launcher does the going back. This starts a trial, judges it, and keeps what has passed.
"""

import json
import os

from sxmfw.flash import storage
from sxmfw.flash.boot_record import BOARD_FILE, FIRMWARE, on_trial
from sxmfw.tasks import settings_file
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import system as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.common.errors import Reason
    from sxmfw.controller import Controller
    from sxmfw.flash.boot_record import Launcher
    from sxmfw.flash.settings import Settings

# Firmware needs longer, since a zone misses a sensor only after a GPU's three seconds of grace.
_FIRMWARE_TICKS, _BOARD_FILE_TICKS = 40, 20
_SLOWEST_TICK_MS = 250  # on average; a recording and its erases may fall among them
_LONGEST_REASON = 120  # that the launcher stores


def idle_slot(launcher: "Launcher") -> str:
    return "b" if launcher.slot == "a" else "a"


def resume(launcher: "Launcher", settings: "Settings") -> "Reason | None":
    """Call at a boot. Returns why the last trial failed, if the launcher has just gone back."""
    failed = launcher.record.get("failed")
    if on_trial(launcher) == BOARD_FILE:
        settings_file.assume(settings, launcher.record["trial"]["settings"])
    if not failed:
        return None
    try:
        if failed["of"] == BOARD_FILE and not storage.exists(storage.NEW_BOARD):
            # It had passed, and the power went while it was being kept.
            settings_file.assume(settings, failed["settings"])
            failed = None
            _close(launcher, settings)
        elif failed["of"] == FIRMWARE and launcher.went_back:
            os.rename(idle_slot(launcher), storage.DRAFT)  # so that it never passes for a good slot
    except OSError:
        pass
    if failed and launcher.went_back:
        return reasons.TRIAL_FAILED, failed["of"], failed["reason"]
    return None


def propose(controller: "Controller", of: str, fatal: list[int], **terms: object) -> None:
    """Stores a trial for the next boot. `fatal` has the kinds of fault that fail it."""
    launcher = controller.launcher
    terms["of"], terms["by"] = of, controller.boot_id
    terms["fatal"] = [name for kind, name in kinds.FATAL_TO_A_TRIAL if kind in fatal]
    terms["slot"] = idle_slot(launcher) if of == FIRMWARE else launcher.slot
    _save(launcher, {"version": 1, "slot": launcher.slot, "trial": terms})


def counted_faults(controller: "Controller") -> "list[tuple[Any, str, list[Reason]]]":
    """The active faults that count against a trial: a lost sensor only if a zone requires it."""
    lost = controller.board.cooling.parts_missing_a_required_sensor()
    return [
        (kind, part, why)
        for _, part, kind, why, _ in controller.faults.active()
        if kind != kinds.SENSOR_LOST or part in lost
    ]


def not_yet_seen(controller: "Controller", wanted: list[int]) -> list[int]:
    active = [kind for kind, _, _ in counted_faults(controller)]
    return [kind for kind in wanted if kind not in active]


def keep(controller: "Controller") -> None:
    launcher = controller.launcher
    if on_trial(launcher) == BOARD_FILE:
        os.rename(storage.NEW_BOARD, storage.BOARD)
    _close(launcher, controller.settings)
    controller.board.power.on_trial = False


def _close(launcher: "Launcher", settings: "Settings") -> None:
    settings_file.store_assumed(settings)
    _save(launcher, {"version": 1, "slot": launcher.slot})


def _save(launcher: "Launcher", record: "dict[str, Any]") -> None:
    def attempt() -> tuple[()]:
        launcher.save(record)
        return ()

    for _ in storage.persist(attempt):
        pass


def _fail(*reason: "Any") -> RuntimeError:
    """The launcher stores the error's text. Details that would not fit in it are left out."""
    while len(json.dumps(reason)) > _LONGEST_REASON and reason[-1]:
        reason = reason[:-1] + (reason[-1][:-1],)
    return RuntimeError(json.dumps(reason))


class Trial:
    """The trial that this boot is."""

    def __init__(self, controller: "Controller") -> None:
        self._controller = controller
        self._terms = controller.launcher.record["trial"]
        self._is_firmware = self._terms["of"] == FIRMWARE
        self._ticks_needed = _FIRMWARE_TICKS if self._is_firmware else _BOARD_FILE_TICKS
        self._fatal = [
            kind for kind, name in kinds.FATAL_TO_A_TRIAL if name in self._terms["fatal"]
        ]
        self._ticks = 0
        self._confirmed = not self._terms["needs_host"]

    def confirm(self) -> None:
        """The host has made sense of all that this boot has told it."""
        if self._ticks >= self._ticks_needed:
            self._confirmed = True

    def judge(self) -> None:
        """Call after each tick. What it raises ends the boot."""
        for kind, part, why in counted_faults(self._controller):
            if kind == kinds.POWER_CONTROL_LOST and kind in self._fatal:
                raise _fail(reasons.TRIAL_LOST_POWER_CONTROL, why)
            if kind in self._fatal:
                raise _fail(reasons.TRIAL_FAULT, kind, part, why)
        self._ticks += 1
        if self._ticks < self._ticks_needed:
            if self._controller.faults.uptime.total_ms() > self._ticks_needed * _SLOWEST_TICK_MS:
                raise _fail(reasons.TRIAL_TOO_SLOW)
        elif self._confirmed:
            keep(self._controller)
