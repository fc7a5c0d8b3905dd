"""TMP102. Sources: datasheets SBOS397B p. 7 and SBOS397C p. 6; Linux's tmp102.c @008f05a."""

import math

from sxmsim.chips.base import WordRegisterChip, clamp

_SHUTDOWN, _EXTENDED = 0x0100, 0x0010


class Tmp102(WordRegisterChip):
    names = ("tmp102",)
    max_khz = 400  # inferred: it has I2C's high-speed mode, which starts in fast mode
    is_thermometer = True

    _temperature = 0  # it keeps the last conversion

    def registers(self) -> dict[int, int]:
        configuration = self.written.get(0x01, 0x60A0)
        if not configuration & _SHUTDOWN:
            steps = math.floor(self.part.sensed_c / 0.0625)
            if configuration & _EXTENDED:
                self._temperature = clamp(steps, -0x1000, 0xFFF) << 3 | 1
            else:
                self._temperature = clamp(steps, -0x800, 0x7FF) << 4
        return {0x00: self._temperature, 0x01: configuration}
