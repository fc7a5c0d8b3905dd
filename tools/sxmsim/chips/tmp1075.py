"""TMP1075 and LM75. Sources: zephyr's tmp1075.h; the dumps in groeck/module-tests @c17c091."""

import math

from sxmsim.chips.base import WordRegisterChip


class Tmp1075(WordRegisterChip):
    names = ("tmp1075",)
    max_khz = 400  # inferred: it has I2C's high-speed mode, which starts in fast mode
    is_thermometer = True

    def registers(self) -> dict[int, int]:
        return {0x00: math.floor(self.part.sensed_c * 16) << 4, 0x0F: 0x7500}


class Lm75(WordRegisterChip):
    names = ("lm75",)
    max_khz = 400  # LM75A datasheet SNOS808O, p. 5
    is_thermometer = True

    def registers(self) -> dict[int, int]:
        temperature = math.floor(self.part.sensed_c * 2) << 7 | 0x7F  # unused bits read as ones
        return {0x00: temperature, 0x01: 0x00FF}  # the configuration is one byte
