"""What a board's zones say of its GPUs: which fans cool each, and how hot each may get."""

import functools
from collections.abc import Iterable
from typing import Any

from sxmctl.boardfile.model import Source
from sxmctl.state.fleet import BoardState

Levels = dict[str, float]  # °C, by quantity

TEMPERATURES = ("temperature", "memory_temperature")


def gpu_parts(board: BoardState) -> set[str]:
    """The parts that are GPUs, by the firmware's rule."""
    sensors = [name.split(".") for name, _ in board.snapshot.identity.description.channels]
    return {
        part for part, what in sensors if part.startswith("gpu") or what == "memory_temperature"
    }


def _zones(board: BoardState) -> list[dict[str, Any]]:
    return list((board.snapshot.identity.document or {}).get("zones", {}).values())


def fans_of(board: BoardState, part: str) -> list[str]:
    """The fans of every zone that watches the part, whether they are fitted or not."""
    return [
        fan
        for zone in _zones(board)
        if any(source["sensor"].startswith(part + ".") for source in zone["sources"])
        for fan in zone["fans"]
    ]


def cooled_by(board: BoardState, fan: str) -> set[str]:
    """The GPU parts that a fan cools. A GPU that no zone watches may depend on any fan."""
    return {part for part in gpu_parts(board) if fan in (fans_of(board, part) or [fan])}


def critical_levels(parts: Iterable[tuple[BoardState, str]]) -> Levels:
    """The lowest critical level that any of these parts has, or else a board file's default."""
    sources = [
        source
        for board, part in parts
        for zone in _zones(board)
        for source in zone["sources"]
        if source["sensor"].startswith(part + ".")
    ]
    return {
        quantity: min(
            (each["critical"] for each in sources if each["sensor"].endswith("." + quantity)),
            default=_default_critical(quantity),
        )
        for quantity in TEMPERATURES
    }


@functools.cache
def _default_critical(quantity: str) -> float:
    return Source.model_validate({"sensor": f"gpu.{quantity}"}).critical or 0
