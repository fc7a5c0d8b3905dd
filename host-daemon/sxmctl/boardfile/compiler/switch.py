"""Compiles the plan's line for the PCIe switch."""

from sxmctl.boardfile.chips import OnBus
from sxmctl.boardfile.compiled import to_document
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.model import BoardFile


def compile_section(board: BoardFile, slots: SlotMap) -> object:
    document = to_document(board)
    return document.get("switch") and [
        document["switch"],
        [
            chip.address
            for part in slots.parts
            for chip in board.parts[part].chips
            if isinstance(chip, OnBus) and _shares_a_segment(board, chip)
        ]
        + (
            [board.power.expander.address]
            if board.power and _shares_a_segment(board, board.power.expander)
            else []
        ),
    ]


def _shares_a_segment(board: BoardFile, chip: OnBus) -> bool:
    assert board.switch
    return chip.bus == board.switch.bus and chip.channel in (board.switch.channel, None)
