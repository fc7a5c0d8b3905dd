"""A boot ROM in miniature. It shares no code with sxmctl, whose UF2 files it checks."""

import random
import struct

from littlefs import LittleFS
from littlefs.context import UserContext

FLASH = 0x10000000
# By family: the flash's size, and where each board's filesystem starts.
CHIPS = {0xE48BFF56: (2 << 20, (0xA0000, 0x12C000)), 0xE48BFF59: (4 << 20, (0x100000,))}
ABSOLUTE = 0xE48BFF57


def blocks_in(uf2):
    """(address, number, total, family, page) of each."""
    assert uf2 and len(uf2) % 512 == 0
    blocks = []
    for at in range(0, len(uf2), 512):
        first, second, flags, address, size, *rest = struct.unpack_from("<8I", uf2, at)
        assert (first, second, size) == (0x0A324655, 0x9E5D5157, 256)
        assert uf2[at + 508 : at + 512] == b"\x30\x6f\xb1\x0a"
        assert flags & 0x2001 == 0x2000 and address % 256 == 0
        blocks.append((address, *rest, uf2[at + 32 : at + 288]))
    return blocks


def program(uf2, before=None):
    """The flash afterwards, and where its filesystem starts (or None). It was junk by default."""
    blocks = blocks_in(uf2)
    if blocks[0][3] == ABSOLUTE:
        del blocks[0]
    family = blocks[0][3]
    size, starts = CHIPS[family]
    flash = bytearray(before or random.Random(0).randbytes(size))
    assert [block[1:4] for block in blocks] == [
        (number, len(blocks), family) for number in range(len(blocks))
    ]
    for address, number, _, _, page in blocks:
        at = address - FLASH
        assert 0 <= at < size
        if number % 16 == 0:  # erratum RP2040-E14: by the block's number, not by its address
            sector = at - at % 4096
            flash[sector : sector + 4096] = b"\xff" * 4096
        cleared = int.from_bytes(flash[at : at + 256]) & int.from_bytes(page)
        flash[at : at + 256] = cleared.to_bytes(256)
    written = {block[0] - FLASH for block in blocks}
    found = [at for at in starts if at in written and b"littlefs" in flash[at : at + 8192]]
    return flash, found[-1] if found else None


def mount(region):
    """With MicroPython's settings, on a bytearray. Unlike MicroPython, it never formats."""
    filesystem = LittleFS(
        UserContext(buffer=region),
        mount=False,
        block_size=4096,
        block_count=len(region) // 4096,
        read_size=32,
        prog_size=256,
        cache_size=1024,
        lookahead_size=32,
    )
    filesystem.mount()
    return filesystem


def files_of(filesystem):
    files = {}
    for folder, _, names in filesystem.walk("/"):
        for name in names:
            path = f"{folder}/{name}".lstrip("/")
            with filesystem.open(path, "rb") as file:
                files[path] = file.read()
    return files


def files_in(uf2: bytes, before: bytes | None = None) -> dict[str, bytes]:
    flash, start = program(uf2, before)
    assert start is not None, "it holds no filesystem"
    return files_of(mount(flash[start:]))
