"""Reads how much energy each GPU, and each supply at the wall, has used in a span of time."""

import math
from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from sxmctl.history.query import kept_span
from sxmctl.history.records import BOARD_KEY, read_boards, read_sensors
from sxmctl.history.samples import KEPT_S
from sxmproto.catalogue.quantities import ENERGY, INPUT_POWER, INPUT_VOLTAGE

_SECOND, _MINUTE, _HOUR = 1, 60, 3600
_ROWS = (
    "SELECT sensor, time, total * 1.0 / count, low, high FROM samples "
    f"WHERE board = {BOARD_KEY} AND step = :step AND time >= :since AND time < :until "
    "AND sensor IN ({keys}) ORDER BY time"
)


class Used(NamedTuple):
    board_id: str
    part: str
    joules: float


class Consumption(NamedTuple):
    since: float  # the first reading in the span, if there is one
    until: float
    gpus: list[Used]
    supplies: list[Used]


class _Span(NamedTuple):
    step: int
    since: float
    until: float


class _Row(NamedTuple):
    step: int
    part: str
    time: int
    mean: float  # in thousandths, as are the next
    low: int
    high: int


def _cover(since: int, until: int, steps: list[int]) -> list[_Span]:
    """Covers the time with whole rows of the first step, and its two ends with the later steps."""
    step, *finer = steps
    if not finer:
        return [_Span(step, since, until)]
    first, last = math.ceil(since / step) * step, until // step * step
    if first >= last:
        return _cover(since, until, finer)
    return [*_cover(since, first, finer), _Span(step, first, last), *_cover(last, until, finer)]


def _spans(since: float, until: float, now: float, longer: list[int]) -> list[_Span]:
    """Uses seconds for as long as they are kept. Before that, the ends fall on whole minutes."""
    seconds_from = math.ceil((now - KEPT_S[_SECOND]) / _MINUTE) * _MINUTE
    start, end = math.floor(since), math.ceil(until)
    older = _cover(start, min(end, seconds_from), longer) if start < seconds_from else []
    return [*older, _Span(_SECOND, max(start, seconds_from), end)]


def _rows(
    db: Connection, board_id: str, parts: dict[int, str], spans: list[_Span]
) -> Iterator[_Row]:
    statement = _ROWS.format(keys=", ".join(map(str, parts)))
    for span in spans if parts else ():
        for key, *row in db.execute(statement, {"board": board_id} | span._asdict()):
            yield _Row(span.step, parts[key], *row)


def _parts_with(quantity: str, sensors: dict[int, str]) -> dict[int, str]:
    split = {key: name.partition(".") for key, name in sensors.items()}
    return {key: part for key, (part, _, each) in split.items() if each == quantity}


def _rises(rows: list[_Row]) -> dict[str, float]:
    """Returns how far each part's counter has risen over its first value.

    A counter dips while its stored total cannot be read, so its way back up must not count.
    """
    first = {row.part: row.low for row in reversed(rows)}
    risen: dict[str, float] = {}
    for row in rows:
        risen[row.part] = max(risen.get(row.part, 0), row.high - first[row.part])
    return risen


def _integrals(rows: Iterator[_Row]) -> dict[str, float]:
    sums: dict[str, float] = {}
    for row in rows:
        sums[row.part] = sums.get(row.part, 0) + row.mean * row.step
    return sums


def _used(board_id: str, millijoules: dict[str, float]) -> list[Used]:
    in_order = sorted(millijoules, key=lambda part: (len(part), part))
    return [Used(board_id, part, millijoules[part] / 1000) for part in in_order]


def read(db: Connection, since: float, until: float, now: float) -> Consumption:
    """A GPU has a counter. A supply has none, so its watts are added up, minute by minute."""
    since, until = kept_span(since, until, now)
    gpus, supplies, first = [], [], until
    for board in read_boards(db):
        sensors = read_sensors(db, board.id)
        counters = _parts_with(ENERGY.name, sensors)
        rows = list(_rows(db, board.id, counters, _spans(since, until, now, [_HOUR, _MINUTE])))
        gpus += _used(board.id, _rises(rows))
        first = min([first, *(row.time for row in rows[:1])])
        units = _parts_with(INPUT_VOLTAGE.name, sensors).values()
        inputs = {k: p for k, p in _parts_with(INPUT_POWER.name, sensors).items() if p in units}
        by_minute = _rows(db, board.id, inputs, _spans(since, until, now, [_MINUTE]))
        supplies += _used(board.id, _integrals(by_minute))
    return Consumption(max(since, first) if gpus else since, until, gpus, supplies)
