"""A converter of no particular make, with PMBus's standard commands and linear formats.

Source: oxidecomputer/pmbus @e74f190. It has no id, and loses no power.
"""

from sxmsim.chips import pmbus
from sxmsim.chips.base import clamp
from sxmsim.chips.pmbus import to_linear11, word
from sxmsim.parts import CoreRail

_VOUT_EXPONENT = -11


class PmbusConverter(pmbus.PmbusChip):
    names = ("pmbus",)
    implies = CoreRail
    max_khz = 100  # all that can be assumed of an unknown chip
    status_registers = (
        pmbus.STATUS_VOUT,
        pmbus.STATUS_IOUT,
        pmbus.STATUS_INPUT,
        pmbus.STATUS_TEMPERATURE,
        pmbus.STATUS_CML,
    )

    def latch_conditions(self) -> None:
        if self.part.tripped:
            self.status[pmbus.STATUS_IOUT] |= 0x80

    def respond(self, command: int) -> bytes | None:
        part = self.part
        if command == 0x20:
            return bytes([_VOUT_EXPONENT & 0x1F])
        if command == 0x8B:
            return word(clamp(part.volts / 2**_VOUT_EXPONENT, 0, 0xFFFF))
        values = {
            0x88: part.supply.volts,
            0x8C: part.amps,
            0x8D: part.surface_c,
            0x96: part.watts,
            0x97: part.watts,
        }
        return word(to_linear11(values[command])) if command in values else None
