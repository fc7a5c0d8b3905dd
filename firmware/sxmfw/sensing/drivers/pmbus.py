"""PMBus transfers with packet error checking, and the standard status registers.

Sources: Linux drivers/hwmon/pmbus/pmbus.h @05010fcf; oxidecomputer/pmbus @e74f190.
Unconfirmed: that a block read's PEC covers its count byte. Every driver starts with a block read,
so a chip that differs gives an error and never a reading; `pec: false` then turns the check off.
Also unconfirmed: that a write takes a PEC byte, so OPERATION is read back.
"""

from sxmfw.common.errors import ChipError
from sxmfw.sensing.drivers.base import Sensor, expect, other_chip
from sxmfw.sensing.drivers.pmbus_math import pec
from sxmproto.catalogue import faults as kinds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.sensing.bus import Device
    from sxmfw.sensing.drivers.base import Options, Sample

    Bits = tuple[tuple[int, Any], ...]

OPERATION = 0x01
CLEAR_FAULTS = 0x03
VOUT_MODE = 0x20
STATUS_WORD = 0x79
STATUS_VOUT = 0x7A
STATUS_IOUT = 0x7B
STATUS_INPUT = 0x7C
STATUS_TEMPERATURE = 0x7D
STATUS_MFR_SPECIFIC = 0x80
READ_VOUT = 0x8B
READ_IOUT = 0x8C
READ_TEMPERATURE_1 = 0x8D
MFR_ID = 0x99
MFR_MODEL = 0x9A
IC_DEVICE_ID = 0xAD

_MAX_BLOCK = 32
_RESTART_TRIES = 3
_CLEARS_AT_START = 2  # the first may not have arrived
_STATUS_NAMES = {
    STATUS_VOUT: "STATUS_VOUT",
    STATUS_IOUT: "STATUS_IOUT",
    STATUS_INPUT: "STATUS_INPUT",
    STATUS_TEMPERATURE: "STATUS_TEMPERATURE",
    STATUS_MFR_SPECIFIC: "STATUS_MFR_SPECIFIC",
}

# STATUS_CML is left out: any unsupported command latches it, and it says nothing of the rail.
FAULT_BITS: "dict[int, Bits]" = {
    STATUS_VOUT: ((0x80, kinds.OVERVOLTAGE), (0x10, kinds.UNDERVOLTAGE)),
    STATUS_IOUT: ((0xC0, kinds.OVERCURRENT), (0x02, kinds.OVERPOWER)),
    STATUS_INPUT: (
        (0x80, kinds.INPUT_OVERVOLTAGE),
        (0x18, kinds.INPUT_UNDERVOLTAGE),
        (4, kinds.OVERCURRENT),
    ),
    STATUS_TEMPERATURE: ((0x80, kinds.CONVERTER_OVERTEMPERATURE),),
}
_WARNING_BITS: "dict[int, Bits]" = {
    STATUS_VOUT: ((0x40, "output high"), (0x20, "output low")),
    STATUS_IOUT: ((0x20, "current high"), (0x01, "power high")),
    STATUS_INPUT: (
        (0x40, "input high"),
        (0x20, "input low"),
        (0x02, "current high"),
        (0x01, "power high"),
    ),
    STATUS_TEMPERATURE: ((0x40, "temperature high"),),
}


class Converter(Sensor):
    """A PMBus chip that supplies a rail. Its status is that of the last read."""

    needs_12v = True
    # Only those that the chip has: asking for another one latches a communication fault.
    status_registers: tuple[int, ...] = ()
    fault_bits = FAULT_BITS

    def __init__(self, device: "Device", options: "Options") -> None:
        self.off = False
        self.out_of_regulation = False
        self.faults: list[int] = []
        self.warnings: list[str] = []
        self.status: dict[str, int] = {}  # the registers behind them, for the flight recorder
        self._device = device
        self._pec_size = 1 if options["pec"] else 0
        self._header_pecs: dict[int, int] = {}
        self._check_id = options["check_id"]
        self._clears_due = _CLEARS_AT_START
        self._restart_tries = 0

    def read(self, elapsed_ms: int) -> "Sample":
        try:
            return self._measure()
        except (OSError, ChipError):
            self.off = self.out_of_regulation = False
            self._clears_due = _CLEARS_AT_START
            self.faults, self.warnings, self.status = [], [], {}
            raise

    def restart_if_off(self) -> None:
        """It is done by the next read, and by later ones if that fails."""
        self._restart_tries = _RESTART_TRIES

    def _restart(self) -> None:
        """For a chip that is off: forgets why, so that it can run again."""
        self._clear_faults()

    def _clear_faults(self) -> None:
        """With no PEC: a flipped bit makes it OPERATION, which would take a PEC for its data."""
        self._device.write(bytes((CLEAR_FAULTS,)))

    def _write(self, data: bytes) -> None:
        """With a PEC, so that a flipped address bit cannot switch the chip next door."""
        if self._pec_size:
            data += bytes((pec(data, pec(bytes((self._device.address << 1,)))),))
        self._device.write(data)

    def _measure(self) -> "Sample":
        raise NotImplementedError

    def _update_status(self, off: bool, flagged: bool) -> None:
        """Names the latched status bits. They are cleared only while the rail is running."""
        self.off = off
        if self.status:
            self.faults, self.warnings, self.status = [], [], {}
        if off and self._restart_tries:
            self._restart_tries -= 1
            self._restart()
            flagged = False
        self._restart_tries = 0
        # Bits found when a rail has just come up were latched by its own start.
        if flagged and (off or not self._clears_due):
            for register in self.status_registers:
                bits = self.status[_STATUS_NAMES[register]] = self._read(register, 1)[0]
                if bits and not self._pec_size:  # a trip cuts power, so it takes two reads
                    expect(register, self._read(register, 1)[0], bits)
                self.faults += [name for mask, name in self.fault_bits[register] if bits & mask]
                self.warnings += [
                    name for mask, name in _WARNING_BITS.get(register, ()) if bits & mask
                ]
        if flagged and not off:
            self._clear_faults()
        if off:
            self._clears_due = _CLEARS_AT_START
        elif self._clears_due:
            self._clears_due = self._clears_due - 1 if flagged else 0

    def _read(self, command: int, length: int) -> bytes:
        """Its PEC, if any, is left at the end."""
        data = self._device.read(command, length + self._pec_size)
        if self._pec_size:
            if command not in self._header_pecs:
                address = self._device.address << 1
                self._header_pecs[command] = pec(bytes((address, command, address | 1)))
            if pec(data, self._header_pecs[command]):
                raise ChipError(f"command 0x{command:02x} fails its packet error check")
        return data

    def _read_word(self, command: int) -> int:
        data = self._read(command, 2)
        return data[1] << 8 | data[0]

    def _read_block(self, command: int, length: int) -> bytes:
        block = self._read(command, 1 + length)
        if block[0] != length:
            raise ChipError(f"command 0x{command:02x} gives {block[0]} bytes, not {length}")
        return block[1 : 1 + length]

    def _identify(self, command: int, prefixes: tuple[bytes, ...]) -> None:
        length = self._device.read(command, 1)[0]
        if length > _MAX_BLOCK:
            raise ChipError(f"command 0x{command:02x} gives no block")
        found = self._read_block(command, length)
        if self._check_id and not any(found.startswith(prefix) for prefix in prefixes):
            raise other_chip("0x" + found.hex())
