"""The kind of each part. This is the one place that says what a GPU is."""

from collections.abc import Collection, Iterable, Mapping

from sxmctl.boardfile.chips import Chip, DefinedChip, SupplyChip
from sxmctl.boardfile.model import BoardFile, Zone
from sxmctl.sensor_names import part_of
from sxmproto.catalogue import quantities

GPU, SUPPLY, FAN, OTHER = "gpu", "supply", "fan", "other"
INLET, EXHAUST, COOLANT = "inlet", "exhaust", "coolant"

INPUT = "input"  # the 12 V feed, whose voltage a converter gives even if no part has that name
_BY_NAME = {"inlet": INLET, INPUT: SUPPLY}


def kind_of(part: str, sensors: Collection[str]) -> str:
    """Returns the kind of a part that states none, going by its name and the board's sensors."""
    if f"{part}.{quantities.DUTY.name}" in sensors:
        return FAN
    if part.startswith("gpu") or f"{part}.{quantities.MEMORY_TEMPERATURE.name}" in sensors:
        return GPU
    if f"{part}.{quantities.INPUT_VOLTAGE.name}" in sensors:
        return SUPPLY
    return _BY_NAME.get(part, OTHER)


def kinds_among(sensors: Collection[str]) -> dict[str, str]:
    """Returns the kind of each part that has one of these sensors."""
    parts = dict.fromkeys(part_of(sensor) for sensor in sensors)
    return {part: kind_of(part, sensors) for part in parts}


def part_kinds(board: BoardFile) -> dict[str, str]:
    """Returns the kind of each part of a board file, whether it is fitted or not."""
    sensors = {
        sensor
        for name, part in board.parts.items()
        for chip in part.chips
        for sensor in chip.sensors(name)
    }
    return {name: part.kind or kind_of(name, sensors) for name, part in board.parts.items()}


def follows_only_coolant(board: BoardFile, zone: Zone) -> bool:
    """True if the zone's curve and target are in the coolant's degrees, and not in a die's."""
    kinds = part_kinds(board)
    return all(kinds.get(part) == COOLANT for part in zone.parts)


def of_kind(
    kind: str, quantity: str, sensors: Iterable[str], kinds: Mapping[str, str]
) -> list[str]:
    """Returns the sensors that give the quantity of a part of that kind, `input` first."""
    kinds = {INPUT: SUPPLY, **kinds}
    wanted = {f"{part}.{quantity}" for part in kinds if kinds[part] == kind}
    return sorted(
        wanted.intersection(sensors), key=lambda name: (name != f"{INPUT}.{quantity}", name)
    )


def feed_voltages(board: BoardFile) -> list[str]:
    """Returns the sensors of the 12 V feed. A supply's own report is none: it may be one of two."""
    sensors = [
        sensor
        for name, part in board.parts.items()
        for chip in part.chips
        if part.fitted and not isinstance(chip, SupplyChip)
        for sensor in chip.sensors(name)
    ]
    return of_kind(SUPPLY, quantities.VOLTAGE.name, sensors, part_kinds(board))


def sensors_of(chip: Chip, part: str, kind: str) -> list[str]:
    """Returns the chip's sensors. On a GPU, a converter's temperature is not the die's."""
    sensors = chip.sensors(part)
    if kind != GPU or not (isinstance(chip, DefinedChip) and chip.definition.status):
        return sensors
    die = f"{part}.{quantities.TEMPERATURE.name}"
    own = f"{part}.{quantities.CONVERTER_TEMPERATURE.name}"
    return [own if sensor == die else sensor for sensor in sensors]
