"""`history`."""

import shlex
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.client import Api, Json, board_path
from sxmctl.cli.output import console, print_json, table
from sxmctl.cli.past_boards import boards_with_a_past
from sxmctl.durations import is_date, parse_moment, parse_seconds
from sxmctl.errors import BadInputError
from sxmctl.history.export import CsvWriter

_CHART_POINTS = 40
_PAGE_STEPS = 240
_BARS = "▁▂▃▄▅▆▇█"
_JOULES_IN_KWH = 3.6e6


def _utc(seconds: float) -> str:
    return datetime.fromtimestamp(min(max(seconds, 0), 1e10), UTC).isoformat()


def _chart(peaks: list[float | None]) -> str:
    present = [peak for peak in peaks if peak is not None]
    if len(present) < 2:
        return ""
    low, high = min(present), max(present)
    span = max(high - low, abs(high) / 20) or 1  # or noise would fill the height
    return "".join(" " if v is None else _BARS[round(7 * (v - low) / span)] for v in peaks)


def _row(name: str, series: Json) -> list[str]:
    means, lows, highs = (
        [value for value in series[figure] if value is not None]
        for figure in ("mean", "min", "max")
    )
    if not means:
        return [name, series["unit"], "--", "--", "--", "no readings"]
    if series["unit"] == "J":
        total, used = (each / _JOULES_IN_KWH for each in (highs[-1], highs[-1] - lows[0]))
        return [name, "kWh", "", "", f"{total:.3f}", f"{used:.3f} in this time"]
    decimals = {"V": 2, "rpm": 0}.get(series["unit"], 1)
    figures = (f"{v:.{decimals}f}" for v in (min(lows), sum(means) / len(means), max(highs)))
    return [name, series["unit"], *figures, _chart(series["max"])]


def _show(name: str, past: Json) -> None:
    first = past["times"][0] if past["times"] else past["since"]
    console.print(f"{name}: {first[:19]}Z to {past['until'][:19]}Z", soft_wrap=True)
    figures = "Min", "Mean", "Max"
    rows = table("Sensor", "Unit", *figures, f"Peak of each {past['step']} s", numeric=figures)
    for sensor, series in past["sensors"].items():
        rows.add_row(*_row(sensor, series))
    console.print(rows)


def _pages(api: Api, board: Json, query: Json, whole: Json, step: int) -> Iterator[Json]:
    """At a set step, a long time takes more points than one answer may have."""
    since, until = (datetime.fromisoformat(whole[end]).timestamp() for end in ("since", "until"))
    for start in range(int(since // step * step), int(until) + 1, _PAGE_STEPS * step):
        if start < (end := min(start + _PAGE_STEPS * step, until)):
            page = {"since": _utc(start), "until": _utc(end), "step": step, "points": _PAGE_STEPS}
            yield api.call("GET", board_path(board, "history"), params=query | page)


def _parse_step(text: str) -> int:
    seconds = parse_seconds(text)
    if not 1 <= seconds <= 30 * 86400 or seconds % 1:
        raise BadInputError("--step is whole seconds, from 1s to 30d")
    return int(seconds)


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
    query: Json = {"sensor": sensors or []}
    for end, text in (("since", since), ("until", until or "0s")):
        # A date is in this machine's zone, and a duration counts from the daemon's clock.
        moment = parse_moment(text, time.time())
        query[end] = _utc(moment) if is_date(text) else text
    if step or not (as_csv or as_json):
        query["points"] = _CHART_POINTS
    seconds = _parse_step(step) if step else None
    api = Api(url)
    answers = [
        (each, api.call("GET", board_path(each, "history"), params=query))
        for each in boards_with_a_past(api, board)
    ]
    if as_json:
        print_json([{"board": each["name"], "id": each["id"]} | past for each, past in answers])
    elif as_csv:
        names = dict.fromkeys(name for _, past in answers for name in past["sensors"])
        writer = CsvWriter(sys.stdout, list(names))
        for each, past in answers:
            for page in _pages(api, each, query, past, seconds) if seconds else [past]:
                writer.add(each["name"], page)
    else:
        for each, past in answers:
            if past["times"] and len(past["times"]) < _CHART_POINTS / 2:  # stretch what there is
                closer = query | {"since": past["times"][0]}
                past = api.call("GET", board_path(each, "history"), params=closer)
            _show(each["name"], past)
