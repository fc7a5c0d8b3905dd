"""Breaks and repairs the parts of a simulated board."""

from sxmsim.board import Board
from sxmsim.chips.pmbus import PmbusChip
from sxmsim.errors import SimulatorError

PART_FAULTS = ("sensor-lost", "fuse-blown", "overcurrent", "converter-off")


def _has_converter(board: Board, part: str) -> bool:
    return any(isinstance(chip, PmbusChip) for chip in board.chips[part])


def _can_suffer(board: Board, part: str, kind: str) -> bool:
    is_gpu, has_converter = part in board.gpus, _has_converter(board, part)
    rules = {"fuse-blown": is_gpu, "converter-off": has_converter}
    rules["overcurrent"] = is_gpu or has_converter
    return rules.get(kind, True)


def break_part(board: Board, kind: str, part: str | None) -> None:
    able = [name for name in board.parts if _can_suffer(board, name, kind)]
    if part not in able:
        raise SimulatorError(f"{kind} needs a part that can have it: {', '.join(able) or 'none'}")
    board.settle()
    if kind == "overcurrent":  # a short circuit: it trips a converter, or else blows the fuse
        kind = "tripped" if _has_converter(board, part) else "fuse-blown"
    board.parts[part].damage.add(kind)
    board.settle()


def repair(board: Board) -> None:
    board.settle()
    for part in board.parts.values():
        part.damage.clear()
