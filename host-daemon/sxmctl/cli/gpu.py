"""`gpu list`, `feed` and `limit`."""

import json
import socket
import time
from typing import Annotated

import typer
from rich.table import Table

from sxmctl.boardfile.kinds import GPU
from sxmctl.cli import options
from sxmctl.cli.lifetime import StopSignal, log_to_stderr
from sxmctl.cli.output import console, print_json, table
from sxmctl.client.api import Api
from sxmctl.client.transport import UnreachableError
from sxmctl.config import default_path
from sxmctl.errors import BadInputError, SxmError
from sxmctl.gpus.messages import Caps, Feed, FeedReply, GpuReading, GpuView
from sxmctl.state.views import Board
from sxmctl.storage import SERVICE_CONFIG

app = typer.Typer(help="The GPUs as their driver sees them: readings for the fans, and caps.")

_NO_GPUS = "no GPU has been reported; the daemon needs NVIDIA's driver, or a `sxmctl gpu feed`"
_APPLY_S = 6.0

Changes = dict[str, int | None]  # by field of Caps; None lifts that cap


def _number(value: float | None) -> str:
    return "--" if value is None else f"{value:.0f}"


def _format_caps(watts: float | None, clock: int | None) -> str:
    caps = ([f"{watts:g} W"] if watts else []) + ([f"{clock} MHz"] if clock else [])
    return ", ".join(caps)


def _table(gpus: list[GpuView]) -> Table:
    numbers = ("°C", "HBM °C", "Watts")
    listing = table("GPU", "PCI", *numbers, "Caps", "Fans", numeric=numbers)
    listing.columns[1].no_wrap = True
    for gpu in gpus:
        values = (gpu.temperature, gpu.memory_temperature, gpu.power)
        use = f"{gpu.board} {gpu.part}" if gpu.use == "bound" else gpu.use
        row = (*map(_number, values), _format_caps(gpu.power_limit, gpu.clock_cap), use)
        listing.add_row(gpu.name or gpu.uuid, gpu.pci, *row)
    return listing


def _notes(gpus: list[GpuView]) -> list[str]:
    notes = []
    for gpu in gpus:
        ecc = gpu.ecc_corrected, gpu.ecc_uncorrected
        found = (
            gpu.status != "ok" and gpu.status,
            gpu.throttle and f"throttled by {', '.join(gpu.throttle)}",
            any(ecc) and "ECC errors: {} corrected, {} not".format(*ecc),
            gpu.xid and f"last Xid {gpu.xid}",
            gpu.guard and f"caps lowered for {gpu.guard}",
            gpu.cap_error,
        )
        notes += [f"{gpu.pci or gpu.uuid}: {each}" for each in found if each]
    return notes + sorted({f"not used: {gpu.problem}" for gpu in gpus if gpu.problem})


def _lines_to_paste(gpus: list[GpuView], boards: list[Board]) -> list[str]:
    taken = {(gpu.board, gpu.part) for gpu in gpus}
    free = [
        (board.id, name)
        for board in boards
        for name, part in board.parts.items()
        if part.kind == GPU and part.fitted and (board.name, name) not in taken
    ]
    unbound = sorted((gpu for gpu in gpus if not gpu.part), key=lambda gpu: not gpu.is_sxm)
    lines = []
    for gpu, (board_id, part) in zip(unbound, free, strict=False):
        key = "uuid" if gpu.uuid else "pci"
        entry = f'{key}: {json.dumps(gpu.uuid or gpu.pci)}, board: "{board_id}", part: {part}'
        doubt = f"{gpu.name}: delete this line unless it is on the board" * (not gpu.is_sxm)
        comment = " ".join(filter(None, (gpu.pci, doubt)))
        lines.append(f"  - {{{entry}}}  # {comment}".removesuffix("  # "))
    advice = (
        "\nTo give each GPU its own fan, run `sxmctl setup`. Or put this in the daemon's"
        f"\n{default_path()} (for the service, {SERVICE_CONFIG}) and restart it."
        "\nThe order of the parts is a guess: load one GPU at a time, and see which heatsink warms."
    )
    return lines and [advice, "", "version: 1", "gpus:", *lines]


