"""The RP2040's peripherals and clock: the board's side of every call from the stand-ins."""

import contextlib
import errno
import math
from collections.abc import Callable
from typing import Any, Protocol

from sxmsim.board import Board
from sxmsim.chips.base import DataNackError, HeldLowError, NackError
from sxmsim.usb import UsbBuffers

_TICKS_PERIOD = 1 << 30
_MS_BEFORE_WRAP = 5000  # so that every run crosses the wrap
_BOOT_S = 0.3
_LONGEST_WAIT_S = 0.1
_WRITE_STALL_S = 0.5
_READ_COST_S = 50e-6  # a byte
_CALL_COST_S = 20e-6
_CTRL_D = b"\x04"
ADC_STEPS = 4095
ERASE_S = 0.045  # typical; a sector can take 0.4 s


class ResetError(BaseException):
    """Ends the firmware's run. It is no Exception, since firmware cannot catch a reset."""


class Host(Protocol):
    """Whatever is at the other end of the USB cable, and sets the pace of the clock."""

    def exchange(self, usb: UsbBuffers) -> None: ...

    def wait(self, now: float, until: float, usb: UsbBuffers) -> float:
        """Returns the time reached, which is earlier than `until` if something happened."""


class Mcu:
    def __init__(self, board: Board, board_id: str, host: Host) -> None:
        self.boots = 1
        self.reset_requested = False
        self.hung = False
        self.cable_in = True
        self.in_bootloader = False
        self.erase_s = ERASE_S
        self.erases = 0
        self.erasing = False
        self.usb = UsbBuffers()
        self._interrupts: set[str] = set()
        self._board = board
        self._id = board_id
        self._host = host
        self._booted = 0.0
        self._watchdog_s: float | None = None
        self._fed = 0.0

    @property
    def uptime(self) -> float:
        return self._board.time - self._booted if self._watchdog_s else 0.0

    def call(self, name: str, arguments: list[Any]) -> list[Any]:
        """The tick count, the result, an error number or 0, and the pins that have interrupted."""
        board = self._board
        board.time += _CALL_COST_S
        self._check_reset()
        while self.hung:
            self.idle(1)
        result, error, edges = None, 0, []
        try:
            result = getattr(self, "_on_" + name)(*arguments)
        except NackError:
            error = errno.EIO
        except HeldLowError:
            error = errno.ETIMEDOUT
        if fallen := board.switching.fallen:
            edges = [int(pin[2:]) for pin in fallen if pin in self._interrupts]
            fallen.clear()
        uptime_ms = int((board.time - self._booted) * 1000)
        return [(uptime_ms - _MS_BEFORE_WRAP) % _TICKS_PERIOD, result, error, edges]

    def reboot(self, given_up: Callable[[], bool]) -> None:
        """Pins float and USB drops, while the rest of the board carries on."""
        self._board.reset_pads(True)
        self.usb.clear()
        self._watchdog_s = None
        self._interrupts.clear()
        self.hung = self.erasing = False
        if self.in_bootloader:
            with contextlib.suppress(ResetError):
                self.idle(math.inf)
            self.in_bootloader = False
        while not given_up():
            self.reset_requested = False
            with contextlib.suppress(ResetError):
                self.idle(math.inf, lambda: self._board.switching.standby)
                self.idle(_BOOT_S)
                break
        self.hung = False  # firmware that was not running cannot have hung
        self._booted = self._board.time
        self.boots += 1

    def idle(self, seconds: float, done: Callable[[], bool] = lambda: False) -> bool:
        until = self._board.time + seconds
        while True:
            self._host.exchange(self.usb)
            if done() or self._board.time >= until:
                self._board.settle()
                return done()
            limit = min(until, self._board.time + _LONGEST_WAIT_S)
            if self._watchdog_s is not None:
                limit = min(limit, self._fed + self._watchdog_s)
            self._board.time = self._host.wait(self._board.time, limit, self.usb)
            self._check_reset()

    def _check_reset(self) -> None:
        starved = self._watchdog_s is not None and self._board.time >= self._fed + self._watchdog_s
        if starved or self.reset_requested:
            raise ResetError

    def _on_reset(self) -> None:
        self._host.exchange(self.usb)
        self.reset_requested = True
        raise ResetError

    def _on_bootloader(self) -> None:
        """It has no drive here. Only a reset or a power cut ends it."""
        self.in_bootloader = True
        raise ResetError

    def _on_repl(self) -> None:
        """Only its prompt, and Ctrl-D."""
        while _CTRL_D not in (typed := bytes.fromhex(self._on_usb_read(1))):
            self.usb.write(b"\r\n>>> " * (b"\r" in typed))
        self._on_reset()

    def _on_unique_id(self) -> str:
        return self._id

    def _on_watchdog(self, timeout_ms: int) -> None:
        self._watchdog_s = timeout_ms / 1000
        self._fed = self._board.time

    def _on_sleep(self, seconds: float) -> None:
        self._board.time += seconds

    def _on_erase(self) -> None:
        """The CPU stalls; PWM, PIO and the watchdog do not."""
        self.erases += 1
        self.erasing = True
        self.idle(self.erase_s)
        self.erasing = False

    def _on_interrupt(self, gpio: int) -> None:
        self._interrupts.add(f"GP{gpio}")
        self._board.reset_pads(False)  # the lines that interrupt have been given pull-ups

    def _on_level(self, gpio: int) -> bool | None:
        return self._board.read_pin(f"GP{gpio}")

    def _on_pin(self, gpio: int, level: int) -> None:
        self._board.drive_pin(f"GP{gpio}", bool(level))

    def _on_pwm(self, gpio: int, hertz: int, duty_u16: int) -> None:
        self._board.pwm[f"GP{gpio}"] = (hertz, duty_u16 / 65535)

    def _on_adc(self, gpio: int, pull: int) -> int:
        code = round(self._board.read_adc(f"GP{gpio}", pull) * ADC_STEPS)
        return code << 4 | code >> 8

    def _on_pulses(self, gpio: int) -> int:
        return self._board.count_pulses(f"GP{gpio}")

    def _on_i2c(
        self, bus: list[int], address: int, data: str, length: int, read_before_s: float
    ) -> str | None:
        (sda, scl, hertz, timeout_us), written = bus, bytes.fromhex(data)
        self._board.time += read_before_s + (bool(written) + len(written)) * 9 / hertz
        pins = f"GP{sda}", f"GP{scl}"
        try:
            wires = self._board.wires_on(pins)
            wires.khz, stretch_s = hertz // 1000, wires.stretch_s.get(address, 0)
            if stretch_s * 1e6 > timeout_us:
                raise HeldLowError
            self._board.time += stretch_s
            return self._board.transfer(pins, address, written, length).hex()
        except DataNackError:
            return None
        except HeldLowError:
            self._board.time += timeout_us / 1e6
            raise

    def _on_usb_read(self, wait_s: float) -> str:
        self.idle(wait_s, lambda: bool(self.usb.inbound))
        data = bytes(self.usb.inbound[:64])
        del self.usb.inbound[:64]
        self._board.time += len(data) * _READ_COST_S
        return data.hex()

    def _on_usb_writable(self, wait_s: float) -> bool:
        return self.idle(wait_s, lambda: self.usb.outbound_room > 0)

    def _on_usb_write(self, data: str) -> None:
        """As on the chip: with no room it stalls for 500 ms, and then drops the rest."""
        rest = self.usb.write(bytes.fromhex(data))
        while rest and self._on_usb_writable(_WRITE_STALL_S):
            rest = self.usb.write(rest)
        self._host.exchange(self.usb)
