"""Rules that span several sections of a board file: pins, addresses and references."""

from sxmctl.boardfile.checks import chips, fans, parts, pcb, power, water, wiring, zones
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.problems import Findings, LineOf, Problem


def find_problems(board: BoardFile, line_of: LineOf) -> list[Problem]:
    # First, since the other checks ask what each chip measures.
    findings = tuple(chips.check_programs(board)) or (
        *fans.check_fans(board),
        *wiring.check_pins(board, line_of),
        *wiring.check_addresses(board, line_of),
        *zones.check_zones(board),
        *parts.check_parts(board),
        *water.check_flow_meters(board),
        *chips.check_shunts(board),
        *chips.check_supplies(board),
        *pcb.check_dividers(board),
        *pcb.check_panel(board),
        *power.check_sequence(board),
        *parts.check_links(board),
    )
    # Last and alone, since a mistake in a zone also leaves its GPU uncooled.
    findings = findings or (*zones.check_cooling(board), *chips.check_time(board))
    return [Problem(line_of(at), message) for at, message in findings]


def find_hazards(board: BoardFile) -> Findings:
    """Finds what only a new file is refused for, since a board that runs so must go on working.

    Call it for a file that has no other problem.
    """
    yield from pcb.check_overt_pins(board)
    yield from water.check_targets(board)
