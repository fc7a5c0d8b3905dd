"""An I2C bus, and the chips on it or behind its mux."""

from sxmfw.common.errors import ChipError
from sxmproto.messages import whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.hal import I2cPort
    from sxmfw.sensing.drivers.tca9548a import Tca9548a

_REGISTER = bytearray(1)  # reused: a tick has dozens of reads


class StuckError(ChipError):
    pass


class Bus:
    def __init__(self, port: "I2cPort") -> None:
        self.port = port
        self.mux: Tca9548a | None = None
        self.stuck = False
        self.was_held = self._held = False  # a line was low: in the last tick or this; in this
        self.channel: int | None = None  # the one that the mux is known to connect

    def device(self, address: int, channel: int | None = None) -> "Device":
        return Device(self, int(address), None if channel is None else whole_number(channel, 0, 7))

    def begin_tick(self) -> None:
        self.channel = None  # selected anew, in case the mux was disturbed
        self.was_held, self._held = self._held, False
        if self.stuck or self.port.held_low():  # or else a transfer would wait for its time-out
            self.recover()

    def leave_branches(self) -> None:
        self.channel = None
        if self.mux:
            try:
                self.mux.disconnect()
            except OSError:
                self.mux.reset()

    def select(self, channel: int) -> None:
        if self.mux:
            self.channel = None
            try:
                self.mux.select(channel)
            except OSError:
                if self.port.held_low():
                    raise
                self.mux.reset()  # it is the mux itself that does not answer
                self.mux.select(channel)
            if self.was_held and self.port.held_low():  # found without waiting for a time-out
                raise OSError("the branch is held low")
        self.channel = channel

    def recover(self) -> bool:
        """True if a line was low. The clocks go out first, while they still reach the branch."""
        held = self.port.held_low()
        if held:
            self._held = self.was_held = True
            self.port.clear()
        if self.mux and held:  # the branch must not take the next chip along
            self.mux.reset()
        self.channel = None
        self.stuck = held and self.port.held_low()
        return held


class Device:
    """One address. Every method raises OSError if the chip does not answer, or StuckError."""

    def __init__(self, bus: Bus, address: int, channel: int | None) -> None:
        self.address = address
        self._bus = bus
        self._channel = channel

    def write(self, data: bytes) -> None:
        self.ask(data, 0)

    def read(self, register: int | None, length: int) -> bytes:
        if register is None:
            return self.ask(b"", length)
        _REGISTER[0] = register
        return self.ask(_REGISTER, length)

    def ask(self, command: bytes | bytearray, length: int) -> bytes:
        data = bytearray(length)
        self.read_into(command, data)
        return bytes(data)

    def read_into(self, command: bytes | bytearray, data: bytearray) -> None:
        """A write and a read, joined by a repeated start. Either may be empty."""
        if not self._bus.stuck:  # or else every chip would cost a time-out
            try:
                return self._exchange(command, data)
            except OSError:
                if not self._bus.recover():
                    raise
        raise StuckError("its bus is held low")

    def _exchange(self, command: bytes | bytearray, data: bytearray) -> None:
        if self._channel is not None and self._channel != self._bus.channel:
            self._bus.select(self._channel)
        i2c = self._bus.port.i2c
        # MicroPython reports a refused byte by a short count, not by an error. Its readfrom_mem
        # ignores that count and returns zeros, which read as 0 degrees.
        if command and i2c.writeto(self.address, command, not data) != len(command):
            raise OSError("write refused")
        if data:
            i2c.readfrom_into(self.address, data)
