"""INA238, without its calculated registers.

Sources: INA238-Q1 datasheet SLYS026A; Linux's ina238.c @024e5cf; adafruit_ina23x.py @0291582.
Unconfirmed: the revision in its id; and ADC_CONFIG at power-up, which is that of the INA237 in
zephyr's ina237_emul.c @0dde32b.
"""

from sxmsim.chips.base import WordRegisterChip, clamp

_NARROW_RANGE = 0x0010
_CONTINUOUS = 0xF000


class Ina238(WordRegisterChip):
    names = ("ina238",)
    max_khz = 400

    _shunt = _bus = _temperature = 0  # they keep the last conversion

    def registers(self) -> dict[int, int]:
        configuration, adc = self.written.get(0x00, 0), self.written.get(0x01, 0xFB68)
        if adc & _CONTINUOUS == _CONTINUOUS:
            step = 1.25e-6 if configuration & _NARROW_RANGE else 5e-6
            shunt_volts = self.part.amps * self.options["shunt_mohm"] / 1000
            self._shunt = clamp(shunt_volts / step, -0x8000, 0x7FFF)
            self._bus = clamp(self.part.volts / 3.125e-3, 0, 0x7FFF)
            self._temperature = clamp(self.part.surface_c / 0.125, -0x800, 0x7FF) << 4
        return {
            0x00: configuration,
            0x01: adc,
            0x04: self._shunt,
            0x05: self._bus,
            0x06: self._temperature,
            0x3E: 0x5449,
            0x3F: 0x2381,
        }
