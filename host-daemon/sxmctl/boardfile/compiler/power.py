"""Compiles the plan's line for the power control and the protection rules."""

from sxmctl.boardfile.compiled import to_document
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.model import BoardFile


def compile_section(board: BoardFile, slots: SlotMap) -> object:
    document = to_document(board)
    return [
        document.get("power"),
        {name: [part.fuse, part.overt] for name, part in board.parts.items() if part.fitted},
        slots.gpus,
    ]
