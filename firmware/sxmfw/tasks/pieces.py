"""Works on an upload in the pieces that it came in, since the heap may have no gap for it whole."""

import binascii


def crc32(pieces: list[bytes]) -> int:
    found = 0
    for piece in pieces:
        found = binascii.crc32(piece, found)
    return found


def cut(pieces: list[bytes], size: int) -> tuple[list[bytes], list[bytes]]:
    """Returns the first `size` bytes, and the rest."""
    for index, piece in enumerate(pieces):
        if size < len(piece):
            return pieces[:index] + [piece[:size]], [piece[size:]] + pieces[index + 1 :]
        size -= len(piece)
    return pieces, []


def line(pieces: list[bytes], number: int) -> bytes:
    """Returns a line without its newline. The first is number 0."""
    found = b""
    for piece in pieces:
        parts = piece.split(b"\n")
        if 0 <= number < len(parts):
            found += parts[number]
        number -= len(parts) - 1
    return found
