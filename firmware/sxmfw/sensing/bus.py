"""An I2C bus, its mux and its speed, and the chips' addresses on it.

The mux is a TCA9548A or PCA9548A: one control byte, in which bit n connects channel n.
Sources: oxidecomputer/hubris @4c371f01d (pca9548.rs); RobTillaart/TCA9548.
It has no id, and its state after an MCU reset is unconfirmed. So it is reset at the start, and the
first selection after a reset is read back.

Every chip on the trunk and on the connected branch hears a transfer, whichever one it is for. So
the speed is that of the connected segment, also for a chip on the trunk and for the mux itself.
"""

from sxmfw import hal
from sxmfw.common.errors import ChipError
from sxmproto.catalogue.reasons import chips as reasons
from sxmproto.plan.sensing_codes import SLOW_KHZ, TRUNK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class Request(Protocol):
        @property
        def command(self) -> bytes | bytearray: ...

        @property
        def reply(self) -> bytes | bytearray: ...


_UNKNOWN = TRUNK + 1  # the segment while the mux may connect any branch
_CONTROL_BYTES = (b"\x01", b"\x02", b"\x04", b"\x08", b"\x10", b"\x20", b"\x40", b"\x80")


class StuckError(ChipError):
    """A line of the bus is held low."""


class Bus:
    def __init__(self, name: str, port: hal.I2cPort, speeds: list[int]) -> None:
        """`speeds` are in kHz: of the trunk with each mux channel, and then of the trunk alone."""
        self.name = name
        self.port = port
        self.speeds = speeds + [SLOW_KHZ]
        self.segment = TRUNK  # the index in `speeds` of what is connected
        self.ready_for: int | None = None  # the channel, or TRUNK, whose chips need no `prepare`
        self._selected: int | None = None  # the channel that has been selected in this tick
        self.mux: Device | None = None
        self.stuck = False
        self._reset_gpio: int | None = None
        self._mux_address, self._mux_verified = 0, False
        self._was_held = self._held = False  # a line was low: in the last tick or this; in this

    def add_mux(self, address: int, reset_gpio: int | None) -> None:
        self.mux, self._mux_address, self._reset_gpio = self.device(address), address, reset_gpio
        self._reset_mux()

    def device(self, address: int, channel: int | None = None) -> "Device":
        return Device(self, address, TRUNK if channel is None else channel)

    def begin_tick(self) -> None:
        self._selected = self.ready_for = None  # selected anew, in case the mux was disturbed
        self._was_held = self._held
        self._held = False
        if self.stuck or self.port.held_low():  # or else a transfer would wait for its time-out
            self._recover()

    def leave_branches(self) -> None:
        self._selected = self.ready_for = None
        if self.mux:
            try:
                self.mux.write(b"\0")
                self.segment, self.ready_for = TRUNK, None
            except OSError:
                self._reset_mux()

    def prepare(self, channel: int, slow: bool) -> None:
        """Connects the channel, unless that is TRUNK, and sets the speed."""
        if self.stuck:  # or else every chip would cost a time-out
            raise StuckError(reasons.BUS_HELD_LOW)
        if channel != self._selected and channel != TRUNK:
            self._selected = self.ready_for = None
            if not self._switch_mux(channel):
                self._connect(channel)
            if self._was_held:  # a branch that is held low is found without waiting for a time-out
                self.check_lines()
            if not self._mux_verified:
                self._verify(channel)
            self._selected = channel
        khz = SLOW_KHZ if slow else self.speeds[self.segment]
        if khz != self.port.khz:
            self.port.set_speed(khz)
        self.ready_for = None if slow else channel

    def slow_down(self, segment: int) -> None:
        """Keeps the segment at 100 kHz from now on."""
        self.speeds[segment], self.ready_for = SLOW_KHZ, None

    def _switch_mux(self, channel: int) -> bool:
        """The short way, for a mux that has been working. Returns False if it did not do."""
        if not self._mux_verified or self.port.khz > self.speeds[self.segment]:
            return False
        try:
            if self.port.i2c.writeto(self._mux_address, _CONTROL_BYTES[channel], True):
                self.segment = channel
                return True
        except OSError:
            pass
        self._note_mux_failure()
        return False

    def _note_mux_failure(self) -> None:
        if self.mux:
            self.mux.note_failure()
        self._reset_mux()  # no line is low, so it is the mux itself that does not answer

    def check_lines(self) -> None:
        """Raises StuckError if a line is low, after trying to free it."""
        if self._recover():
            raise StuckError(reasons.BUS_HELD_LOW)

    def _recover(self) -> bool:
        """Returns True if a line was low. The clocks go out while they still reach the branch."""
        held = self.port.held_low()
        if held:
            self._held = self._was_held = True
            self.port.clear()
        if self.mux and held:  # the branch must not take the next chip along
            self._reset_mux()
        self._selected = self.ready_for = None
        self.stuck = held and self.port.held_low()
        return held

    def _connect(self, channel: int) -> None:
        """Selects the channel with every check. A mux that does not answer gets one reset."""
        if not self.mux:
            return
        try:
            self.mux.write(_CONTROL_BYTES[channel])
        except OSError:
            self._reset_mux()
            self.mux.write(_CONTROL_BYTES[channel])
        self.segment, self.ready_for = channel, None

    def _verify(self, channel: int) -> None:
        if self.mux and self.mux.read(None, 1) != _CONTROL_BYTES[channel]:
            self._reset_mux()
            raise ChipError(reasons.MUX_DOES_NOT_HOLD)
        self._mux_verified = self.mux is not None

    def _reset_mux(self) -> None:
        """Disconnects every channel, if the reset pin is wired."""
        self._mux_verified = False
        self.segment, self.ready_for = _UNKNOWN, None
        if self._reset_gpio is not None:
            hal.pulse(self._reset_gpio, 0)


