"""The names that users gave their boards, kept in the state folder."""

import logging
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from sxmctl.errors import SxmError
from sxmctl.storage import write_private

log = logging.getLogger(__name__)


class _File(BaseModel):
    version: Literal[1]
    names: dict[str, str]


class NameStore:
    def __init__(self, folder: Path) -> None:
        self.by_id: dict[str, str] = {}
        self._path = folder / "names.json"
        if self._path.exists():
            try:
                text = self._path.read_text(encoding="utf-8-sig")
                self.by_id = _File.model_validate_json(text).names
            except (ValidationError, UnicodeDecodeError):
                kept = self._path.replace(self._path.with_suffix(".json.bad"))
                log.warning("cannot read the boards' names; using defaults, and keeping %s", kept)

    def assign(self, board_id: str, name: str) -> None:
        """Takes the name from any other board that had it, such as a Pico that was replaced."""
        names = {
            key: each for key, each in self.by_id.items() if each.casefold() != name.casefold()
        }
        names[board_id] = name
        try:
            write_private(self._path, _File(version=1, names=names).model_dump_json(indent=2))
        except OSError as error:
            raise SxmError(f"cannot write {self._path}: {error.strerror}") from None
        self.by_id = names
