"""INA219, without calibration. Sources: datasheet SBOS448F; zephyr's ina219.h @4b14da7.

Unconfirmed: that the shunt register stops at exactly the end of its range.
"""

from sxmsim.chips.base import WordRegisterChip, clamp

_CONVERSION_READY = 0x0002


class Ina219(WordRegisterChip):
    names = ("ina219",)
    max_khz = 400

    _shunt = _bus = 0  # they keep the last conversion

    def registers(self) -> dict[int, int]:
        configuration = self.written.get(0x00, 0x399F)
        if configuration & 0b101 == 0b101:
            most = 4000 << (configuration >> 11 & 3)
            shunt_volts = self.part.amps * self.options["shunt_mohm"] / 1000
            self._shunt = clamp(shunt_volts / 10e-6, -most, most)
        if configuration & 0b110 == 0b110:
            most = 8000 if configuration & 0x2000 else 4000
            self._bus = clamp(self.part.volts / 4e-3, 0, most) << 3 | _CONVERSION_READY
        return {0x00: configuration, 0x01: self._shunt, 0x02: self._bus, 0x03: 0, 0x04: 0, 0x05: 0}
