"""`plan`: what a topology gives, before anyone builds it. It needs no board or daemon."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.output import console, print_json, table
from sxmctl.errors import BadInputError


def plan(
    designs: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME|FILE", help="With none, the ways to connect two V100 boards."),
    ] = None,
    pair: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Trace one transfer, such as gpu0 gpu4."),
    ] = None,
    list_shipped: Annotated[
        bool, typer.Option("--list", help="List the designs that come with sxmctl.")
    ] = False,
    show: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print a design's file, to save and edit.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Compare GPU topologies: bandwidth ceilings, slots, cables and lane budgets."""
    if list_shipped + (show is not None) + bool(designs or pair) > 1:
        raise BadInputError("--list and --show NAME each go alone, with no design or --pair")
    if list_shipped:
        _list(as_json)
    elif show is not None:
        _show(show, as_json)
    else:
        _report(designs or [], pair, as_json)


def _list(as_json: bool) -> None:
    from sxmctl.plan import files

    paths = map(files.shipped_path, files.shipped_names())
    descriptions = {path.stem: files.load_path(path).description for path in paths}
    if as_json:
        print_json([{"name": name, "description": text} for name, text in descriptions.items()])
        return
    listing = table("Design", "Is")
    for row in descriptions.items():
        listing.add_row(*row)
    console.print(listing)


def _show(name: str, as_json: bool) -> None:
    from sxmctl.boardfile.loading import read_file
    from sxmctl.plan import files

    if as_json:
        raise BadInputError("--show prints the file as it is; leave out --json")
    source = read_file(files.find(name))
    files.load(source, name)
    typer.echo(source, nl=False)


def _report(wanted: list[str], pair: tuple[str, str] | None, as_json: bool) -> None:
    from sxmctl.cli import plan_view
    from sxmctl.plan import files, report

    paths = [*map(files.find, wanted)] or [*map(files.shipped_path, files.TWO_BOARD_OPTIONS)]
    names = _distinct_names(paths, wanted)
    designs = list(zip(names, map(files.load_path, paths), strict=True))
    if pair:
        transfers = [report.transfer(*each, *pair) for each in designs]
        if as_json:
            print_json([asdict(each) for each in transfers])
        else:
            plan_view.show_transfers(transfers)
    else:
        figures = [report.figures(*each) for each in designs]
        if as_json:
            print_json([asdict(each) for each in figures])
        else:
            plan_view.show_figures(figures)


def _distinct_names(paths: list[Path], typed: list[str]) -> list[str]:
    """A design is called after its file. Namesakes are told apart by what was typed."""
    stems = [path.stem for path in paths]
    return [stem if stems.count(stem) == 1 else typed[at] for at, stem in enumerate(stems)]
