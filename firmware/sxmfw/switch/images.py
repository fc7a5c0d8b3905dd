"""Reads and writes whole images. The switch never finds a signature over half of one."""

from sxmfw.switch.pex_eeprom import WriteError
from sxmproto.switch_chips import MAX_IMAGE_SIZE, SIGNATURE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator

    from sxmfw.switch.pex_eeprom import Eeprom

    Steps = Generator[int, None, None]
    Progress = Callable[[int, int], None]  # done, of how many

_ERASED = b"\xff"
_FILLERS = (_ERASED * 4, bytes(4))
_RUN = 16  # words in one quick read
_GAP = 64  # so many bytes alike, all ones or all zeros, end a read that asks for no more
_PASSES = 6  # one to write, one before the signature and one after it; and all that again
_CRC_FLAG = 0x80
_ENTRY_SIZE = 6


def capacity(width: int) -> int:
    return 256 if width == 1 else MAX_IMAGE_SIZE


def _read_on(eeprom: "Eeprom", data: bytearray, start: int, size: int) -> "Steps":
    """Adds the next word, or a run of filler, to `data`: what is at `start`, of `size` at most."""
    word, last = (start + len(data)) // 4, bytes(data[-4:])
    if last in _FILLERS:
        most = min(_RUN - word % _RUN, (size - len(data) + 3) // 4)
        count = yield from eeprom.count_same(word, most, last)
        data.extend(last * count)
        if count == most:
            return
        word += count
    data.extend((yield from eeprom.read(word)))


def read_bytes(eeprom: "Eeprom", size: int, progress: "Progress") -> "Generator[int, None, bytes]":
    data = bytearray()
    while len(data) < size:
        progress(len(data), size)
        yield from _read_on(eeprom, data, 0, size)
    return bytes(data)


def read_image(
    eeprom: "Eeprom", start: int, least: int, limit: int, progress: "Progress"
) -> "Generator[int, None, bytes]":
    """The header, the payload, any CRC, and what follows, to `least` bytes and then to a gap."""
    data = bytearray((yield from eeprom.read(start // 4)))
    declared = 4
    if data[0] == SIGNATURE:
        declared += (data[2] | data[3] << 8) + (4 if data[1] & _CRC_FLAG else 0)
    wanted, gap, end = (max(declared, least) + 3) // 4 * 4, 0, 4
    while len(data) < limit and gap < _GAP:
        progress(len(data), min(limit, max(wanted, len(data)) + _GAP))
        size, before = len(data), bytes(data[-4:])
        yield from _read_on(eeprom, data, start, min(limit, max(wanted, size - gap) + _GAP))
        last = bytes(data[-4:])
        gap = gap + len(data) - size if last == before else 4
        gap = min(gap, max(0, len(data) - wanted)) if last in _FILLERS else 0
        if not last == before == _FILLERS[0]:
            end = len(data)
    view = memoryview(data)  # the erased end is most of it, and the heap has no room for copies
    end = min(end, len(data) - gap) if gap == _GAP else end
    return bytes(view[:declared]) + bytes(view[declared:end]).rstrip(_ERASED)


def is_header(word: bytes) -> bool:
    return word[0] == SIGNATURE and (word[2] | word[3] << 8) % _ENTRY_SIZE == 0


def padded(image: bytes, size: int) -> bytes:
    """To whole words, and to `size` or more."""
    return image + _ERASED * ((max(len(image), size) + 3) // 4 * 4 - len(image))


def program(
    eeprom: "Eeprom", image: bytes, progress: "Progress", write: "Callable[[int, bytes], Steps]"
) -> "Steps":
    """Writes only the words that differ, so running it again resumes it.

    The signature is written after a pass that found every other word right, and the last pass
    finds all of the image right. With the wrong address width, words overwrite each other.
    """
    words, unsigned = len(image) // 4, _ERASED + image[1:4]
    yield from eeprom.require_writable()  # with the jumper fitted, it would write blind
    for done in range(_PASSES):
        header, right = (yield from eeprom.read(0)), True
        for word in range(1, words):
            progress(done * words + word, 3 * words)
            data = image[4 * word : 4 * word + 4]
            if (yield from eeprom.read(word)) != data:
                header, right = (yield from _unsign(header, write)), False
                yield from write(word, data)
        if right and header == image[:4]:
            return
        if right and header == unsigned:
            yield from write(0, image[:4])
        elif (yield from _unsign(header, write)) != unsigned:
            yield from write(0, unsigned)
    raise WriteError("the EEPROM does not read back; check its address width")


def _unsign(header: bytes, write: "Callable[[int, bytes], Steps]") -> "Generator[int, None, bytes]":
    """The signature goes and comes in writes of its own: a cut can garble any byte that changes."""
    if header[0] == SIGNATURE:
        header = _ERASED + header[1:]
        yield from write(0, header)
    return header
