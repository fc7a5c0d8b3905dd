"""What several checks need to list of a board file."""

from collections.abc import Iterator

from sxmctl.boardfile.chips import Chip
from sxmctl.boardfile.kinds import GPU, part_kinds
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.problems import Location

# Where, which pin, for what job, and the GPIOs that can do that job
PinUse = tuple[Location, str | None, str, list[int]]


def chips_of(board: BoardFile) -> Iterator[tuple[Location, str, Chip]]:
    for name, part in board.parts.items():
        for index, chip in enumerate(part.chips):
            yield ("parts", name, "chips", index), name, chip


def fitted_sensors(board: BoardFile) -> list[str]:
    """Of the parts that are fitted."""
    fitted = [(part, chip) for _, part, chip in chips_of(board) if board.parts[part].fitted]
    return [sensor for part, chip in fitted for sensor in chip.sensors(part)]


def fitted_gpus(board: BoardFile) -> list[str]:
    kinds = part_kinds(board)
    return [name for name, part in board.parts.items() if part.fitted and kinds[name] == GPU]
