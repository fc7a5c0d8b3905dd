"""`fan show`, `curve`, `target`, `set`, `auto` and `limit`."""

import itertools
import re
from collections.abc import Callable
from typing import Annotated, Literal

import typer

from sxmctl import curves
from sxmctl.cli import governor, jobs, options
from sxmctl.cli.board_view import draw, format_control
from sxmctl.cli.choice import chosen_boards, is_all
from sxmctl.cli.output import console, print_json
from sxmctl.cli.targets import Change, Targets, report
from sxmctl.client.api import Api
from sxmctl.durations import parse_seconds
from sxmctl.errors import BadInputError, SxmError
from sxmctl.levels import MIN_DUTY
from sxmctl.selection import pick_board
from sxmctl.state.views import Board
from sxmctl.wording import unknown
from sxmproto import curve, messages

app = typer.Typer(help="Show and control the fans.")
app.command()(jobs.calibrate)


def parse_points(words: list[str]) -> list[list[float]]:
    if "reset" in words:
        raise BadInputError("'reset' is not a point; use --reset")
    return curves.parse_curve(" ".join(words))


def _warn_if_low(points: list[list[float]], boards: list[Board], zone: str) -> None:
    zones = [board.zones[name] for board in boards for name in _chosen(board, "zone", zone)]
    found = {curves.low_curve_warning(points, each.follows_coolant) for each in zones}
    if warnings := sorted(filter(None, found)):
        advice = "`sxmctl fan curve ZONE --reset` goes back to the board file's"
        typer.echo(f"sxmctl: warning: {'; '.join(warnings)}\n{advice}", err=True)


def parse_percent(text: str) -> float:
    match = re.fullmatch(f"{curves.NUMBER}%?", text)
    if not match or float(match[1]) > 100:
        raise BadInputError(f"{text!r} is not a duty from 0 to 100")
    return float(match[1])


def parse_target(text: str) -> float:
    match = re.fullmatch(f"{curves.NUMBER} ?(?:°?c)?", text, re.IGNORECASE)
    lowest, highest = curve.LOWEST_TARGET // 1000, curve.HIGHEST_TARGET // 1000
    if not match or not lowest <= float(match[1]) <= highest:
        raise BadInputError(f"{text!r} is not a temperature from {lowest} to {highest} °C")
    return float(match[1])


def parse_duration(text: str) -> float:
    seconds = parse_seconds(text)
    if not 0.1 <= seconds <= messages.MAX_OVERRIDE_SECONDS:
        raise BadInputError("an override lasts from 0.1s to 24h; for longer, change the curve")
    return seconds


def _chosen(board: Board, what: Literal["zone", "fan"], name: str) -> list[str]:
    existing = list(board.zones if what == "zone" else board.fans)
    if name.lower() == "all":
        return [each for each in existing if what == "zone" or board.fans[each].has_pwm]
    if name.lower() not in existing:
        raise BadInputError(f"{board.name}: {unknown(what, name, existing)}")
    return [name.lower()]


def _change(
    targets: Targets,
    what: Literal["zone", "fan"],
    name: str,
    change: Callable[[str, str], Change],
    as_json: bool,
) -> None:
    """Calls `change` with each board's id and each named zone or fan, once all are found."""
    chosen = {board.id: _chosen(board, what, name) for board in targets.boards}
    results = targets.each(lambda board: [change(board.id, each) for each in chosen[board.id]])
    report(list(itertools.chain(*results)), as_json)


def _following(board: Board, zone: str) -> Change:
    return board, f"zone {zone} follows the {format_control(board.zones[zone])}"


def _curves(board: Board, zone: str) -> list[Change]:
    if not board.connected and not board.zones:
        return [(board, "not connected")]
    return [_following(board, each) for each in _chosen(board, "zone", zone)]


