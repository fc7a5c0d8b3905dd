"""The tables of boards, events, recordings and energy."""

import time
from sqlite3 import Connection

from pydantic import BaseModel, Field

from sxmctl.state.energy import Total
from sxmctl.state.recordings import RECORDINGS_KEPT, Copy
from sxmctl.state.views import Event

EVENTS_STORED = 10_000
BOARDS_STORED = 64
# The + drops the key's type, with which SQLite would scan the untyped tables and not search them.
BOARD_KEY = "(SELECT +key FROM boards WHERE id = :board)"


class PastBoard(BaseModel):
    id: str
    name: str


class Store(BaseModel):
    problem: str | None = Field(description="Why nothing is being stored")
    set_aside: str | None = Field(description="Where a damaged file was kept, in this run")
    boards: list[PastBoard]


def touch_board(db: Connection, board_id: str, name: str | None = None) -> int:
    """Returns the board's key. One board too many replaces the one that was away longest."""
    # After every other board, even if the clock is behind now or was ahead before.
    (latest,) = db.execute("SELECT coalesce(max(seen), 0) FROM boards").fetchone()
    given = {"board": board_id, "name": name, "now": max(time.time(), latest + 0.001)}
    update = "UPDATE boards SET name = coalesce(:name, name), seen = :now WHERE id = :board"
    if not db.execute(update, given).rowcount:
        oldest = "SELECT key FROM boards ORDER BY seen DESC LIMIT -1 OFFSET ?"
        for key in db.execute(oldest, [BOARDS_STORED - 1]).fetchall():
            for table in ("samples", "sensors", "events", "recordings", "energy"):
                db.execute(f"DELETE FROM {table} WHERE board = ?", key)
            db.execute("DELETE FROM boards WHERE key = ?", key)
        db.execute("INSERT INTO boards VALUES (NULL, :board, coalesce(:name, :board), :now)", given)
    return int(db.execute(f"SELECT {BOARD_KEY}", given).fetchone()[0])


def read_boards(db: Connection) -> list[PastBoard]:
    rows = db.execute("SELECT id, name FROM boards ORDER BY name")
    return [PastBoard(id=board_id, name=name) for board_id, name in rows]


def read_sensors(db: Connection, board_id: str) -> dict[int, str]:
    """Returns the names of the board's sensors, by their keys."""
    listed = f"SELECT key, name FROM sensors WHERE board = {BOARD_KEY}"
    return dict(db.execute(listed, {"board": board_id}))


def write_event(db: Connection, board: int, event: Event) -> None:
    # A run that could not read the file at its start counts from 1, and must overwrite nothing.
    (last,) = db.execute("SELECT max(id) FROM events WHERE board = ?", [board]).fetchone()
    stored = event.model_copy(update={"id": max(event.id, (last or 0) + 1)})
    db.execute("INSERT INTO events VALUES (?, ?, ?)", [board, stored.id, stored.model_dump_json()])
    db.execute("DELETE FROM events WHERE board = ? AND id <= ?", [board, stored.id - EVENTS_STORED])


def read_events(db: Connection, board_id: str, limit: int, before: int = 2**62) -> list[Event]:
    """Newest first."""
    rows = db.execute(
        f"SELECT json FROM events WHERE board = {BOARD_KEY} AND id < :before "
        "ORDER BY id DESC LIMIT :limit",
        {"board": board_id, "before": before, "limit": limit},
    )
    return [Event.model_validate_json(text) for (text,) in rows]


def write_recording(db: Connection, board: int, copy: Copy) -> None:
    row = board, copy.heading.boot_id, copy.heading.id, copy.noticed, copy.data
    db.execute("INSERT OR IGNORE INTO recordings VALUES (?, ?, ?, ?, ?)", row)
    db.execute(
        "DELETE FROM recordings WHERE rowid IN (SELECT rowid FROM recordings WHERE board = ? "
        "ORDER BY noticed DESC, number DESC LIMIT -1 OFFSET ?)",
        [board, RECORDINGS_KEPT],
    )


def read_recordings(db: Connection, board_id: str) -> list[Copy]:
    """Newest first."""
    rows = db.execute(
        f"SELECT noticed, number, data FROM recordings WHERE board = {BOARD_KEY} "
        "ORDER BY noticed DESC, number DESC",
        {"board": board_id},
    )
    return [Copy.of(*row) for row in rows]


def write_energy(db: Connection, board: int, totals: dict[str, Total], margin: int) -> None:
    db.executemany(
        "INSERT OR REPLACE INTO energy VALUES (?, ?, ?, ?, ?)",
        [(board, part, it.boot_id, it.at_boot, it.now + margin) for part, it in totals.items()],
    )


def read_energy(db: Connection, board_id: str) -> dict[str, Total]:
    rows = db.execute(
        f"SELECT part, boot_id, at_boot, ceiling FROM energy WHERE board = {BOARD_KEY}",
        {"board": board_id},
    )
    return {part: Total(boot_id, int(at_boot), int(now)) for part, boot_id, at_boot, now in rows}
