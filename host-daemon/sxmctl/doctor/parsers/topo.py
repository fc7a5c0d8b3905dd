"""Reads the table of `nvidia-smi topo -m`. Its cells mean what the legend under it says."""

import re
from dataclasses import dataclass, field

from sxmctl.errors import BadInputError

_GPU = re.compile(r"GPU[0-9]{1,3}")
_CELL = re.compile(r"X|NV[0-9]{1,2}|PIX|PXB|PHB|NODE|SYS|SOC|C2C")
_ACROSS_NODES = ("SYS", "SOC")  # SOC is what old drivers print
_AFFINITY_HEADINGS = ("CPU", "NUMA", "GPU")


@dataclass
class Topology:
    gpus: list[str]
    nics: list[str]
    cells: dict[tuple[str, str], str] = field(default_factory=dict)
    numa_nodes: dict[str, int] = field(default_factory=dict)

    def nvlinks(self, gpu: str, other: str) -> int:
        cell = self.cells[gpu, other]
        return int(cell[2:]) if cell.startswith("NV") else 0

    def crosses_nodes(self, gpu: str, other: str) -> bool:
        return self.cells[gpu, other] in _ACROSS_NODES

    def islands(self) -> list[list[str]]:
        """Returns the groups that NVLink joins. A GPU with no link is an island of its own."""
        islands: list[list[str]] = []
        for gpu in self.gpus:
            joined = [each for each in islands if any(self.nvlinks(gpu, peer) for peer in each)]
            members = {gpu}.union(*joined)
            islands = [each for each in islands if each not in joined]
            islands.append([each for each in self.gpus if each in members])
        return sorted(islands, key=lambda island: self.gpus.index(island[0]))


def parse(lines: list[str]) -> Topology | None:
    # Bars, because some people turn it into a Markdown table.
    rows = [
        (number, words)
        for number, line in enumerate(lines, 1)
        if (words := line.replace("|", " ").split()) and words[0].strip(":-")
    ]
    found: Topology | None = None
    for at, (number, words) in enumerate(rows):
        if _is_heading(words):
            table = _read_table(number, words, rows[at + 1 : at + 1 + len(words)])
            if found and found != table:
                raise BadInputError(f"line {number}: a second, different table; keep one")
            found = table
        elif not found and _GPU.fullmatch(words[0]) and words[1:2] == ["X"]:
            raise BadInputError(
                f"line {number}: the table's first line, with the column names, is missing or "
                "wrapped; save it with `nvidia-smi topo -m > topo.txt`"
            )
    return found


def _is_heading(words: list[str]) -> bool:
    """True for the table's heading, and not for prose that also starts with GPU0."""
    if words[0] != "GPU0" or len(words) < 2:
        return False
    return bool(re.fullmatch(r"GPU1|NIC0|mlx\w+|CPU", words[1])) and (
        "Affinity" in words or all(re.fullmatch(r"\w+[0-9]", word) for word in words)
    )


def _read_table(start: int, heading: list[str], rows: list[tuple[int, list[str]]]) -> Topology:
    end = next((at for at, word in enumerate(heading) if word in _AFFINITY_HEADINGS), len(heading))
    columns = heading[:end]
    if len(set(columns)) < len(columns):
        raise BadInputError(f"line {start}: a column is named twice")
    gpus = [name for name in columns if _GPU.fullmatch(name)]
    table = Topology(gpus, [name for name in columns if name not in gpus])
    for at, gpu in enumerate(gpus):
        if at >= len(rows) or rows[at][1][0] != gpu:
            raise BadInputError(
                f"the table at line {start} has no row for {gpu}, so it was cut or its lines "
                "wrapped; save it with `nvidia-smi topo -m > topo.txt`"
            )
        number, (_, *words) = rows[at]
        _read_row(table, number, gpu, columns, words)
        affinity = words[end:]
        if "NUMA Affinity" in " ".join(heading) and re.fullmatch(
            r"[0-9]{1,4}", "".join(affinity[1:2])
        ):
            table.numa_nodes[gpu] = int(affinity[1])
    return table


def _read_row(table: Topology, number: int, gpu: str, columns: list[str], words: list[str]) -> None:
    for at, column in enumerate(columns):
        cell = words[at] if at < len(words) else ""
        if not _CELL.fullmatch(cell) or (cell == "X") != (column == gpu):
            found = repr(cell[:20]) if cell else "nothing"
            raise BadInputError(
                f"line {number}: {gpu} has {found} under {column[:20]}, which is no connection "
                "type; save the table unedited, with `nvidia-smi topo -m > topo.txt`"
            )
        if table.cells.get((column, gpu), cell) != cell:
            raise BadInputError(
                f"line {number}: {gpu} to {column} is {cell}, but {table.cells[column, gpu]} "
                "the other way; save the table unedited"
            )
        table.cells[gpu, column] = cell
