"""TPS546B24A. Source: oxidecomputer/pmbus @e74f190."""

from collections.abc import Callable

from sxmsim.chips import pmbus
from sxmsim.chips.base import clamp
from sxmsim.chips.pmbus import block, to_linear11, word
from sxmsim.parts import CoreRail

_VOUT_MODE = 0x97  # relative, exponent -9
_NO_LOAD_AMPS = -0.26


class Tps546(pmbus.PmbusChip):
    names = ("tps546",)
    implies = CoreRail
    max_khz = 1000  # TPS546B24S datasheet SLUSF27
    status_registers = (
        pmbus.STATUS_VOUT,
        pmbus.STATUS_IOUT,
        pmbus.STATUS_INPUT,
        pmbus.STATUS_TEMPERATURE,
        pmbus.STATUS_CML,
        pmbus.STATUS_MFR_SPECIFIC,
    )

    def latch_conditions(self) -> None:
        if self.part.tripped:
            self.status[pmbus.STATUS_IOUT] |= 0x80

    def respond(self, command: int) -> bytes | None:
        part = self.part
        replies: dict[int, Callable[[], bytes]] = {
            0x20: lambda: bytes([_VOUT_MODE]),
            0x88: lambda: word(to_linear11(part.supply.volts)),
            0x8B: lambda: word(clamp(part.volts * 512, 0, 0xFFFF)),
            0x8C: lambda: word(to_linear11(part.amps or _NO_LOAD_AMPS)),
            0x8D: lambda: word(to_linear11(part.surface_c)),
            0xAD: lambda: block(bytes.fromhex("54 49 54 6B 24 41")),
        }
        return replies[command]() if command in replies else None
