"""All that an EEPROM holds, which the MCU reads a page at a time."""

from collections.abc import Callable

from sxmctl.switch.image import ERASED, Image
from sxmproto.catalogue.switch import MAX_IMAGE_SIZE, MAX_PART_SIZE

_SMALLEST_PART = 128
_WORD = 4


def reach(address_width: int) -> int:
    """The most bytes that are read of a part with so many address bytes."""
    return min(1 << 8 * address_width, MAX_PART_SIZE)


def read_part(read_page: Callable[[int], bytes], limit: int) -> bytes:
    """Nothing states a part's size, but past its end the addresses wrap round to its start."""
    page_size = min(limit, MAX_IMAGE_SIZE)
    data = first = read_page(0).ljust(page_size, ERASED)
    while len(data) > _SMALLEST_PART and data[: len(data) // 2] * 2 == data:
        data = data[: len(data) // 2]
    while page_size <= len(data) < limit:
        page = read_page(len(data)).ljust(page_size, ERASED)
        if page == first and len(data).bit_count() == 1:
            break
        data += page
    return data


def trimmed(part: bytes, image: bytes) -> bytes:
    """Cuts off the part's erased end, but none of the image, which may end in all ones."""
    return part[: max(len(image), len(part.rstrip(ERASED)))]


def before_and_after(part: bytes, replaced: int, image: Image) -> tuple[bytes, bytes]:
    """Returns the part's start before and after `image` is written, to the last changed word."""
    new = image.encode().ljust(replaced, ERASED)
    old = part * (len(new) // len(part) + 1)
    changed = [at + 1 for at, byte in enumerate(new) if byte != old[at]]
    end = max([image.tail_from, *changed])
    end += -end % _WORD
    return old[:end], (new + old[len(new) :])[:end]
