"""`doctor`'s report for a person: the tree, the islands, the findings and a verdict."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Hashable

from rich.text import Text
from rich.tree import Tree

from sxmctl.cli.output import SEVERITY_STYLES, console, table
from sxmctl.doctor.diagnosis import CHECKS
from sxmctl.doctor.evidence import Evidence
from sxmctl.doctor.findings import Finding
from sxmctl.doctor.parsers.lspci import Device
from sxmctl.doctor.parsers.topo import Topology
from sxmctl.doctor.tree import PciTree
from sxmctl.wording import counted

_MAX_WIDTH = 100
_NAME_WIDTH = 28
_ROLES = {"Root Port": "root port", "Downstream Port": "port"}


def show(evidence: Evidence, findings: list[Finding]) -> None:
    found = [each for each in findings if not each.gap]
    gaps = [each for each in findings if each.gap]
    _show_tree(evidence.pci, found)
    if evidence.topology:
        _show_islands(evidence.topology)
    if evidence.nvlinks:
        up = ", ".join(f"{gpu.label} {len(gpu.gigabytes)}" for gpu in evidence.nvlinks)
        _paragraph(f"Active NVLinks: {up}", indent="")
        console.print()
    previous_fix = None
    for group in _grouped(found, lambda each: (each.check, each.severity, each.message, each.fix)):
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
    _show_verdict(found, gaps)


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


def _show_entry(heading: str, style: str, message: str, fix: str) -> None:
    _paragraph(heading, indent="", style=style)
    _paragraph(message)
    for line in f"Fix: {fix}".splitlines():
        if line.startswith("$ "):
            console.print(f"      {line[2:]}", style="cyan", soft_wrap=True)
        else:
            _paragraph(line)
    console.print()


def _show_verdict(found: list[Finding], gaps: list[Finding]) -> None:
    problems = [each for each in found if each.severity != "note"]
    failed = list(dict.fromkeys(each.check for each in problems))
    unseen = {each.check for each in gaps}
    noted = list(dict.fromkeys(each.check for each in found if each.check not in failed))
    for label, checks in (
        ("Passed", [each for each in CHECKS if each not in {*failed, *unseen, *noted}]),
        ("Notes only", [each for each in noted if each not in unseen]),
        ("Not checked, or only in part", [each for each in CHECKS if each in unseen]),
    ):
        if checks:
            _paragraph(f"{label}: {', '.join(checks)}.", indent="")
    if problems:
        verdict = f"{counted(len(problems), 'problem')} found: {', '.join(failed)}."
    elif any(each.severity != "note" for each in gaps):
        verdict = "No verdict: too much could not be seen."
    else:
        verdict = "No problem found in what was checked." if gaps else "No problem found."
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
        or (not pci.gpus and _is_on_a_switch(pci, device))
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


def _label(pci: PciTree, device: Device, findings: list[Finding]) -> Text:
    facts = [_ROLES.get(device.role or "") or _short_name(device)]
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
