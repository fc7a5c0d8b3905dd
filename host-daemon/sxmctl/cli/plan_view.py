"""How `plan` prints its figures."""

import textwrap
from collections.abc import Iterable, Iterator

import typer

from sxmctl.cli.output import console, table
from sxmctl.plan.lanes import SwitchSetup
from sxmctl.plan.names import abridge
from sxmctl.plan.parallel import Layout
from sxmctl.plan.report import Figures, Transfer
from sxmctl.wording import counted

_CEILINGS = (
    "These are link-rate ceilings in GB/s, one way, before protocol overhead. "
    "Real transfers are slower."
)
_AGGREGATE = "all GPUs of one group to all of the other, at once"
_SINGLE = "through one GPU on each side"
_HOST = "from the host to all GPUs at once"
_LABEL_WIDTH = 13
_ROOM_FOR_NAME = 18  # what the comparison's other columns leave of 80


def _say(text: str, label: str = "", indent: int = 0) -> None:
    typer.echo(
        textwrap.fill(
            text,
            max(40, min(console.width, 80)),
            initial_indent=label.ljust(indent),
            subsequent_indent=" " * indent,
            break_on_hyphens=False,
        )
    )


def _cell(value: object) -> str:
    return "-" if value is None else str(value)


def _milliseconds(transfer: Transfer) -> str:
    """Formats a transfer's time, in whole milliseconds from 100 on."""
    return str(transfer.ms_per_gib if transfer.ms_per_gib < 100 else int(transfer.ms_per_gib))


def _format_groups(groups: Iterable[list[str]]) -> str:
    return " | ".join(map(abridge, groups))


def show_figures(designs: list[Figures]) -> None:
    if len(designs) == 1:
        _show_design(designs[0])
    else:
        _show_comparison(designs)
    typer.echo()
    _say(_CEILINGS)


def _show_comparison(designs: list[Figures]) -> None:
    numeric = ("Aggregate", "Single", "Host", "NVLink", "Slots", "Cables")
    listing = table("Design", *numeric, "Bifurcation", numeric=numeric)
    if max(len(each.name) for each in designs) > _ROOM_FOR_NAME:
        listing.padding = 0
    for column in listing.columns[1:-1]:
        column.no_wrap = True  # a long name gives way, never a number
    for each in designs:
        rates = each.aggregate_gb_s, each.single_gb_s, each.host_gb_s, each.nvlink_gb_s
        hardware = each.host_slots, each.cables or None, each.bifurcation
        listing.add_row(each.name, *map(_cell, (*rates, *hardware)))
    console.print(listing)
    typer.echo()
    legend = {
        "Aggregate": f"{_AGGREGATE} (board to board)",
        "Single": f"the same, {_SINGLE}",
        "Host": _HOST,
        "NVLink": "all of one GPU's NVLinks",
        "Slots": "x16 slots in the host, and the bifurcation that they need",
    }
    for label, text in legend.items():
        _say(text, label, _LABEL_WIDTH)
    for each in designs:
        commands = [setup.command for setup in each.switches if setup.command]
        if each.notes or commands:
            typer.echo(f"\n{each.name}")
        for note in each.notes:
            _say(note, indent=2)
        for command in dict.fromkeys(commands):
            typer.echo(f"  {command}")
    typer.echo()
    _say("`sxmctl plan NAME` has the details of one design, and --list names more.")


def _show_design(design: Figures) -> None:
    _say(": ".join(filter(None, (design.name, design.description))))
    typer.echo()
    for label, text in (*_bandwidth_rows(design), *_hardware_rows(design)):
        _say(text, label, _LABEL_WIDTH)
    _say(_format_layout(design.parallel), "Parallelism", _LABEL_WIDTH)
    _show_switches(design.switches)
    for note in design.notes:
        typer.echo()
        _say(note)


