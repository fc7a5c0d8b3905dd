"""The names that users gave their boards, kept in the state folder."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from sxmctl.state.findings import Findings
from sxmctl.storage import StoredFile


class _File(BaseModel):
    version: Literal[1] = 1
    names: dict[str, str] = {}


class NameStore:
    def __init__(self, folder: Path) -> None:
        self._file = StoredFile(_File, folder / "names.json")
        self.by_id = self._file.load().names

    @property
    def findings(self) -> Findings:
        problem = self._file.problem
        return {("board", "names-unreadable"): problem} if problem else {}

    def assign(self, board_id: str, name: str) -> None:
        """Takes the name from any other board that had it, such as a Pico that was replaced."""
        if self._file.problem:  # it may have been repaired or removed since
            self.by_id = self._file.load().names
        names = {
            key: each for key, each in self.by_id.items() if each.casefold() != name.casefold()
        }
        names[board_id] = name
        self._file.save(_File(version=1, names=names))
        self.by_id = names
