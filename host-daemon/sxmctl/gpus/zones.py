"""Looks up a board's GPUs: which fans cool each, and how hot each may get."""

from collections.abc import Iterable

from sxmctl.boardfile.kinds import GPU
from sxmctl.levels import IMPLICIT_SOURCES, levels_for
from sxmctl.state.fleet import BoardState

CriticalLevels = dict[str, float]  # °C, by quantity

# The temperatures that a feed gives, and their critical levels where no zone sets one.
_DEFAULT_CRITICAL = {quantity: levels_for(quantity).critical for quantity in IMPLICIT_SOURCES}


def gpu_parts(board: BoardState) -> set[str]:
    """Returns the names of the board's fitted GPUs."""
    parts = board.snapshot.identity.parts
    return {name for name, part in parts.items() if part.kind == GPU and part.fitted}


def fans_of(board: BoardState, part: str) -> list[str]:
    """Returns the fitted fans of every zone that watches the part."""
    return board.snapshot.identity.parts[part].fans


def cooled_by(board: BoardState, fan: str) -> set[str]:
    """Returns the GPU parts that a fan cools. A GPU with no fan of its own may depend on any."""
    identity = board.snapshot.identity
    found = {part for part in gpu_parts(board) if fan in (fans_of(board, part) or [fan])}
    on_the_loop = {part for part in gpu_parts(board) if identity.parts[part].water_cooled}
    return found or on_the_loop  # a pump or a radiator's fan may follow only the coolant


def critical_levels(parts: Iterable[tuple[BoardState, str]]) -> CriticalLevels:
    """Returns the lowest critical levels that any of these parts has, or else the defaults."""
    watched = [
        (quantity, levels.critical)
        for board, part in parts
        for quantity in _DEFAULT_CRITICAL
        if (levels := board.snapshot.identity.levels.get(f"{part}.{quantity}"))
    ]
    return {
        quantity: min((level for each, level in watched if each == quantity), default=default)
        for quantity, default in _DEFAULT_CRITICAL.items()
    }
