"""An I2C bus, and the chips on it or behind its mux."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.drivers.tca9548a import Tca9548a


class Bus:
    def __init__(self, i2c: "Any") -> None:
        self.mux: Tca9548a | None = None
        self._i2c = i2c
        self._channel: int | None = None

    def device(self, address: int, channel: int | None = None) -> "Device":
        return Device(self, int(address), None if channel is None else int(channel))

    def forget_channel(self) -> None:
        """Makes the next transfer select its channel again, in case the mux was disturbed."""
        self._channel = None

    def reach(self, channel: int | None) -> "Any":
        if self.mux and channel is not None and channel != self._channel:
            self._channel = None
            self.mux.select(channel)
            self._channel = channel
        return self._i2c


class Device:
    """One address. Every method raises OSError if the chip does not answer."""

    def __init__(self, bus: Bus, address: int, channel: int | None) -> None:
        self.address = address
        self._bus = bus
        self._channel = channel

    def write(self, data: bytes) -> None:
        # MicroPython reports a refused data byte by a short count, not by an error.
        if self._bus.reach(self._channel).writeto(self.address, data) != len(data):
            raise OSError("write refused")

    def read(self, register: int, length: int) -> bytes:
        data: bytes = self._bus.reach(self._channel).readfrom_mem(self.address, register, length)
        return data

    def read_bare(self, length: int) -> bytes:
        data: bytes = self._bus.reach(self._channel).readfrom(self.address, length)
        return data
