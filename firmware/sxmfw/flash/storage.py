"""Files in the MCU's flash."""

import errno
import os

from sxmfw.common.errors import RefusalError
from sxmproto.catalogue.reasons import system as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

BOARD = "board.json"
NEW_BOARD = "board-on-trial.json"
DRAFT = "draft"  # an update that is not, or no longer, a slot
SETTINGS = "settings.json"
LATCHES = "latches.json"
RELAY_OPEN = "relay-open.json"  # boot.py and entry.py read it by this name
CUT, FAULT = "cut", "fault"  # the two pools of recordings

_BLOCK = 4096
NO_SPACE = 28  # ENOSPC, which the chip's errno module lacks

_recordings: dict[int, str] | None = None


def _size(name: str) -> int | None:
    try:
        size: int = os.stat(name)[6]
    except OSError as error:
        if error.errno == errno.ENOENT:
            return None
        raise
    return size


def exists(name: str) -> bool:
    return _size(name) is not None


def read(name: str, limit: int) -> bytes | None:
    """The file's content, or None if there is no such file. A failure gets a second try."""
    try:
        return _read(name, limit)
    except OSError:
        return _read(name, limit)


def _read(name: str, limit: int) -> bytes | None:
    size = _size(name)
    if size is None:
        return None
    if size > limit:
        raise ValueError(name, size)
    with open(name, "rb") as file:
        data: bytes = file.read()
    return data


def read_in_pieces(name: str, size: int) -> list[bytes]:
    """Reads a large file as pieces of `size` bytes, since the heap may have no gap for it whole."""
    pieces = []
    if exists(name):
        with open(name, "rb") as file:
            while piece := file.read(size):
                pieces.append(piece)
    return pieces


def read_line(name: str, number: int) -> bytes:
    """Returns one line of the file, with its newline. The first is number 0."""
    with open(name, "rb") as file:
        for _ in range(number + 1):
            line: bytes = file.readline()
    return line


def recordings() -> dict[int, str]:
    """The names of the stored recordings, such as cut.12.rec, by serial number."""
    global _recordings
    if _recordings is None:
        names = [name.split(".") for name in os.listdir()]
        _recordings = {
            int(words[1]): ".".join(words)
            for words in names
            if len(words) == 3 and words[2] == "rec" and words[1].isdigit()
        }
    return _recordings


def make_room(error: OSError) -> bool:
    """On a full flash, deletes the oldest recording, those of cuts last. True if it did."""
    files = recordings() if NO_SPACE in error.args else {}
    if files:
        os.remove(files.pop(min(files, key=lambda each: (files[each].startswith(CUT), each))))
        return True
    return False


def stream_in_steps(name: str, pieces: "Iterable[bytes | bytearray]") -> "Iterator[None]":
    """Writes the file, and yields between blocks, since erasing one can take 400 ms.

    littlefs renames atomically, so a power cut leaves the old file or the new one.
    """
    draft, size = name + ".new", 0
    try:
        with open(draft, "wb") as file:
            for piece in pieces:
                if size and (size - 1) // _BLOCK != (size + len(piece) - 1) // _BLOCK:
                    yield
                file.write(piece)
                size += len(piece)
        os.rename(draft, name)
    except OSError:
        if exists(draft):
            os.remove(draft)
        raise


def persist(attempt: "Callable[[], Iterable[None]]") -> "Iterator[None]":
    """Runs a write, and repeats it after its first failure or if room could be made for it."""
    has_failed = False
    while True:
        try:
            yield from attempt()
            return
        except OSError as error:
            if not make_room(error) and has_failed:
                raise
        has_failed = True
        yield


def write_in_steps(name: str, pieces: "Sequence[bytes]") -> "Iterator[None]":
    return persist(lambda: stream_in_steps(name, pieces))


def write(name: str, *pieces: bytes) -> None:
    for _ in write_in_steps(name, pieces):
        pass


class WriteBudget:
    """Keeps the flash from wearing out: a burst of writes, and then one in every `period_ms`."""

    def __init__(self, burst: int, period_ms: int) -> None:
        self._cost_ms = period_ms
        self._saved_ms = self._full_ms = burst * period_ms

    def left(self) -> int:
        return self._saved_ms // self._cost_ms

    def refill(self, elapsed_ms: int) -> None:
        if self._saved_ms < self._full_ms:
            self._saved_ms = min(self._full_ms, self._saved_ms + elapsed_ms)

    def spend(self) -> None:
        if not self.left():
            raise RefusalError(reasons.TOO_MANY_WRITES)
        self._saved_ms -= self._cost_ms


class FlashStore:
    """Gives the switch's code its file access as an object, which the host can replace."""

    def __init__(self) -> None:
        self.read = read
        self.read_in_pieces = read_in_pieces
        self.write_in_steps = write_in_steps
