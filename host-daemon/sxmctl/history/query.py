"""Reads samples back on a regular grid, with a bounded number of points."""

import math
import re
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from sqlite3 import Connection
from typing import NamedTuple

from pydantic import BaseModel, Field

from sxmctl.errors import BadInputError, NotFoundError
from sxmctl.history.records import BOARD_KEY, read_sensors
from sxmctl.history.samples import KEPT_S
from sxmctl.state.views import unit_of
from sxmctl.wording import unknown

MAX_POINTS = 5000
MAX_VALUES = 50_000  # points times sensors
LONGEST_S = 30 * 86400
_STEPS = [1, 2, 5, 10, 15, 30] + [60 * each for each in (1, 2, 5, 10, 20, 30)]
_STEPS += [3600 * each for each in (1, 2, 3, 6, 12, 24, 48, 96, 192, 384, 768)]


class Series(BaseModel):
    unit: str
    mean: list[float | None]
    min: list[float | None]
    max: list[float | None]


class History(BaseModel):
    since: datetime
    until: datetime
    step: int = Field(description="Seconds from one point to the next")
    times: list[datetime] = Field(description="The start of each step")
    sensors: dict[str, Series]


class Question(NamedTuple):
    sensors: list[str]
    since: float
    until: float
    points: int = MAX_POINTS
    step: int | None = None


def _choose(wanted: list[str], present: set[str]) -> list[str]:
    """Each is a sensor, a part, or a pattern with `*`."""
    chosen = {} if wanted else dict.fromkeys(sorted(present))
    for text in (each.strip().lower() for several in wanted for each in several.split(",")):
        pattern = text if "." in text or "*" in text else f"{text}.*"
        plain = re.fullmatch(r"[\w.*]{1,64}", pattern)
        found = [name for name in sorted(present) if plain and fnmatchcase(name, pattern)]
        if not found and not (plain and "*" in text):
            raise NotFoundError(unknown("sensor", text, sorted(present)))
        chosen |= dict.fromkeys(found)
    return list(chosen)


def _grid(question: Question, points: int, now: float) -> tuple[int, int]:
    """Returns the step of the answer, and that of the stored rows to make it from."""
    stored = [step for step, kept_s in KEPT_S.items() if question.since >= now - kept_s]
    for step in [question.step] if question.step else _STEPS:
        count = math.ceil(question.until / step) - question.since // step
        if count <= points and (sources := [each for each in stored if step % each == 0]):
            return step, max(sources)
    if count > points:
        raise BadInputError(f"that step gives {count:.0f} points, over {points}; ask for less time")
    raise BadInputError("seconds are kept for an hour; before that, a step is whole minutes")


def kept_span(since: float, until: float, now: float) -> tuple[float, float]:
    """Returns the part of a span of time that the history can hold."""
    if since >= until:
        raise BadInputError("`since` must be before `until`, which is now by default")
    since, until = (min(max(each, now - LONGEST_S), now) for each in (since, until))
    return since, until


def _utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def read(db: Connection, board_id: str, live: set[str], question: Question, now: float) -> History:
    """`live` are the board's sensors, some of which may never have had a value."""
    since, until = kept_span(question.since, question.until, now)
    names = read_sensors(db, board_id)
    chosen = _choose(question.sensors, live | set(names.values()))
    points = min(question.points, MAX_VALUES // max(1, len(chosen)))
    step, source = _grid(question._replace(since=since, until=until), points, now)
    keys = ", ".join(str(key) for key, name in names.items() if name in chosen)
    # A statement for each step: one for all would sort megabytes, which the allocator then keeps.
    one_step = (
        "SELECT sensor, total(total) / sum(count), min(low), max(high) FROM samples "
        f"WHERE board = {BOARD_KEY} AND step = :source AND time >= :since AND time < :end "
        f"AND sensor IN ({keys}) GROUP BY sensor"
    )
    starts = range(int(since // step * step), math.ceil(until), step) if since < until else range(0)
    gaps: list[float | None] = [None] * len(starts)
    sensors = {name: Series(unit=unit_of(name), mean=gaps, min=gaps, max=gaps) for name in chosen}
    first, end = len(starts), 0
    for index, start in enumerate(starts):
        at = {"board": board_id, "source": source, "since": start, "end": min(start + step, until)}
        for key, mean, low, high in db.execute(one_step, at):
            series, first, end = sensors[names[key]], min(first, index), index + 1
            series.mean[index] = round(mean) / 1000
            series.min[index], series.max[index] = low / 1000, high / 1000
    for series in sensors.values():
        for values in (series.mean, series.min, series.max):
            values[:] = values[first:end]
    times = [_utc(start) for start in starts[first:end]]
    return History(since=_utc(since), until=_utc(until), step=step, times=times, sensors=sensors)
