"""`flash` for a board that runs sxmctl: an update through the daemon."""

import re
import time
from collections.abc import Iterator
from importlib.metadata import version

import typer

from sxmctl.cli.output import show_progress
from sxmctl.client.api import Api, board_path
from sxmctl.client.received import Json
from sxmctl.errors import SxmError
from sxmctl.flashing import archive, bundle

_POLL_S = 0.2


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]


def _follow(api: Api, path: str, status: Json) -> Json:
    def percents(state: str) -> Iterator[int]:
        while status["update"] and status["update"]["state"] == state:
            yield status["update"]["progress"]
            time.sleep(_POLL_S)
            status.update(api.call("GET", path))

    show_progress("uploading", percents("uploading"))
    for number, _ in enumerate(percents("trying")):
        if not number:
            typer.echo("restarting the controller to try it; the GPUs stay on", err=True)
    return status


def update(api: Api, board: Json, status: Json, force: bool, if_interrupted: str) -> Json:
    name, ours, path = board["name"], version("sxmctl"), board_path(board["id"], "firmware")
    facts = {"id": board["id"], "device": board["device"], "profile": board["profile"]}
    if not force and status["build"] == bundle.build_id():
        message = f"{name} already runs {status['version']}; --force reinstalls it"
        return facts | {"version": status["version"], "updated": False, "message": message}
    if not force and _numbers(status["version"]) > _numbers(ours):
        raise SxmError(
            f"{name} runs {status['version']}, which is newer than this sxmctl's {ours}; "
            "upgrade sxmctl, or use --force"
        )
    files = bundle.slot_files(compiled=status["implementation"] == "micropython")
    started = api.call("PUT", path, content=archive.pack(files))
    try:
        after = _follow(api, path, started)
    except KeyboardInterrupt:
        raise SxmError(if_interrupted) from None
    outcome = after["update"] or {"state": "failed", "reason": "the daemon was restarted"}
    if outcome["state"] == "rolled-back":
        raise SxmError(
            f"{name} tried {ours} and went back to {after['version']}: {outcome['reason']}"
        )
    if outcome["state"] != "done":
        raise SxmError(f"the update of {name} failed: {outcome['reason']}; flash again")
    message = f"{name} now runs {after['version']} (it ran {status['version']})"
    return facts | {"version": after["version"], "updated": True, "message": message}
