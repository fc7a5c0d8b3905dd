"""`power on`, `off`, `cycle`, `clear` and `policy`. Each waits until the board has finished."""

import enum
import time
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.board_view import format_power_control
from sxmctl.cli.client import Api, Json, board_path
from sxmctl.cli.output import report
from sxmctl.cli.targets import Targets
from sxmctl.errors import SxmError

app = typer.Typer(help="Switch the board's power.")

_POLL_S = 0.1
_QUIET_POLLS = 8  # a fuse that is still blown takes a moment to show

Force = Annotated[bool, typer.Option("--force", help="Even under a running host.")]


class Policy(enum.StrEnum):
    ON = "on"
    OFF = "off"
    FOLLOW_HOST = "follow-host"


def settled(api: Api, board: Json) -> Json:
    quiet = 0
    while quiet < _QUIET_POLLS:
        time.sleep(_POLL_S)
        board = api.call("GET", board_path(board))
        quiet = 0 if (board["power_control"] or {}).get("busy") else quiet + 1
    return board


def _is_host_up(board: Json) -> bool:
    return bool((board.get("power_control") or {}).get("host_up"))


def _outcome(before: Json, after: Json) -> str:
    control = after["power_control"]
    if control is None:
        return f"power is {after['power']}"
    state = {"starting": "partly on", "fault": "held by a fault"}.get(
        after["power"], after["power"]
    )
    line = f"power is {state} ({format_power_control(control)})"
    changed = control["steps"] != (before.get("power_control") or {}).get("steps")
    lost_devices = changed or before["power"] == "stopping"
    if lost_devices and control["host_up"] is not False and after["power"] != "starting":
        line += "; a running host must reboot to see its GPUs again"
    return line


def _send(api: Api, targets: Targets, method: str, body: Json, *path: str) -> list[Json]:
    """Returns each board that took the request, as it then is."""
    return targets.each(lambda each: api.call(method, board_path(each, "power", *path), json=body))


def _finish(
    api: Api, targets: Targets, started: list[Json], as_json: bool, *wanted: str, cut: bool = False
) -> None:
    """`wanted` are the states that count as done. With `cut`, the GPUs lost power on the way."""
    before = {board["id"]: board for board in (started if cut else targets.boards)}
    ended = targets.each(lambda board: settled(api, board), started)
    report([(board, _outcome(before[board["id"]], board)) for board in ended], as_json)
    for board in ended:
        if wanted and board["power"] not in wanted:
            faults = sorted(board["faults"], key=lambda f: (not f["latched"], f["severity"]))
            cause = faults[0]["message"] if faults else "`sxmctl status` shows why"
            targets.fail(SxmError(f"{board['name']} is not {wanted[0]}: {cause}"))


def _confirm_cut(boards: list[Json], yes: bool) -> None:
    live = [board["name"] for board in boards if board["power"] not in ("off", "unmanaged")]
    if live and not yes:
        question = f"Cut the power of {', '.join(live)}? A running host must then reboot."
        typer.confirm(question, abort=True, err=True)


@app.command()
def on(
    until: Annotated[str | None, typer.Option(metavar="STEP", help="Stop after this step.")] = None,
    only: Annotated[str | None, typer.Option(metavar="GPU", help="Skip the other GPUs.")] = None,
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Run the power sequence. What is already on stays on."""
    api = Api(url)
    with Targets(api, board) as targets:
        started = _send(api, targets, "POST", {"action": "on", "until": until, "only": only})
        _finish(api, targets, started, as_json, "on", "starting")


@app.command()
def off(
    force: Force = False,
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Run the sequence in reverse. The board stays off until `power on`, or a loss of standby."""
    api = Api(url)
    with Targets(api, board) as targets:
        _confirm_cut(targets.boards, yes)
        started = _send(api, targets, "POST", {"action": "off", "force": force})
        _finish(api, targets, started, as_json, "off")


@app.command()
def cycle(
    force: Force = False,
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Turn off, wait three seconds, and turn on."""
    api = Api(url)
    with Targets(api, board) as targets:
        _confirm_cut(targets.boards, yes)
        started = _send(api, targets, "POST", {"action": "cycle", "force": force})
        _finish(api, targets, started, as_json, "on", "starting", cut=True)


@app.command()
def clear(
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Clear latched faults. What they cut comes back on, unless you have turned it off."""
    api = Api(url)
    with Targets(api, board) as targets:
        started = _send(api, targets, "POST", {"action": "clear"})
        _finish(api, targets, started, as_json, "on", "off", "starting", "unmanaged")


@app.command()
def policy(
    name: Annotated[
        Policy | None, typer.Argument(case_sensitive=False, help="None shows it.")
    ] = None,
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Set when the board powers up: with its standby power, with the host, or only when asked."""
    api = Api(url)
    if name is None:
        boards = api.boards(board, all_by_default=True)
        report([(each, _outcome(each, each)) for each in boards], as_json)
        return
    with Targets(api, board) as targets:
        if name == Policy.FOLLOW_HOST:
            _confirm_cut([each for each in targets.boards if not _is_host_up(each)], yes)
        _finish(api, targets, _send(api, targets, "PUT", {"policy": name}, "policy"), as_json)
