"""`fan calibrate`, `board scan` and `board selftest`: jobs that the MCU runs, with progress."""

import time
from collections.abc import Iterator
from typing import Annotated

import typer
from rich.text import Text

from sxmctl.cli import options
from sxmctl.cli.client import Api, Json, board_path
from sxmctl.cli.output import console, print_json, show_progress, table
from sxmctl.errors import BadInputError, SxmError

_POLL_S = 0.2
_RESULT_STYLES = {"ok": "green", "problem": "bold red", "skipped": "dim"}


def _run(api: Api, board: Json, request: Json) -> Json:
    path, name = board_path(board, "job"), request["name"]
    job: Json = api.call("POST", path, json=request)

    def percents() -> Iterator[int]:
        while job["state"] == "running":
            yield job["progress"]
            time.sleep(_POLL_S)
            job.update(api.call("GET", path))

    try:
        show_progress(name, percents())
    except KeyboardInterrupt:
        job.update(api.call("DELETE", path))
    except BadInputError:  # the board knows of no job
        job.update(state="failed", reason="the controller restarted")
    if job["state"] != "done":
        reason = job["reason"] or "it was cancelled"
        raise SxmError(f"{name} stopped, and the fans are automatic again: {reason}")
    result: Json = job["result"]
    return result


def calibrate(
    fans: Annotated[list[str] | None, typer.Argument(help="All with a tach by default.")] = None,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Learn each fan's start, stall and top speed. The GPUs must be idle; it takes minutes."""
    api = Api(url)
    chosen = [fan for fan in fans or () if fan.lower() != "all"]
    before = api.one_board(board)
    learned = _run(api, before, {"name": "calibrate", "fans": chosen})
    after = api.call("GET", board_path(before))
    if as_json:
        print_json([after])
        return
    headings = ("Starts at %", "Stalls at %", "Minimum %", "Top RPM")
    listing = table("Fan", *headings, numeric=headings)
    for name, fan in learned.items():
        least = after["fans"][name]["min_duty"]
        numbers = (fan["start_duty"], fan["stall_duty"], least, fan["top_speed"])
        listing.add_row(name, *("never" if each is None else f"{each:g}" for each in numbers))
    console.print(listing)


def scan(
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """List what answers on each I2C bus and mux channel, beside what the board file expects."""
    api = Api(url)
    found = _run(api, api.one_board(board), {"name": "scan"})
    if as_json:
        print_json(found)
        return
    listing = table("Bus", "Channel", "Address", "Answers", "In the board file")
    for device in found["devices"]:
        listing.add_row(
            device["bus"],
            "" if device["channel"] is None else str(device["channel"]),
            f"0x{device['address']:02x}",
            Text("yes", "green") if device["answers"] else Text("no", "bold red"),
            f"{device['part']} {device['chip']}" if device["chip"] else Text("nothing", "yellow"),
        )
    console.print(listing if found["devices"] else "the board file has no I2C bus with a chip")
    for segment in found["stuck"]:
        console.print(Text(f"{segment} is held low", "bold red"))


def selftest(
    force: Annotated[
        bool, typer.Option("--force", help="Slow the fans even with no GPU temperature.")
    ] = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Probe each chip, spin each fan alone, and say what is miswired."""
    api = Api(url)
    found = _run(api, api.one_board(board), {"name": "selftest", "force": force})
    if as_json:
        print_json(found)
    else:
        listing = table("Check", "Result", "")
        for check in found["checks"]:
            result = Text(check["result"], _RESULT_STYLES[check["result"]])
            listing.add_row(check["subject"], result, check["message"])
        console.print(listing)
    if problems := [each["subject"] for each in found["checks"] if each["result"] == "problem"]:
        raise SxmError(f"the self-test found problems with {', '.join(problems)}")
