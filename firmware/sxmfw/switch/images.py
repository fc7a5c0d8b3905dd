"""Reads and writes whole images. The switch never finds a signature over half of one."""

from sxmfw.drivers.pex_eeprom import WriteError
from sxmproto.switch_chips import MAX_IMAGE_SIZE, SIGNATURE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator

    from sxmfw.drivers.pex_eeprom import Eeprom

    Progress = Callable[[int, int], None]  # done, of how many

_ERASED = b"\xff"
_END_WORDS = 16  # so many alike, all ones or all zeros, end the vendor's bytes
_CRC_FLAG = 0x80
_ENTRY_SIZE = 6


def capacity(width: int) -> int:
    return 256 if width == 1 else MAX_IMAGE_SIZE


def read_bytes(eeprom: "Eeprom", size: int, progress: "Progress") -> "Generator[int, None, bytes]":
    data = bytearray()
    while len(data) < size:
        progress(len(data), size)
        data.extend((yield from eeprom.read(len(data) // 4)))
    return bytes(data)


def read_image(
    eeprom: "Eeprom", least: int, limit: int, progress: "Progress"
) -> "Generator[int, None, bytes]":
    """The header, the payload, any CRC, and the vendor's bytes after them, whose size is unsaid."""
    data = bytearray((yield from eeprom.read(0)))
    declared = 4
    if data[0] == SIGNATURE:
        declared += (data[2] | data[3] << 8) + (4 if data[1] & _CRC_FLAG else 0)
    while len(data) < limit:
        progress(len(data), min(limit, max(declared, least, len(data)) + 4 * _END_WORDS))
        data.extend((yield from eeprom.read(len(data) // 4)))
        last = bytes(data[-4 * _END_WORDS :])
        if len(data) - len(last) >= max(declared, least) and last in (
            _ERASED * len(last),
            bytes(len(last)),
        ):
            data = data[: -len(last)]
            break
    return bytes(data[:declared]) + bytes(data[declared:]).rstrip(_ERASED)


def is_header(word: bytes) -> bool:
    return word[0] == SIGNATURE and (word[2] | word[3] << 8) % _ENTRY_SIZE == 0


def padded(image: bytes, size: int) -> bytes:
    """To whole words, and to `size` or more."""
    return image + _ERASED * ((max(len(image), size) + 3) // 4 * 4 - len(image))


def program(
    eeprom: "Eeprom", image: bytes, progress: "Progress", writing: "Callable[[], None]"
) -> "Generator[int, None, None]":
    """Writes only the words that differ, so running it again resumes it."""
    words = len(image) // 4
    yield from eeprom.require_writable()  # with the jumper fitted, it would write blind
    header = yield from eeprom.read(0)

    def write(word: int, data: bytes) -> "Generator[int, None, None]":
        nonlocal header
        writing()
        # The signature goes and comes in writes of its own: a cut can garble any byte that changes.
        if header[0] == SIGNATURE:
            header = _ERASED + header[1:]
            yield from eeprom.write(0, header)
        if word or data != header:
            yield from eeprom.write(word, data)

    for word in range(1, words):
        progress(word, 2 * words)
        if (yield from eeprom.read(word)) != image[4 * word : 4 * word + 4]:
            yield from write(word, image[4 * word : 4 * word + 4])
    if header == image[:4] and header[0] == SIGNATURE:  # it was all there already
        return
    yield from write(0, _ERASED + image[1:4])
    for word in range(1, words):  # with the wrong address width, words overwrite each other
        progress(words + word, 2 * words)
        if (yield from eeprom.read(word)) != image[4 * word : 4 * word + 4]:
            raise WriteError("the EEPROM does not read back; check its address width")
    if image[:1] != _ERASED:
        yield from eeprom.write(0, image[:4])
