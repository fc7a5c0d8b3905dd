"""`fan calibrate` and `board scan`: jobs that the MCU runs, with progress."""

import time
from collections.abc import Iterator
from typing import Annotated, TypeVar

import typer
from rich.text import Text

from sxmctl.cli import options
from sxmctl.cli.choice import one_board
from sxmctl.cli.output import console, print_json, show_progress, table
from sxmctl.client.api import Api
from sxmctl.client.received import json_of
from sxmctl.errors import BadInputError, SxmError
from sxmctl.state.jobs import Job
from sxmctl.state.views import Calibration
from sxmctl.state.wiring import Scan

Result = TypeVar("Result")

_POLL_S = 0.2


class CancelledError(SxmError):
    """The user pressed Ctrl-C."""


def follow(api: Api, board_id: str, job: Job) -> Job:
    """Shows a job's progress, and returns it once it is done. Ctrl-C cancels it."""

    def percents() -> Iterator[int]:
        nonlocal job
        while job.state == "running":
            yield job.progress
            time.sleep(_POLL_S)
            job = api.job(board_id)

    stopped = f"{job.name} stopped, and the fans are automatic again"
    try:
        show_progress(job.name, percents())
    except KeyboardInterrupt:
        if (job := api.stop_job(board_id)).state == "cancelled":
            raise CancelledError(f"{stopped}: it was cancelled") from None
    except BadInputError:  # the board knows of no job
        raise SxmError(f"{stopped}: the controller restarted") from None
    if job.state != "done":
        raise SxmError(f"{stopped}: {job.reason or 'it was cancelled'}")
    return job


def result_of(job: Job, kind: type[Result]) -> Result:
    if not isinstance(job.result, kind):
        raise SxmError(f"another client has started a {job.name} meanwhile; try again")
    return job.result


def calibrate(
    fans: Annotated[list[str] | None, typer.Argument(help="All with a tach by default.")] = None,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Learn each fan's start, stall and top speed. The GPUs must be idle; it takes minutes."""
    api = Api(url)
    chosen = [fan for fan in fans or () if fan.lower() != "all"]
    board_id = one_board(api, board).id
    job = follow(api, board_id, api.start_job(board_id, "calibrate", fans=chosen))
    learned: dict[str, Calibration] = result_of(job, dict)
    after = api.board(board_id)
    if as_json:
        print_json([after])
        return
    headings = ("Starts at %", "Stalls at %", "Minimum %", "Top RPM")
    listing = table("Fan", *headings, numeric=headings)
    for name, fan in learned.items():
        min_duty = after.fans[name].min_duty
        numbers = (fan.start_duty, fan.stall_duty, min_duty, fan.top_speed)
        listing.add_row(name, *("never" if each is None else f"{each:g}" for each in numbers))
    console.print(listing)


def scan(
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """List what answers on each I2C bus and mux channel, beside what the board file expects."""
    api = Api(url)
    board_id = one_board(api, board).id
    job = follow(api, board_id, api.start_job(board_id, "scan"))
    found = result_of(job, Scan)
    if as_json:
        print_json(json_of(job)["result"])
        return
    listing = table("Bus", "Channel", "Address", "Answers", "In the board file", "Why not")
    for device in found.devices:
        listing.add_row(
            device.bus,
            "" if device.channel is None else str(device.channel),
            f"0x{device.address:02x}",
            Text("yes", "green") if device.answers else Text("no", "bold red"),
            f"{device.part} {device.chip}" if device.chip else Text("nothing", "yellow"),
            device.reason or "",
        )
    console.print(listing if found.devices else "the board file has no I2C bus with a chip")
    for segment in found.stuck:
        console.print(Text(f"{segment} is held low", "bold red"))
