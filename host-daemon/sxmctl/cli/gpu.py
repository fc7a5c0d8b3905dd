"""`gpu list`, `feed` and `limit`."""

import json
import socket
import time
from typing import Annotated

import typer
from rich.table import Table

from sxmctl.cli import options
from sxmctl.cli.client import Api, Json, UnreachableError
from sxmctl.cli.lifetime import StopSignal, log_to_stderr
from sxmctl.cli.output import console, print_json, table
from sxmctl.errors import BadInputError, SxmError
from sxmctl.storage import SERVICE_CONFIG

app = typer.Typer(help="The GPUs as their driver sees them: readings for the fans, and caps.")

_NO_GPUS = "no GPU has been reported; the daemon needs NVIDIA's driver, or a `sxmctl gpu feed`"
_APPLY_S = 6.0
_FEED_TIMEOUT_S = 3.0


def _number(value: float | None) -> str:
    return "--" if value is None else f"{value:.0f}"


def _format_caps(gpu: Json) -> str:
    watts = gpu["power_limit"] and f"{gpu['power_limit']:g} W"
    return ", ".join(filter(None, (watts, gpu["clock_cap"] and f"{gpu['clock_cap']} MHz")))


def _table(gpus: list[Json]) -> Table:
    numbers = ("°C", "HBM °C", "Watts")
    listing = table("GPU", "PCI", *numbers, "Caps", "Fans", numeric=numbers)
    listing.columns[1].no_wrap = True
    for gpu in gpus:
        values = (gpu["temperature"], gpu["memory_temperature"], gpu["power"])
        use = f"{gpu['board']} {gpu['part']}" if gpu["use"] == "bound" else gpu["use"]
        row = (*map(_number, values), _format_caps(gpu), use)
        listing.add_row(gpu["name"] or gpu["uuid"], gpu["pci"], *row)
    return listing


def _notes(gpus: list[Json]) -> list[str]:
    notes = []
    for gpu in gpus:
        ecc = gpu["ecc_corrected"], gpu["ecc_uncorrected"]
        found = (
            gpu["status"] != "ok" and gpu["status"],
            gpu["throttle"] and f"throttled by {', '.join(gpu['throttle'])}",
            any(ecc) and "ECC errors: {} corrected, {} not".format(*ecc),
            gpu["xid"] and f"last Xid {gpu['xid']}",
            gpu["guard"] and f"caps lowered for {gpu['guard']}",
            gpu["cap_error"],
        )
        notes += [f"{gpu['pci'] or gpu['uuid']}: {each}" for each in found if each]
    return notes + sorted({f"not used: {gpu['problem']}" for gpu in gpus if gpu["problem"]})


def _lines_to_paste(gpus: list[Json], boards: list[Json]) -> list[str]:
    from sxmctl.config import default_path
    from sxmctl.gpus.messages import GpuReading

    taken = {(gpu["board"], gpu["part"]) for gpu in gpus}
    free = [
        (board["id"], part)
        for board in boards
        for part in sorted({name.partition(".")[0] for name in board["sensors"]})
        if part.startswith("gpu") and (board["name"], part) not in taken
    ]
    others = [gpu for gpu in gpus if not GpuReading(name=gpu["name"]).is_sxm]
    unbound = sorted((gpu for gpu in gpus if not gpu["part"]), key=others.__contains__)
    lines = []
    for gpu, (board_id, part) in zip(unbound, free, strict=False):
        key = "uuid" if gpu["uuid"] else "pci"
        entry = f'{key}: {json.dumps(gpu[key])}, board: "{board_id}", part: {part}'
        doubt = f"{gpu['name']}: delete this line unless it is on the board" * (gpu in others)
        comment = " ".join(filter(None, (gpu["pci"], doubt)))
        lines.append(f"  - {{{entry}}}  # {comment}".removesuffix("  # "))
    advice = (
        f"\nTo give each GPU its own fan, put this in the daemon's {default_path()}"
        f"\n(for the service, {SERVICE_CONFIG}) and restart it."
        "\nThe order of the parts is a guess: load one GPU at a time, and see which heatsink warms."
    )
    return lines and [advice, "", "version: 1", "gpus:", *lines]