@app.command("list")
def list_gpus(url: options.Url = options.DEFAULT_URL, as_json: options.Json = False) -> None:
    """List the GPUs, and print the config lines that bind them to the boards."""
    api = Api(url)
    gpus = api.gpus()
    if as_json:
        print_json(gpus)
    elif not gpus:
        typer.echo(_NO_GPUS)
    else:
        console.print(_table(gpus))
        for line in _notes(gpus) + _lines_to_paste(gpus, api.boards()):
            typer.echo(line)


@app.command()
def feed(url: options.Url = options.DEFAULT_URL) -> None:
    """Send this machine's GPU readings to a daemon, as from a VM, and apply its caps."""
    stop = StopSignal()
    from sxmctl.gpus.agent import Agent
    from sxmctl.gpus.nvml import Nvml

    log_to_stderr()
    api = Api(url)

    def deliver(readings: list[GpuReading]) -> FeedReply:
        return api.feed(Feed(gpus=readings, sender=socket.gethostname()))

    try:
        deliver([])  # it tells of a fresh start, and a wrong token is not worth waiting on
    except UnreachableError as error:
        typer.echo(f"sxmctl: {error}", err=True)
    typer.echo(f"Feeding {url}; Ctrl-C stops it")
    with Agent(Nvml(), deliver).running():
        stop.wait(float("inf"))


def _is_in_force(gpu: GpuView, cap: str) -> bool:
    if cap == "clock":
        return (gpu.clock_cap or None) == gpu.limit.clock
    wanted = gpu.limit.watts or gpu.power_limit_default
    return wanted in (None, gpu.power_limit)  # a sender need not tell the default


def _is_pending(gpu: GpuView, earlier: Caps, changes: Changes) -> bool:
    """True if a cap that is being set or lifted is not in force. Others may be nvidia-smi's."""
    asked = (
        cap
        for cap, value in changes.items()
        if getattr(gpu.limit, cap) == value and (value or getattr(earlier, cap))
    )
    return not all(_is_in_force(gpu, cap) for cap in asked)


def _await_caps(
    api: Api, before: list[GpuView], gpus: list[GpuView], changes: Changes
) -> list[GpuView]:
    """Waits until the changes are in force, except on a GPU that is silent or under a guard."""
    limits = {gpu.uuid: gpu.limit for gpu in before}
    deadline = time.monotonic() + _APPLY_S
    while True:
        waiting = [
            gpu
            for gpu in gpus
            if gpu.status == "ok"
            and not gpu.guard
            and _is_pending(gpu, limits.get(gpu.uuid, Caps()), changes)
        ]
        if not waiting:
            return gpus
        if time.monotonic() > deadline:
            cause = waiting[0].cap_error or "its sender does not apply caps"
            name = waiting[0].pci or waiting[0].uuid
            raise SxmError(f"the limit is stored, but not in force on {name}: {cause}")
        time.sleep(0.2)
        gpus = api.gpus()


@app.command()
def limit(
    gpus: Annotated[
        list[str] | None, typer.Argument(help="UUID, PCI address or part; all SXM GPUs by default.")
    ] = None,
    watts: Annotated[int | None, typer.Option(min=1, max=2000, metavar="W")] = None,
    clock: Annotated[int | None, typer.Option(min=100, max=5000, metavar="MHZ")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Lift both caps.")] = False,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Cap the GPUs' power and clock, also after each reboot. With no option, show the caps."""
    changes: Changes = {key: n for key, n in (("watts", watts), ("clock", clock)) if n or reset}
    if reset and (watts or clock):
        raise BadInputError("--reset goes with neither --watts nor --clock")
    api = Api(url)
    found = api.gpus()
    if changes:
        named = [name for name in gpus or () if name.lower() != "all"]
        stored = api.set_limits(named, changes)
        found = _await_caps(api, found, stored, changes)
    elif gpus:  # as in `gpu limit 200`
        typer.echo("sxmctl: nothing was changed; give --watts, --clock or --reset", err=True)
    if as_json:
        print_json(found)
        return
    listing = table("GPU", "PCI", "Limit", "In force")
    for gpu in found:
        wanted = _format_caps(gpu.limit.watts, gpu.limit.clock) or "none"
        in_force = _format_caps(gpu.power_limit, gpu.clock_cap) or gpu.status
        listing.add_row(gpu.name or gpu.uuid, gpu.pci, wanted, in_force)
    console.print(listing if found else "stored; " * bool(changes) + _NO_GPUS)
