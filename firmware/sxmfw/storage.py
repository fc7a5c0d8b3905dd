"""Files in the MCU's flash."""

import errno
import os

from sxmproto.messages import BUSY, RefusedError

BOARD = "board.json"
SETTINGS = "settings.json"


def read(name: str, limit: int) -> bytes | None:
    """The file's content, or None if there is no such file."""
    try:
        size = os.stat(name)[6]
    except OSError as error:
        if error.errno == errno.ENOENT:
            return None
        raise
    if size > limit:
        raise ValueError(f"{name} is over {limit} bytes")
    with open(name, "rb") as file:
        data: bytes = file.read()
    return data


def write(name: str, data: bytes) -> None:
    """littlefs renames atomically, so a power cut leaves the old file or the new one."""
    draft = name + ".new"
    with open(draft, "wb") as file:
        file.write(data)
    os.rename(draft, name)


def set_aside(name: str) -> None:
    os.rename(name, name + ".bad")


class WriteBudget:
    """Keeps a runaway script from wearing out the flash: a burst of 60, then one a minute."""

    _COST_MS = 60_000
    _FULL_MS = 60 * _COST_MS

    def __init__(self) -> None:
        self._saved_ms = self._FULL_MS

    def refill(self, elapsed_ms: int) -> None:
        self._saved_ms = min(self._FULL_MS, self._saved_ms + elapsed_ms)

    def spend(self) -> None:
        if self._saved_ms < self._COST_MS:
            raise RefusedError(BUSY, "too many changes for the flash; try again in a minute")
        self._saved_ms -= self._COST_MS
