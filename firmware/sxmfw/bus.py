"""An I2C bus, and the chips on it or behind its mux."""

from sxmfw.drivers.base import ChipError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from sxmfw.drivers.tca9548a import Tca9548a
    from sxmfw.hal import I2cPort


class StuckError(ChipError):
    pass


class Bus:
    def __init__(self, port: "I2cPort") -> None:
        self.port = port
        self.mux: Tca9548a | None = None
        self.stuck = False
        self._channel: int | None = None

    def device(self, address: int, channel: int | None = None) -> "Device":
        return Device(self, int(address), None if channel is None else int(channel))

    def begin_tick(self) -> None:
        self._channel = None  # selected anew, in case the mux was disturbed
        if self.stuck:
            self._recover()

    def leave_branches(self) -> None:
        self._channel = None
        try:
            if self.mux:
                self.transfer(None, self.mux.disconnect)
        except OSError:
            pass  # a mux that does not answer has just been reset

    def transfer(
        self, channel: int | None, call: "Callable[..., Any]", *arguments: object
    ) -> "Any":
        if not self.stuck:  # or else every chip would cost a time-out
            try:
                if self.mux and channel is not None and channel != self._channel:
                    self._channel = None
                    self.mux.select(channel)
                    self._channel = channel
                return call(*arguments)
            except OSError:
                if not self._recover():
                    raise
        raise StuckError("its bus is held low")

    def _recover(self) -> bool:
        """Whether a line was low. The clocks go out first, while they still reach the branch."""
        held = self.port.held_low()
        if held:
            self.port.clear()
        if self.mux:  # the branch must not take the next chip with it
            self._channel = None
            self.mux.reset()
        self.stuck = held and self.port.held_low()
        return held


class Device:
    """One address. Every method raises OSError if the chip does not answer, or StuckError."""

    def __init__(self, bus: Bus, address: int, channel: int | None) -> None:
        self.address = address
        self._bus = bus
        self._channel = channel

    def write(self, data: bytes) -> None:
        self._bus.transfer(self._channel, self._write, data, True)

    def read(self, register: int | None, length: int) -> bytes:
        return self.ask(b"" if register is None else bytes((register,)), length)

    def ask(self, command: bytes, length: int) -> bytes:
        """A write and a read, joined by a repeated start."""
        data: bytes = self._bus.transfer(self._channel, self._ask, command, length)
        return data

    def _write(self, data: bytes, stop: bool) -> None:
        # MicroPython reports a refused data byte by a short count, not by an error.
        if self._bus.port.i2c.writeto(self.address, data, stop) != len(data):
            raise OSError("write refused")

    def _ask(self, command: bytes, length: int) -> "Any":
        # Not readfrom_mem: it ignores that count and returns zeros, which read as 0 degrees.
        if command:
            self._write(command, False)
        return self._bus.port.i2c.readfrom(self.address, length)
