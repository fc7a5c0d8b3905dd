"""TCA9548A and PCA9548A. Source: oxidecomputer/hubris @4c371f01d (pca9548.rs)."""

from sxmsim.chips.base import I2cChip


class Tca9548a(I2cChip):
    names = ("tca9548a", "pca9548a")
    max_khz = 400  # NXP's PCA9548A datasheet, rev. 5.1

    def __init__(self, address: int) -> None:
        super().__init__(address)
        self._control = 0

    def connects(self, channel: int) -> bool:
        return bool(self._control >> channel & 1)

    def reset(self) -> None:
        self._control = 0

    def write(self, data: bytes) -> None:
        self._control = data[-1]

    def read(self, written: bytes) -> bytes:
        return bytes([self._control])
