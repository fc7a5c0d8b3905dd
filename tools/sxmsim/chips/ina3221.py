"""INA3221. Sources: datasheet SBOS576B; the dump in groeck/module-tests @b023aec."""

from sxmsim.chips.base import I2cChip, PartChip, WordRegisterChip, clamp
from sxmsim.parts import Gpu, Part, Spec

_CONTINUOUS = 0b111


class Ina3221(WordRegisterChip):
    """Each of its three inputs may measure another part. One that is not wired reads zero."""

    names = ("ina3221",)
    max_khz = 400  # inferred: it has I2C's high-speed mode, which starts in fast mode

    def __init__(self, part: Part, options: Spec) -> None:
        super().__init__(part, options)
        self._inputs: dict[int, PartChip] = {options["input"]: self}
        self._results = dict.fromkeys(range(0x01, 0x07), 0)

    def absorb(self, other: I2cChip) -> bool:
        if not isinstance(other, Ina3221) or other.options["input"] in self._inputs:
            return False
        self._inputs[other.options["input"]] = other
        return True

    @property
    def answers(self) -> bool:
        parts = [each.part for each in self._inputs.values() if not isinstance(each.part, Gpu)]
        return not any("sensor-lost" in part.damage for part in parts)

    def registers(self) -> dict[int, int]:
        configuration = self.written.get(0x00, 0x7127)
        for number, each in self._inputs.items():
            if configuration & 0x8000 >> number and configuration & _CONTINUOUS == _CONTINUOUS:
                shunt_volts = each.part.amps * each.options["shunt_mohm"] / 1000
                self._results[2 * number - 1] = clamp(shunt_volts / 40e-6, -0x1000, 0xFFF) << 3
                self._results[2 * number] = clamp(each.part.volts / 8e-3, -0x1000, 0xFFF) << 3
        return {0x00: configuration, **self._results, 0xFE: 0x5449, 0xFF: 0x3220}
