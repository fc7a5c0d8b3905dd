"""`flash` for a board that runs sxmctl: an update through the daemon."""

import re
import time
from collections.abc import Iterator
from importlib.metadata import version

import typer

from sxmctl.cli.output import show_progress
from sxmctl.client.api import Api
from sxmctl.client.received import Json
from sxmctl.errors import SxmError
from sxmctl.flashing import archive, bundle
from sxmctl.state.firmware import FirmwareStatus
from sxmctl.state.views import Board, UpdateState

_POLL_S = 0.2


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]


def _follow(api: Api, board: Board, status: FirmwareStatus) -> FirmwareStatus:
    def percents(state: UpdateState) -> Iterator[int]:
        nonlocal status
        while status.update and status.update.state == state:
            yield status.update.progress
            time.sleep(_POLL_S)
            status = api.firmware(board.id)

    show_progress("uploading", percents("uploading"))
    for number, _ in enumerate(percents("trying")):
        if not number:
            typer.echo("restarting the controller to try it; the GPUs stay on", err=True)
    return status


def update(api: Api, board: Board, force: bool, if_interrupted: str) -> Json:
    name, ours, before = board.name, version("sxmctl"), api.firmware(board.id)
    facts: Json = {"id": board.id, "device": board.device, "profile": board.profile}
    if not force and before.build == bundle.build_id():
        message = f"{name} already runs {before.version}; --force reinstalls it"
        return facts | {"version": before.version, "updated": False, "message": message}
    if not force and _numbers(before.version) > _numbers(ours):
        raise SxmError(
            f"{name} runs {before.version}, which is newer than this sxmctl's {ours}; "
            "upgrade sxmctl, or use --force"
        )
    # The daemon compiles the plan and judges the trial, so it must match the firmware.
    if before.daemon_build != bundle.build_id():
        raise SxmError(
            "the daemon is of another version than this command, so nothing was sent\n"
            "restart it, or for the service run `sxmctl service install` again; then flash"
        )
    files = bundle.slot_files(compiled=before.implementation == "micropython")
    started = api.start_update(board.id, archive.pack(files))
    try:
        after = _follow(api, board, started)
    except KeyboardInterrupt:
        raise SxmError(if_interrupted) from None
    outcome = after.update
    if outcome and outcome.state == "rolled-back":
        raise SxmError(f"{name} tried {ours} and went back to {after.version}: {outcome.reason}")
    if not outcome or outcome.state != "done":
        reason = outcome.reason if outcome else "the daemon was restarted"
        raise SxmError(f"the update of {name} failed: {reason}; flash again")
    message = f"{name} now runs {after.version} (it ran {before.version})"
    return facts | {"version": after.version, "updated": True, "message": message}
