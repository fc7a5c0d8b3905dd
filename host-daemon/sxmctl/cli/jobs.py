"""`fan calibrate`, `board scan` and `board selftest`: jobs that the MCU runs, with progress."""

import sys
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
from sxmctl.state.views import Board, Calibration
from sxmctl.state.wiring import Scan, SelfTest

Result = TypeVar("Result")

_POLL_S = 0.2
_RESULT_STYLES = {"ok": "green", "problem": "bold red", "skipped": "dim"}


def _follow(api: Api, board_id: str, job: Job) -> Job:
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
        job = api.stop_job(board_id)
    except BadInputError:  # the board knows of no job
        raise SxmError(f"{stopped}: the controller restarted") from None
    if job.state != "done":
        raise SxmError(f"{stopped}: {job.reason or 'it was cancelled'}")
    return job


def _result(job: Job, kind: type[Result]) -> Result:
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
    job = _follow(api, board_id, api.start_job(board_id, "calibrate", fans=chosen))
    learned: dict[str, Calibration] = _result(job, dict)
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
    job = _follow(api, board_id, api.start_job(board_id, "scan"))
    found = _result(job, Scan)
    if as_json:
        print_json(json_of(job)["result"])
        return
    listing = table("Bus", "Channel", "Address", "Answers", "In the board file")
    for device in found.devices:
        listing.add_row(
            device.bus,
            "" if device.channel is None else str(device.channel),
            f"0x{device.address:02x}",
            Text("yes", "green") if device.answers else Text("no", "bold red"),
            f"{device.part} {device.chip}" if device.chip else Text("nothing", "yellow"),
        )
    console.print(listing if found.devices else "the board file has no I2C bus with a chip")
    for segment in found.stuck:
        console.print(Text(f"{segment} is held low", "bold red"))


def _consents_to_a_cut(board: Board, relay: bool | None, as_json: bool) -> bool:
    """Asks a user at a terminal. A script gives its consent with the flag."""
    if not (board.power_control and board.power_control.relay):
        if relay:
            raise BadInputError(f"{board.name} has no relay: its board file has no `power: cut`")
        return False
    if relay is not None or as_json or not sys.stdin.isatty():
        return bool(relay)
    question = (
        "Also prove the relay? That cuts the GPUs' power for 6 s, and the host must then reboot."
    )
    return typer.confirm(question, err=True)


def selftest(
    force: Annotated[
        bool, typer.Option("--force", help="Slow the fans even with no GPU temperature.")
    ] = False,
    relay: Annotated[
        bool | None,
        typer.Option(
            "--relay/--no-relay",
            help="Prove the relay, which drops the GPUs until a reboot. By default it asks.",
        ),
    ] = None,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Probe each chip, spin each fan alone, and say what is miswired."""
    api = Api(url)
    chosen = one_board(api, board)
    consent = _consents_to_a_cut(chosen, relay, as_json)
    job = _follow(api, chosen.id, api.start_job(chosen.id, "selftest", force=force, relay=consent))
    found = _result(job, SelfTest)
    if as_json:
        print_json(json_of(job)["result"])
    else:
        listing = table("Check", "Result", "")
        for check in found.checks:
            result = Text(check.result, _RESULT_STYLES[check.result])
            listing.add_row(check.subject, result, check.message)
        console.print(listing)
    if problems := [each.subject for each in found.checks if each.result == "problem"]:
        raise SxmError(f"the self-test found problems with {', '.join(problems)}")
    if consent and any(each.subject == "relay" and each.result != "ok" for each in found.checks):
        raise SxmError("the relay was not proved")