class Device:
    """One address. Every transfer raises OSError if the chip does not answer, or StuckError.

    A chip is addressed at 100 kHz until it has answered, and again after a failure. If it fails at
    a higher speed and then answers at 100 kHz, the wires are blamed, and their segment stays slow.
    """

    def __init__(self, bus: Bus, address: int, channel: int) -> None:
        self.address = address
        self._bus = bus
        self._i2c = bus.port.i2c
        self._channel = channel
        self._failed = True  # it has not answered yet, or not since its last failure
        self._suspect = _UNKNOWN  # the segment to blame for that

    def write(self, data: bytes | bytearray) -> None:
        self.read_into(data, b"")

    def read(self, register: int | None, length: int) -> bytes:
        return self.ask(b"" if register is None else bytes((register,)), length)

    def ask(self, command: bytes | bytearray, length: int) -> bytes:
        reply = bytearray(length)
        self.read_into(command, reply)
        return bytes(reply)

    def read_into(self, command: bytes | bytearray, reply: bytes | bytearray) -> None:
        """Writes `command` and fills `reply`, joined by a repeated start. Either may be empty.

        It allocates nothing.
        """
        self.command, self.reply = command, reply
        self.transfer(self)

    def transfer(self, request: "Request") -> None:
        """Does the work of `read_into`. With two arguments it would allocate its frame."""
        if self._failed or self._bus.ready_for != self._channel:
            self._bus.prepare(self._channel, self._failed)
        try:
            # MicroPython reports a refused byte by a short count, not by an error. Its
            # readfrom_mem ignores that count and returns zeros, which read as 0 degrees.
            if request.command and self._i2c.writeto(
                self.address, request.command, not request.reply
            ) != len(request.command):
                raise OSError
            if request.reply:
                self._i2c.readfrom_into(self.address, request.reply)
        except OSError:
            self.note_failure()
            raise
        if self._failed:
            self._bus.slow_down(self._suspect)
            self._failed = False

    def slow_down(self) -> None:
        """Keeps its segment at 100 kHz from now on. Call it after a reply that cannot be right."""
        self._bus.slow_down(self._bus.segment)

    def note_failure(self) -> None:
        """Raises StuckError if that is because a line is low."""
        bus = self._bus
        self._failed = True
        self._suspect = bus.segment if bus.port.khz > SLOW_KHZ else _UNKNOWN
        bus.check_lines()
