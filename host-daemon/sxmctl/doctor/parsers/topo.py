"""Reads the tables of `nvidia-smi topo -m` and `-p2p`. Cells mean what their legends say."""

import re
from dataclasses import dataclass, field

from sxmctl.doctor.parsers import matrix
from sxmctl.doctor.parsers.matrix import GPU, Matrix, Row
from sxmctl.errors import BadInputError
from sxmctl.islands import joined_groups

_CELL = re.compile(rf"X|{matrix.CONNECTION}")
_STATUS = re.compile(matrix.PEER_STATUS)
_ACROSS_NODES = ("SYS", "SOC")  # SOC is what old drivers print
_AFFINITY_HEADINGS = ("CPU", "NUMA", "GPU")
_SAVE_AGAIN = "save it with `nvidia-smi topo -m > topo.txt`"
_MAX_TABLES = 64


@dataclass
class Topology:
    gpus: list[str]
    nics: list[str]
    cells: dict[tuple[str, str], str] = field(default_factory=dict)
    numa_nodes: dict[str, int] = field(default_factory=dict)
    has_unread_nics: bool = False

    def nvlinks(self, gpu: str, other: str) -> int:
        cell = self.cells[gpu, other]
        return int(cell[2:]) if cell.startswith("NV") else 0

    def crosses_nodes(self, gpu: str, other: str) -> bool:
        """SYS is also printed within one node of some CPUs (NVIDIA/go-gpuallocator issue 17)."""
        nodes = self.numa_nodes
        is_telling = gpu in nodes and len(set(nodes.values())) > 1
        beside = [each for each in nodes if nodes[each] == nodes[gpu]] if is_telling else [gpu]
        return all(self.cells[each, other] in _ACROSS_NODES for each in beside)

    def islands(self) -> list[list[str]]:
        """Returns the groups that NVLink joins. A GPU with no link is an island of its own."""
        return joined_groups(self.gpus, lambda gpu, peer: self.nvlinks(gpu, peer) > 0)


@dataclass
class PeerTable:
    capability: str  # the letters after -p2p, or empty if the command was not pasted
    statuses: dict[tuple[str, str], str]  # by pair, the lower GPU first


@dataclass
class Tables:
    topology: Topology | None = None
    peers: list[PeerTable] = field(default_factory=list)
    doubt: str | None = None

    def add(self, topology: Topology, place: str = "") -> None:
        """Keeps the last table."""
        if self.topology and self.topology != topology:
            self.doubt = self.doubt or f"{place}a second, different table; keep one"
        self.topology = topology


def parse(lines: list[str]) -> Tables:
    tables = Tables()
    for _, found in zip(range(_MAX_TABLES), matrix.find(lines), strict=False):
        if not found.rows:
            continue
        first = found.rows[0]
        if _STATUS.fullmatch("".join(first.words[1:2])):
            tables.peers.append(_read_peers(found))
        elif found.heading != ["GPU0"]:  # which is -p2p with one GPU
            if not found.heading:
                tables.doubt = (
                    f"line {first.number}: the table's first line, with the column names, is "
                    f"missing; {_SAVE_AGAIN}"
                )
            try:
                tables.add(_read_table(found), f"line {first.number}: ")
            except BadInputError as error:
                tables.doubt = tables.doubt or str(error)
    return tables


def _read_peers(found: Matrix) -> PeerTable:
    statuses: dict[tuple[str, str], str] = {}
    for index, row in enumerate(found.rows):
        for other, status in enumerate(row.words[:256]):
            pair = f"GPU{min(index, other)}", f"GPU{max(index, other)}"
            if other != index and _STATUS.fullmatch(status) and statuses.get(pair, "OK") == "OK":
                statuses[pair] = status
    asked = re.search(r"-p2p ([rwnap]+)\b", found.command)
    return PeerTable(asked[1] if asked else "", statuses)


def _read_table(found: Matrix) -> Topology:
    heading, start = found.heading or [row.gpu for row in found.rows], found.rows[0].number
    end = next((at for at, word in enumerate(heading) if word in _AFFINITY_HEADINGS), len(heading))
    columns = heading[:end]
    if len(set(columns)) < len(columns):
        raise BadInputError(f"line {start}: a column is named twice; {_SAVE_AGAIN}")
    gpus = [name for name in columns if GPU.fullmatch(name)]
    table = Topology(gpus, columns[len(gpus) :])
    for at, gpu in enumerate(gpus):
        rows = found.rows[at : at + 1]
        if not rows or rows[0].gpu != gpu or len(rows[0].words) < len(gpus):
            raise BadInputError(
                f"the table at line {start} has no row for {gpu}, or a short one, so it was cut; "
                f"{_SAVE_AGAIN}"
            )
        row = found.rows[at]
        _read_row(table, row)
        near = row.words[len(gpus) : end]
        table.has_unread_nics |= len(near) < len(table.nics) or not all(map(_CELL.fullmatch, near))
        table.cells |= {(gpu, nic): cell for nic, cell in zip(table.nics, near, strict=False)}
        node = "".join(row.words[end + 1 : end + 2])
        if "NUMA Affinity" in " ".join(heading) and re.fullmatch(r"[0-9]{1,4}", node):
            table.numa_nodes[gpu] = int(node)
    if table.has_unread_nics:
        table.nics, table.numa_nodes = [], {}
    return table


def _read_row(table: Topology, row: Row) -> None:
    for at, column in enumerate(table.gpus):
        cell = row.words[at]
        if not _CELL.fullmatch(cell) or (cell == "X") != (column == row.gpu):
            raise BadInputError(
                f"line {row.number}: {row.gpu} has {cell[:20]!r} under {column}, which is no "
                f"connection type; {_SAVE_AGAIN}"
            )
        if table.cells.get((column, row.gpu), cell) != cell:
            raise BadInputError(
                f"line {row.number}: {row.gpu} to {column} is {cell}, but "
                f"{table.cells[column, row.gpu]} the other way; save the table unedited"
            )
        table.cells[row.gpu, column] = cell
