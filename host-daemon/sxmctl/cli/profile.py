"""`profile list`, `show`, `check`, `wiring` and `schema`. None needs a board or the daemon."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.output import console, print_json, table

app = typer.Typer(help="Read and check board files.")


@app.command("list")
def list_profiles(as_json: options.Json = False) -> None:
    """List the board files that come with sxmctl."""
    from sxmctl.boardfile.sources import load_source, profile_names

    descriptions = {name: load_source(name).description for name in profile_names()}
    if as_json:
        print_json([{"name": name, "description": text} for name, text in descriptions.items()])
        return
    listing = table("Profile", "Board")
    for row in descriptions.items():
        listing.add_row(*row)
    console.print(listing)


@app.command()
def show(name: str, as_json: options.Json = False) -> None:
    """Print a profile, to save and edit."""
    from sxmctl.boardfile.compiled import to_document
    from sxmctl.boardfile.loading import load
    from sxmctl.boardfile.sources import read_source

    source = read_source(name)
    board = load(source, name)
    if as_json:
        print_json(to_document(board))
    else:
        typer.echo(source, nl=False)


@app.command()
def check(
    file: Annotated[str, typer.Argument(help="A board file, or a profile's name.")],
    as_json: options.Json = False,
) -> None:
    """Check a board file, and list its problems."""
    from sxmctl.boardfile.problems import BoardFileError
    from sxmctl.boardfile.sources import load_source

    try:
        board = load_source(file, is_new=True)
    except BoardFileError as error:
        if as_json:
            print_json({"ok": False, "problems": [asdict(each) for each in error.problems]})
        elif len(error.problems) > 1:
            typer.echo("\n".join(f"line {each.line}: {each.message}" for each in error.problems))
        raise
    if as_json:
        print_json({"ok": True, "problems": []})
    else:
        counts = f"parts: {len(board.parts)}, fans: {len(board.fans)}, zones: {len(board.zones)}"
        policy = f"power policy: {board.power.policy}" if board.power else "no power control"
        typer.echo(f"{file} is ok ({counts}, {policy})")


@app.command()
def wiring(
    file: Annotated[str, typer.Argument(help="A board file, or a profile's name.")],
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE.svg|FILE.csv", help="Write the drawing, or the parts list."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Print a board's pins, addresses and parts, or draw its wiring."""
    from sxmctl.boardfile.sources import load_source
    from sxmctl.cli.wiring import print_tables, write_output
    from sxmctl.wiring.build import wiring_of
    from sxmctl.wiring.tables import as_document

    found = wiring_of(load_source(file))
    written = output and write_output(found, output, Path(file))
    if as_json:
        print_json(as_document(found) | {"output": output and str(output)})
    elif written:
        typer.echo(f"Wrote the {written} of {found.name} to {output}")
    else:
        print_tables(found)


@app.command()
def schema() -> None:
    """Print the board file's JSON Schema, for an editor."""
    from sxmctl.boardfile.model import BoardFile

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print_json(dialect | BoardFile.model_json_schema())
