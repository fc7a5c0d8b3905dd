"""`serve`."""

import math
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.lifetime import StopSignal, log_to_stderr
from sxmctl.storage import state_folder
from sxmctl.tokens import Tokens


def serve(
    devices: Annotated[
        list[str] | None,
        typer.Option("--device", metavar="PATH", help="Repeatable. Without it, Picos are found."),
    ] = None,
    host: Annotated[str, typer.Option(help="Beyond loopback, reads need a token.")] = "127.0.0.1",
    port: options.Port = options.DEFAULT_PORT,
    state: options.State = None,
) -> None:
    """Run the daemon: REST and metrics for the boards on USB."""
    stop = StopSignal()
    from sxmctl import daemon, webserver
    from sxmctl.sessions.supervisor import require_a_usable_port

    log_to_stderr()
    devices, folder = devices or [], state_folder(state)
    require_a_usable_port(devices)
    listener = webserver.listen(host, port)
    with daemon.running(devices, host, listener, folder, Tokens(folder)):
        typer.echo(f"Serving on {webserver.url_of(listener)}; the tokens are in {folder}")
        if not devices:
            typer.echo("Looking for Picos on USB")
        stop.wait(math.inf)
