"""`service install` and `uninstall`."""

import functools
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.output import print_json
from sxmctl.cli.serve import AllowedHosts
from sxmctl.client.api import Api
from sxmctl.client.transport import UnreachableError
from sxmctl.errors import BadInputError
from sxmctl.host_names import allowed_name
from sxmctl.storage import SERVICE_STATE
from sxmctl.tls import checked_tls
from sxmctl.tokens import clean_token, read_token

if TYPE_CHECKING:
    from sxmctl.service.installation import Installation, Report

app = typer.Typer(help="Run the daemon, or a guest's feed, under systemd from each boot.")

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only print what would be done.")]
Root = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Work under this folder, and start or stop nothing."),
]

_DONE = {"same": "Unchanged:", "removed": "Removed"}


def _feed_token(file: Path | None, stored: str | None) -> str:
    if file:
        if not file.exists() or file.is_dir():
            raise BadInputError(f"--token-file {file}: no such file")
        return read_token(file)
    if text := os.environ.get("SXMCTL_TOKEN"):
        return clean_token(text, "SXMCTL_TOKEN")
    if stored:
        return stored
    where = f"the daemon's token-feed (a service has it in {SERVICE_STATE})"
    if not sys.stdin.isatty():
        raise BadInputError(f"give --token-file a copy of {where}")
    return clean_token(typer.prompt(f"Paste {where}", hide_input=True, err=True), "that")


def _try_feed(url: str, token: str, ca: Path | None) -> list[str]:
    from sxmctl.gpus.messages import Feed

    try:
        Api(url, token, ca).feed(Feed(gpus=[]))
    except UnreachableError as error:
        return [f"The token is untried, and the feed will wait: {error}"]
    return []


def _show(report: "Report", dry_run: bool, as_json: bool) -> None:
    if as_json:
        print_json(report.model_dump(mode="json"))
        return
    for file in report.files:
        if dry_run:
            typer.echo(f"### {file.path} ({file.change})\n{file.content or ''}")
        else:
            typer.echo(f"{_DONE.get(file.change, 'Wrote')} {file.path}")
    for command in report.commands:
        typer.echo(f"{'### Would run' if dry_run else 'Ran'} {shlex.join(command)}")
    for note in report.notes:
        typer.echo(note)


@app.command()
def install(
    feed: Annotated[
        str | None, typer.Option(metavar="URL", help="In a guest: run `gpu feed` to this daemon.")
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --feed: the daemon's token-feed.")
    ] = None,
    ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --feed: the certificate to trust.")
    ] = None,
    devices: options.Devices = None,
    i2c: options.I2c = None,
    address: options.Address = options.SWITCH_ADDRESS,
    pci: options.Pci = None,
    host: options.Host = options.DEFAULT_HOST,
    port: Annotated[int, typer.Option(min=1024, max=65535)] = options.DEFAULT_PORT,
    allowed_hosts: AllowedHosts = None,
    config_file: options.ConfigFile = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an edited file, or drop an option.")
    ] = False,
    dry_run: DryRun = False,
    root: Root = None,
    as_json: options.Json = False,
) -> None:
    """Copy sxmctl for root, and run it as a systemd service. It takes `serve`'s options."""
    from sxmctl.service.for_daemon import DaemonInstallation, Serving
    from sxmctl.service.for_feed import FeedInstallation
    from sxmctl.service.machine import Machine
    from sxmctl.switch.sysfs import parse_address

    # Links stay links: certificates are renewed, and ports renumbered, behind them.
    config_file, tls_cert, tls_key = (
        path and path.absolute() for path in (config_file, tls_cert, tls_key)
    )
    devices = [str(Path(device).absolute()) for device in devices or ()]
    options.parse_address(address)
    pci = None if pci is None else parse_address(pci)
    given = [
        *(("--device", device) for device in devices),
        ("--i2c", i2c and Path(i2c).absolute()),
        ("--address", address != options.SWITCH_ADDRESS and address),
        ("--pci", pci),
        ("--host", host != options.DEFAULT_HOST and host),
        ("--port", port != options.DEFAULT_PORT and port),
        *(("--allow-host", allowed_name(name)) for name in allowed_hosts or ()),
        ("--tls-cert", tls_cert),
        ("--tls-key", tls_key),
    ]
    arguments = [str(word) for pair in given if pair[1] for word in pair]
    installation: Installation
    if feed is not None:
        if option := next(iter(arguments), config_file and "--config"):
            raise BadInputError(f"{option} is for the daemon, and does not go with --feed")
        get_token = functools.partial(_feed_token, token_file)
        installation = FeedInstallation(Machine.at(root), feed, ca, get_token, _try_feed)
    elif token_file or ca:
        raise BadInputError("--token-file and --ca go with --feed")
    else:
        tls = checked_tls(tls_cert, tls_key)
        serving = Serving(arguments, devices, i2c, host, port, config_file, tls, pci)
        installation = DaemonInstallation(Machine.at(root), serving)
    _show(installation.describe() if dry_run else installation.install(force), dry_run, as_json)


@app.command()
def uninstall(dry_run: DryRun = False, root: Root = None, as_json: options.Json = False) -> None:
    """Stop the service, and remove its unit, udev rule and code. Its data and config stay."""
    from sxmctl.service import installation
    from sxmctl.service.machine import Machine

    _show(installation.uninstall(Machine.at(root), dry_run), dry_run, as_json)
