"""The kind of each part. This is the one place that says what a GPU is."""

from collections.abc import Collection

from sxmctl.boardfile.chips import Chip, DefinedChip
from sxmctl.boardfile.model import BoardFile
from sxmproto.catalogue import quantities

GPU, INLET, SUPPLY, FAN, OTHER = "gpu", "inlet", "supply", "fan", "other"

_BY_NAME = {"inlet": INLET, "input": SUPPLY}


def kind_of(part: str, sensors: Collection[str]) -> str:
    """Returns the kind that the part's name and the board's sensors show it to be."""
    if f"{part}.{quantities.DUTY.name}" in sensors:
        return FAN
    if part.startswith("gpu") or f"{part}.{quantities.MEMORY_TEMPERATURE.name}" in sensors:
        return GPU
    return _BY_NAME.get(part, OTHER)


def kinds_among(sensors: Collection[str]) -> dict[str, str]:
    """Returns the kind of each part that has one of these sensors."""
    parts = dict.fromkeys(sensor.partition(".")[0] for sensor in sensors)
    return {part: kind_of(part, sensors) for part in parts}


def part_kinds(board: BoardFile) -> dict[str, str]:
    """Returns the kind of each part of a board file, whether it is fitted or not."""
    sensors = {
        sensor
        for name, part in board.parts.items()
        for chip in part.chips
        for sensor in chip.sensors(name)
    }
    return {name: kind_of(name, sensors) for name in board.parts}


def sensors_of(chip: Chip, part: str, kind: str) -> list[str]:
    """Returns the chip's sensors. On a GPU, a converter's temperature is not the die's."""
    sensors = chip.sensors(part)
    if kind != GPU or not (isinstance(chip, DefinedChip) and chip.definition.status):
        return sensors
    die = f"{part}.{quantities.TEMPERATURE.name}"
    own = f"{part}.{quantities.CONVERTER_TEMPERATURE.name}"
    return [own if sensor == die else sensor for sensor in sensors]
