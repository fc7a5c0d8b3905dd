"""INA226. Sources: RobTillaart/INA226; the dump in groeck/module-tests @c17c091."""

from sxmsim.chips.base import WordRegisterChip, clamp


class Ina226(WordRegisterChip):
    names = ("ina226",)
    max_khz = 400  # as the datasheets of its twins INA230 and INA231 give it

    def registers(self) -> dict[int, int]:
        shunt_volts = self.part.amps * self.options["shunt_mohm"] / 1000
        return {
            0x00: self.written.get(0x00, 0x4127),
            0x01: clamp(shunt_volts / 2.5e-6, -0x8000, 0x7FFF),
            0x02: clamp(self.part.volts / 1.25e-3, 0, 0x7FFF),
            0xFE: 0x5449,
            0xFF: 0x2260,
        }
