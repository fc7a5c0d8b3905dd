"""Checks that the chips can be read: their programs, their time and their shunts."""

import math

from sxmctl.boardfile.checks.walk import chips_of, fitted_gpus
from sxmctl.boardfile.chips import DefinedChip, SupplyChip
from sxmctl.boardfile.compiler import sensing, timing
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.compiler.programs import DefinitionError, compile_program, shunt_range_mv
from sxmctl.boardfile.kinds import INPUT, SUPPLY, part_kinds
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.problems import Findings

_GPU_PEAK_AMPS = 30  # an SXM2 V100 passes 350 W in its peaks


def check_programs(board: BoardFile) -> Findings:
    for location, part, chip in chips_of(board):
        try:
            if isinstance(chip, DefinedChip):
                compile_program(chip)
        except DefinitionError as error:
            is_own = chip.chip in (board.chips or {})
            at = ("chips", chip.chip, *error.location) if is_own else location
            yield at, f"{part}'s {chip.chip}: {error}"


def check_time(board: BoardFile) -> Findings:
    """Built-in chips alone need only fit when calm, or files that 0.3.1 ran would be refused."""
    cost_ms = timing.worst_ms if board.chips else timing.calm_ms
    total_ms = timing.tick_ms(sensing.compile_section(board, SlotMap(board)), cost_ms)
    if total_ms > timing.SENSING_LIMIT_MS:
        costs = [
            (cost_ms(compile_program(chip)), location, f"{part}'s {chip.chip}")
            for location, part, chip in chips_of(board)
            if isinstance(chip, DefinedChip) and board.parts[part].fitted
        ]
        most_ms, location, slowest = max(costs, default=(0, ("parts",), ""))
        example = f" ({slowest} takes the most, {most_ms:.0f} ms)" if costs else ""
        yield (
            location,
            (
                f"the chips can take {math.ceil(total_ms)} ms of one tick at 100 kHz, and only "
                f"{timing.SENSING_LIMIT_MS} ms is theirs; read fewer chips or registers{example}"
            ),
        )


def check_shunts(board: BoardFile) -> Findings:
    gpus, kinds = fitted_gpus(board), part_kinds(board)
    for location, part, chip in chips_of(board):
        peak = _GPU_PEAK_AMPS * (len(gpus) if kinds[part] == SUPPLY else part in gpus)
        if not (isinstance(chip, DefinedChip) and chip.shunt and peak):
            continue
        range_mv = shunt_range_mv(chip)
        if range_mv is not None and range_mv < peak * chip.shunt:
            reach = f"{chip.shunt:g} mΩ reaches only {range_mv / chip.shunt:.0f} A"
            most = math.floor(range_mv / peak * 100) / 100
            fix = f"{part} draws up to {peak} A, so it needs a shunt of {most:g} mΩ or less"
            yield (*location, "shunt_mohm"), f"this {chip.chip} with {reach}; {fix}"


def check_supplies(board: BoardFile) -> Findings:
    """Keeps a supply's readings from every rule that cuts power, or that finds the mains lost."""
    kinds, seen = part_kinds(board), set()
    for location, name, chip in chips_of(board):
        if not isinstance(chip, SupplyChip):
            continue
        part = board.parts[name]
        if kinds[name] != SUPPLY:
            yield location, f"a {chip.chip} needs a part of its own, with `kind: supply`"
        elif name == INPUT:
            yield location, "`input` is the 12 V feed; give the supply a part such as psu0"
        elif name in seen:
            yield location, f"{name} has two supplies; give each a part of its own"
        elif part.fuse or part.overt:
            key = "fuse" if part.fuse else "overt"
            yield ("parts", name, key), f"{name} is a supply, so it cannot have `{key}`"
        seen.add(name)
    for zone_name, zone in board.zones.items():
        for index, source in enumerate(zone.sources):
            name, _, quantity = source.sensor.partition(".")
            if name in seen and quantity == "temperature":
                problem = f"no zone can follow {source.sensor}: a supply has its own fan and limits"
                yield ("zones", zone_name, "sources", index), problem
