"""A PEX8796, or a smaller chip of its family. Its EEPROM controller is the PEX8749's.

Source: Broadcom's SDK 9.81 (xiallc/broadcom_pci_pcie_sdk @66ed828); the split codes of the first
two stations from tryp/plxtools @b522097. That the other stations follow them is a guess.
"""

from collections.abc import Callable

from sxmsim.chips.base import NackError
from sxmsim.chips.pex87xx import SPLITS, Pex87xx
from sxmsim.parts import Spec

STATIONS = {"pex8796": 6, "pex8780": 5, "pex8764": 4, "pex8750": 3, "pex8734": 2}
# Five x16 stations, and then x8x8.
FRESH_IMAGE = bytes.fromhex("5a 00 06 00 c0 00 49 12 01 00")


class Pex8796(Pex87xx):
    ports_per_station = 4

    def __init__(self, spec: Spec, clock: Callable[[], float]) -> None:
        super().__init__(spec, clock)
        self.revision = 0xAB
        self.eeprom.load(FRESH_IMAGE)
        self.straps[0x300] = 0o111111
        self.has_virtual_switches = False
        self._stations = STATIONS[spec["chip"]]

    def _start(self) -> None:
        super()._start()
        self._registers = {
            (code // 8 * 4 + code % 8, offset): value
            for (code, offset), value in self._registers.items()
            if code % 8 < 4 and code < 0x2C
        }
        self.widths = {}
        for station in range(self._stations):
            code = self._registers[0, 0x300] >> 3 * station & 7
            self.widths |= enumerate(SPLITS.get(code, (16,)), 4 * station)

    def _port_named(self, command: int) -> int:
        mode, station, index = command >> 21 & 7, command >> 18 & 7, command >> 15 & 7
        if mode or index > 3:
            raise NackError
        return 4 * station + index

    def _register(self, port: int, offset: int) -> int:
        match port, offset:
            case 0, 0x314:
                return 0
            case 0, 0x30C:  # every port has its clock, as on a PEX8734
                return 1 << 24 | (1 << 4 * self._stations) - 1
            case 0, 0xF4C:
                return 0 if self.has_virtual_switches else sum(1 << each for each in self.widths)
        return super()._register(port, offset)
