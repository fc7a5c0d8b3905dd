"""`serve`."""

import contextlib
import functools
import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.lifetime import StopSignal, log_to_stderr
from sxmctl.errors import SxmError
from sxmctl.host_names import allowed_name
from sxmctl.state.lock import locked
from sxmctl.storage import SERVICE_STATE, state_folder
from sxmctl.tls import checked_tls
from sxmctl.tokens import Tokens

if TYPE_CHECKING:
    from sxmctl.sessions.session import Opener

AllowedHosts = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-host",
        metavar="NAME",
        help="A reverse proxy's name, to let it in. Every read then needs a token. Repeatable.",
    ),
]


def _adapter(device: str, address: int, folder: Path) -> "Opener":
    """The service starts even so if the bus cannot be used, as it does without its card."""
    from sxmctl.link.port import PortError
    from sxmctl.switch.adapter import opened

    opener = functools.partial(opened, device, address, folder)
    if folder == SERVICE_STATE:
        return opener
    try:
        with opener():
            return opener
    except PortError as error:
        raise SxmError(f"{device}: {error}") from None


def _card(wanted: str, state: Path | None) -> "dict[str, Opener]":
    """The service starts even so if the card cannot be reached: the fans and guards need it."""
    from sxmctl.sessions.session import BesidePicos
    from sxmctl.switch.adapter import card_state, opened_card
    from sxmctl.switch.sysfs import parse_address

    address = parse_address(wanted)
    opener = functools.partial(opened_card, address, card_state(state))
    if state_folder(state) != SERVICE_STATE:
        with opener():
            pass
    return {f"pci:{address}": BesidePicos(opener)}


def serve(
    devices: options.Devices = None,
    i2c: options.I2c = None,
    address: options.Address = options.SWITCH_ADDRESS,
    pci: options.Pci = None,
    host: options.Host = options.DEFAULT_HOST,
    port: options.Port = options.DEFAULT_PORT,
    allowed_hosts: AllowedHosts = None,
    state: options.State = None,
    config_file: options.ConfigFile = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Log each request to a board, and its reply.")
    ] = False,
) -> None:
    """Run the daemon: REST and metrics for the boards on USB."""
    stop = StopSignal()
    from sxmctl import daemon, webserver
    from sxmctl.config import default_path, load_config
    from sxmctl.gpus.nvml import Nvml
    from sxmctl.link.trace import TRACE_LOG
    from sxmctl.report import last_run, log_file
    from sxmctl.sessions.supervisor import require_a_usable_port

    log_to_stderr()
    if verbose:
        logging.getLogger(TRACE_LOG).setLevel(logging.DEBUG)
    devices, folder = devices or [], state_folder(state)
    proxies = [allowed_name(name) for name in allowed_hosts or ()]
    config, tls = load_config(config_file), checked_tls(tls_cert, tls_key)
    with contextlib.ExitStack() as stack:
        stack.enter_context(locked(folder))
        tokens = Tokens(folder)
        run = last_run.LastRun(
            devices=[str(Path(device).absolute()) for device in devices],
            i2c=i2c,
            address=options.parse_address(address) if i2c else None,
            pci=pci,
            config_file=str((config_file or default_path()).absolute()),
            features=["tls"] * bool(tls) + ["proxy"] * bool(proxies) + ["verbose"] * verbose,
            hosts=[host, *proxies],
        )
        stack.enter_context(log_file.keeping(folder, run, config, tokens))
        require_a_usable_port(devices)
        adapters = {i2c: _adapter(i2c, options.parse_address(address), folder)} if i2c else {}
        adapters |= {} if pci is None else _card(pci, state)
        listener = webserver.listen(host, port)
        inputs = daemon.Inputs(devices, adapters, Nvml() if config.nvml else None)
        stack.enter_context(
            daemon.running(
                inputs,
                host,
                listener,
                folder,
                tokens,
                config,
                tls,
                remember_boards=True,
                allowed_hosts=proxies,
            )
        )
        typer.echo(f"Serving on {webserver.url_of(listener, tls)}; the tokens are in {folder}")
        if proxies:
            typer.echo(f"Allowed hosts: {', '.join(proxies)}; every read needs a token, here too")
        guards = ", ".join(name for name, guard in config.guards if guard) or "none"
        typer.echo(f"GPUs bound: {len(config.gpus)}; guards: {guards}")
        if not devices and not i2c:
            typer.echo("Looking for Picos on USB")
        stop.wait(math.inf)
