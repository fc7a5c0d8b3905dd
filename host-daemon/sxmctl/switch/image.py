"""The switch's EEPROM image: an ordered list of register writes, and whatever follows it.

Sources: Broadcom's SDK 9.81 (xiallc/broadcom_pci_pcie_sdk @66ed828: PlxApi/Eep_8000.c, PlxCm and
PlxEep); real images of sibling chips in JuserZhang/plx_eep_edit_tool @74161dc.
Unconfirmed: the CRC, which is from the SDK alone. An image that does not load is rolled back.
"""

import re
import struct
from codecs import BOM_UTF8
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from sxmctl.errors import BadInputError
from sxmproto.catalogue.switch import MAX_PART_SIZE, SIGNATURE

MAX_FILE_SIZE = MAX_PART_SIZE
ERASED = b"\xff"

_HEADER = struct.Struct("<BBH")
_ENTRY = struct.Struct("<HI")
_CRC = struct.Struct("<I")
CRC_FLAG = 0x80
_CRC_POLYNOMIAL = 0xDB710641
_MAX_ENTRIES = 10922
# Unused bytes in a tail. A short run, above all of zeros, can be a part of the vendor's data.
_GAP = re.compile(rb"\A\xff+|\xff{6,}|\x00{16,}")
_SBR_MAGIC = bytes.fromhex("c43d10c0")
_SBR_OFFSET = 0x400


class ImageError(BadInputError):
    pass


class Entry(NamedTuple):
    port: int  # a port's number, or a code for an NT port, a DMA channel or the like
    offset: int
    value: int


def crc_of(body: bytes) -> int:
    """`body` is the header and the payload. This is not zlib's CRC-32."""
    crc, data = 0xFFFFFFFF, body[2:]
    for start in range(0, len(data), 4):
        crc ^= int.from_bytes(data[start : start + 4], "little")
        for _ in range(32):
            crc = (crc << 1 & 0xFFFFFFFF) ^ (_CRC_POLYNOMIAL if crc >> 31 else 0)
    return crc


@dataclass(frozen=True)
class Image:
    entries: tuple[Entry, ...] = ()
    flags: int = 0
    stored_crc: int | None = None
    tail: bytes = b""

    def _body(self) -> bytes:
        payload = b"".join(_ENTRY.pack(e.port << 10 | e.offset // 4, e.value) for e in self.entries)
        return _HEADER.pack(SIGNATURE, self.flags, len(payload)) + payload

    @property
    def crc(self) -> Literal["ok", "bad"] | None:
        if self.stored_crc is None:
            return None
        return "ok" if self.stored_crc == crc_of(self._body()) else "bad"

    def encode(self) -> bytes:
        crc = b"" if self.stored_crc is None else _CRC.pack(self.stored_crc)
        return self._body() + crc + self.tail

    def without_padding(self) -> "Image":
        """A dump of a whole part ends in erased bytes."""
        return replace(self, tail=self.tail.rstrip(ERASED))

    def _gap(self) -> tuple[int, int]:
        """Where the tail's first gap begins and ends, or else the tail's end."""
        found = _GAP.search(self.tail)
        return found.span() if found else (len(self.tail), len(self.tail))

    @property
    def tail_from(self) -> int:
        return len(self.encode()) - len(self.tail)

    @property
    def fixed_from(self) -> int:
        """Bytes before the first gap follow the entries. Those after it have a fixed address."""
        return self.tail_from + self._gap()[1]

    @property
    def gap_from(self) -> int:
        return self.tail_from + self._gap()[0]

    def tail_by_place(self) -> dict[int | None, bytes]:
        """Each run of data after a gap by its address, and under None what follows the entries."""
        first, gaps = self.tail_from, list(_GAP.finditer(self.tail))
        ends = [*(gap.start() for gap in gaps), len(self.tail)]
        runs: dict[int | None, bytes] = {None: self.tail[: ends[0]]}
        for gap, end in zip(gaps, ends[1:], strict=True):
            runs[first + gap.end()] = self.tail[gap.end() : end]
        return {place: data for place, data in runs.items() if data}

    def laid_out_like(self, before: "Image") -> "Image":
        """After an edit of `before`: new entries take their room from the tail's first gap."""
        grown, (start, end) = len(self._body()) - len(before._body()), self._gap()
        if end - start < grown and end < len(self.tail):
            raise ImageError(
                f"the image has no room for another entry before the data at {before.fixed_from:#x}"
            )
        return replace(self, tail=self.tail[:start] + self.tail[start + grown :])

    def register(self, offset: int) -> int | None:
        """What port 0's register is left at: the last write to it."""
        values = [each.value for each in self.entries if each[:2] == (0, offset)]
        return values[-1] if values else None

    def with_bits(self, offset: int, mask: int, bits: int) -> "Image":
        """In every write to that register of port 0."""
        return self._with_entries(
            *(
                each._replace(value=each.value & ~mask | bits) if each[:2] == (0, offset) else each
                for each in self.entries
            )
        )

    def with_entry(self, index: int, entry: Entry) -> "Image":
        if len(self.entries) == _MAX_ENTRIES:
            raise ImageError("the image has no room for another entry")
        return self._with_entries(*self.entries[:index], entry, *self.entries[index:])

    def _with_entries(self, *entries: Entry) -> "Image":
        edited = replace(self, entries=entries)
        if self.stored_crc is None:
            return edited
        return replace(edited, stored_crc=crc_of(edited._body()))


def is_blank(data: bytes) -> bool:
    return not data.strip(ERASED) or not data.strip(b"\0")


def _what_else(data: bytes) -> str:
    if _SBR_MAGIC in (data[:4], data[_SBR_OFFSET : _SBR_OFFSET + 4]):
        return "it is for a PEX88000, which sxmctl cannot program"
    start = data[:256].removeprefix(BOM_UTF8).translate(None, b"\t\r\n")
    if start.decode("latin-1").isprintable():
        return "it looks like text, and an image is raw binary; `xxd -r -p` converts plain hex"
    return f"it starts with 0x{data[0]:02x}, not with the signature 0x5a"


def decode(data: bytes, origin: str) -> Image:
    """Raises ImageError, which names `origin` and what is wrong with it."""
    if len(data) > MAX_FILE_SIZE:
        raise ImageError(f"{origin} is oversized: no switch image is over {MAX_FILE_SIZE} bytes")
    if is_blank(data):
        raise ImageError(f"{origin} is blank" + ("" if data else ": it has no bytes"))
    if data[0] != SIGNATURE:
        raise ImageError(f"{origin} is foreign, and no PEX87xx image: {_what_else(data)}")
    if len(data) < _HEADER.size:
        raise ImageError(f"{origin} is cut short: it ends within its header")
    _, flags, length = _HEADER.unpack_from(data)
    if length % _ENTRY.size:
        why = f"its length, {length}, is not a whole number of entries"
        raise ImageError(f"{origin} is foreign or damaged, and no PEX87xx image: {why}")
    payload_end = _HEADER.size + length
    end = payload_end + (_CRC.size if flags & CRC_FLAG else 0)
    if len(data) < end:
        raise ImageError(f"{origin} is cut short: it has {len(data)} of its {end} bytes")
    entries = tuple(
        Entry(address >> 10, (address & 0x3FF) * 4, value)
        for address, value in _ENTRY.iter_unpack(data[_HEADER.size : payload_end])
    )
    crc = _CRC.unpack_from(data, payload_end)[0] if flags & CRC_FLAG else None
    return Image(entries, flags, crc, data[end:])
