"""Stores readings as count, total, lowest and highest for each second, and for longer steps."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from sqlite3 import Connection
from typing import NamedTuple

_DAY = 86400
# By step, how long it is kept. The two longest make a month's query as cheap as a day's.
KEPT_S = {1: 3900, 60: 30 * _DAY + 3600, 600: 30 * _DAY + 3600, 3600: 30 * _DAY + 3600}
# By step, the step whose rows are counted to tell how much time has been recorded.
_COUNTED_IN = {1: 60, 60: 3600, 600: 3600, 3600: 3600}
_SPARE_STEPS = 4  # for the part steps on each side of a clock that jumps and comes back
_STEPS_PRUNED_AT_ONCE = 300  # so that a month's backlog holds up no event

_ADD = """
INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (board, step, time, sensor) DO UPDATE SET
    count = count + excluded.count, total = total + excluded.total,
    low = min(low, excluded.low), high = max(high, excluded.high)
"""
_PRUNE = """
DELETE FROM samples WHERE board = :board AND step = :step AND time < min(:before,
    :most + (SELECT min(time) FROM samples WHERE board = :board AND step = :step))
"""
# One search of the index for each step back, however many sensors there are.
_NTH_NEWEST = """
WITH RECURSIVE newest (rank, at) AS (
    SELECT 1, (SELECT max(time) FROM samples WHERE board = :board AND step = :step)
    UNION ALL
    SELECT rank + 1,
        (SELECT max(time) FROM samples WHERE board = :board AND step = :step AND time < at)
    FROM newest WHERE rank < :rank AND at IS NOT NULL)
SELECT at FROM newest WHERE rank = :rank AND at IS NOT NULL
"""


class Poll(NamedTuple):
    second: int
    channels: list[tuple[str, str]]
    values: list[int | None]


def _seconds(polls: Iterable[Poll]) -> Iterator[tuple[int, str, list[int]]]:
    """Of several chips that give one sensor, the first with a value counts, as in the API."""
    for (second, channels), group in itertools.groupby(polls, lambda poll: poll[:2]):
        merged: dict[str, Iterable[int | None]] = {}
        columns = zip(*(poll.values for poll in group), strict=True)
        for (name, _), column in zip(channels, columns, strict=True):
            pairs = zip(merged.get(name, column), column, strict=True)
            merged[name] = [other if first is None else first for first, other in pairs]
        for name, values in merged.items():
            if present := [value for value in values if value is not None]:
                yield second, name, present


def write(db: Connection, board: int, polls: list[Poll]) -> None:
    seconds = list(_seconds(polls))
    keys = dict(db.execute("SELECT name, key FROM sensors WHERE board = ?", [board]))
    for name in sorted({name for _, name, _ in seconds} - keys.keys()):
        keys[name] = db.execute("INSERT INTO sensors VALUES (NULL, ?, ?)", [board, name]).lastrowid
    rows: dict[tuple[int, int, int], list[int]] = {}
    for second, name, values in seconds:
        for step in KEPT_S:
            rows.setdefault((step, second - second % step, keys[name]), []).extend(values)
    db.executemany(
        _ADD, [(board, *at, len(v), sum(v), min(v), max(v)) for at, v in sorted(rows.items())]
    )


def _recorded_since(db: Connection, boards: list[int], step: int, seconds: int) -> int | None:
    """The latest time after which some board has that many seconds recorded, gaps not counted."""
    wanted = {"step": step, "rank": seconds // step + _SPARE_STEPS}
    rows = [row for board in boards for row in db.execute(_NTH_NEWEST, wanted | {"board": board})]
    return max((at for (at,) in rows), default=None)


def prune(db: Connection, now: float) -> None:
    """Deletes the samples that are old both by the clock and by the time recorded after them.

    The clock alone is not believed: set a year ahead for a moment, it would expire everything.
    """
    boards = [key for (key,) in db.execute("SELECT key FROM boards")]
    recorded_since = functools.cache(functools.partial(_recorded_since, db, boards))
    for step, kept_s in KEPT_S.items():
        if (since := recorded_since(_COUNTED_IN[step], kept_s)) is not None:
            before, most = min(now - kept_s, since), _STEPS_PRUNED_AT_ONCE * step
            for board in boards:
                db.execute(_PRUNE, {"board": board, "step": step, "before": before, "most": most})
