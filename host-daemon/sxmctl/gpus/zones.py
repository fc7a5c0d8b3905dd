"""Looks up a board's GPUs: which fans cool each, and how hot each may get."""

from collections.abc import Iterable

from sxmctl.boardfile.kinds import GPU
from sxmctl.levels import IMPLICIT_SOURCES, Levels
from sxmctl.state import situation
from sxmctl.state.fleet import BoardState


def gpu_parts(board: BoardState) -> set[str]:
    """Returns the names of the board's fitted GPUs."""
    parts = board.snapshot.identity.parts
    return {name for name, part in parts.items() if part.kind == GPU and part.fitted}


def fans_of(board: BoardState, part: str) -> list[str]:
    """Returns the fitted fans of every zone that watches the part."""
    return board.snapshot.identity.parts[part].fans


def cooled_by(board: BoardState, fan: str) -> set[str]:
    """Returns the GPU parts that a fan cools."""
    return situation.cooled_by(board.snapshot.identity.parts, fan)


def lowest_levels(parts: Iterable[tuple[BoardState, str]]) -> dict[str, Levels]:
    """Returns, for each temperature that a feed gives, the lowest levels of any of these parts."""
    watched: dict[str, list[tuple[int, ...]]] = {}
    for board, part in parts:
        for quantity in IMPLICIT_SOURCES:
            if found := board.snapshot.identity.description.levels.get(f"{part}.{quantity}"):
                watched.setdefault(quantity, []).append(found)
    return {
        quantity: Levels(*(min(level) / 1000 for level in zip(*each, strict=True)))
        for quantity, each in watched.items()
    }
