"""`gpu list`, `feed` and `limit`."""

import json
import socket
from typing import Annotated

import typer
from rich.table import Table

from sxmctl.boardfile.kinds import GPU
from sxmctl.cli import governor, options
from sxmctl.cli.lifetime import StopSignal, log_to_stderr
from sxmctl.cli.output import console, format_whole, print_json, table
from sxmctl.cli.waiting import settled
from sxmctl.client.api import Api
from sxmctl.client.transport import UnreachableError
from sxmctl.config import default_path
from sxmctl.errors import BadInputError, SxmError
from sxmctl.gpus.messages import LOWEST_CLOCK_CAP, Caps, Feed, FeedReply, GpuReading, GpuView
from sxmctl.state.views import Board
from sxmctl.storage import SERVICE_CONFIG

app = typer.Typer(help="The GPUs as their driver sees them: readings for the fans, and caps.")

_NO_GPUS = "no GPU has been reported; the daemon needs NVIDIA's driver, or a `sxmctl gpu feed`"

Changes = dict[str, int | None]  # by field of Caps; None lifts that cap


def _format_caps(watts: float | None, clock: int | None) -> str:
    caps = ([f"{watts:g} W"] if watts else []) + ([f"{clock} MHz"] if clock else [])
    return ", ".join(caps)


def _table(gpus: list[GpuView]) -> Table:
    numbers = ("°C", "HBM °C", "Watts")
    listing = table("#", "GPU", "PCI", "Island", *numbers, "Caps", "Fans", numeric=numbers)
    listing.columns[1].min_width = len("V100-SXM2-16GB")
    listing.columns[2].no_wrap = True
    for gpu in gpus:
        values = (gpu.temperature, gpu.memory_temperature, gpu.power)
        use = f"{gpu.board} {gpu.part}" if gpu.use == "bound" else gpu.use
        row = (*map(format_whole, values), _format_caps(gpu.power_limit, gpu.clock_cap), use)
        place = (format_whole(gpu.index), gpu.name or gpu.uuid, gpu.pci, format_whole(gpu.island))
        listing.add_row(*place, *row)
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
            gpu.held_by not in (None, "guard") and f"held back by {gpu.held_reason}",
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
    """The guard or the governor may hold a GPU under its cap, but never over it."""
    wanted: float | None = getattr(gpu.limit, cap)
    actual = (gpu.clock_cap if cap == "clock" else gpu.power_limit) or None
    if gpu.guard or gpu.held_by not in (None, "user"):
        return wanted is None or (actual is not None and actual <= wanted)
    if cap == "clock":
        return actual == wanted
    return (wanted or gpu.power_limit_default) in (None, actual)  # a sender need not tell a default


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
    """Waits until the changes are in force on each GPU that answers."""
    limits = {gpu.uuid: gpu.limit for gpu in before}

    def pending(gpus: list[GpuView]) -> list[GpuView]:
        answering = (gpu for gpu in gpus if gpu.status == "ok")
        return [gpu for gpu in answering if _is_pending(gpu, limits.get(gpu.uuid, Caps()), changes)]

    gpus = settled(gpus, api.gpus, lambda each: not pending(each), governor.APPLY_S)
    if late := next(iter(pending(gpus)), None):
        cause = late.cap_error or "its sender does not apply caps"
        raise SxmError(f"the limit is stored, but not in force on {late.pci or late.uuid}: {cause}")
    return gpus


def _check_options(
    names_gpus: bool,
    has_caps: bool,
    total: int | None,
    idle_clock: int | None,
    board: str | None,
    reset: bool,
) -> None:
    governs = total is not None or idle_clock is not None
    if reset and (has_caps or governs):
        raise BadInputError("--reset goes with none of --watts, --clock, --total and --idle-clock")
    if names_gpus and (governs or board):
        raise BadInputError("--total, --idle-clock and --board are not for single GPUs; name none")
    if board and (has_caps or idle_clock is not None or (total is None and not reset)):
        raise BadInputError("--board goes only with --total or --reset")
    if idle_clock and idle_clock < LOWEST_CLOCK_CAP:
        raise BadInputError(f"--idle-clock takes {LOWEST_CLOCK_CAP} MHz or more, such as 135")


@app.command()
def limit(
    gpus: Annotated[
        list[str] | None, typer.Argument(help="UUID, PCI address or part; all SXM GPUs by default.")
    ] = None,
    watts: Annotated[int | None, typer.Option(min=1, max=2000, metavar="W")] = None,
    clock: Annotated[
        int | None, typer.Option(min=LOWEST_CLOCK_CAP, max=5000, metavar="MHZ")
    ] = None,
    total: Annotated[
        int | None,
        typer.Option(min=0, max=1_000_000, metavar="WATTS", help="A budget to share; 0 lifts it."),
    ] = None,
    board: Annotated[
        str | None, typer.Option(metavar="ID|NAME", help="With --total or --reset: its budget.")
    ] = None,
    idle_clock: Annotated[
        int | None,
        typer.Option(
            min=0, max=5000, metavar="MHZ", help="For idle GPUs, which wake 1.2 s late; 0 is off."
        ),
    ] = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Lift the caps; with no GPU named, all else too.")
    ] = False,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Cap the GPUs' power and clock, also after each reboot. With no option, show the caps."""
    named = [name for name in gpus or () if name.lower() != "all"]
    _check_options(bool(named), bool(watts or clock), total, idle_clock, board, reset)
    api = Api(url)
    found = api.gpus()
    caps = (("watts", watts), ("clock", clock))
    changes: Changes = {key: n for key, n in caps if n or (reset and not board)}
    changed = api.set_limits(named, changes) if changes else found
    governed = None
    if reset and not named and (board or "all").lower() == "all":  # each budget is lifted alone
        for budget in api.governor().budgets:
            governed = api.set_budget(None, budget.board)
    elif total is not None or (reset and not named):
        governed = api.set_budget(total or None, board)
    if idle_clock is not None or (reset and not named and not board):
        governed = api.set_idle_clock(idle_clock or None)
    found = _await_caps(api, found, changed, changes)
    if governed:
        governor.await_caps(api, governed)
        found = api.gpus()
    elif gpus and not changes:  # as in `gpu limit 200`
        typer.echo("sxmctl: nothing was changed; give --watts, --clock or --reset", err=True)
    if as_json:
        print_json(found)
        return
    listing = table("GPU", "PCI", "Limit", "In force", "Held back by")
    for gpu in found:
        wanted = _format_caps(gpu.limit.watts, gpu.limit.clock) or "none"
        in_force = _format_caps(gpu.power_limit, gpu.clock_cap) or gpu.status
        listing.add_row(gpu.name or gpu.uuid, gpu.pci, wanted, in_force, gpu.held_reason or "")
    console.print(listing if found else "stored; " * bool(changes or governed) + _NO_GPUS)
    for line in governor.lines(api, api.governor()):
        typer.echo(line)
