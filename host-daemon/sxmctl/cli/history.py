"""`history`."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.choice import Named, boards_with_a_past
from sxmctl.cli.output import console, format_time, print_json, table
from sxmctl.client.api import Api
from sxmctl.client.received import json_of
from sxmctl.durations import is_date, parse_moment, parse_seconds
from sxmctl.errors import BadInputError, NotFoundError
from sxmctl.history.export import CsvWriter
from sxmctl.history.query import History, Series
from sxmctl.state.energy_report import JOULES_IN_KWH
from sxmproto.catalogue import quantities

_CHART_POINTS = 40
_PAGE_STEPS = 240
_BARS = "▁▂▃▄▅▆▇█"


def _utc(seconds: float) -> str:
    return datetime.fromtimestamp(min(max(seconds, 0), 1e10), UTC).isoformat()


def _chart(peaks: list[float | None]) -> str:
    present = [peak for peak in peaks if peak is not None]
    if len(present) < 2:
        return ""
    low, high = min(present), max(present)
    span = max(high - low, abs(high) / 20) or 1  # or noise would fill the height
    return "".join(" " if v is None else _BARS[round(7 * (v - low) / span)] for v in peaks)


def _row(name: str, series: Series) -> list[str]:
    means, lows, highs = (
        [value for value in figure if value is not None]
        for figure in (series.mean, series.min, series.max)
    )
    if not means:
        return [name, series.unit, "--", "--", "--", "no readings"]
    quantity = quantities.of(name)
    if quantity is quantities.ENERGY:
        total, used = (each / JOULES_IN_KWH for each in (highs[-1], highs[-1] - lows[0]))
        return [name, "kWh", "", "", f"{total:.3f}", f"{used:.3f} in this time"]
    decimals = quantity.decimals if quantity else 1
    figures = (f"{v:.{decimals}f}" for v in (min(lows), sum(means) / len(means), max(highs)))
    return [name, series.unit, *figures, _chart(series.max)]


def _show(name: str, past: History) -> None:
    first = past.times[0] if past.times else past.since
    console.print(f"{name}: {format_time(first)} to {format_time(past.until)}", soft_wrap=True)
    figures = "Min", "Mean", "Max"
    rows = table("Sensor", "Unit", *figures, f"Peak of each {past.step} s", numeric=figures)
    for sensor, series in past.sensors.items():
        rows.add_row(*_row(sensor, series))
    console.print(rows)


def _pages(
    api: Api, board_id: str, sensors: list[str], whole: History, step: int
) -> Iterator[History]:
    """Yields the time that `whole` covers at a set step, which takes several answers if long."""
    since, until = whole.since.timestamp(), whole.until.timestamp()
    for start in range(int(since // step * step), int(until) + 1, _PAGE_STEPS * step):
        if start < (end := min(start + _PAGE_STEPS * step, until)):
            yield api.history(
                board_id, sensors, _utc(start), _utc(end), points=_PAGE_STEPS, step=step
            )


def moment_for_daemon(text: str) -> str:
    """A date is in this machine's zone, and a duration counts from the daemon's clock."""
    moment = parse_moment(text, time.time())
    return _utc(moment) if is_date(text) else text


def _parse_step(text: str) -> int:
    seconds = parse_seconds(text)
    if not 1 <= seconds <= 30 * 86400 or seconds % 1:
        raise BadInputError("--step is whole seconds, from 1s to 30d")
    return int(seconds)


def _answers(boards: Sequence[Named], ask: Callable[[str], History]) -> list[tuple[Named, History]]:
    """Leaves out the boards that lack the sensors, unless all do."""
    answers, refusals = [], []
    for board in boards:
        try:
            answers.append((board, ask(board.id)))
        except BadInputError as error:
            if error.code != NotFoundError.code:
                raise
            refusals.append(error)
    if refusals and not answers:
        raise refusals[0]
    return [each for each in answers if each[1].sensors] or answers


def history(
    sensors: Annotated[
        list[str] | None,
        typer.Argument(metavar="SENSOR...", help="As gpu0.power, gpu0 or '*.power'; else all."),
    ] = None,
    since: Annotated[str, typer.Option(help="As 10m or 30d ago, or a date and time.")] = "1h",
    until: Annotated[str | None, typer.Option(help="The same; now by default.")] = None,
    step: Annotated[str | None, typer.Option(help="With --csv: a row each 1s, 1m, ...")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Show the past of sensors, with their peaks."""
    if as_csv and as_json:
        raise BadInputError("choose one of --csv and --json")
    if step and not as_csv:
        raise BadInputError("--step goes with --csv")
    for word in sensors or ():
        if word.lower().endswith((".csv", ".json")):
            form = word.rpartition(".")[2].lower()
            raise BadInputError(
                f"{word!r} is not a sensor; to save a file, write --{form} > {shlex.quote(word)}"
            )
    sensors = sensors or []
    since, until = moment_for_daemon(since), moment_for_daemon(until or "0s")
    points = _CHART_POINTS if step or not (as_csv or as_json) else None
    seconds = _parse_step(step) if step else None
    api = Api(url)
    answers = _answers(
        boards_with_a_past(api, board),
        lambda board_id: api.history(board_id, sensors, since, until, points=points),
    )
    if as_json:
        print_json([{"board": each.name, "id": each.id} | json_of(past) for each, past in answers])
    elif as_csv:
        names = dict.fromkeys(name for _, past in answers for name in past.sensors)
        writer = CsvWriter(sys.stdout, list(names))
        for each, past in answers:
            for page in _pages(api, each.id, sensors, past, seconds) if seconds else [past]:
                writer.add(each.name, json_of(page))
    else:
        for each, past in answers:
            if past.times and len(past.times) < _CHART_POINTS / 2:  # stretch what there is
                first = past.times[0].isoformat()
                past = api.history(each.id, sensors, first, until, points=points)
            _show(each.name, past)
