"""Compiles the plan's description, which the MCU hands back to whichever host asks."""

from sxmctl.boardfile.compiler.cooling import sensor_levels
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.model import BoardFile
from sxmproto.telemetry import to_milli


def describe(board: BoardFile, slots: SlotMap) -> dict[str, object]:
    """The daemon reads this as a `replies.Description`."""
    return {
        "profile": board.name,
        "channels": slots.channels,
        "meters": slots.gpus,
        "parts": {name: [slots.kinds[name], part.fitted] for name, part in board.parts.items()},
        "levels": {
            sensor: [to_milli(level) for level in levels]
            for sensor, levels in sensor_levels(board).items()
        },
    }
