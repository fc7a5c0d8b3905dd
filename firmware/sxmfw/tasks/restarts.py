"""The requests that end in a restart: a new board file, an update, the REPL and the bootloader."""

import json
import os

from sxmfw.common.errors import RefusalError
from sxmfw.flash import storage
from sxmfw.flash.boot_record import BOARD_FILE, FIRMWARE, on_trial
from sxmfw.tasks import plan_file, trial
from sxmfw.tasks.settings_file import section
from sxmproto import plan
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import power as power_reasons
from sxmproto.catalogue.reasons import system as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from sxmfw.controller import Controller
    from sxmfw.tasks.upload import Upload
    from sxmproto.plan.layout import Layout


def try_board_file(
    controller: "Controller", upload: "Upload", size: int, watched: bool, force: bool
) -> None:
    """The upload is the board file, of `size` bytes, and then its plan.

    The plan is stored first, under its own name, so one rename can later keep them both.
    """
    _refuse_under_a_write(controller)
    if _holds_a_cut(controller) and not force:
        raise RefusalError(power_reasons.RESTART_ENDS_CUT)
    header = upload.line(size, plan.HEADER)
    plan_file.check(header, upload.crc32(size + len(header) + 1))
    controller.launcher.feed()  # the upload may be in the flash, and slow to read
    if not json.loads(upload.line(size, plan.SWITCH)):
        _refuse_to_drop_a_change(controller, force)
    changes = _settings_under(controller, json.loads(upload.line(size, plan.LAYOUT)))
    end_trial(controller)
    slot = controller.launcher.slot
    for name in os.listdir(slot):
        if name.startswith("plan-") and f"{slot}/{name}" != controller.board.plan_file:
            os.remove(f"{slot}/{name}")
    name = f"{slot}/{plan.file_name(upload.crc32(0, size))}"
    _write(controller, name, lambda: upload.pieces(size))
    _write(controller, storage.NEW_BOARD, lambda: upload.pieces(0, size))
    fatal = [kinds.BOARD_FILE_INVALID]
    if watched and not force and controller.board.name:
        fatal += trial.not_yet_seen(controller, [kinds.POWER_CONTROL_LOST])
    trial.propose(controller, BOARD_FILE, fatal, needs_host=watched, settings=changes)


def _write(controller: "Controller", name: str, pieces: "Callable[[], Iterator[bytes]]") -> None:
    """Feeds the watchdog between blocks, since five slow erases would outlast it."""
    controller.launcher.feed()
    for _ in storage.persist(lambda: storage.stream_in_steps(name, pieces())):
        controller.launcher.feed()
    controller.launcher.feed()


def _settings_under(controller: "Controller", layout: "Layout") -> "dict[str, Any]":
    """What was set at run time stays, unless the new board file changes or removes its own."""
    board = controller.board
    name, _, _, _, _, laws, policy = layout
    changes: dict[str, Any] = {
        key: {
            zone: value
            for zone, value in section(controller.settings, key).items()
            if zone in laws and board.laws.get(zone, laws[zone]) == laws[zone]
        }
        for key in ("curves", "targets")
    }
    if board.name and (name != board.name or policy != board.policy):
        changes["policy"] = None
    return changes


def try_update(controller: "Controller") -> None:
    refuse_to_update(controller)
    _refuse_unless_at_rest(controller)
    fatal = trial.not_yet_seen(controller, [kind for kind, _ in kinds.FATAL_TO_A_TRIAL])
    trial.propose(controller, FIRMWARE, fatal, needs_host=True, settings=None)


def stop_firmware(controller: "Controller", into: str, force: bool) -> None:
    """`into` is `repl` or `bootloader`. The launcher looks for the flag."""
    if not force:
        if _holds_a_cut(controller):
            raise RefusalError(power_reasons.RESTART_ENDS_CUT)
        if controller.board.problem or controller.board.power.gpus_may_have_power():
            raise RefusalError(reasons.GPUS_UNWATCHED)
        _refuse_unless_at_rest(controller)
    _refuse_under_a_write(controller)
    end_trial(controller)
    storage.write("enter-" + into, b"")


def end_trial(controller: "Controller") -> None:
    """Keeps a board file that is on trial, and charges the coming writes to the budget."""
    if on_trial(controller.launcher) == FIRMWARE:  # the idle slot is still the way back
        raise RefusalError(reasons.FIRMWARE_ON_TRIAL)
    controller.write_budget.spend()
    if on_trial(controller.launcher):
        trial.keep(controller)


def refuse_to_update(controller: "Controller") -> None:
    refuse_under_a_job(controller)
    if _holds_a_cut(controller):
        raise RefusalError(power_reasons.UPDATE_ENDS_CUT)


def _holds_a_cut(controller: "Controller") -> bool:
    """With no plan, only the stored file shows that the boot has opened a relay."""
    return bool(controller.board.power.relay_open) or storage.exists(storage.RELAY_OPEN)


def refuse_under_a_job(controller: "Controller") -> None:
    if controller.job:
        raise RefusalError(reasons.JOB_RUNNING, controller.job.name)


def _refuse_under_a_write(controller: "Controller") -> None:
    """Refuses even a forced restart, since the EEPROM is not valid until its write ends."""
    switch = controller.board.switch
    if switch and switch.is_writing():
        raise RefusalError(reasons.EEPROM_BEING_WRITTEN)


def _refuse_to_drop_a_change(controller: "Controller", force: bool) -> None:
    switch = controller.board.switch
    if switch and switch.is_interrupted():
        raise RefusalError(reasons.EEPROM_WRITE_UNFINISHED)
    if switch and switch.is_unproven() and not force:
        raise RefusalError(reasons.SWITCH_CHANGE_UNPROVEN)


def _refuse_unless_at_rest(controller: "Controller") -> None:
    refuse_under_a_job(controller)
    if controller.board.power.is_switching():
        raise RefusalError(reasons.POWER_SWITCHING)
    _refuse_under_a_write(controller)
    if controller.recorder.is_busy() or controller.board.latches.unsaved:
        raise RefusalError(reasons.STORING_A_FAULT)
