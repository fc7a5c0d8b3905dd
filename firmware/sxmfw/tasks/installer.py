"""Writes an update to the idle slot, a step at a time.

It is built under another name, and becomes a slot only once what was read back from the flash has
the right SHA-256. So a slot that exists is whole.
"""

import hashlib
import os

from sxmfw.common.errors import RefusalError
from sxmfw.flash import storage
from sxmfw.flash.storage import DRAFT
from sxmproto.catalogue.reasons import system as reasons
from sxmproto.messages import MAX_UPLOAD_CHUNK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    Steps = Generator[bool, None, None]  # yields whether it did any work

_IS_FOLDER = 0x4000
_LONGEST_HEADER = 80
_READ_SIZE = 512


def _remove(path: str) -> "Steps":
    yield True
    if not os.stat(path)[0] & _IS_FOLDER:
        os.remove(path)
        return
    for name in os.listdir(path):
        yield from _remove(f"{path}/{name}")
    os.rmdir(path)


class Installer:
    def __init__(self, slot: str, size: int, sha256: str) -> None:
        self._done = False
        self._failure: tuple[object, ...] = ()
        self._size = size
        self._received = self._taken = 0
        self._buffer = b""
        self._folder = ""
        self._steps = self._install(slot, sha256)

    def accept(self, offset: int, piece: bytes) -> None:
        self._check()
        if offset != self._received or offset + len(piece) > self._size:
            raise RefusalError(reasons.UPLOAD_OUT_OF_ORDER)
        if len(self._buffer) > MAX_UPLOAD_CHUNK:
            raise RefusalError(reasons.PIECES_PENDING)
        self._buffer += piece
        self._received += len(piece)

    def require_done(self) -> None:
        self._check()
        if not self._done:
            raise RefusalError(reasons.UPDATE_NOT_WRITTEN)

    def _check(self) -> None:
        if self._failure:
            raise RefusalError(*self._failure)

    def work(self) -> bool:
        try:
            return next(self._steps, False)
        except RefusalError as refusal:
            self._failure = refusal.args
        except ValueError:
            self._failure = (reasons.UPDATE_MALFORMED,)
        except MemoryError:
            self._failure = (reasons.OUT_OF_MEMORY,)
        except OSError as error:
            is_full = storage.NO_SPACE in error.args
            self._failure = (reasons.FLASH_FULL,) if is_full else (reasons.FLASH_ERROR, repr(error))
        return False

    def abandon(self) -> None:
        try:
            self._steps.close()
        except OSError:
            pass  # the draft is of no more use

    def _install(self, slot: str, sha256: str) -> "Steps":
        if storage.exists(DRAFT):
            yield from _remove(DRAFT)
        if storage.exists(slot):
            os.rename(slot, DRAFT)
            yield from _remove(DRAFT)
        digest = hashlib.sha256()
        while self._taken < self._size:
            yield from self._install_file(digest)
        if digest.digest().hex() != sha256:
            raise RefusalError(reasons.UPDATE_DIGEST)
        os.rename(DRAFT, slot)
        self._done = True

    def _take(self, count: int) -> bytes:
        piece, self._buffer = self._buffer[:count], self._buffer[count:]
        self._taken += len(piece)
        return piece

    def _install_file(self, digest: "hashlib.sha256") -> "Steps":
        while b"\n" not in self._buffer:
            if len(self._buffer) > _LONGEST_HEADER or self._received == self._size:
                raise RefusalError(reasons.UPDATE_MALFORMED)
            yield False
        header = self._take(self._buffer.index(b"\n") + 1)
        name, size = header.decode().split()
        path, end = f"{DRAFT}/{name}", self._taken + int(size)
        if ".." in name or not self._taken <= end <= self._size:
            raise RefusalError(reasons.UPDATE_MALFORMED)
        yield from self._make_folder(path.rpartition("/")[0])
        yield from self._write(path, end)
        yield True
        digest.update(header)
        with open(path, "rb") as stored:
            while piece := stored.read(_READ_SIZE):
                digest.update(piece)
                yield True

    def _write(self, path: str, end: int) -> "Steps":
        """Writes one file. As its own generator, it frees the file's 1 kB cache when it ends."""
        with open(path, "wb") as file:
            while self._taken < end:
                yield bool(self._buffer)
                file.write(self._take(end - self._taken))
            yield True

    def _make_folder(self, path: str) -> "Steps":
        if path and path != self._folder and not storage.exists(path):
            yield from self._make_folder(path.rpartition("/")[0])
            os.mkdir(path)
            yield True
        self._folder = path
