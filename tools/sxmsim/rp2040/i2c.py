"""One of the emulated chip's I2C controllers, wired to the board's chips. Wire time counts."""

from collections.abc import Callable

from rp2040py.peripherals.i2c import R_TX_EMPTY, RPI2C, I2CMode

from sxmsim.board import Board
from sxmsim.chips.base import HeldLowError, NackError
from sxmsim.rp2040.pins import Pins

_FUNCTION_I2C = 3
_LONGEST_READ = 34  # an SMBus block, with its count and PEC
_CLOCKS_A_BYTE = 9
_HELD_LOW_NS = 40_000_000  # the firmware's time-out


class I2cBridge:
    def __init__(
        self, controller: RPI2C, board: Board, pins: Pins, stall: Callable[[float], None]
    ) -> None:
        self.wire_ns = 0.0
        self._controller = controller
        self._board = board
        self._pins = pins
        self._stall = stall
        self._number = controller.rp2040.i2c.index(controller)
        self._address = 0
        self._written = self._reply = b""
        controller.on_connect = self._on_address
        controller.on_write_byte = self._on_write
        controller.on_read_byte = self._on_read
        controller.on_stop = self._on_stop

    def _wires(self) -> tuple[str, str]:
        """The pins that the firmware has given to this controller."""
        gpio = self._controller.rp2040.gpio
        for sda in range(2 * self._number, len(gpio), 4):
            if gpio[sda].function_select == gpio[sda + 1].function_select == _FUNCTION_I2C:
                return f"GP{sda}", f"GP{sda + 1}"
        raise NackError

    def _hertz(self) -> float:
        controller = self._controller
        period = controller.scl_low_period + controller.scl_high_period
        return float(controller.rp2040.clk_sys / period)

    def _clock_out(self, clocks: int) -> None:
        nanoseconds = clocks * 1e9 / self._hertz()
        self.wire_ns += nanoseconds
        self._stall(nanoseconds)

    def _acknowledged(self, step: Callable[[], object]) -> bool:
        try:
            # The controller's divider only comes near the speed that it was asked for.
            self._board.wires_on(self._wires()).khz = int(round(self._hertz() / 1000, -1))
            step()
        except HeldLowError:
            self._stall(_HELD_LOW_NS)
        except NackError:
            pass
        else:
            return True
        # The chip raises this as it flushes its queue, and the SDK waits for it. rp2040py does not.
        self._controller._set_interrupts(R_TX_EMPTY)
        return False

    def _transfer(self, length: int) -> None:
        self._reply = self._board.transfer(self._wires(), self._address, self._written, length)
        self._pins.update_inputs()

    def _on_address(self, address: int, mode: I2CMode) -> None:
        self._address = address
        self._clock_out(1 + _CLOCKS_A_BYTE)
        # A model takes a whole transfer, so a refused command shows only at the read after it.
        if mode == I2CMode.READ:
            taken = self._acknowledged(lambda: self._transfer(_LONGEST_READ))
        else:
            taken = self._acknowledged(lambda: self._board.wires_on(self._wires()).reach(address))
        self._written = b""
        self._controller.complete_connect(taken)

    def _on_write(self, value: int) -> None:
        self._written += bytes([value])
        self._clock_out(_CLOCKS_A_BYTE)
        is_last = self._controller._stop
        self._controller.complete_write(
            not is_last or self._acknowledged(lambda: self._transfer(0))
        )

    def _on_read(self, acknowledge: bool) -> None:
        value, self._reply = (self._reply or b"\xff")[0], self._reply[1:]
        self._clock_out(_CLOCKS_A_BYTE)
        self._controller.complete_read(value)

    def _on_stop(self) -> None:
        self._written = b""
        self._clock_out(1)
        self._controller.complete_stop()
