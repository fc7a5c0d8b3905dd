"""The simulated MCU's flash, which is a folder, and the identity that goes with it."""

import copy
import json
from pathlib import Path

from sxmsim.parts import Spec


def write_board_file(flash: Path, document: Spec) -> None:
    """As on a board that is set up and in use: its power policy is on."""
    in_use = copy.deepcopy(document)
    if "power" in in_use:
        in_use["power"]["policy"] = "on"
    flash.mkdir(parents=True, exist_ok=True)
    (flash / "board.json").write_text(json.dumps(in_use, separators=(",", ":")))


def prepare(state: Path, document: Spec) -> Path:
    """Keeps what an earlier run stored, unless that run simulated another board."""
    flash, record = state / "mcu", state / "mcu-hardware.json"
    hardware = json.dumps({"version": 1, "board": document})
    if not flash.is_dir() or not record.exists() or record.read_text() != hardware:
        write_board_file(flash, document)
        record.write_text(hardware)
    return flash