@app.command()
def show(
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Show each fan's duty, speed and curve."""
    boards = chosen_boards(Api(url), board, all_by_default=True)
    if as_json:
        print_json(boards)
    else:
        console.print(draw(boards, fans_only=True))


@app.command("curve")
def set_curve(
    zone: Annotated[str, typer.Argument(help="A zone, or all.")],
    points: Annotated[
        list[str] | None, typer.Argument(help="°C:duty, as 40:25 70:60 80:100. None shows it.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Use the board file's again.")] = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Set a zone's curve. The MCU stores it."""
    if points and reset:
        raise BadInputError("give points or --reset, not both")
    wanted = parse_points(points) if points else None
    api = Api(url)
    if not wanted and not reset:
        boards = chosen_boards(api, board, all_by_default=True)
        report([line for each in boards for line in _curves(each, zone)], as_json)
        return

    def store(board_id: str, name: str) -> Change:
        after = api.set_curve(board_id, name, wanted) if wanted else api.reset_curve(board_id, name)
        return _following(after, name)

    with Targets(api, board) as targets:
        _change(targets, "zone", zone, store, as_json)
        if wanted:
            _warn_if_low(wanted, targets.boards, zone)


@app.command("target")
def set_target(
    zone: Annotated[str, typer.Argument(help="A zone, or all.")],
    celsius: Annotated[str, typer.Argument(help="40 to 78. `fan curve --reset` ends it.")],
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Hold a zone at a temperature with a PID, in place of its curve. The MCU stores it."""
    target = parse_target(celsius)
    api = Api(url)

    def store(board_id: str, name: str) -> Change:
        return _following(api.set_target(board_id, name, target), name)

    with Targets(api, board) as targets:
        _change(targets, "zone", zone, store, as_json)


@app.command("set")
def set_duty(
    fan: Annotated[str, typer.Argument(help="A fan, or all.")],
    percent: Annotated[str, typer.Argument(help="Duty, 0 to 100.")],
    duration: Annotated[str, typer.Option("--for", help="Up to 24h.")] = "10m",
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Hold a fan at a duty for a time. A failsafe still wins."""
    duty, seconds = parse_percent(percent), parse_duration(duration)
    api = Api(url)

    def hold(board_id: str, name: str) -> Change:
        after = api.set_override(board_id, name, duty, seconds)
        mates = after.fans[name].shares_pwm_with
        wire = {name, *mates}
        line = f"{name} is held at {duty:g}% for {duration}"
        line += f", with {' and '.join(mates)} on its PWM wire" if mates else ""
        if any(zone.failsafe and wire.intersection(zone.fans) for zone in after.zones.values()):
            line += ", but runs at 100% while its zone is in failsafe"
        elif duty < (min_duty := max(after.fans[each].min_duty or 0 for each in wire)):
            line += f", but runs at its minimum of {min_duty:g}%"
        return after, line

    with Targets(api, board) as targets:
        _change(targets, "fan", fan, hold, as_json)


@app.command()
def auto(
    fan: Annotated[str, typer.Argument(help="A fan, or all.")] = "all",
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """End overrides, so that the fans follow their curves."""
    api = Api(url)

    def release(board_id: str, name: str) -> Change:
        after = api.end_override(board_id, name)
        state = "follows its curve" if after.fans[name].has_pwm else "has only a tach"
        return after, f"{name} {state}"

    with Targets(api, board) as targets:
        _change(targets, "fan", fan, release, as_json)


@app.command()
def limit(
    percent: Annotated[
        str | None, typer.Argument(help=f"Duty, {MIN_DUTY} to 100. None shows the limit.")
    ] = None,
    between: Annotated[
        str | None, typer.Option(metavar="22:00-07:00", help="In the daemon's local time.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Lift the limit.")] = False,
    board: Annotated[
        str | None, typer.Option(metavar="ID|NAME|all", help="By default, every board.")
    ] = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Keep the fans under a duty, and slow the GPUs to suit. A failsafe still wins."""
    if reset and (percent or between):
        raise BadInputError("--reset goes with neither a duty nor --between")
    if between is not None and percent is None:
        raise BadInputError("give the duty too, as in `sxmctl fan limit 45 --between 22:00-07:00`")
    duty = None if percent is None else parse_percent(percent)
    if duty is not None and duty < MIN_DUTY:
        raise BadInputError(f"a fan limit goes from {MIN_DUTY} to 100 percent")
    api = Api(url)
    view = api.set_fan_limit(duty, between, board) if duty or reset else api.governor()
    view = governor.await_fan_limits(api, view) if duty else view
    names = {each.id: each.name for each in api.boards()}
    if as_json:
        print_json(view)
    else:
        typer.echo(governor.fan_limit_lines(view, names))
    for unmet in governor.unmet_fan_limits(view) if duty else ():
        if not board or is_all(board) or unmet.board == pick_board(names, board, "--board"):
            cause = unmet.problem or "the board has not taken it; `sxmctl flash` updates it"
            raise SxmError(f"the limit is stored, but not in force: {cause}")
