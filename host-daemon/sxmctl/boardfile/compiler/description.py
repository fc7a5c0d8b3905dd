"""Compiles the plan's description, which the MCU hands back to whichever host asks."""

from sxmctl.boardfile.compiler.cooling import sensor_levels
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.compiler.water import water_cooled
from sxmctl.boardfile.kinds import FAN
from sxmctl.boardfile.model import BoardFile
from sxmproto.telemetry import to_milli


def _fans_of(part: str, board: BoardFile, slots: SlotMap) -> list[str]:
    zones = [zone for zone in board.zones.values() if part in zone.parts]
    return [fan for fan in slots.fans if any(fan in zone.fans for zone in zones)]


def describe(board: BoardFile, slots: SlotMap) -> dict[str, object]:
    """The daemon reads this as a `replies.Description`."""
    on_the_loop = water_cooled(board, slots)
    return {
        "profile": board.name,
        "channels": slots.channels,
        "meters": slots.gpus,
        "zones": list(board.zones),
        "parts": {
            name: [
                slots.kinds[name],
                part.fitted,
                _fans_of(name, board, slots),
                name in on_the_loop,
            ]
            for name, part in board.parts.items()
        }
        | {name: [FAN, True] for name in slots.fans},
        "fans": {
            name: [bool(board.fans[name].pump), board.wire_mates(name)] for name in slots.fans
        },
        "levels": {
            sensor: [to_milli(level) for level in levels]
            for sensor, levels in sensor_levels(board).items()
        },
    }
