"""A 25-series SPI EEPROM, at the level of the bytes on its wires."""

import random
from collections.abc import Callable

WRITE_CYCLE_S = 0.005

_SIZES = {1: 256, 2: 8192, 3: 131072}
_WRITING, _WRITE_ENABLED, _ALL_PROTECTED = 0x01, 0x02, 0x0C


class SpiEeprom:
    def __init__(self, width: int, clock: Callable[[], float]) -> None:
        self.width = width
        self.memory = bytearray(b"\xff" * _SIZES[width])
        self.protected = False  # by its status register
        self.ignores_writes = False  # by a pin, which the status does not show
        self.jumper = False  # its data-out pin is grounded
        self.writes = 0
        self.on_change: Callable[[], None] = lambda: None
        self._clock = clock
        self._enabled = False
        self._busy_until = 0.0
        self._changing: list[int] = []
        self._chance = random.Random(0)

    def load(self, image: bytes) -> None:
        self.memory[:] = image.ljust(len(self.memory), b"\xff")[: len(self.memory)]
        self.on_change()

    @property
    def contents(self) -> bytes:
        """Without the erased rest."""
        declared = 4 + int.from_bytes(self.memory[2:4], "little") * (self.memory[0] == 0x5A)
        return bytes(self.memory[:declared] + self.memory[declared:].rstrip(b"\xff"))

    @property
    def _busy(self) -> bool:
        return self._clock() < self._busy_until

    def status(self) -> int:
        bits = _WRITING * self._busy | _WRITE_ENABLED * self._enabled
        return 0 if self.jumper else bits | _ALL_PROTECTED * self.protected

    def enable_write(self, enabled: bool) -> None:
        self._enabled = enabled and not self._busy

    def read(self, address: bytes, length: int) -> bytes:
        """It takes its own number of address bytes, however many the controller sends."""
        if self.jumper or self._busy:
            return (b"\0" if self.jumper else b"\xff") * length
        start = int.from_bytes((address + bytes(length))[: self.width])
        cells = (self.memory[(start + at) % len(self.memory)] for at in range(length + 3))
        return (b"\xff" * self.width + bytes(cells))[len(address) :][:length]

    def write(self, address_and_data: bytes) -> None:
        enabled, self._enabled = self._enabled, False
        if not enabled or self.protected or self.ignores_writes:
            return
        start, self._changing = int.from_bytes(address_and_data[: self.width]), []
        for at, byte in enumerate(address_and_data[self.width :], start):
            if self.memory[at % len(self.memory)] != byte:
                self.memory[at % len(self.memory)] = byte
                self._changing.append(at % len(self.memory))
        self._busy_until = self._clock() + WRITE_CYCLE_S
        self.writes += 1
        self.on_change()

    def lose_power(self) -> None:
        """In a write cycle, that leaves the bytes that were changing at any value."""
        if self._busy:
            for at in self._changing:
                self.memory[at] = self._chance.randrange(256)
            self.on_change()
        self._enabled, self._busy_until = False, 0.0
