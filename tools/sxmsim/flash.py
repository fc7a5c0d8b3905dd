"""The simulated MCU's flash, which is a folder, and the identity that goes with it."""

import copy
import json
from pathlib import Path

from sxmsim.chips.spi_eeprom import SpiEeprom
from sxmsim.parts import Spec


def write_board_file(flash: Path, document: Spec) -> None:
    """As on a board that is set up and in use: its power policy is on."""
    in_use = copy.deepcopy(document)
    if "power" in in_use:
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
        return all(key in new and _extends(new[key], value) for key, value in old.items())
    if isinstance(new, list) and isinstance(old, list):
        return len(new) == len(old) and all(map(_extends, new, old))
    return new == old


def prepare(state: Path, document: Spec) -> Path:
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
    return flash


def keep_eeprom(state: Path, eeprom: SpiEeprom) -> None:
    """The file is the part's raw contents."""
    path = state / "switch-eeprom.bin"
    if path.exists():
        eeprom.load(path.read_bytes())

    def store() -> None:
        path.write_bytes(eeprom.contents)

    eeprom.on_change = store