@app.command("list")
def list_gpus(url: options.Url = options.DEFAULT_URL, as_json: options.Json = False) -> None:
    """List the GPUs, and print the config lines that bind them to the boards."""
    api = Api(url)
    gpus = api.call("GET", "/gpus")
    if as_json:
        print_json(gpus)
    elif not gpus:
        typer.echo(_NO_GPUS)
    else:
        console.print(_table(gpus))
        for line in _notes(gpus) + _lines_to_paste(gpus, api.call("GET", "/boards")):
            typer.echo(line)


@app.command()
def feed(url: options.Url = options.DEFAULT_URL) -> None:
    """Send this machine's GPU readings to a daemon, as from a VM, and apply its caps."""
    stop = StopSignal()
    from sxmctl.gpus.agent import Agent
    from sxmctl.gpus.messages import FeedReply, GpuReading
    from sxmctl.gpus.nvml import Nvml

    log_to_stderr()
    api = Api(url)

    def deliver(readings: list[GpuReading]) -> FeedReply:
        gpus = [each.model_dump(exclude_defaults=True) for each in readings]
        body = {"gpus": gpus, "sender": socket.gethostname()}
        return FeedReply.model_validate(
            api.call("PUT", "/feed", json=body, timeout=_FEED_TIMEOUT_S)
        )

    try:
        deliver([])  # it tells of a fresh start, and a wrong token is not worth waiting on
    except UnreachableError as error:
        typer.echo(f"sxmctl: {error}", err=True)
    typer.echo(f"Feeding {url}; Ctrl-C stops it")
    with Agent(Nvml(), deliver).running():
        stop.wait(float("inf"))


def _is_in_force(gpu: Json, key: str) -> bool:
    if key == "clock":
        return bool((gpu["clock_cap"] or None) == gpu["limit"]["clock"])
    wanted = gpu["limit"]["watts"] or gpu["power_limit_default"]
    return wanted in (None, gpu["power_limit"])  # a sender need not tell the default


def _is_pending(gpu: Json, earlier_limit: Json, changes: Json) -> bool:
    """Only for a cap that is being set or lifted: any other may be nvidia-smi's."""
    asked = (
        key
        for key, value in changes.items()
        if gpu["limit"][key] == value and (value or earlier_limit.get(key))
    )
    return not all(_is_in_force(gpu, key) for key in asked)


def _await_caps(api: Api, before: list[Json], gpus: list[Json], changes: Json) -> list[Json]:
    """Not for a GPU that is silent, or whose caps a guard has lowered."""
    limits = {gpu["uuid"]: gpu["limit"] for gpu in before}
    deadline = time.monotonic() + _APPLY_S
    while True:
        waiting = [
            gpu
            for gpu in gpus
            if gpu["status"] == "ok"
            and not gpu["guard"]
            and _is_pending(gpu, limits.get(gpu["uuid"], {}), changes)
        ]
        if not waiting:
            return gpus
        if time.monotonic() > deadline:
            cause = waiting[0]["cap_error"] or "its sender does not apply caps"
            name = waiting[0]["pci"] or waiting[0]["uuid"]
            raise SxmError(f"the limit is stored, but not in force on {name}: {cause}")
        time.sleep(0.2)
        gpus = api.call("GET", "/gpus")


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
    changes: Json = {key: n for key, n in (("watts", watts), ("clock", clock)) if n or reset}
    if reset and (watts or clock):
        raise BadInputError("--reset goes with neither --watts nor --clock")
    api = Api(url)
    found = api.call("GET", "/gpus")
    if changes:
        named = [name for name in gpus or () if name.lower() != "all"]
        stored = api.call("PUT", "/gpus/limits", json=changes | {"gpus": named})
        found = _await_caps(api, found, stored, changes)
    elif gpus:  # as in `gpu limit 200`
        typer.echo("sxmctl: nothing was changed; give --watts, --clock or --reset", err=True)
    if as_json:
        print_json(found)
        return
    listing = table("GPU", "PCI", "Limit", "In force")
    for gpu in found:
        stored = {"power_limit": gpu["limit"]["watts"], "clock_cap": gpu["limit"]["clock"]}
        row = (_format_caps(stored) or "none", _format_caps(gpu) or gpu["status"])
        listing.add_row(gpu["name"] or gpu["uuid"], gpu["pci"], *row)
    console.print(listing if found else "stored; " * bool(changes) + _NO_GPUS)
