"""Compiles the plan's line for the zones and the fans."""

from sxmctl import curves
from sxmctl.boardfile.compiled import to_document
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.model import BoardFile
from sxmproto.plan.layout import ControlLaw
from sxmproto.telemetry import to_milli


def compile_section(board: BoardFile, slots: SlotMap) -> object:
    document = to_document(board)
    return [document["fans"], document["zones"], slots.gpus]


def control_laws(board: BoardFile) -> dict[str, ControlLaw]:
    return {
        name: (curves.from_units(zone.curve or ()), to_milli(zone.target) if zone.target else None)
        for name, zone in board.zones.items()
    }
