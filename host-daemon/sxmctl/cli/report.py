"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.lifetime import end_as_on_ctrl_c
from sxmctl.cli.output import print_json
from sxmctl.errors import BadInputError
from sxmctl.wording import counted


def report(
    output: Annotated[Path, typer.Argument(metavar="OUT.zip", help="The file to write.")],
    url: options.Url = options.DEFAULT_URL,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The daemon's state folder, if it is not a usual one."),
    ] = None,
    devices: Annotated[
        list[str] | None,
        typer.Option("--device", metavar="PATH", help="A Pico to ask if no daemon answers."),
    ] = None,
    config_file: Annotated[
        Path | None,
        typer.Option(
            "--config", metavar="FILE", help="Another config file with secrets to remove."
        ),
    ] = None,
    redact: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Remove this too. Repeatable.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace OUT.zip.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write one zip for a bug report, with no secrets. The board or the daemon may be dead."""
    from sxmctl.client.transport import Transport
    from sxmctl.report import zip_file
    from sxmctl.report.assembly import CONTENTS, Request, assemble

    url = Transport(url, token="unused").url  # it refuses what is not a URL
    for option, path in (("--state", state), ("--config", config_file)):
        if path and not path.exists():
            raise BadInputError(f"{option}: {path} does not exist")
    zip_file.require_writable(output, force)
    end_as_on_ctrl_c()  # so that no draft is left behind
    typer.echo("Collecting; a board's scan takes about 10 s", err=True)
    files = assemble(Request(url, state, devices or [], config_file, redact or []))
    size = zip_file.write(output, files, force)
    missing = files[CONTENTS]["missing"]
    if as_json:
        print_json({"output": str(output), "size": size, "files": list(files), "missing": missing})
        return
    typer.echo(f"Wrote {output}: {counted(len(files), 'file')}, {size / 1000:.0f} kB")
    if missing:
        typer.echo("Left out, as the zip also says:")
    for each in missing:
        typer.echo(f"  {each['part']}: {' '.join(each['reason'].split())}")
    typer.echo("Tokens, passwords, URLs, host and user names and GPU UUIDs are replaced.")
    typer.echo("Look through it before you post it; --redact TEXT removes more.")
