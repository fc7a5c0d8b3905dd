"""The boards that have ever answered, and those since forgotten, kept in the state folder."""

import contextlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from sxmctl.demo_board import DEMO_ID
from sxmctl.errors import SxmError
from sxmctl.link.replies import Sensor
from sxmctl.state import views
from sxmctl.storage import write_private

log = logging.getLogger(__name__)

_VERSION = 1
_BOARDS_KEPT = 256
_RETRY_S = 10.0


class KnownBoard(BaseModel):
    """A board as it last answered. One that only the history names has just an id and a name."""

    id: str = Field(pattern="^[0-9a-f]{16}$")
    name: str
    profile: str | None = None
    device: str = ""
    firmware: views.Firmware = views.Firmware(version="", implementation="", boot_id="")
    channels: list[tuple[Sensor, str]] = []
    forgotten: bool = False


class _Versioned(BaseModel):
    version: int


class _File(_Versioned):
    boards: list[KnownBoard]


class KnownBoards:
    def __init__(self, folder: Path) -> None:
        self.by_id: dict[str, KnownBoard] = {}  # replaced, never changed
        self._path = folder / "boards.json"
        self._left_alone: str | None = None  # why the file must not be written
        self._changing, self._saving = threading.Lock(), threading.Lock()
        self._changed, self._stopping = threading.Event(), threading.Event()
        self._load()
        self._saved = self.by_id

    def _load(self) -> None:
        try:
            text = self._path.read_text(encoding="utf-8-sig")
            if _Versioned.model_validate_json(text).version > _VERSION:
                self._left_alone = "it is from a newer sxmctl; upgrade, or move it away"
            else:
                self.by_id = {each.id: each for each in _File.model_validate_json(text).boards}
        except FileNotFoundError:
            pass
        except OSError as error:
            self._left_alone = f"it could not be read ({error.strerror}); restart the daemon"
        except ValueError:
            kept = self._path.replace(self._path.with_suffix(".json.bad"))
            log.warning("cannot read %s; it is kept as %s", self._path.name, kept)
        if self._left_alone:
            log.warning("%s is not used: %s", self._path, self._left_alone)

    def add_from(self, names_by_id: dict[str, str]) -> None:
        """Adds the boards of another record, which makes up for a file that is lost or behind."""
        for board_id, name in names_by_id.items():
            if board_id not in self.by_id and board_id != DEMO_ID:
                with contextlib.suppress(ValidationError):
                    self.note(KnownBoard(id=board_id, name=name))

    def note(self, board: KnownBoard) -> None:
        """Returns at once: a board's polls must not wait for the disk."""
        with self._changing:
            others = [each for each in self.by_id.values() if each.id != board.id]
            self.by_id = {each.id: each for each in [*others, board][-_BOARDS_KEPT:]}
        self._changed.set()

    def forget(self, board: KnownBoard) -> None:
        """Raises SxmError, and changes nothing, if that cannot be stored."""
        self.note(board.model_copy(update={"forgotten": True}))
        try:
            self._save()
        except SxmError:
            self.note(board)
            raise

    def _save(self) -> None:
        with self._saving:
            if (boards := self.by_id) == self._saved:
                return
            if self._left_alone:
                raise SxmError(f"cannot write {self._path}: {self._left_alone}")
            file = _File(version=_VERSION, boards=list(boards.values()))
            try:
                write_private(self._path, file.model_dump_json())
            except OSError as error:
                raise SxmError(f"cannot write {self._path}: {error.strerror}") from None
            self._saved = boards

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Stores each change, and keeps trying after a failure."""
        thread = threading.Thread(target=self._run, name="known boards", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self._changed.set()
            thread.join(5)

    def _run(self) -> None:
        is_last, failure = False, None
        while not is_last:
            self._changed.wait(_RETRY_S if failure else None)
            self._changed.clear()
            is_last = self._stopping.is_set()
            try:
                self._save()
                failure = None
            except SxmError as error:
                if str(error) != failure:
                    log.warning("%s", error)
                failure = str(error)
