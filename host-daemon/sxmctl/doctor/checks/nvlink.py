"""NVLinks that are down, slow or unevenly spread.

A V100 module has six links, and a four-socket board runs two between every pair. A P100 has four.
"""

import re
from collections.abc import Iterator
from itertools import combinations

from sxmctl.doctor.evidence import Evidence
from sxmctl.doctor.findings import Finding, Gap, Severity, short_listing
from sxmctl.doctor.layouts import HALF_MESH_LINKS, is_part_of_a_cube_mesh
from sxmctl.doctor.parsers.device import is_v100_module
from sxmctl.doctor.parsers.nvlink import GpuLinks
from sxmctl.doctor.parsers.topo import Topology
from sxmctl.wording import counted, listing

SOCKETS = 4
LINKS_PER_PAIR = 2
_V100_LINKS = 6
_V100_GB_S = 25
_P100_LINKS = 4
_ON_A_BASEBOARD = re.compile(r"SXM|HBM3|\bG?[BH][23]00\b(?! NVL)")
_SLOW_RATIO = 0.95
_MANY_ERRORS = 100  # a judgement: sound links count a few as they train

_RESEAT = (
    "Reboot first, since links train when the driver starts. If they stay down, power off and "
    "reseat the module that the dead links share: look for bent pins, and tighten its screws "
    "evenly. Swap two modules to tell a bad module from a bad socket."
)
_ANY_BOARD = " A board that wires fewer links shows the same."


def check(evidence: Evidence) -> Iterator[Finding]:
    for model in dict.fromkeys(gpu.model for gpu in evidence.nvlinks):
        yield from _check_speeds([gpu for gpu in evidence.nvlinks if gpu.model == model])
    for gpu in evidence.listed:
        yield from _check_errors(gpu)
    in_a_mesh = _gpus_of_a_cube_mesh(evidence)
    from_status = [
        finding
        for gpu in evidence.nvlinks
        for finding in _check_links(gpu, evidence.nvlinks, gpu.label in in_a_mesh)
    ]
    yield from from_status
    if not evidence.topology:
        return
    listed = {gpu.label for gpu in evidence.nvlinks}
    unlisted = [gpu for gpu in evidence.topology.gpus if gpu not in listed]
    if listed and unlisted:
        reason = f"the link status leaves out {listing(unlisted)}"
        fix = "Give the whole of `nvidia-smi nvlink -s`."
        yield Gap("note", "nvidia-smi", reason, fix).finding("nvlink")
    # The table adds only what the links' own status has not told.
    told = {finding.subject for finding in from_status if not finding.gap}
    told |= {gpu.label for gpu in evidence.nvlinks if not gpu.gigabytes}
    for finding in _check_table(evidence.topology):
        if not told & set(finding.subject.split("-")):
            yield finding


def is_of_a_board(topology: Topology, island: list[str]) -> bool:
    """True if every pair has the links that a four-socket board gives it."""
    return all(topology.nvlinks(*pair) == LINKS_PER_PAIR for pair in combinations(island, 2))


def _gpus_of_a_cube_mesh(evidence: Evidence) -> set[str]:
    """Returns the GPUs whose links are just those that a part of an eight-GPU mesh has."""
    active = {gpu.label: len(gpu.gigabytes) for gpu in evidence.nvlinks}
    if not (topology := evidence.topology):
        return set(active) if sorted(active.values()) == HALF_MESH_LINKS else set()
    return {
        gpu
        for island in topology.islands()
        if len(island) == SOCKETS and is_part_of_a_cube_mesh(topology, island)
        for gpu in island
        if active.get(gpu) == sum(topology.nvlinks(gpu, peer) for peer in island)
    }


def _check_errors(gpu: GpuLinks) -> Iterator[Finding]:
    if errors := {key: count for key, count in gpu.errors.items() if count}:
        named = (f"{count} {kind} on link {link}" for (link, kind), count in errors.items())
        severity: Severity = "warning" if max(errors.values()) >= _MANY_ERRORS else "note"
        fix = "Run `nvidia-smi nvlink -e` again under load. If they grow, reseat the module."
        yield Finding("nvlink", severity, gpu.label, f"NVLink errors: {short_listing(named)}.", fix)


def _is_module(gpu: GpuLinks) -> bool:
    return bool(_ON_A_BASEBOARD.search(gpu.model)) or is_v100_module(gpu.model)


def _link_count(gpu: GpuLinks, siblings: list[GpuLinks]) -> int:
    if is_v100_module(gpu.model):
        return _V100_LINKS
    return max(len(each.listed) for each in (gpu, *siblings))


def _has_empty_sockets(gpus: list[GpuLinks]) -> bool:
    """True if the modules' links are just those of a four-socket board that is not full."""
    modules = [gpu for gpu in gpus if is_v100_module(gpu.model)]
    if not (spare := len(modules) % SOCKETS):
        return False
    expected = [LINKS_PER_PAIR * (spare - 1)] * spare + [_V100_LINKS] * (len(modules) - spare)
    return sorted(len(gpu.gigabytes) for gpu in modules) == expected


