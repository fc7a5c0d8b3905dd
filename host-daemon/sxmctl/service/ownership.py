"""Finds out whether a user other than root could change a file that root's service uses."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

_WRITABLE_BY_OTHERS = stat.S_IWGRP | stat.S_IWOTH


@dataclass(frozen=True)
class Ownership:
    root: Path  # `/`, or a folder that stands for it

    def weak_point(self, path: Path) -> Path | None:
        """Returns the first folder, link or file on the way to `path` that others can change."""
        for step in [*reversed(path.parents), path]:
            if path.is_relative_to(self.root) and self.root.is_relative_to(step):
                continue
            if not os.path.lexists(step):
                break  # only root can make it
            if step.is_symlink():
                if not step.exists():
                    return step
                if weak := self.weak_point(step.parent.resolve() / step.readlink()):
                    return weak
            elif not self._is_roots(step.stat()):
                return step
        return None

    def _is_roots(self, status: os.stat_result) -> bool:
        """True if only root can change it. Under `--root`, the present user counts as root."""
        if self.root != Path("/") and status.st_uid == os.geteuid() != 0:
            return not status.st_mode & stat.S_IWOTH
        return status.st_uid == 0 and not status.st_mode & _WRITABLE_BY_OTHERS
