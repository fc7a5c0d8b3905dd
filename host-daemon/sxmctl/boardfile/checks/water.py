"""Checks the sensors of a coolant loop."""

from sxmctl.boardfile.checks.walk import chips_of
from sxmctl.boardfile.chips import FlowMeter
from sxmctl.boardfile.kinds import COOLANT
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
