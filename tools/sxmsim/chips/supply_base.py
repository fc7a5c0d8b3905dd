"""What the controllers of server supplies have in common."""

from sxmsim.chips.base import I2cChip, PartChip
from sxmsim.parts import Part, Spec
from sxmsim.supplies import ServerSupply

_USUAL_ADDRESSES = range(0x58, 0x60)
_EEPROM_BELOW = 8


class FruEeprom(I2cChip):
    """It holds the supply's name plate, which is not modelled. A scan finds it."""

    def __init__(self, address: int, unit: ServerSupply) -> None:
        super().__init__(address)
        self._unit = unit

    @property
    def answers(self) -> bool:
        return self._unit.has_standby and "sensor-lost" not in self._unit.damage

    def write(self, data: bytes) -> None:
        pass

    def read(self, written: bytes) -> bytes:
        return b""


class SupplyController(PartChip):
    implies = ServerSupply

    def __init__(self, part: Part, options: Spec) -> None:
        super().__init__(part, options)
        assert isinstance(part, ServerSupply)
        self.unit = part
        self.writes: list[bytes] = []  # all that it was sent that was no request to read

    @property
    def answers(self) -> bool:
        return self.unit.has_standby and super().answers

    def companions(self) -> list[I2cChip]:
        if self.address not in _USUAL_ADDRESSES:
            return []
        return [FruEeprom(self.address - _EEPROM_BELOW, self.unit)]