def _bandwidth_rows(design: Figures) -> Iterator[tuple[str, str]]:
    if design.islands:
        yield "Islands", _format_groups(design.islands)
    if design.nvlink_gb_s:
        both = f"{2 * design.nvlink_gb_s:g} with both directions added"
        yield "NVLink", f"{design.nvlink_gb_s:g} GB/s per GPU ({both})"
    if design.groups:
        worst = " (the figures are for the worst neighbours)" if len(design.groups) > 2 else ""
        if worst or design.groups != design.islands:
            yield "Groups", _format_groups(design.groups) + worst
        yield "Aggregate", f"{design.aggregate_gb_s} GB/s, {_AGGREGATE}"
        yield "Single", f"{design.single_gb_s} GB/s, {_SINGLE}"
    if design.host_gb_s is not None:
        yield "Host", f"{design.host_gb_s} GB/s, {_HOST}"


def _hardware_rows(design: Figures) -> Iterator[tuple[str, str]]:
    if design.host_slots:
        yield "Host slots", f"{design.host_slots} of x16; bifurcation: {design.bifurcation}"
    if design.cables:
        yield "Cables", str(design.cables)
    alike: dict[tuple[int, int], list[str]] = {}
    for budget in design.lane_budgets:
        alike.setdefault((budget.used, budget.lanes), []).append(budget.node)
    for index, ((used, lanes), nodes) in enumerate(alike.items()):
        each = " each" if len(nodes) > 1 else ""
        text = f"{abridge(nodes)}: {used} of {lanes} used{each}, {lanes - used} left"
        yield "" if index else "Lanes", text


def _format_layout(layout: Layout) -> str:
    sizes = f"tensor-parallel {layout.tensor}, pipeline-parallel {layout.pipeline}"
    if layout.tensor == 1:
        return f"{sizes}: with no NVLink, each GPU is a stage"
    spare = f"; left over: {abridge(layout.spare)}" if layout.spare else ""
    return f"{sizes}: {_format_groups(layout.stages)}{spare}"


def _show_switches(setups: list[SwitchSetup]) -> None:
    for setup in setups:
        typer.echo()
        if setup.command:
            ports = ", ".join(f"{each.port} to {each.to}" for each in setup.ports)
            _say(f"{setup.switch}, with ports {ports}:")
            typer.echo(f"  {setup.command}")  # never wrapped, so that it can be pasted
        else:
            _say(f"{setup.switch} has no set-widths line: {setup.problem}.")
    if any(setup.command for setup in setups):
        typer.echo()
        _say("The codes that set-widths writes are unconfirmed on the PEX8749.")


def show_transfers(transfers: list[Transfer]) -> None:
    if len(transfers) == 1:
        _show_hops(transfers[0])
    else:
        numeric = ("GB/s", "Hops", "ms per GiB")
        listing = table("Design", *numeric, "Path", numeric=numeric)
        for each in transfers:
            numbers = each.bottleneck_gb_s, each.hops, _milliseconds(each)
            listing.add_row(each.name, *map(str, numbers), " > ".join(each.path))
        console.print(listing)
    for each in transfers:
        for remark in _route_remarks(each):
            typer.echo()
            _say(remark if len(transfers) == 1 else f"{each.name}: {remark}")
    typer.echo()
    _say(_CEILINGS)


def _show_hops(transfer: Transfer) -> None:
    path = transfer.path
    _say(
        f"{transfer.name}, {path[0]} to {path[-1]}: {transfer.bottleneck_gb_s} GB/s, "
        f"{counted(transfer.hops, 'hop')}, {_milliseconds(transfer)} ms per GiB"
    )
    typer.echo()
    listing = table("From", "To", "Link", "GB/s", "", numeric=["GB/s"])
    for start, end, step in zip(path, path[1:], transfer.links, strict=False):
        mark = "bottleneck" if step.gb_s == transfer.bottleneck_gb_s else ""
        listing.add_row(start, end, step.link, str(step.gb_s), mark)
    console.print(listing)


def _route_remarks(transfer: Transfer) -> Iterator[str]:
    if transfer.relays:
        yield f"Software must relay this through {', '.join(transfer.relays)}."
    if transfer.widest_path != transfer.path:
        path = " > ".join(transfer.widest_path)
        yield f"A wider path gives {transfer.widest_gb_s} GB/s, if software takes it: {path}."
