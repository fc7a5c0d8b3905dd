"""`setup`: follows the daemon's experiments, asks its questions, and shows what it will store."""

import contextlib
import time
from collections.abc import Callable, Iterator

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from sxmctl.cli import options
from sxmctl.cli.choice import why_no_board
from sxmctl.cli.output import console, format_whole, print_json, table
from sxmctl.client.api import Api
from sxmctl.client.transport import UnreachableError
from sxmctl.errors import BoardAwayError, SxmError
from sxmctl.setup.messages import NO, YES, FoundBoard, Question, Result, Setup

_POLL_S = 0.25
_UNCHANGED = "nothing was changed"
_INTRODUCTION = """\
This finds the fans, the thermistors and the GPUs, and which fan cools which GPU.
For up to 10 minutes the fans will speed up and slow down, and each stops for some seconds.
  - Keep every GPU idle, with its driver or its `sxmctl gpu feed` running.
  - A pump must be in the board file already (see the profile `water`), or it is taken for a fan.
Nothing is stored until you have seen the result, and Ctrl-C stops it at any time."""


def _say(text: str) -> None:
    typer.echo(text, err=True)


def _time_left(seconds: int) -> str:
    return f"{-(-seconds // 60)} min left" if seconds > 60 else "under a minute left"


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[Setup], None]]:
    """A bar on a terminal, and elsewhere a line for each step and each fifth of the time."""
    stderr, shown = Console(stderr=True), set()
    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[left]}")
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task("", left="")

        def show(status: Setup) -> None:
            left = _time_left(status.seconds_left)
            bar.update(task, description=status.step, completed=status.progress, left=left)
            if (
                not stderr.is_terminal
                and (key := (status.step, status.progress // 20)) not in shown
            ):
                shown.add(key)
                _say(f"{status.step}: {status.progress}%, {left}")

        yield show


def _follow(api: Api) -> Setup:
    status = api.start_setup()
    with _progress() as show:
        while status.state == "running":
            if status.seconds:
                show(status)
            time.sleep(_POLL_S)
            status = api.setup()
    if status.state != "ready":
        raise SxmError(f"setup stopped, and {_UNCHANGED}: {status.reason or 'it was cancelled'}")
    return status


def _ask(question: Question) -> str:
    _say("")
    if question.choices == [YES, NO]:
        return YES if typer.confirm(question.text, question.default == YES, err=True) else NO
    while True:
        prompt = f"{question.text} ({'/'.join(question.choices)})"
        answer = str(typer.prompt(prompt, question.default, err=True)).strip().lower()
        if answer in question.choices:
            return answer


def _result(status: Setup) -> Result:
    if status.result is None:
        raise SxmError("another client has started or cancelled a setup meanwhile")
    return status.result


def _interview(api: Api, status: Setup, answers: dict[str, str]) -> Setup:
    """Asks one question at a time, since an answer can bring up another, or end it all."""
    while question := next((q for q in _result(status).questions if q.id not in answers), None):
        answers[question.id] = _ask(question)
        status = api.preview_setup(answers)
        if _result(status).obstacle:
            break
    return status


def _show_board(board: FoundBoard, out: Console) -> None:
    gpus = table("GPU", "PCI", "UUID", "Cooled by")
    for gpu in board.gpus:
        uuid = f"{gpu.uuid[:12]}..{gpu.uuid[-4:]}" if gpu.uuid else "unbound" * (not gpu.pci)
        uuid += " (your config)" * (gpu.bound_by == "config")
        gpus.add_row(gpu.part, gpu.pci, uuid, ", ".join(gpu.fans))
    numbers = ("Top RPM", "Stalls at %", "Starts at %")
    fans = table("Fan", "PWM", "Sense", "Tach", *numbers, numeric=numbers)
    for fan in board.fans:
        sense = {True: "inverted", False: "direct", None: ""}[fan.inverted]
        learned = map(format_whole, (fan.top_speed, fan.stall_duty, fan.start_duty))
        fans.add_row(fan.name, fan.pwm or "--", sense, fan.tach or "--", *learned)
    thermistors = ", ".join(f"{part} on {pin}" for pin, part in board.thermistors.items())
    out.print(f"\n{board.name}", "", gpus, "", fans, "", sep="\n")
    out.print(f"Thermistors: {thermistors or 'none'}" + "\nRelay: yes" * board.relay)


def _show(result: Result, out: Console) -> None:
    for board in result.boards:
        _show_board(board, out)
    for note in result.notes:
        out.print(f"Note: {note}")


def _run(api: Api, yes: bool, out: Console) -> Setup:
    status, answers = _follow(api), dict[str, str]()
    result = _result(status if yes else _interview(api, status, answers))
    if result.obstacle:
        raise SxmError(f"{_UNCHANGED}: {result.obstacle}")
    _show(result, out)
    if not yes:
        typer.confirm("\nStore this, and bind the GPUs?", default=True, abort=True, err=True)
    try:
        stored = api.store_setup(answers)
    except KeyboardInterrupt:
        raise SxmError("the daemon goes on storing it; see `sxmctl status`") from None
    for note in _result(stored).notes[len(result.notes) :]:
        out.print(f"Note: {note}")
    return stored


def setup(
    yes: options.Yes = False,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Find what is wired and which fan cools which GPU, store the board file, and bind the GPUs."""
    api = Api(url)
    try:
        if not (boards := api.boards()):
            raise BoardAwayError(why_no_board(api))
    except UnreachableError as error:
        raise SxmError(f"{error}\nsetup needs it: leave `sxmctl serve` running meanwhile") from None
    _say(_INTRODUCTION)
    for board in (each for each in boards if each.connected and not each.profile):
        _say(f"{board.name} has no board file, so it is taken for a Pico wired as `retrofit`.")
    if not yes:
        typer.confirm("Start?", default=True, abort=True, err=True)
    try:
        stored = _run(
            api, yes, Console(stderr=True, markup=False, highlight=False) if as_json else console
        )
    except (KeyboardInterrupt, typer.Abort):
        with contextlib.suppress(SxmError):
            api.cancel_setup()
        raise SxmError(f"setup was cancelled, and {_UNCHANGED}") from None
    if as_json:
        print_json(stored)
        return
    typer.echo("\nStored, and in use. `sxmctl status` shows the fans at work.")
    if any(board.relay for board in _result(stored).boards):
        typer.echo("`sxmctl board selftest --relay` proves that the relay cuts the power.")
