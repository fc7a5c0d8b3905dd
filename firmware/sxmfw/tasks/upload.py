"""An upload, kept in the pieces that it came in, since the heap may have no gap for it whole.

A large board has less heap free than its own board file and plan take. So while the heap is short,
each block's worth of pieces waits in a file instead.
"""

import binascii
import os

from sxmfw.common.errors import RefusalError
from sxmfw.flash import storage
from sxmproto.catalogue.reasons import system as reasons
from sxmproto.messages import MAX_BOARD_SIZE, MAX_PLAN_SIZE, MAX_UPLOAD_CHUNK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_LARGEST = MAX_BOARD_SIZE + MAX_PLAN_SIZE
_BLOCK = 4096
_RESERVE = 20_000  # for the tick, the link, and the code that stores the upload
_PREFIX = "upload."


def _heap_has_room() -> bool:
    try:
        bytearray(_RESERVE)
    except MemoryError:
        return False
    return True


def _pieces_of(block: "list[bytes] | str") -> list[bytes]:
    return storage.read_in_pieces(block, MAX_UPLOAD_CHUNK) if isinstance(block, str) else block


class Upload:
    def __init__(self, budget: storage.WriteBudget) -> None:
        self._budget = budget
        self._size = self.whole_crc32 = 0
        # For each block, the offset of its end, and its pieces or the file that has them.
        self._blocks: list[tuple[int, list[bytes] | str]] = []
        self._newest: list[bytes] = []
        self._has_files = False

    def append(self, offset: int, piece: bytes) -> None:
        """A piece at offset 0 begins a new upload."""
        if offset == 0:
            self.discard()
        if offset != self._size:
            raise RefusalError(reasons.UPLOAD_OUT_OF_ORDER)
        if offset + len(piece) > _LARGEST:
            raise RefusalError(reasons.UPLOAD_TOO_LARGE)
        if sum(map(len, self._newest)) + len(piece) > _BLOCK:
            block = self._newest if _heap_has_room() else self._store_newest()
            self._blocks.append((offset, block))
            self._newest = []
        self._newest.append(piece)
        self._size += len(piece)
        self.whole_crc32 = binascii.crc32(piece, self.whole_crc32)

    def _store_newest(self) -> str:
        if not self._has_files:
            self._budget.spend()
            self._has_files = True
        name = _PREFIX + str(len(self._blocks))
        storage.write(name, *self._newest)
        return name

    def discard(self) -> None:
        had_files = self._has_files
        self._size = self.whole_crc32 = 0
        self._blocks, self._newest, self._has_files = [], [], False
        try:
            for name in os.listdir() if had_files else ():
                if name.startswith(_PREFIX):
                    os.remove(name)
        except OSError:
            pass  # the next upload that needs files removes these too

    def pieces(self, start: int = 0, end: int = _LARGEST) -> "Iterator[bytes]":
        """Yields the bytes between these two offsets."""
        at = 0
        for block_end, block in self._blocks + [(self._size, self._newest)]:
            for piece in _pieces_of(block) if start < block_end and at < end else ():
                if start <= at and at + len(piece) <= end:
                    yield piece
                elif start < at + len(piece) and at < end:
                    yield piece[max(start - at, 0) : end - at]
                at += len(piece)
            at = block_end

    def crc32(self, start: int = 0, end: int = _LARGEST) -> int:
        found = 0
        for piece in self.pieces(start, end):
            found = binascii.crc32(piece, found)
        return found

    def line(self, start: int, number: int) -> bytes:
        """Returns a line without its newline. The one that begins at `start` is number 0."""
        found = b""
        for piece in self.pieces(start):
            parts = piece.split(b"\n")
            if 0 <= number < len(parts):
                found += parts[number]
            number -= len(parts) - 1
            if number < 0:
                break
        return found
