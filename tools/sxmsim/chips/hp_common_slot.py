"""An HP Common Slot supply's controller.

Sources: raplin/DPS-1200FB @4523f37, for the frame, for the zeros that an odd register gives, and
for an ammeter that never reads zero; KCORES/KCORES-CSPS-to-ATX-Converter @9668b54, for the scales.
They differ on the watts, so `counts_a_watt` can be either's. ButtSimpleIdeas/DPS-1200-I2C @fa6214a
has models that answer only when on. That a wrong checksum also gives zeros is a guess.
"""

from sxmsim import physics
from sxmsim.chips.base import clamp
from sxmsim.chips.supply_base import SupplyController
from sxmsim.parts import Part, Spec

_LEAST_AMPS = 1.5


class HpCommonSlot(SupplyController):
    names = ("hp-common-slot",)

    def __init__(self, part: Part, options: Spec) -> None:
        super().__init__(part, options)
        self.counts_a_watt: float = options.get("watts_divisor", 2)
        self.answers_on_standby = True
        self._register: int | None = None

    @property
    def answers(self) -> bool:
        return super().answers and (self.answers_on_standby or self.unit.live)

    def registers(self) -> dict[int, float]:
        unit = self.unit
        return {
            0x08: unit.input_volts * 32,
            0x0C: unit.input_watts * self.counts_a_watt,
            0x0E: unit.volts * 256,
            0x10: (max(unit.amps, _LEAST_AMPS) if unit.live else 0) * 64,
            0x1A: physics.INLET_C * 64,
            0x1C: unit.surface_c * 64,
            0x1E: unit.rpm,
        }

    def write(self, data: bytes) -> None:
        is_request = len(data) == 2 and (self.address * 2 + sum(data)) % 256 == 0
        self._register = data[0] if is_request else None
        if len(data) > 2:
            self.writes.append(data)

    def read(self, written: bytes) -> bytes:
        if written:
            self.write(written)
        count = 0
        if self._register is not None and "supply-zeros" not in self.unit.damage:
            count = clamp(self.registers().get(self._register, 0), 0, 0xFFFF)
        data = count.to_bytes(2, "little")
        return data + bytes([-sum(data) % 256])
