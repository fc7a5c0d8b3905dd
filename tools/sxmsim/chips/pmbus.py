"""PMBus framing, number formats and latched status. Source: oxidecomputer/pmbus @e74f190."""

import math
from collections.abc import Mapping

from sxmsim.chips.base import DataNackError, PartChip, clamp
from sxmsim.parts import Part, Spec

OPERATION, CLEAR_FAULTS = 0x01, 0x03
STATUS_WORD = 0x79
STATUS_VOUT, STATUS_IOUT, STATUS_INPUT, STATUS_TEMPERATURE, STATUS_CML = range(0x7A, 0x7F)
STATUS_MFR_SPECIFIC = 0x80

_BAD_COMMAND, _BAD_PEC = 0x80, 0x20
OFF_AND_NOT_GOOD = 0x0840
# STATUS_WORD's bits: the register behind each, and which of its bits set it.
_SUMMARY = (
    (15, STATUS_VOUT, 0xFF),
    (14, STATUS_IOUT, 0xFF),
    (13, STATUS_INPUT, 0xFF),
    (12, STATUS_MFR_SPECIFIC, 0xFF),
    (5, STATUS_VOUT, 0x80),
    (4, STATUS_IOUT, 0x80),
    (3, STATUS_INPUT, 0x10),
    (2, STATUS_TEMPERATURE, 0xFF),
    (1, STATUS_CML, 0xFF),
)


def _shift_out(crc: int) -> int:
    for _ in range(8):
        crc = crc << 1 ^ 0x107 if crc & 0x80 else crc << 1
    return crc


_CRC_STEPS = [_shift_out(byte) for byte in range(256)]


def crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc = _CRC_STEPS[crc ^ byte]
    return crc


def word(value: int) -> bytes:
    return value.to_bytes(2, "little")


def block(data: bytes) -> bytes:
    return bytes([len(data)]) + data


def summary(status: Mapping[int, int]) -> int:
    """The bits of STATUS_WORD that these status registers set."""
    return sum(1 << bit for bit, at, mask in _SUMMARY if status.get(at, 0) & mask)


def to_linear11(value: float) -> int:
    least = max(-16, math.frexp(value)[1] - 11) if value else -16
    exponent = next(n for n in range(least, 16) if -1024 <= round(value / 2.0**n) <= 1023)
    return (exponent & 0x1F) << 11 | round(value / 2.0**exponent) & 0x7FF


def to_direct(value: float, m: float, b: float, r: int) -> int:
    """For a 12-bit converter."""
    return clamp((m * value + b) * 10.0**r, 0, 4095)


class PmbusChip(PartChip):
    status_registers: tuple[int, ...] = ()
    write_sizes: Mapping[int, int] = {CLEAR_FAULTS: 1}  # by command, which counts too

    def __init__(self, part: Part, options: Spec) -> None:
        super().__init__(part, options)
        self._supply_starts = 0
        self.power_up()

    def power_up(self) -> None:
        self.clear_status()

    def _follow_supply(self) -> None:
        if self._supply_starts != self.part.supply.starts:  # it runs from the 12 V feed
            self._supply_starts = self.part.supply.starts
            self.power_up()

    def clear_status(self) -> None:
        self.status = dict.fromkeys((*self.status_registers, STATUS_CML), 0)

    @property
    def answers(self) -> bool:
        return self.part.supply.up and super().answers

    def latch_conditions(self) -> None:
        raise NotImplementedError

    def respond(self, command: int) -> bytes | None:
        raise NotImplementedError

    def status_word(self) -> int:
        return summary(self.status) | (0 if self.part.switched_on else OFF_AND_NOT_GOOD)

    def write(self, data: bytes) -> None:
        """The last byte is a PEC if the command's data leaves it over."""
        self._follow_supply()
        size = self.write_sizes.get(data[0])
        if size is None or len(data) not in (size, size + 1):
            self._refuse()
        if len(data) != size and crc8(bytes([self.address << 1]) + data):
            self._refuse(_BAD_PEC)
        self.execute(data[:size])

    def execute(self, data: bytes) -> None:
        self.clear_status()

    def read(self, written: bytes) -> bytes:
        self._follow_supply()
        self.latch_conditions()
        if not written:
            return b""
        command = written[0]
        if command in self.status_registers:
            data = bytes([self.status[command]])
        elif command == STATUS_WORD:
            data = word(self.status_word())
        else:
            data = self.respond(command) or self._refuse()
        header = bytes([self.address << 1, command, self.address << 1 | 1])
        return data + bytes([crc8(header + data)])

    def _refuse(self, cause: int = _BAD_COMMAND) -> bytes:
        self.status[STATUS_CML] |= cause
        raise DataNackError


class HotSwapChip(PmbusChip):
    """Stays off after a trip until OPERATION turns it off and then on."""

    write_sizes: Mapping[int, int] = {CLEAR_FAULTS: 1, OPERATION: 2}

    def execute(self, data: bytes) -> None:
        if data[0] != OPERATION:
            super().execute(data)
            return
        on = bool(data[1] & 0x80)
        if on and not self.part.commanded_on:  # "on" alone does not undo a trip
            self.part.tripped = False
            self.clear_status()
        self.part.commanded_on = on

    def respond(self, command: int) -> bytes | None:
        if command == OPERATION:
            return b"\x80" if self.part.commanded_on else b"\0"
        return None
