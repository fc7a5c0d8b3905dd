"""`power on`, `off`, `cycle`, `clear` and `policy`. Each waits until the board has finished."""

import enum
import time
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.board_view import spell_power_control
from sxmctl.cli.client import Api, Json, board_path
from sxmctl.cli.output import report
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
    line = f"power is {state} ({spell_power_control(control)})"
    changed = control["steps"] != (before.get("power_control") or {}).get("steps")
    lost_devices = changed or before["power"] == "stopping"
    if lost_devices and control["host_up"] is not False and after["power"] != "starting":
        line += "; a running host must reboot to see its GPUs again"
    return line


def _finish(api: Api, started: list[tuple[Json, Json]], as_json: bool, *wanted: str) -> None:
    """`started` has each board before and after the request."""
    ended = [(before, settled(api, after)) for before, after in started]
    report([(after, _outcome(before, after)) for before, after in ended], as_json)
    for _, board in ended:
        if wanted and board["power"] not in wanted:
            faults = sorted(board["faults"], key=lambda f: (not f["latched"], f["severity"]))
            cause = faults[0]["message"] if faults else "`sxmctl status` shows why"
            raise SxmError(f"{board['name']} is not {wanted[0]}: {cause}")


def _act(api: Api, boards: list[Json], body: Json) -> list[tuple[Json, Json]]:
    return [(each, api.call("POST", board_path(each, "power"), json=body)) for each in boards]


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
    started = _act(api, api.boards(board), {"action": "on", "until": until, "only": only})
    _finish(api, started, as_json, "on", "starting")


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
    boards = api.boards(board)
    _confirm_cut(boards, yes)
    _finish(api, _act(api, boards, {"action": "off", "force": force}), as_json, "off")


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
    boards = api.boards(board)
    _confirm_cut(boards, yes)
    started = _act(api, boards, {"action": "cycle", "force": force})
    _finish(api, [(after, after) for _, after in started], as_json, "on", "starting")


@app.command()
def clear(
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Clear latched faults. What they cut comes back on, unless you have turned it off."""
    api = Api(url)
    started = _act(api, api.boards(board), {"action": "clear"})
    _finish(api, started, as_json, "on", "off", "starting", "unmanaged")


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
    boards = api.boards(board, all_by_default=name is None)
    if name is None:
        report([(each, _outcome(each, each)) for each in boards], as_json)
        return
    if name == Policy.FOLLOW_HOST:
        _confirm_cut([each for each in boards if not _is_host_up(each)], yes)
    path, body = ("power", "policy"), {"policy": name}
    _finish(api, [(b, api.call("PUT", board_path(b, *path), json=body)) for b in boards], as_json)
