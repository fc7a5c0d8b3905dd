"""`board selftest`, with or without `--bring-up`."""

import sys
import time
from collections.abc import Iterator
from typing import Annotated

import typer
from rich.text import Text

from sxmctl.cli import options
from sxmctl.cli.choice import is_all
from sxmctl.cli.jobs import CancelledError, follow, result_of
from sxmctl.cli.output import console, format_time, print_json, table
from sxmctl.cli.power import has_relay, settled
from sxmctl.cli.targets import Targets
from sxmctl.client.api import Api
from sxmctl.client.received import json_of
from sxmctl.errors import BadInputError, SxmError
from sxmctl.state.jobs import Job
from sxmctl.state.selftest.record import Record
from sxmctl.state.views import Board
from sxmproto.messages import BRING_UP_LEASE_MS

_POLL_S = 0.1
_RESULT_STYLES = {"ok": "green", "problem": "bold red", "skipped": "yellow"}
_BY_ITSELF = f"the board turns its power off by itself within {BRING_UP_LEASE_MS // 1000 + 2} s"


def _can_ask(as_json: bool) -> bool:
    return not as_json and sys.stdin.isatty()


def _consents_to_the_relay(board: Board, relay: bool | None, as_json: bool) -> bool:
    """Asks a user at a terminal. A script gives its consent with the flag."""
    if not has_relay(board):
        return False
    if relay is not None or not _can_ask(as_json):
        return bool(relay)
    cost = "That cuts the GPUs' power for 6 s, and the host must then reboot."
    return typer.confirm(f"Also prove the relay of {board.name}? {cost}", err=True)


def _consents_to_power_off(board: Board, yes: bool, as_json: bool) -> bool:
    control = board.power_control
    if yes or not (control and control.may_be_live) or control.relay or not _can_ask(as_json):
        return yes
    question = f"Cut the power of {board.name}, and leave it off? A running host must then reboot."
    return typer.confirm(question, abort=True, err=True)


def _walk(api: Api, board: Board, job: Job) -> Job:
    """Each request keeps the bring-up alive, so that the power goes off if this process dies."""
    shown = None
    while job.state == "running":
        if job.step and job.step != shown:
            typer.echo(f"{board.name}: {(shown := job.step)}", err=True)
        time.sleep(_POLL_S)
        job = api.continue_bring_up(board.id)
    return job


def _stop(api: Api, board: Board) -> Job:
    job = api.stop_job(board.id)
    while job.state == "running":
        time.sleep(_POLL_S)
        job = api.job(board.id)
    return job


def _bring_up(api: Api, board: Board, power_off: bool, force: bool) -> Job:
    job = api.start_bring_up(board.id, power_off=power_off, force=force)
    try:
        try:
            return _walk(api, board, job)
        except KeyboardInterrupt:
            return _stop(api, board)
    except SxmError as error:
        raise SxmError(f"the bring-up stopped, and {_BY_ITSELF}: {error}") from None


def _subjects(record: Record, result: str) -> str:
    return ", ".join(dict.fromkeys(c.subject for c in record.checks if c.result == result))


def _summary(record: Record) -> Iterator[str]:
    counts = record.counts
    yield f"{record.name}: {record.verdict.upper()}: {counts.ok} ok"
    if counts.problem:
        yield f"{counts.problem} failed ({_subjects(record, 'problem')})"
    if counts.skipped:
        names = "" if counts.problem else f" ({_subjects(record, 'skipped')})"
        yield f"{counts.skipped} skipped, and so not proved{names}"


def _show(record: Record, note: str) -> None:
    firmware = f"firmware {record.firmware.version}"
    console.print(f"{record.name} ({record.id}), {firmware}, {format_time(record.time)}")
    listing, last_step = table(*["Step"] * record.bring_up, "Check", "Result", ""), None
    for check in record.checks:
        step = [(check.step or "") * (check.step != last_step)] * record.bring_up
        result = Text(check.result, _RESULT_STYLES[check.result])
        listing.add_row(*step, check.subject, result, check.message)
        last_step = check.step
    console.print(listing)
    typer.echo("; ".join(filter(None, [*_summary(record), note])))


def _power_now(api: Api, board: Board) -> str:
    try:
        after = settled(api, board.id)
    except SxmError:
        return "the state of its power is unknown"
    is_off = after.connected and after.power == "off"
    return "the power is off" if is_off else f"THE POWER IS NOT OFF ({after.power})"


def selftest(
    bring_up: Annotated[
        bool,
        typer.Option(
            "--bring-up", help="Walk the power sequence step by step. It ends with it off."
        ),
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Slow the fans even with no GPU temperature. "
            "With --bring-up: cut the power even under a running host.",
        ),
    ] = False,
    relay: Annotated[
        bool | None,
        typer.Option(
            "--relay/--no-relay",
            help="Prove the relay, which drops the GPUs until a reboot. By default it asks.",
        ),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="With --bring-up: turn off a board that is on, unasked.")
    ] = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Check the chips, fans, rails, links, watts and faults, and say what is wrong."""
    if bring_up and relay:
        raise BadInputError("--bring-up is for a board with a power sequence, and --relay is not")
    api, jobs = Api(url), []

    def test(each: Board) -> None:
        consent = not bring_up and _consents_to_the_relay(each, relay, as_json)
        if bring_up:
            job = _bring_up(api, each, _consents_to_power_off(each, yes, as_json), force)
        else:
            job = follow(
                api, each.id, api.start_job(each.id, "selftest", force=force, relay=consent)
            )
        record = result_of(job, Record)
        jobs.append(job)
        if not as_json:
            _show(record, _power_now(api, each) if bring_up else "")
        if job.state == "cancelled":
            raise CancelledError("the bring-up was cancelled")
        if not record.ok:
            raise SxmError(f"the self-test found problems with {_subjects(record, 'problem')}")
        if consent and "relay" not in (c.subject for c in record.checks if c.result == "ok"):
            raise SxmError("the relay was not proved")

    with Targets(api, board) as targets:
        if relay and not any(map(has_relay, targets.boards)):
            name = targets.boards[0].name
            raise BadInputError(f"{name} has no relay: its board file has no `power: cut`")
        cancelled = False

        def test_unless_cancelled(each: Board) -> None:
            nonlocal cancelled
            if cancelled:
                raise SxmError("not tested")
            try:
                test(each)
            except CancelledError:
                cancelled = True
                raise

        try:
            targets.each(test_unless_cancelled)
        finally:
            results = [json_of(job)["result"] for job in jobs]
            if as_json and (results or is_all(board)):
                print_json(results if is_all(board) else results[0])
