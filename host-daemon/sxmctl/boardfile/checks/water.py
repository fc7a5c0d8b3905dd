"""Checks the sensors of a coolant loop, and the targets of its zones."""

from sxmctl.boardfile.checks.walk import chips_of
from sxmctl.boardfile.chips import FlowMeter
from sxmctl.boardfile.compiler.cooling import sensor_levels
from sxmctl.boardfile.kinds import COOLANT, follows_only_coolant
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.problems import Findings


def check_flow_meters(board: BoardFile) -> Findings:
    metered = []
    for location, name, chip in chips_of(board):
        if not isinstance(chip, FlowMeter):
            continue
        if board.parts[name].kind != COOLANT:
            yield location, f"a flow meter belongs to a part with `kind: {COOLANT}`"
        elif name in metered:
            yield location, f"{name} has a flow meter already; give this one a part of its own"
        metered.append(name)


def target_flaw(board: BoardFile, zone: str, target: float) -> str | None:
    """A target that suits a die would keep the loop's fans at their slowest until the failsafe."""
    if not follows_only_coolant(board, board.zones[zone]):
        return None
    levels, sensors = sensor_levels(board), [each.sensor for each in board.zones[zone].sources]
    warning = min((levels[each].warning for each in sensors if each in levels), default=None)
    if warning is None or target < warning:
        return None
    return (
        f"zone {zone} follows the coolant, so its target must be under the coolant's warning "
        f"level of {warning:g} °C, and not {target:g}"
    )


def check_targets(board: BoardFile) -> Findings:
    for name, zone in board.zones.items():
        if zone.target and (flaw := target_flaw(board, name, zone.target)):
            yield ("zones", name, "target"), flaw
