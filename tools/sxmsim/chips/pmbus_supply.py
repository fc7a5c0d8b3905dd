"""A PMBus supply of no particular make. It is what `pmbus` means on a part of the kind `supply`.

Sources: Linux drivers/hwmon/pmbus/pmbus.h @05010fcf, and dps920ab.c @1260ed7 for its commands;
jktjkt/pmbus_peek's issue 1 for an exponent of -9; Supermicro's FAQ 13424 for bit 0 of the status.
A status bit stays set until the output is next turned on; TI's TPS546C25 datasheet has that rule.
"""

from sxmsim import physics
from sxmsim.chips import pmbus
from sxmsim.chips.base import DataNackError, clamp
from sxmsim.chips.supply_base import SupplyController
from sxmsim.parts import Part, Spec

_VOUT_EXPONENT = -9
_STATUS_BYTE, _STATUS_FANS = 0x78, 0x81
_WARM_C = 85.0


class PmbusSupply(SupplyController):
    def __init__(self, part: Part, options: Spec) -> None:
        super().__init__(part, options)
        self.lacks: set[int] = set()  # the commands that it refuses
        self.has_pec: bool = options["pec"]
        self.sets_bit_0 = False  # while it is good and on, as a Supermicro does
        self.status = dict.fromkeys((*range(0x7A, 0x7F), _STATUS_FANS), 0)
        self._starts, self._was_on = 0, False

    def _latch_conditions(self) -> None:
        unit, status = self.unit, self.status
        if self._starts != unit.supply.starts:
            self._starts = unit.supply.starts
            status.update(dict.fromkeys(status, 0))
        if self._was_on and not unit.live:  # the output falls through its limits
            status[pmbus.STATUS_VOUT] |= 0x30
        self._was_on = unit.live
        if not unit.has_mains:
            status[pmbus.STATUS_INPUT] |= 0x38
        if "supply-tripped" in unit.damage:
            status[pmbus.STATUS_IOUT] |= 0x80
        if unit.surface_c >= _WARM_C:
            status[pmbus.STATUS_TEMPERATURE] |= 0x40
        if unit.live and not unit.rpm:
            status[_STATUS_FANS] |= 0x80

    def _status_word(self) -> int:
        word = pmbus.summary(self.status) | (0x0400 if self.status[_STATUS_FANS] else 0)
        return word | (self.sets_bit_0 if self.unit.live else pmbus.OFF_AND_NOT_GOOD)

    def _respond(self, command: int) -> bytes | None:
        unit = self.unit
        if command in self.status:
            return bytes([self.status[command]])
        if command in (_STATUS_BYTE, pmbus.STATUS_WORD):
            return pmbus.word(self._status_word())[: 1 if command == _STATUS_BYTE else 2]
        if command == 0x20:
            return bytes([_VOUT_EXPONENT & 0x1F])
        if command == 0x8B:
            return pmbus.word(clamp(unit.volts / 2**_VOUT_EXPONENT, 0, 0xFFFF))
        values = {
            0x88: unit.input_volts,
            0x8C: unit.amps,
            0x8D: physics.INLET_C,
            0x8E: unit.surface_c,
            0x90: unit.rpm,
            0x96: unit.watts,
            0x97: unit.input_watts,
        }
        return pmbus.word(pmbus.to_linear11(values[command])) if command in values else None

    def write(self, data: bytes) -> None:
        self.writes.append(data)

    def read(self, written: bytes) -> bytes:
        self._latch_conditions()
        if "supply-zeros" in self.unit.damage:
            return bytes(3)
        if not written:
            return b""
        data = None if written[0] in self.lacks or written[1:] else self._respond(written[0])
        if data is None:
            self.status[pmbus.STATUS_CML] |= 0x80
            raise DataNackError
        header = bytes([self.address << 1, written[0], self.address << 1 | 1])
        return data + bytes([pmbus.crc8(header + data)]) * self.has_pec
