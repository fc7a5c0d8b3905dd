"""The SPI EEPROM behind a PEX87xx's controller, a 32-bit word at a time.

Source: Broadcom's SDK 9.81 (xiallc/broadcom_pci_pcie_sdk @66ed828: PlxApi/Eep_8000.c, and its
General FAQ, 2.7 to 2.9).
The link has no checksum and the slave can drop a command, so each word is read until two reads
agree, and each write is read back.
"""

import struct

from sxmfw.drivers.base import ChipError
from sxmfw.drivers.pex87xx import retried

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    from sxmfw.drivers.pex87xx import Pex87xx

CONTROL = 0x260
_DATA = 0x264
_THIRD_ADDRESS_BYTE = 0x26C

_WRITE_DATA, _READ_DATA, _WRITE_DISABLE, _READ_STATUS, _WRITE_ENABLE = 2, 3, 4, 5, 6
_RUNNING = 1 << 18
_CRC_ERROR = 1 << 19
_OVERRIDE = 1 << 21
_WIDTH_BITS = 3 << 22
# Of the EEPROM's own status byte.
_WRITING = 0x71
_WRITE_ENABLED = 0x02
_ALL_PROTECTED = 0x0C

LOADED = 1
_COMMAND_POLLS = 8
_WRITE_POLLS = 100  # 60 ms or more at 400 kHz, for a write cycle of about 5
_AFTER_CRC_ERROR_MS = 50


class WriteError(ChipError):
    """The switch answers, but its EEPROM does not take data."""


def load_result(control: int) -> int:
    """At the last reset: 0 no EEPROM, 1 (LOADED) a valid image, 3 blank or a bad CRC."""
    return control >> 16 & 3


def address_width(control: int) -> int:
    return control >> 22 & 3


class Eeprom:
    def __init__(self, chip: "Pex87xx", width: int) -> None:
        self._chip = chip
        self._width = width
        self._setup = 0

    def read(self, word: int) -> "Generator[int, None, bytes]":
        return (yield from retried(lambda: self._read(word)))

    def write(self, word: int, data: bytes) -> "Generator[int, None, None]":
        yield from retried(lambda: self._write(word, data))

    def require_writable(self) -> "Generator[int, None, None]":
        """Changes nothing in the EEPROM."""
        yield from retried(self._try_write_enable)

    def _try_write_enable(self) -> "Generator[int, None, None]":
        if (yield from self._wait_idle()) & _ALL_PROTECTED == _ALL_PROTECTED:
            raise WriteError("the EEPROM is write-protected by its status register")
        self._send(_WRITE_ENABLE)
        status = self._send(_READ_STATUS)
        self._send(_WRITE_DISABLE)
        if not status & _WRITE_ENABLED:
            raise WriteError("the EEPROM is write-protected or absent, or its jumper is fitted")

    def _read(self, word: int) -> "Generator[int, None, bytes]":
        yield from self._wait_idle()
        chip = self._chip
        values: list[int] = []
        # A dropped command leaves the old data, and a dropped read repeats the reply before it.
        # Both are made to differ between the two reads.
        for stale in (0x11111111, 0x22222222):
            chip.write(_DATA, stale)
            self._send(_READ_DATA, word)
            if values and not chip.answers_afresh():
                raise ChipError("the switch repeats its last reply")
            values.append(chip.read(_DATA))
            yield 0
        if values[0] != values[1]:
            raise ChipError("two reads of the EEPROM differ")
        return struct.pack("<I", values[0])

    def _write(self, word: int, data: bytes) -> "Generator[int, None, None]":
        yield from self._wait_idle()
        # No yield in these steps: a reset of the switch between them would change the width.
        self._send(_WRITE_ENABLE)
        for _ in range(2):  # if this were dropped, other data would be written
            self._chip.write(_DATA, struct.unpack("<I", data)[0])
        self._send(_WRITE_DATA, word)
        if (yield from self._read(word)) != data:
            raise WriteError("the EEPROM is write-protected, worn out, or of another address width")

    def _wait_idle(self) -> "Generator[int, None, int]":
        """Returns the EEPROM's status byte."""
        yield 0
        chip = self._chip
        control = chip.read(CONTROL)
        if control & _CRC_ERROR:  # or else the next read fails
            chip.write(CONTROL, control & (_OVERRIDE | _WIDTH_BITS) | _CRC_ERROR | _READ_DATA << 13)
            yield _AFTER_CRC_ERROR_MS
        self._setup = control & _OVERRIDE | self._width << 22
        if address_width(control) != self._width:  # it learns the width only from a signature
            chip.write(CONTROL, _OVERRIDE)
            if not chip.read(CONTROL) & _OVERRIDE:
                raise ChipError("the switch does not take the address-width override")
            self._setup |= _OVERRIDE
            chip.write(CONTROL, self._setup)
        if self._width == 3 and (upper := (yield from chip.fetch(_THIRD_ADDRESS_BYTE))) & 0xFF:
            chip.write(_THIRD_ADDRESS_BYTE, upper & ~0xFF)
        for _ in range(_WRITE_POLLS):
            status = self._send(_READ_STATUS)
            yield 0
            if not status & _WRITING:
                return status
        raise WriteError("the EEPROM stays busy; check that one is fitted")

    def _send(self, operation: int, word: int = 0) -> int:
        self._chip.write(CONTROL, self._setup | operation << 13 | word)
        for _ in range(_COMMAND_POLLS):
            control = self._chip.read(CONTROL)
            if address_width(control) != self._width:
                raise ChipError("the switch lost its address width")
            if not control & _RUNNING:
                return control >> 24
        raise ChipError("the switch's EEPROM controller stays busy")
