"""An I2C bus, and the chips on it or behind its mux."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from sxmfw.drivers.tca9548a import Tca9548a


class Bus:
    def __init__(self, i2c: "Any") -> None:
        self.i2c = i2c
        self.mux: Tca9548a | None = None
        self._channel: int | None = None

    def device(self, address: int, channel: int | None = None) -> "Device":
        return Device(self, int(address), None if channel is None else int(channel))

    def forget_channel(self) -> None:
        """Makes the next transfer select its channel again, in case the mux was disturbed."""
        self._channel = None

    def transfer(
        self, channel: int | None, call: "Callable[..., Any]", *arguments: object
    ) -> "Any":
        if self.mux is None or channel is None:
            return call(*arguments)
        try:
            if channel != self._channel:
                self._channel = None
                self.mux.select(channel)
                self._channel = channel
            return call(*arguments)
        except OSError:
            # The branch may be holding the bus low, and must not take the next chip with it.
            self._channel = None
            self.mux.reset()
            raise


class Device:
    """One address. Every method raises OSError if the chip does not answer."""

    def __init__(self, bus: Bus, address: int, channel: int | None) -> None:
        self.address = address
        self._bus = bus
        self._channel = channel

    def write(self, data: bytes) -> None:
        self._bus.transfer(self._channel, self._write, data, True)

    def read(self, register: int | None, length: int) -> bytes:
        data: bytes = self._bus.transfer(self._channel, self._read, register, length)
        return data

    def _write(self, data: bytes, stop: bool) -> None:
        # MicroPython reports a refused data byte by a short count, not by an error.
        if self._bus.i2c.writeto(self.address, data, stop) != len(data):
            raise OSError("write refused")

    def _read(self, register: int | None, length: int) -> "Any":
        # Not readfrom_mem: it ignores that count and returns zeros, which read as 0 degrees.
        if register is not None:
            self._write(bytes((register,)), False)
        return self._bus.i2c.readfrom(self.address, length)
