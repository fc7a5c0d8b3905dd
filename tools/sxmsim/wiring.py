"""An I2C bus as wires: which chips a transfer reaches."""

from sxmsim.chips.base import I2cChip, NackError
from sxmsim.chips.tca9548a import Tca9548a


class I2cWires:
    def __init__(self) -> None:
        self.mux: Tca9548a | None = None
        self._chips: dict[int, list[tuple[int | None, I2cChip]]] = {}

    def attach(self, chip: I2cChip, channel: int | None) -> None:
        self._chips.setdefault(chip.address, []).append((channel, chip))

    def transfer(self, address: int, written: bytes, read_length: int) -> bytes:
        """A write, a read, or both joined by a repeated start."""
        reached = [
            chip
            for channel, chip in self._chips.get(address, [])
            if chip.answers and (channel is None or (self.mux and self.mux.connects(channel)))
        ]
        if not reached:
            raise NackError
        if not read_length:
            for chip in reached:
                chip.write(written)
            return b""
        levels = -1
        for chip in reached:
            # Open drain: a zero from any chip wins, and past its data the line floats high.
            levels &= int.from_bytes(chip.read(written).ljust(read_length, b"\xff")[:read_length])
        return levels.to_bytes(read_length)
