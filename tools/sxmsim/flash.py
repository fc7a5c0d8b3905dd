"""The simulated MCU's flash, which is a folder, and the identity that goes with it."""

import contextlib
import copy
import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path

from sxmsim.chips.spi_eeprom import SpiEeprom
from sxmsim.parts import Spec

Files = dict[str, bytes]
PlanCompiler = Callable[[bytes], Files]

# What goes with a reinstalled firmware. Settings, latches and recordings stay.
_CODE = ("a", "b", "draft", "boot.json", "enter-repl", "at-repl", "enter-bootloader")


def write_files(flash: Path, files: Files) -> None:
    for name, content in files.items():
        (flash / name).parent.mkdir(parents=True, exist_ok=True)
        (flash / name).write_bytes(content)


def read_files(flash: Path) -> Files:
    paths = [path for path in sorted(flash.rglob("*")) if path.is_file()]
    return {path.relative_to(flash).as_posix(): path.read_bytes() for path in paths}


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def replace_files(flash: Path, files: Files) -> None:
    before = read_files(flash)
    write_files(flash, {name: data for name, data in files.items() if before.get(name) != data})
    for name in before.keys() - files.keys():
        (flash / name).unlink()
    for folder in sorted(flash.rglob("*"), reverse=True):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def on_trial(flash: Path) -> bool:
    record = flash / "boot.json"
    return record.exists() and b'"trial"' in record.read_bytes()


def _install(state: Path, flash: Path, firmware: Files, again: bool) -> None:
    """Only if the host's firmware or the board has changed, so that an update outlasts the run."""
    record, digest = state / "mcu-firmware", hashlib.sha256(repr(firmware).encode()).hexdigest()
    is_there = record.exists() and record.read_text() == digest and (flash / "main.py").exists()
    if again or not is_there:
        for name in _CODE:
            _remove(flash / name)
        write_files(flash, firmware)
        record.write_text(digest)


def write_board_file(flash: Path, document: Spec) -> None:
    """As on a board that is set up and in use: its power policy is on."""
    in_use = copy.deepcopy(document)
    if "expander" in in_use.get("power", ()):
        in_use["power"]["policy"] = "on"
    flash.mkdir(parents=True, exist_ok=True)
    (flash / "board.json").write_text(json.dumps(in_use, separators=(",", ":")))


def _extends(new: object, old: object) -> bool:
    """Whether it only adds single keys, as a later release's profile does, and no part or fan."""
    if isinstance(new, dict) and isinstance(old, dict):
        if any(
            isinstance(new[key], dict) and key not in ("latch", "switch")
            for key in new.keys() - old.keys()
        ):
            return False
        kept = old.keys() - {"frequency_khz"}  # no hardware, and 0.3.1 filled in its default
        return all(key in new and _extends(new[key], old[key]) for key in kept)
    if isinstance(new, list) and isinstance(old, list):
        return len(new) == len(old) and all(map(_extends, new, old))
    return new == old


def prepare(state: Path, document: Spec, firmware: Files, compile_plan: PlanCompiler) -> Path:
    """Keeps what an earlier run stored, unless that run simulated another board."""
    flash, record = state / "mcu", state / "mcu-hardware.json"
    hardware = {"version": 1, "board": document}
    try:
        same_board = flash.is_dir() and _extends(hardware, json.loads(record.read_text()))
    except (FileNotFoundError, ValueError):
        same_board = False
    if not same_board:
        write_board_file(flash, document)
        record.write_text(json.dumps(hardware))
    _install(state, flash, firmware, again=not same_board)
    if not any(flash.glob("?/plan-*")):
        compile_stored_board(flash, compile_plan)
    return flash


def compile_stored_board(flash: Path, compile_plan: PlanCompiler) -> None:
    """Gives the first slot the plan of the stored board file, as a flash of the firmware does."""
    with contextlib.suppress(FileNotFoundError, ValueError):  # the firmware reports either
        write_files(flash / "a", compile_plan((flash / "board.json").read_bytes()))


def keep_eeprom(state: Path, eeprom: SpiEeprom) -> None:
    """The file is the part's raw contents."""
    path = state / "switch-eeprom.bin"
    if path.exists():
        eeprom.load(path.read_bytes())

    def store() -> None:
        path.write_bytes(eeprom.contents)

    eeprom.on_change = store
