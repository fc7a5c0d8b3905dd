"""Small UF2 files that describe themselves as MicroPython builds do."""

import struct

FLASH = 0x10000000
RAM = 0x20000000
# The family, the SDK's name for the board, and the filesystem's address and size.
BOARDS = {
    "pico": (0xE48BFF56, "pico", 0x100A0000, 352 * 4096),
    "pico-w": (0xE48BFF56, "pico_w", 0x1012C000, 212 * 4096),
    "pico2": (0xE48BFF59, "pico2", 0x10100000, 768 * 4096),
}
SIZE = 5000  # not whole sectors, nor whole pages


def block(address, number, total, family, page, flags=0x2000):
    head = struct.pack("<8I", 0x0A324655, 0x9E5D5157, flags, address, 256, number, total, family)
    return head + page.ljust(476, b"\0") + struct.pack("<I", 0x0AB16F30)


ABSOLUTE_BLOCK = block(0x10FFFF00, 0, 2, 0xE48BFF57, b"\xef" * 256, flags=0xA000)


def wrap(binary, family=0xE48BFF56, start=FLASH):
    pages = [binary[at : at + 256] for at in range(0, len(binary), 256)]
    return b"".join(
        block(start + 256 * number, number, len(pages), family, page)
        for number, page in enumerate(pages)
    )


def binary(model="pico", *, name="MicroPython", version="v1.25.0", board=None, size=None):
    """The version lies in initialised RAM, so that it is found only through the copy table."""
    _, sdk_board, address, usual_size = BOARDS[model]
    flash = bytearray(0x200)

    def place(data):
        at = FLASH + len(flash)
        flash.extend(data + bytes(4 - len(data) % 4))
        return at

    def tagged(kind, tag, *words):
        return place(struct.pack(f"<H2s{len(words)}I", kind, tag, *words))

    copies = place(struct.pack("<4I", place(version.encode()), RAM, RAM + 64, 0))
    entries = [
        tagged(6, b"RP", 0x02031C86, place(name.encode())),
        tagged(6, b"RP", 0x11A9BC3A, RAM),
        tagged(6, b"RP", 0xB63CFFBB, place((board or sdk_board).encode())),
        tagged(5, b"RP", 0x68F465DE, FLASH + SIZE),
        tagged(7, b"MP", place(b"MicroPython"), address, size or usual_size, 0, 0),
        tagged(7, b"MP", place(b"another device"), address - 4096, 4096, 0, 0),
    ]
    table = place(struct.pack(f"<{len(entries)}I", *entries))
    header = (0x7188EBF2, table, table + 4 * len(entries), copies, 0xE71AA390)
    struct.pack_into("<5I", flash, 0x1D4, *header)
    return bytes(flash.ljust(SIZE, b"\x5a"))


def runtime(model="pico", **changes):
    preamble = ABSOLUTE_BLOCK if model == "pico2" else b""
    return preamble + wrap(binary(model, **changes), BOARDS[model][0])
