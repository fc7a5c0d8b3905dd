"""Gives each GPU a board and a part. One whose part cannot be told for sure is left unbound."""

from dataclasses import dataclass, field

from sxmctl.boardfile.chips import HostFeed
from sxmctl.boardfile.kinds import GPU, part_kinds
from sxmctl.boardfile.model import BoardFile, Part
from sxmctl.errors import ConflictError
from sxmctl.setup.candidates import Candidates
from sxmctl.setup.findings import Findings
from sxmctl.setup.interview import free_name
from sxmctl.setup.rig import Subject, Wire
from sxmctl.setup.seen import SeenGpu


@dataclass
class Placement:
    bound: dict[str, SeenGpu] = field(default_factory=dict)  # by part
    unbound: list[SeenGpu] = field(default_factory=list)  # on this board, or perhaps so
    vacant: list[str] = field(default_factory=list)  # fitted parts that nothing seems to need


def gpu_parts(file: BoardFile) -> list[str]:
    """Returns them in the order of their numbers, unfitted ones too."""
    names = [name for name, kind in part_kinds(file).items() if kind == GPU]
    return sorted(names, key=lambda name: (len(name), name))


def anchored_parts(board: Candidates) -> set[str]:
    """Returns the GPU parts that stand for one socket, since the MCU has wires to it."""
    file, parts = board.file, gpu_parts(board.file)
    named = {step.part for step in file.power.sequence} if file.power else set()
    named |= {link.to for link in file.switch.links} if file.switch else set()
    fans = {
        frozenset(fan for zone in file.zones.values() if name in zone.parts for fan in zone.fans)
        for name in parts
        if file.parts[name].fitted
    }
    return {
        name
        for name in parts
        if name in named
        or file.parts[name].overt
        or not all(isinstance(chip, HostFeed) for chip in file.parts[name].chips)
        or (board.has_loop and len(fans) > 1)  # its zones are kept, and they differ
    }


def _has_fixed_sockets(board: Candidates) -> bool:
    """True if the board switches each GPU's power, and so can hold none that it does not list."""
    return bool(board.file.power and board.file.power.sequence)


def board_of(gpu: SeenGpu, findings: Findings) -> str | None:
    """Returns None if it may be on any of several boards."""
    cooling = {wire.board for wire in findings.evidence.cooled_by.get(gpu.subject) or ()}
    if gpu.configured and cooling and gpu.configured[0] not in cooling:
        raise ConflictError(
            f"the config file binds {gpu.label} to the board {gpu.configured[0]}, "
            f"but its fans are on {min(cooling)}; correct or remove that line"
        )
    ids = [board.id for board in findings.boards]
    if gpu.configured:
        return gpu.configured[0]
    if cooling or len(ids) == 1:
        return min(cooling or ids) if len(cooling) < 2 else None
    return gpu.earlier[0] if gpu.earlier else None


def _match_anchored(
    board: Candidates, parts: list[str], gpus: list[SeenGpu], findings: Findings, found: Placement
) -> list[SeenGpu]:
    """A part's own sensor and its GPU answer to the same fans. Returns the GPUs on none of them."""
    cooled_by = findings.evidence.cooled_by

    def may_be(gpu: SeenGpu, part: str) -> bool:
        own, parts_own = cooled_by.get(gpu.subject), cooled_by.get(Subject(part, board.id))
        return own is None or parts_own is None or bool(own & parts_own)

    def is_sure(gpu: SeenGpu, part: str) -> bool:
        is_measured = cooled_by.get(gpu.subject) and cooled_by.get(Subject(part, board.id))
        rivals = sum(may_be(each, part) for each in gpus) + sum(may_be(gpu, p) for p in parts)
        return bool(is_measured and rivals == 2) or gpu.earlier == (board.id, part)

    found.bound |= {p: gpu for p in parts for gpu in gpus if may_be(gpu, p) and is_sure(gpu, p)}
    left = [gpu for gpu in gpus if gpu not in found.bound.values()]
    found.unbound += [g for g in left if any(may_be(g, p) for p in parts if p not in found.bound)]
    return [gpu for gpu in left if gpu not in found.unbound]


def place(board: Candidates, file: BoardFile, findings: Findings) -> Placement:
    """Fits the parts that it binds, and adds one to `file` for a GPU that finds none."""
    homes = {gpu: board_of(gpu, findings) for gpu in findings.gpus}
    own = [gpu for gpu, home in homes.items() if home == board.id]
    found = Placement({gpu.configured[1]: gpu for gpu in own if gpu.configured})
    found.unbound = [gpu for gpu, home in homes.items() if home is None]
    is_any_homeless, anchored = bool(found.unbound), anchored_parts(board)
    free = [
        part
        for part in gpu_parts(file)
        if part not in found.bound and (board.id, part) not in findings.reserved
    ]
    sockets = [part for part in free if part in anchored and file.parts[part].fitted]
    left = _match_anchored(board, sockets, [g for g in own if not g.configured], findings, found)
    free = sorted((p for p in free if p not in anchored), key=lambda p: not file.parts[p].fitted)
    for gpu in sorted(left, key=lambda each: _earlier_part(each, board) not in free):
        if (part := _earlier_part(gpu, board)) not in free:
            part = free[0] if free else None
        if part is None and (board.has_loop or _has_fixed_sockets(board)):
            found.unbound.append(gpu)
            continue
        if part is None:
            part = free_name("gpu", file.parts, file.fans, file.zones)
            file.parts[part] = Part.model_validate({"chips": [{"chip": "host"}]})
        free = [each for each in free if each != part]
        found.bound[part], file.parts[part].fitted = gpu, True
    # Each unbound GPU keeps a part, whose fans then follow the hottest of them.
    needed = max(len(found.unbound) - sum(part not in found.bound for part in sockets), 0)
    for part in [] if is_any_homeless else free[:needed]:
        file.parts[part].fitted = True
    vacant = [part for part in free[needed:] if file.parts[part].fitted]
    found.vacant = [] if is_any_homeless else vacant
    return found


def _earlier_part(gpu: SeenGpu, board: Candidates) -> str | None:
    return gpu.earlier[1] if gpu.earlier and gpu.earlier[0] == board.id else None


def wires_by_part(
    board: Candidates, placement: Placement, findings: Findings
) -> dict[str, set[Wire]] | None:
    """Returns the wires that cool each part with a temperature, or None if the evidence is weak."""
    cooled_by, found = findings.evidence.cooled_by, dict[str, set[Wire]]()
    sensed = {each.name for each in findings.sensed if each.board == board.id}
    for part in sorted(sensed | placement.bound.keys()):
        gpu = placement.bound.get(part)
        claims = cooled_by.get(Subject(part, board.id)), gpu and cooled_by.get(gpu.subject)
        found[part] = {wire for own in claims for wire in own or () if wire.board == board.id}
    pooled = found.keys() - placement.bound.keys()
    pooled_wires = {wire for part in pooled for wire in found[part]}
    is_pool_cooled = _has_fixed_sockets(board) or (
        len(placement.unbound) <= len(pooled)
        and all((cooled_by.get(gpu.subject) or set()) <= pooled_wires for gpu in placement.unbound)
    )
    fitted = {part for part in gpu_parts(board.file) if board.file.parts[part].fitted}
    is_unsure = bool(placement.unbound) and not (is_pool_cooled and fitted <= found.keys())
    return None if is_unsure or not all(found.values()) else found
