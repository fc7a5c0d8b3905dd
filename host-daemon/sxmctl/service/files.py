"""The files that an installation writes. A checksum tells ours from those that were edited."""

import hashlib
import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sxmctl.storage import write_private

_HEADER = "# Written by `sxmctl service install`, which will not replace it once edited. {}\n"

Change = Literal["new", "same", "changed", "edited"]


def under(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def _stamped(text: str) -> str:
    return _HEADER.format(hashlib.sha256(text.encode()).hexdigest()[:16]) + text


def is_edited(path: Path) -> bool:
    """True if the file is not as sxmctl wrote it, or is a link, as `systemctl mask` leaves."""
    if path.is_symlink():
        return True
    text = path.read_text(encoding="utf-8", errors="replace")
    return text != _stamped(text.partition("\n")[2])


def backup_name(path: Path) -> Path:
    """Returns a free name for a backup, of a kind that systemd and udev ignore."""
    names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def set_aside(path: Path) -> Path:
    return path.rename(backup_name(path))


@dataclass
class ManagedFile:
    path: Path
    body: str

    @property
    def text(self) -> str:
        return _stamped(self.body)

    def change(self) -> Change:
        if not os.path.lexists(self.path):
            return "new"
        if is_edited(self.path):
            return "edited"
        return "same" if self.path.read_text(encoding="utf-8") == self.text else "changed"

    def write(self) -> Path | None:
        """Writes the file. If the old one was edited, returns where its backup is."""
        kept = set_aside(self.path) if self.change() == "edited" else None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_private(self.path, self.text, 0o644)
        return kept
