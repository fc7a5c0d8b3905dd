"""An image in memory. It is kept in small blocks, since the heap may have no gap that holds it."""

import binascii

from sxmproto.catalogue.switch import MAX_IMAGE_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

BLOCK_SIZE = 128  # whole words, and no more than a page of a reply
ERASED = b"\xff"


class Image:
    def __init__(self, pieces: "Iterable[bytes]" = ()) -> None:
        self.size = 0
        self.blocks: list[bytes] = []  # all full but the last
        self.extend(pieces)

    def extend(self, pieces: "Iterable[bytes]") -> None:
        for piece in pieces:
            room = -self.size % BLOCK_SIZE
            if room:
                self.blocks[-1] += piece[:room]
            for at in range(room, len(piece), BLOCK_SIZE):
                self.blocks.append(piece[at : at + BLOCK_SIZE])
            self.size += len(piece)

    def pad(self, size: int) -> None:
        """Adds erased bytes, to whole words and to `size` or more."""
        size = (max(self.size, size) + 3) // 4 * 4
        while self.size < size:
            self.extend((ERASED * min(BLOCK_SIZE, size - self.size),))

    def word(self, number: int) -> bytes:
        at = 4 * number % BLOCK_SIZE
        return self.blocks[4 * number // BLOCK_SIZE][at : at + 4]

    def pieces(self, start: int, end: int = MAX_IMAGE_SIZE) -> "Iterator[bytes]":
        """Gives the bytes from `start` to before `end`, a block at most at a time."""
        while start < min(end, self.size):
            at = start % BLOCK_SIZE
            piece = self.blocks[start // BLOCK_SIZE][at : at + end - start]
            start += len(piece)
            yield piece

    def crc32(self, start: int = 0, end: int = MAX_IMAGE_SIZE, crc: int = 0) -> int:
        """`crc` is that of what comes before."""
        for piece in self.pieces(start, end):
            crc = binascii.crc32(piece, crc)
        return crc
