"""The state folder, and atomic writes to it."""

import contextlib
import logging
import os
import tempfile
from codecs import BOM_UTF8
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

import platformdirs

from sxmctl.errors import ConflictError, SxmError

if TYPE_CHECKING:
    from pydantic import BaseModel

Stored = TypeVar("Stored", bound="BaseModel")

SERVICE_STATE = Path("/var/lib/sxmctl")
SERVICE_CONFIG = Path("/etc/sxmctl/config.yaml")
# Below the home of the user who ran sudo, whose own environment is not known.
USERS_STATE = Path(".local/state/sxmctl")
USERS_CONFIG = Path(".config/sxmctl/config.yaml")


def state_folder(chosen: Path | None = None) -> Path:
    return Path(chosen or os.environ.get("SXMCTL_STATE") or platformdirs.user_state_dir("sxmctl"))


class StoredFile(Generic[Stored]):
    """A JSON file with a `version`. What cannot be read of one is never lost."""

    def __init__(self, model: type[Stored], path: Path) -> None:
        self.path = path
        self.problem: str | None = None  # why it could not be read
        self._model = model
        self._is_damaged = False

    def load(self) -> Stored:
        """Gives the defaults if the file is missing, or has a `problem`."""
        from pydantic import ValidationError  # slow to import, and most commands need none

        stored, why, self._is_damaged = self._model(), None, False
        try:
            stored = self._model.model_validate_json(self.path.read_bytes().removeprefix(BOM_UTF8))
        except FileNotFoundError:
            pass
        except OSError as error:
            why = f"cannot be read: {error.strerror}"
        except ValidationError as error:
            self._is_damaged = all(each["loc"] != ("version",) for each in error.errors())
            why = "is damaged" if self._is_damaged else "is from a newer sxmctl"
        problem = why and f"{self.path} {why}"
        if problem and problem != self.problem:
            logging.getLogger(__name__).warning("%s", problem)
        self.problem = problem
        return stored

    def save(self, stored: Stored) -> None:
        """Sets a damaged file aside first. Raises SxmError for any other that was not read."""
        if self.problem and not self._is_damaged:
            raise ConflictError(f"{self.problem}, and is kept as it is; move it away to start anew")
        try:
            if self._is_damaged:
                self._set_aside()
            write_private(self.path, stored.model_dump_json(indent=2))
        except OSError as error:
            raise SxmError(f"cannot write {self.path}: {error.strerror}") from None
        self.problem, self._is_damaged = None, False

    def _set_aside(self) -> None:
        """Copies it, so that it stays in place if the new one cannot be written."""
        with contextlib.suppress(FileNotFoundError):
            write_private(self.path.with_suffix(".json.bad"), self.path.read_bytes())


def write_private(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """A crash leaves the old file or the new one, and a failure leaves nothing else behind."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(draft).replace(path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # a journal must be on the disk before what it covers is touched
    finally:
        os.close(folder)
