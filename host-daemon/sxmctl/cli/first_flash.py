"""`flash` for a Pico that does not run sxmctl yet, or to a file."""

import hashlib
import json
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import typer

from sxmctl.boardfile.sources import profile_names
from sxmctl.cli import flash_check
from sxmctl.cli.output import show_progress
from sxmctl.client.api import Api
from sxmctl.client.received import Json
from sxmctl.errors import BadInputError, SxmError
from sxmctl.flashing import bundle, copying, drives, repl
from sxmctl.flashing.download import find_runtime
from sxmctl.flashing.drives import BOOTSEL, Drive
from sxmctl.flashing.models import PLAIN_MODELS, model_named
from sxmctl.flashing.runtime import Runtime
from sxmctl.link.port import slowdown

_BOARD_FILE = "board.json"
_DRIVE_S = 15.0
_POLL_S = 0.1
_FILES_NAMED = 8


@dataclass
class FlashOptions:
    """What the user has asked of `flash`."""

    board_file: bytes | None
    micropython: Path | None
    model: str | None
    yes: bool
    url: str


def _say(line: str) -> None:
    typer.echo(line, err=True)


def _confirm(asked: FlashOptions, question: str) -> None:
    if not asked.yes:
        typer.confirm(question, abort=True, err=True)


def _choose_runtime(asked: FlashOptions, chip: str | None) -> Runtime:
    model = model_named(asked.model) if asked.model else PLAIN_MODELS[chip or "RP2040"]
    if chip and model.chip != chip:
        raise BadInputError(
            f"this board has an {chip}, and a {model.title} has an {model.chip}; leave out --model"
        )
    runtime = find_runtime(asked.micropython, model.name, _say)
    found = f"{runtime.path} is MicroPython for the {runtime.board}"
    if chip and runtime.chip != chip:
        raise BadInputError(f"{found}, and this board has an {chip}; use the {model.title}'s")
    if asked.model and runtime.model != model:
        raise BadInputError(f"{found}; use the {model.title}'s, or leave out --model")
    return runtime


def _bake(asked: FlashOptions, runtime: Runtime) -> bytes:
    from sxmctl.boardfile.compiler import plan_files
    from sxmctl.flashing.image import bake

    files = bundle.installed_files(compiled=True)
    if source := asked.board_file:
        if runtime.model.name == "pico-w" and json.loads(source).get("mcu") == "rp2040":
            raise BadInputError(
                "the Pico W's MicroPython takes GP23 to GP25 and GP29 for its radio; "
                "for `mcu: rp2040`, use the plain Pico's"
            )
        files = files | {_BOARD_FILE: source} | plan_files(source, f"{bundle.FIRST_SLOT}/")
    return bake(runtime, files)


def _describe(runtime: Runtime) -> Json:
    return {"model": runtime.model.name, "micropython": runtime.version}


def _write_whole(output: Path, image: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".sxmctl-") as scratch:
        with (draft := Path(scratch, "draft")).open("wb") as file:
            file.write(image)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(output)


def write_image(asked: FlashOptions, output: Path) -> Json:
    target = Path(os.path.realpath(output))
    if drives.chip_in_folder(target.parent):
        raise BadInputError(f"{target.parent} is a Pico's drive; flash it with --drive")
    if target.exists() and not target.is_file():
        raise BadInputError(f"{output} is not a regular file; give --output a name like pico.uf2")
    runtime = _choose_runtime(asked, None)
    if target.exists() and runtime.path.exists() and target.samefile(runtime.path):
        raise BadInputError(f"{output} is the MicroPython runtime; give --output another name")
    image = _bake(asked, runtime)
    try:
        _write_whole(target, image)
    except OSError as error:
        raise BadInputError(
            f"cannot write {output}: {error.strerror}; give --output another place"
        ) from None
    board_file = (
        "your board file"
        if asked.board_file
        else "no board file (add --profile, or run `sxmctl setup` later)"
    )
    return _describe(runtime) | {
        "output": str(output),
        "size": len(image),
        "sha256": hashlib.sha256(image).hexdigest(),
        "message": f"wrote {output} for the {runtime.board}, with MicroPython {runtime.version} "
        f"and {board_file}; {BOOTSEL}, and copy it to the drive",
    }


