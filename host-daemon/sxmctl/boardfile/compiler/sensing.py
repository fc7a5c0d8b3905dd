"""Compiles the plan's line for the buses and their chips."""

from sxmctl.boardfile.compiled import to_document
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.model import BoardFile


def compile_section(board: BoardFile, slots: SlotMap) -> object:
    document = to_document(board)
    return [
        document["buses"],
        [
            [slots.parts.index(part), document["parts"][part]["chips"][index], own]
            for (part, index), own in slots.chips.items()
        ],
        [
            [slots.parts.index(gpu), slots.feeds[gpu], slots.unbound_feeds[gpu]]
            for gpu in slots.gpus
        ],
        slots.all,
    ]
