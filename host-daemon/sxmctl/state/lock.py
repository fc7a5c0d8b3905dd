"""Keeps a state folder to one daemon: two would overwrite each other's names and caps."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from sxmctl.errors import ConflictError


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Locks the folder itself, so a full disk is no obstacle and a killed daemon leaves nothing."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConflictError(
                f"the state folder {folder} is in use by another sxmctl daemon\n"
                "stop that one, or give this one a folder of its own with --state"
            ) from None
        yield
    finally:
        os.close(descriptor)