def _what_next(profile: str | None, api: Api) -> str:
    if profile and profile not in profile_names():
        return f" with {profile}"
    step = "run `sxmctl setup`"
    try:
        api.ports()
    except SxmError:
        step = f"start `sxmctl serve`, and {step}"
    return f" with {profile}; {step}" if profile else f"; {step} (or `sxmctl board apply`)"


def _install(asked: FlashOptions, image: bytes, drive: Drive, device: str | None, api: Api) -> Json:
    with copying.mounted(drive) as folder:
        earlier_ports = flash_check.pico_ports()
        show_progress("copying", copying.copy(image, folder))
    _say("waiting for the firmware to answer")
    answer = flash_check.await_firmware(device, earlier_ports, api)
    flash_check.check_board_file(answer, asked.board_file)
    profile = answer.board_file["name"] if answer.board_file else None
    running = f"board {answer.id} on {answer.device} runs sxmctl {answer.version}"
    return {
        "id": answer.id,
        "device": answer.device,
        "version": answer.version,
        "profile": profile,
        "message": running + _what_next(profile, api),
    }


def _is_pico_port(device: str) -> bool:
    return os.path.realpath(device) in flash_check.pico_ports()


def flash_drive(asked: FlashOptions, drive: Drive, device: str | None) -> Json:
    api = Api(asked.url)
    if device and _is_pico_port(device):
        raise BadInputError(
            f"{device} is another Pico, for one in its bootloader has no port; leave out --device"
        )
    runtime = _choose_runtime(asked, drive.chip)
    image = _bake(asked, runtime)
    _confirm(
        asked, f"This erases any program and files on the {drive.chip} at {drive.name}. Go on?"
    )
    return _describe(runtime) | _install(asked, image, drive, device, api)


def _await_drive(device: str, chip: str, earlier: list[Drive]) -> Drive:
    deadline = time.monotonic() + _DRIVE_S * slowdown(device)
    known = {drive.block_device for drive in earlier}
    while time.monotonic() < deadline:
        match [drive for drive in drives.find_drives() if drive.block_device not in known]:
            case [drive] if drive.chip == chip:
                return drive
            case [_, _, *_] as several:
                names = " and ".join(drive.name for drive in several)
                raise SxmError(f"{names} both appeared; flash again, and name one with --drive")
        time.sleep(_POLL_S)
    raise SxmError(f"no bootloader drive appeared for {device}; {BOOTSEL}, and flash again")


def _format_files(files: list[str]) -> str:
    names = ", ".join(name if name.isprintable() else ascii(name) for name in files[:_FILES_NAMED])
    others = len(files) - _FILES_NAMED
    return f"{names} and {others} more" if others > 0 else names


def flash_micropython(asked: FlashOptions, device: str) -> Json:
    api = Api(asked.url)
    if asked.micropython or asked.model:
        _choose_runtime(asked, None)  # what is wrong for any board should not stop this one
    # A real port may come back under another number.
    returns_as = None if _is_pico_port(device) else device
    with repl.open_repl(device) as board:
        if not board.enter_if_idle():
            _confirm(asked, f"{device} runs some other program. Stop it, to see what it holds?")
            board.interrupt()
        survey = board.survey()
        if survey.chip is None:
            raise BadInputError(
                f"{device} is {survey.machine!r}, not a Pico; name another port with --device"
            )
        runtime = _choose_runtime(asked, survey.chip)
        image = _bake(asked, runtime)
        if survey.files:
            _confirm(asked, f"This erases {_format_files(survey.files)} on {device}. Go on?")
        earlier_drives = drives.find_drives()
        _say(f"sending {device} to its bootloader")
        board.start_bootloader()
    drive = _await_drive(device, survey.chip, earlier_drives)
    return _describe(runtime) | _install(asked, image, drive, returns_as, api)
