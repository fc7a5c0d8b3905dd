"""A report's parts from a state folder, for when no daemon gives them. It only reads."""

import contextlib
import functools
import json
import os
import pwd
from collections.abc import Callable
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from sxmctl import storage
from sxmctl.errors import SxmError
from sxmctl.history import archive, records
from sxmctl.history.database import Database
from sxmctl.report import last_run, log_file
from sxmctl.report.parts import Parts, board_folder

# By name, since the tokens and the EEPROM's backups lie beside them.
_STORED = ("names", "bindings", "governor", "gpu-limits", "host-gpus", "rails")
_MAX_STORED_SIZE = 4_000_000


def sudo_homes() -> list[Path]:
    """Returns the home of the user who ran sudo, if one did."""
    with contextlib.suppress(KeyError):
        return [Path(pwd.getpwnam(os.environ["SUDO_USER"]).pw_dir)]
    return []


def _last_used(folder: Path) -> float:
    times = []
    for name in (log_file.DAEMON_LOG, archive.FILE_NAME):
        with contextlib.suppress(OSError):
            times.append((folder / name).stat().st_mtime)
    return max(times, default=0)


def find_folders(chosen: Path | None) -> list[Path]:
    """Returns the one that was named, or else the user's and the service's, latest first."""
    own = storage.state_folder(chosen)
    if chosen or os.environ.get("SXMCTL_STATE"):
        return [own]
    others = [storage.SERVICE_STATE, *(home / storage.USERS_STATE for home in sudo_homes())]
    used = [folder for folder in dict.fromkeys([own, *others]) if _last_used(folder)]
    return sorted(used, key=_last_used, reverse=True) or [own]


def json_or_text(data: bytes) -> Any:
    """A damaged file may be the bug, so it is kept as its text."""
    text = data.decode("utf-8-sig", errors="replace")
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _read_stored(path: Path) -> Any:
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        return json_or_text(file.read(_MAX_STORED_SIZE))
    return None


def _known_boards(folder: Path) -> tuple[Any, dict[str, Any]]:
    """Returns the list of boards, and apart from it each one's last board file, by its id."""
    document, files = _read_stored(folder / "boards.json"), {}
    with contextlib.suppress(LookupError, TypeError, AttributeError):  # a damaged one stays whole
        for board in document["boards"]:
            if text := board.pop("board_file", None):
                files[str(board["id"])] = json_or_text(text.encode())
    return document, files


def _read_last_run(folder: Path) -> Any:
    """One that cannot be understood is left out, since it lists names that must be removed."""
    file = last_run.stored_in(folder)
    with contextlib.suppress(FileNotFoundError), file.path.open("rb"):
        run = file.load()
        if file.problem:
            raise SxmError(file.problem)
        return run.model_dump(mode="json")
    return None


def _daemon_log(folder: Path) -> str:
    if text := log_file.read(folder / log_file.DAEMON_LOG):
        return text
    raise SxmError(f"{folder} has no log; if the daemon had another folder, give --state")


def _events(board_id: str, db: Connection) -> list[Any]:
    events = records.read_events(db, board_id, records.EVENTS_STORED)
    return [event.model_dump(mode="json") for event in events]


def _recordings(board_id: str, db: Connection) -> list[Any]:
    return [copy.decode().model_dump(mode="json") for copy in records.read_recordings(db, board_id)]


def collect(folder: Path, prefix: str, parts: Parts) -> None:
    """Adds the files that the report lacks, each under `prefix`."""
    database, source = Database(folder / archive.FILE_NAME), f"the state folder {folder}"

    def query(read: Callable[..., Any], *arguments: str) -> Any:
        if not os.access(database.path, os.R_OK):
            database.path.open("rb").close()  # it raises the cause, which SQLite would not tell
        with database.reading() as db:
            return read(*arguments, db)

    def add_missing(reads: dict[str, Callable[[], Any]]) -> None:
        named = {prefix + name: read for name, read in reads.items()}
        missing = {name: read for name, read in named.items() if name not in parts.files}
        parts.add_all(source, missing)

    def add_boards() -> None:
        name = f"{prefix}stored/boards.json"
        document, files = parts.attempt(name, lambda: _known_boards(folder)) or (None, {})
        parts.put(name, source, document)
        for board_id, file in files.items():
            if (name := f"{prefix}{board_folder(board_id)}/board-file.json") not in parts.files:
                parts.put(name, source, file)

    def add_history() -> None:
        boards = parts.attempt("the stored history", lambda: query(records.read_boards))
        add_missing(
            {
                f"{board_folder(board.id)}/{name}.json": functools.partial(query, read, board.id)
                for board in boards or ()
                for name, read in (("events", _events), ("recordings", _recordings))
            }
        )

    files: dict[str, Callable[[], Any]] = {
        f"daemon/{log_file.DAEMON_LOG}": lambda: _daemon_log(folder),
        f"daemon/{log_file.LINK_LOG}": lambda: log_file.read(folder / log_file.LINK_LOG) or None,
        f"daemon/{last_run.FILE_NAME}": lambda: _read_last_run(folder),
    }
    for name in _STORED:
        files[f"stored/{name}.json"] = functools.partial(_read_stored, folder / f"{name}.json")
    parts.together([add_boards, add_history, lambda: add_missing(files)])