def _check_links(gpu: GpuLinks, gpus: list[GpuLinks], is_in_a_mesh: bool) -> Iterator[Finding]:
    siblings = [each for each in gpus if each.model == gpu.model]
    total, active = _link_count(gpu, siblings), len(gpu.gigabytes)
    absent = total - len(gpu.listed)
    # A dead link has two ends, so a last entry that alone is short was cut.
    others_whole = all(
        len(each.gigabytes) == total or each.is_elided for each in siblings if each is not gpu
    )
    is_cut = absent > 0 and gpu is gpus[-1] and others_whole and not gpu.all_inactive
    is_cut &= bool(gpu.listed) or (_is_module(gpu) and len(siblings) > 1)
    is_cut |= absent > 0 and gpu.is_elided
    if gpu.unreadable or is_cut:
        reason = f"{counted(len(gpu.unreadable) + absent, 'link')} of this GPU gave no status"
        fix = "Run `nvidia-smi nvlink -s` again, and keep all of its output as plain text."
        yield Gap("warning", gpu.label, reason, fix).finding("nvlink")
    down = gpu.inactive or (not is_cut and (absent > 0 or gpu.all_inactive))
    if not down or (not active and not _is_module(gpu)):  # a card with no bridge is in order
        return
    message = "Every NVLink is inactive."
    if active:
        numbers = sorted(gpu.inactive or set(range(total)) - gpu.listed)
        links = f"link{'s' * (len(numbers) > 1)} {listing(numbers)}"
        message = f"Only {active} of {total} NVLinks are up; inactive: {links}."
    modules = [each for each in gpus if _is_module(each)]
    if is_in_a_mesh:
        message += " That is how half of an eight-GPU cube mesh looks."
        yield Finding("nvlink", "note", gpu.label, message, "Nothing, on such a board.")
    elif _has_empty_sockets(gpus) or (not active and modules == [gpu] and gpu.label == "GPU0"):
        message += " That is what empty sockets, or modules that this driver lacks, would leave."
        fix = "Nothing, if no more modules should be here. Otherwise see `gpu-count`."
        yield Finding("nvlink", "note", gpu.label, message, fix)
    elif not _is_module(gpu):
        uneven = any(len(each.gigabytes) > active for each in siblings)
        fix = "Some cards leave links unused. If this one should not, reseat its bridge."
        yield Finding("nvlink", "warning" if uneven else "note", gpu.label, message, fix)
    elif not any(each.gigabytes for each in modules):
        message += " All traffic between GPUs takes PCIe."
        fix = (
            "On single-module adapters there is nothing to fix. On an NVLink board, reboot; if "
            "the links stay down, check the board's NVLink clock and the seating of each module."
        )
        yield Finding("nvlink", "warning", gpu.label, message, fix)
    else:
        message += " Transfers that need them are slower, or take PCIe."
        yield Finding("nvlink", "warning", gpu.label, message, _RESEAT + _ANY_BOARD)


def _check_speeds(siblings: list[GpuLinks]) -> Iterator[Finding]:
    best = max((speed for gpu in siblings for speed in gpu.gigabytes.values()), default=0)
    who = "the others reach"
    if is_v100_module(siblings[0].model) and best < _V100_GB_S:
        best, who = _V100_GB_S, "a V100's link carries"
    for gpu in siblings:
        slow = [
            f"link {link} at {speed:g} GB/s"
            for link, speed in gpu.gigabytes.items()
            if speed < best * _SLOW_RATIO
        ]
        if slow:
            message = f"It runs {listing(slow)}, where {who} {best:g} GB/s."
            fix = "Reboot to train the links again. If it stays, power off and reseat the module."
            yield Finding("nvlink", "warning", gpu.label, message, fix)


def _check_table(topology: Topology) -> Iterator[Finding]:
    islands = topology.islands()
    look = "`nvidia-smi nvlink -s` shows which links are down. "
    for island in islands:
        if is_part_of_a_cube_mesh(topology, island):
            yield from _note_odd_part(topology, island)
            continue
        totals = {gpu: sum(topology.nvlinks(gpu, peer) for peer in island) for gpu in island}
        pairs = {pair: topology.nvlinks(*pair) for pair in combinations(island, 2)}
        most = max(totals.values())
        for gpu in island:
            if totals[gpu] < most:
                message = f"It has {counted(totals[gpu], 'NVLink')}, where a neighbour has {most}."
                yield Finding("nvlink", "warning", gpu, message, look + _RESEAT + _ANY_BOARD)
        # Larger boards are uneven by design, and so is a P100's, which uses all its links.
        all_alike = min(totals.values()) == most
        if all_alike and len(island) <= SOCKETS and most not in (_V100_LINKS, _P100_LINKS):
            for pair, links in pairs.items():
                if links < (best := max(pairs.values())):
                    message = f"This pair has {counted(links, 'NVLink')}, and others have {best}."
                    yield Finding("nvlink", "warning", "-".join(pair), message, look + _RESEAT)
    yield from _check_lone_gpus(topology, look)


def _note_odd_part(topology: Topology, island: list[str]) -> Iterator[Finding]:
    """A mesh, a half of one or a pair is sound. Any other part could be a board with dead links."""
    links = [topology.nvlinks(*pair) for pair in combinations(island, 2)]
    if len(island) not in (1, 2, 2 * SOCKETS) and not (len(island) == SOCKETS and all(links)):
        message = f"{listing(island)} are linked as some GPUs of an eight-GPU cube mesh are."
        fix = "Nothing, on such a machine. On a four-socket board, see `nvidia-smi nvlink -s`."
        yield Finding("nvlink", "note", "GPUs", message, fix)


def _check_lone_gpus(topology: Topology, look: str) -> Iterator[Finding]:
    islands = topology.islands()
    one_short = any(
        len(island) % SOCKETS == SOCKETS - 1
        and (island[SOCKETS:] or is_of_a_board(topology, island))
        for island in islands
    )
    for gpu, *peers in islands:
        if not peers and len(islands) > 1:
            yield Finding(
                "nvlink",
                "warning" if one_short else "note",
                gpu,
                "It has no NVLink to any other GPU.",
                f"Nothing, if it is a PCIe card or on an adapter. Otherwise {look}{_RESEAT}",
            )
