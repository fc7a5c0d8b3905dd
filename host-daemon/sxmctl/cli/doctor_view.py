"""`doctor`'s report: the tree, the islands, the findings, the launch lines and a verdict."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Hashable
from itertools import combinations

from rich.text import Text
from rich.tree import Tree

from sxmctl.cli.output import SEVERITY_STYLES, console, table
from sxmctl.doctor import launch
from sxmctl.doctor.checks.coverage import without_subject
from sxmctl.doctor.diagnosis import CHECKS
from sxmctl.doctor.evidence import Evidence
from sxmctl.doctor.findings import Finding
from sxmctl.doctor.parsers.device import Device, is_volta
from sxmctl.doctor.parsers.topo import Topology
from sxmctl.doctor.tree import PciTree
from sxmctl.wording import counted, listing

_MAX_WIDTH = 100
_NAME_WIDTH = 28
_COLUMN_WIDTH = 7
_ROLES = {"Root Port": "root port", "Downstream Port": "port"}


def show(evidence: Evidence, findings: list[Finding]) -> None:
    found = [each for each in findings if not each.gap]
    gaps = [each for each in findings if each.gap]
    _show_tree(evidence.pci, found)
    if not evidence.pci.gpus:
        _show_states(evidence)
    if evidence.topology:
        _show_islands(evidence.topology)
    else:
        for number, island in enumerate((each for each in evidence.islands if each[1:]), 1):
            _paragraph(f"NVLink island {number}: {', '.join(island)}", indent="")
    if evidence.nvlinks:
        up = ", ".join(f"{gpu.label} {len(gpu.gigabytes)}" for gpu in evidence.nvlinks)
        _paragraph(f"Active NVLinks: {up}", indent="")
        console.print()
    _show_launch(evidence)
    previous_fix = None
    for group in _entries(found):
        first = group[0]
        subjects = ", ".join(each.subject for each in group)
        style = SEVERITY_STYLES.get(first.severity, "bold")
        fix = "As above." if first.fix == previous_fix else first.fix
        _show_entry(f"{first.severity} [{first.check}] {subjects}", style, first.message, fix)
        previous_fix = first.fix
    for group in _grouped(gaps, lambda each: (each.message, each.fix)):
        checks = ", ".join(dict.fromkeys(each.check for each in group))
        # Most gaps are about a tool, which their message names.
        parts = dict.fromkeys(each.subject for each in group if re.search(r"\d", each.subject))
        heading = f"not checked [{checks}] {', '.join(parts)}"
        if gap := group[0].gap:
            _show_entry(heading, "bold", f"Why: {gap.reason}.", gap.fix)
    if evidence.is_live and evidence.boards is None:
        _paragraph("No daemon answered, so what a board knows is left out.", indent="")
    _show_verdict(evidence, found, gaps)


def _entries(findings: list[Finding]) -> list[list[Finding]]:
    """Findings that differ only in their subject are shown, and counted, as one."""
    return _grouped(findings, lambda each: (each.check, each.severity, each.message, each.fix))


def _grouped(findings: list[Finding], key: Callable[[Finding], Hashable]) -> list[list[Finding]]:
    groups: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[key(finding)].append(finding)
    return list(groups.values())


def _paragraph(text: str, indent: str = "  ", style: str | None = None) -> None:
    """Prints wrapped text. It never breaks a word, which may be an option to copy."""
    wrapped = textwrap.fill(
        text,
        min(console.width, _MAX_WIDTH),
        initial_indent=indent,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    console.print(wrapped, style=style, soft_wrap=True)


def _command(line: str) -> None:
    console.print(f"      {line}", style="cyan", soft_wrap=True)


def _show_entry(heading: str, style: str, message: str, fix: str) -> None:
    _paragraph(heading, indent="", style=style)
    _paragraph(message)
    for line in f"Fix: {fix}".splitlines():
        if line.startswith("$ "):
            _command(line[2:])
        else:
            _paragraph(line)
    console.print()


def _show_verdict(evidence: Evidence, found: list[Finding], gaps: list[Finding]) -> None:
    problems = [each for each in found if each.severity != "note"]
    failed = list(dict.fromkeys(each.check for each in problems))
    unseen = {each.check for each in gaps}
    noted = list(dict.fromkeys(each.check for each in found if each.check not in failed))
    silent = [each for each in CHECKS if each not in {*failed, *unseen, *noted}]
    idle = without_subject(evidence)
    for label, checks in (
        ("Passed", [each for each in silent if each not in idle]),
        ("Nothing to check", [each for each in silent if each in idle]),
        ("Notes only", [each for each in noted if each not in unseen]),
        ("Not checked, or only in part", [each for each in (*CHECKS, "board") if each in unseen]),
    ):
        if checks:
            _paragraph(f"{label}: {', '.join(checks)}.", indent="")
    if problems:
        verdict = f"{counted(len(_entries(problems)), 'problem')} found: {', '.join(failed)}."
    elif any(each.severity != "note" for each in gaps):
        verdict = "No verdict: too much could not be seen."
    elif gaps:
        verdict = (
            f"Partial result: nothing failed, but {counted(len(unseen), 'check')} lacked evidence."
        )
    else:
        verdict = "No problem found."
    _paragraph(verdict, indent="", style="bold")


def _show_tree(pci: PciTree, findings: list[Finding]) -> None:
    """Prints the branches with a GPU, an RDMA NIC or a finding; with no GPU, every switch."""
    marks: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        marks[finding.subject].append(finding)
    shown = {
        each.address
        for device in pci.devices
        if device.is_gpu
        or device.is_rdma_nic
        or device.address in marks
        or pci.is_beside_a_gpu(device)
        or (not pci.gpus and (_is_on_a_switch(pci, device) or _is_in_a_bare_tree(pci, device)))
        for each in (device, *pci.ancestors(device))
    }

    def add_children(node: Tree, parent: Device | None) -> None:
        for device in pci.children(parent):
            if device.address in shown:
                add_children(node.add(_label(pci, device, marks[device.address])), device)

    if shown:
        hidden = len(pci.devices) - len(shown)
        root = Tree(
            Text("PCIe" + (f" ({counted(hidden, 'other device')} left out)" * (hidden > 0)))
        )
        add_children(root, None)
        console.print(root)
        console.print()


def _is_on_a_switch(pci: PciTree, device: Device) -> bool:
    parent = pci.parent(device)
    return bool(parent and parent.is_switch_port)


def _is_in_a_bare_tree(pci: PciTree, device: Device) -> bool:
    return device.is_from_tree and pci.parent(device) is not None


def _label(pci: PciTree, device: Device, findings: list[Finding]) -> Text:
    facts = [_ROLES.get(device.role or "") or _short_name(device) or _unnamed(device)]
    if not device.answers:
        facts.append("no answer")
    elif device.faces_down:
        facts += [] if pci.children(device) or device.link_active else ["empty"]
    elif device.running:
        facts.append(str(device.running))
    if device.is_gpu and device.driver not in (None, "nvidia"):
        facts.append(str(device.driver))
    if device.role == "Root Port" and device.numa_node is not None:
        facts.append(f"NUMA node {device.numa_node}")
    label = Text(f"{device.address} {', '.join(facts)}")
    for finding in findings:
        label.append(f" [{finding.check}]", SEVERITY_STYLES.get(finding.severity, "dim"))
    return label


def _unnamed(device: Device) -> str:
    return "device" if device.secondary_bus is None else "bridge"


def _short_name(device: Device) -> str:
    name = re.sub(r" \((?:rev|prog-if) .*| \[\w{4}:\w{4}\]", "", device.name)
    if device.is_gpu and (product := re.search(r"\[(.+?)\]", name)):
        name = product[1]
    name = re.sub(r" (?:Technology|Technologies|Corporation|Semiconductor|Group)\b,?", "", name)
    name = re.sub(r",? (?:Inc|Co|Ltd)\.", "", name)
    name = textwrap.shorten(name, _NAME_WIDTH, placeholder="") or name[:_NAME_WIDTH]
    return f"switch {name.rstrip(',')}" if device.is_switch_port else name.rstrip(",")


def _show_islands(topology: Topology) -> None:
    islands = topology.islands()
    for number, island in enumerate((each for each in islands if each[1:]), 1):
        if (len(island) + 2) * _COLUMN_WIDTH > console.width:
            _show_large_island(topology, number, island)
            continue
        console.print(f"NVLink island {number} (links between each pair)")
        grid = table("", *island, "NUMA node", numeric=[*island, "NUMA node"])
        for gpu in island:
            links = ("" if gpu == peer else str(topology.nvlinks(gpu, peer)) for peer in island)
            grid.add_row(gpu, *links, str(topology.numa_nodes.get(gpu, "?")))
        console.print(grid)
        console.print()
    if alone := [island[0] for island in islands if not island[1:]]:
        _paragraph(f"Without NVLink: {', '.join(alone)}", indent="")
        console.print()


def _show_large_island(topology: Topology, number: int, island: list[str]) -> None:
    """Prints in words an island whose table would not fit."""
    _paragraph(f"NVLink island {number}: {', '.join(island)}", indent="")
    counts = {topology.nvlinks(*pair) for pair in combinations(island, 2)}
    if len(counts) == 1:
        _paragraph(f"Each pair has {counted(counts.pop(), 'link')}.")
    else:
        for gpu in island:
            links = {peer: topology.nvlinks(gpu, peer) for peer in island}
            _paragraph(f"{gpu}: {', '.join(f'{n} to {peer}' for peer, n in links.items() if n)}")
    console.print()


def _show_states(evidence: Evidence) -> None:
    for gpu in evidence.states:
        lanes = gpu.lanes.get("Current")
        facts = (gpu.model, lanes and f"x{lanes}", gpu.celsius and f"{gpu.celsius} °C")
        _paragraph(f"{gpu.address} {', '.join(str(each) for each in facts if each)}", indent="")
    if evidence.states:
        console.print()


def _show_launch(evidence: Evidence) -> None:
    islands = launch.for_each_island(evidence.islands)
    linked = [each for each in islands if each.gpus[1:]]
    plans = {f"On island {number}": each for number, each in enumerate(linked, 1)}
    if whole := launch.across(islands):
        title = f"On islands {listing(range(1, len(linked) + 1))}" if linked else "On all GPUs"
        plans[f"{title}, with a pipeline across PCIe"] = whole
    if not plans:
        return
    _paragraph("To run a model. The indexes are nvidia-smi's, in PCI order.", indent="")
    for title, plan in plans.items():
        _paragraph(f"{title}:")
        for line in (plan.environment, plan.vllm, plan.llama_cpp):
            _command(line)
    if any(plan.tensor_parallel == len(plan.gpus) for plan in plans.values()):
        _paragraph(
            "llama.cpp's tensor mode is experimental, and older builds have `row` in its place. "
            "Its `layer` mode runs any model."
        )
    if any(map(is_volta, [*evidence.driver_models, *(gpu.name for gpu in evidence.pci.gpus)])):
        _paragraph("A V100 has no bfloat16, so give vLLM --dtype half.")
    console.print()
