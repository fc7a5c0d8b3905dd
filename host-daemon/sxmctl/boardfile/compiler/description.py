"""Compiles the plan's description, which the MCU hands back to whichever host asks."""

from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.model import BoardFile
from sxmproto.catalogue import quantities
from sxmproto.telemetry import to_milli


def _levels(board: BoardFile, slots: SlotMap) -> dict[str, list[int]]:
    """Returns each watched sensor's levels; of several zones', the lowest."""
    listed = [source for zone in board.zones.values() for source in zone.sources]
    watched = {source.sensor.partition(".")[0] for source in listed}
    given = [(each.sensor, each.warning, each.critical, each.power_down) for each in listed] + [
        (sensor, None, None, None)
        for gpu in sorted(watched & set(slots.gpus))
        for sensor in (f"{gpu}.temperature", f"{gpu}.memory_temperature")
        if all(each.sensor != sensor for each in listed)
    ]
    levels: dict[str, list[int]] = {}
    for sensor, warning, critical, power_down in given:
        quantity = quantities.of(sensor)
        if quantity and quantity.limits and slots.of(sensor):
            critical = critical or quantity.limits.critical
            power_down = power_down or max(quantity.limits.power_down, critical + 5)
            own = [to_milli(each) for each in (warning or critical - 3, critical, power_down)]
            levels[sensor] = list(map(min, own, levels.get(sensor, own)))
    return levels


def describe(board: BoardFile, slots: SlotMap) -> dict[str, object]:
    """The daemon reads this as a `replies.Description`."""
    return {
        "profile": board.name,
        "channels": slots.channels,
        "meters": slots.gpus,
        "parts": {name: [slots.kinds[name], part.fitted] for name, part in board.parts.items()},
        "levels": _levels(board, slots),
    }
