"""Decides who counts an unbound GPU's watts and energy: `host`, or a board with its own meters.

A board's meters see the GPUs in its unbound parts too, so counting them on both would count twice.
"""

from dataclasses import dataclass, field

from sxmctl.gpus.registry import Gpu, GpuRegistry
from sxmctl.gpus.zones import gpu_parts
from sxmctl.state.fleet import BoardState
from sxmctl.state.situation import FED


@dataclass
class Metering:
    """How the managed GPUs on `host` are counted. Any other card is always counted there."""

    watts_by: str | None = None  # the name of the board whose total has the unbound GPUs
    has_surplus: bool = False  # there are more of them than that total can have
    energy_elsewhere: set[str] = field(default_factory=set)  # keys of GPUs
    counted_on_host: dict[str, set[str]] = field(default_factory=dict)  # sensors, by board
    pool: set[str] = field(default_factory=set)  # the keys of the unbound GPUs


def _has_gpu_meters(board: BoardState) -> bool:
    sensors = {f"{part}.power" for part in gpu_parts(board)}
    return any(name in sensors and source != FED for name, source in board.channels)


def _with_values(board: BoardState) -> set[str]:
    snapshot = board.snapshot
    pairs = zip(snapshot.identity.channels, snapshot.values, strict=True)
    return {name for (name, _), value in pairs if value is not None}


def metering(registry: GpuRegistry, picos: list[BoardState], gpus: list[Gpu]) -> Metering:
    """`gpus` are those on `host`."""
    found, free = Metering(), dict[str, set[str]]()
    managed = [gpu.reading for gpu in gpus if registry.is_managed(gpu.reading)]
    if not managed or not picos:
        return found
    # With no part to pool them in, they may be the GPUs that a user's script feeds by their parts.
    places = registry.pooled_places() or registry.unbound_places() - registry.by_place().keys()
    connected = {board.id: board for board in picos if board.connected}
    for board_id, part in places:
        if board_id in connected:
            free.setdefault(board_id, set()).add(f"{part}.power")
    # An MCU that is out of reach may go on counting, and its count arrives when it is back.
    away = {board.id for board in picos if board.id not in connected and _has_gpu_meters(board)}
    bound = {each.key: registry.known_place(each) for each in managed}
    found.energy_elsewhere = {
        key for key, place in bound.items() if (place[0] in away if place else away)
    }
    found.pool = {key for key, place in bound.items() if not place}
    for board_id, names in sorted(free.items()) if found.pool else ():
        board = connected[board_id]
        read, meters = _with_values(board), board.snapshot.identity.meters
        if read & names:
            found.energy_elsewhere |= found.pool
        if read & {*names, *meters.get("wall", ()), *meters.get("feed", ())}:
            found.watts_by = board.name
    if found.watts_by:
        found.has_surplus = len(found.pool) > sum(map(len, free.values()))
    elif found.pool:
        found.counted_on_host = free
    return found
