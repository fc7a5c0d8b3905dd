"""One frame a line: base64 of the payload and its CRC-32."""

import binascii
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

MAX_REQUEST_LINE = 504  # a whole one must fit the RP2040's USB buffer of 512 bytes
MAX_REPLY_LINE = 508  # so that the telemetry of four GPUs is one frame
_CRC_SIZE = 4
_RESIDUE = 0x2144DF1C  # the CRC-32 of any data followed by its own
MAX_REQUEST_PAYLOAD = MAX_REQUEST_LINE // 4 * 3 - _CRC_SIZE
MAX_REPLY_PAYLOAD = MAX_REPLY_LINE // 4 * 3 - _CRC_SIZE


def to_line(header: bytes, body: bytes) -> bytes:
    """The base64 of the payload and its CRC-32, and a newline."""
    crc = struct.pack("<I", binascii.crc32(body, binascii.crc32(header)))
    return binascii.b2a_base64(b"".join((header, body, crc)))


def to_line_in_place(words: "array[int]") -> bytes:
    """Does the same with no copy, for a payload of 32-bit words that has one more for the CRC."""
    struct.pack_into(
        "<I", words, 4 * len(words) - _CRC_SIZE, binascii.crc32(memoryview(words)[:-1])
    )
    return binascii.b2a_base64(words)  # type: ignore[arg-type, unused-ignore]


def encode(payload: bytes) -> bytes:
    # The leading newline ends any noise before the frame, so that the noise cannot spoil it.
    return b"\n" + to_line(b"", payload)


def decode(line: bytes) -> bytes | None:
    """The payload, or None if the line is not an intact frame."""
    try:
        raw = binascii.a2b_base64(line)
    except ValueError:
        return None
    return raw[:-_CRC_SIZE] if len(raw) > _CRC_SIZE and binascii.crc32(raw) == _RESIDUE else None


class LineSplitter:
    """Cuts a byte stream into lines. Blank lines and those over `limit` are dropped."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._unfinished: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> list[bytes]:
        lines = data.split(b"\n")
        rest = lines.pop()
        if lines:
            self._unfinished.append(lines[0])
            lines[0], self._unfinished, self._size = b"".join(self._unfinished), [], 0
        # Past the limit, what is kept shows that the line is too long.
        if rest and self._size <= self._limit:
            self._unfinished.append(rest[: self._limit + 1])
            self._size += len(rest)
        return [line for line in lines if 0 < len(line) <= self._limit]
