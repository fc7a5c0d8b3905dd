"""Stand-ins for as much of machine, rp2, time, select and sys as the firmware uses."""

import binascii
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Call = Callable[[str, list[Any]], Any]

_TICKS_PERIOD = 1 << 30
_POLLIN, _POLLOUT = 1, 4
_LONGEST_READ = 34  # an SMBus block, with its count and PEC
_CLOCKS_A_BYTE = 9
_FLASH_BLOCK = 4096
_CTRL_C = b"\x03"


class _Namespace:
    def __init__(self, **members: "Any") -> None:
        for name, member in members.items():
            setattr(self, name, member)


class _Chip:
    """The line to the simulator. Each reply brings the time, so reading the clock costs no call."""

    def __init__(self, call: "Call") -> None:
        self._call = call
        self.ticks_ms = 0
        self.interrupts: dict[int, Callable[[Any], None]] = {}

    def __call__(self, name: str, *arguments: "Any") -> "Any":
        self.ticks_ms, result, error, edges = self._call(name, list(arguments))
        for gpio in edges:
            self.interrupts[gpio](None)
        if error:
            raise OSError(error)
        return result


def _machine(chip: _Chip) -> _Namespace:
    pulls: dict[int, int] = {}  # by GPIO: -1 for down, and 1 for up
    under_pwm: set[int] = set()

    class Pin:
        IN, OUT, OPEN_DRAIN, PULL_UP, PULL_DOWN, IRQ_FALLING = 0, 1, 2, 1, 2, 4

        def __init__(self, gpio: int, mode: int = -1, pull: int = -1, value: int = 0) -> None:
            if not 0 <= gpio <= 29:
                raise ValueError("invalid pin")
            self.gpio = gpio
            self.init(mode, pull, value)

        def init(self, mode: int, pull: int, value: int) -> None:
            self.mode, self.pull = mode, pull
            if mode == Pin.IN:
                pulls[self.gpio] = (pull == Pin.PULL_UP) - (pull == Pin.PULL_DOWN)
                if self.gpio in under_pwm:
                    under_pwm.remove(self.gpio)
                    chip("pwm", self.gpio, 0, 0)
            if mode in (Pin.OUT, Pin.OPEN_DRAIN):
                self.value(value)

        def value(self, level: int | None = None) -> int | None:
            if level is None:
                driven = chip("level", self.gpio)
                return int(self.pull == Pin.PULL_UP if driven is None else driven)
            if self.mode in (Pin.OUT, Pin.OPEN_DRAIN):
                chip("pin", self.gpio, level)
            return None

        def irq(self, handler: "Callable[[Any], None]", trigger: int) -> None:
            chip.interrupts[self.gpio] = handler
            chip("interrupt", self.gpio)

    class Controller:
        def __init__(self) -> None:
            self._ahead: bytes | None = None
            self._untimed_s = 0.0  # for the bytes that were read since the last call

        def configure(self, sda: Pin, scl: Pin, freq: int, timeout: int) -> None:
            self._bus = [sda.gpio, scl.gpio, freq, timeout]
            self._sda = sda
            for pin in (sda, scl):
                pin.init(-1, Pin.PULL_UP, 0)

        def _transfer(self, address: int, data: bytes, length: int) -> bytes | None:
            """None if the chip took its address but refused the data."""
            if self._sda.mode != -1:
                raise OSError(5)  # the pins were taken for GPIO, and not given back
            untimed_s, self._untimed_s = self._untimed_s, 0.0
            reply = chip("i2c", self._bus, address, data.hex(), length, untimed_s)
            return None if reply is None else binascii.unhexlify(reply)

        def writeto(self, address: int, data: bytes, stop: bool) -> int:
            # With no stop a read follows, and fetching it now halves the calls.
            reply = self._transfer(address, data, 0 if stop else _LONGEST_READ)
            self._ahead = None if stop else reply
            return 0 if reply is None else len(data)

        def readfrom_into(self, address: int, buffer: bytearray) -> None:
            length = len(buffer)
            data, self._ahead = self._ahead or self._transfer(address, b"", length), None
            self._untimed_s += (1 + length) * _CLOCKS_A_BYTE / self._bus[2]
            assert data
            buffer[:] = data[:length]

        def readfrom(self, address: int, length: int) -> bytes:
            """Release 0.3.1 uses this, and the tests of an upgrade run that release."""
            buffer = bytearray(length)
            self.readfrom_into(address, buffer)
            return bytes(buffer)

    controllers = (Controller(), Controller())

    def open_i2c(number: int, sda: Pin, scl: Pin, freq: int, timeout: int) -> Controller:
        """As on the chip, each controller is one object, which every call sets up anew."""
        if (sda.gpio % 4, scl.gpio % 4) != (2 * number, 2 * number + 1) or freq <= 0:
            raise ValueError("bad SDA pin, SCL pin or frequency")
        controllers[number].configure(sda, scl, freq, timeout)
        return controllers[number]

    class PWM:
        def __init__(self, pin: Pin, freq: int, duty_u16: int) -> None:
            self._gpio, self._hertz = pin.gpio, freq
            under_pwm.add(pin.gpio)
            self.duty_u16(duty_u16)

        def duty_u16(self, duty: int) -> None:
            chip("pwm", self._gpio, self._hertz, duty)

    class ADC:
        def __init__(self, pin: Pin) -> None:
            if pin.gpio < 26:
                raise ValueError("Pin doesn't have ADC capabilities")
            self._gpio, pulls[pin.gpio] = pin.gpio, 0

        def read_u16(self) -> "Any":
            return chip("adc", self._gpio, pulls[self._gpio])

    class WDT:
        def __init__(self, timeout: int) -> None:
            self._timeout = timeout
            self.feed()

        def feed(self) -> None:
            chip("watchdog", self._timeout)

    return _Namespace(
        Pin=Pin,
        I2C=open_i2c,
        PWM=PWM,
        ADC=ADC,
        WDT=WDT,
        reset=lambda: chip("reset"),
        bootloader=lambda: chip("bootloader"),
        unique_id=lambda: binascii.unhexlify(chip("unique_id")),
    )


def _rp2(chip: _Chip) -> _Namespace:
    class StateMachine:
        """Runs no PIO code: it counts down once a pulse, as the tach program does."""

        def __init__(self, number: int, program: "Any", in_base: "Any", **options: "Any") -> None:
            if not 0 <= number < 8:
                raise ValueError("invalid StateMachine")
            self._gpio = in_base.gpio

        def active(self, running: int) -> None:
            pass

        def exec(self, instruction: int) -> None:
            pass

        def get(self) -> "Any":
            return -chip("pulses", self._gpio) & 0xFFFF

    return _Namespace(
        StateMachine=StateMachine,
        asm_pio=lambda: lambda program: program,
        asm_pio_encode=lambda instruction, sideset_count: 0,
    )


def _time(chip: _Chip) -> _Namespace:
    half = _TICKS_PERIOD // 2
    return _Namespace(
        ticks_ms=lambda: chip.ticks_ms,
        ticks_diff=lambda later, earlier: (later - earlier + half) % _TICKS_PERIOD - half,
        sleep_us=lambda microseconds: chip("sleep", microseconds / 1e6),
    )


class _UsbStream:
    def __init__(self, chip: _Chip) -> None:
        self.buffer = self
        self.interrupt_enabled = True
        self._chip = chip
        self._received = b""

    def _fetch(self, wait_ms: int) -> None:
        self._received += binascii.unhexlify(self._chip("usb_read", wait_ms / 1000))
        if self.interrupt_enabled and _CTRL_C in self._received:
            raise KeyboardInterrupt

    def ready(self, event: int, wait_ms: int) -> bool:
        if event == _POLLOUT:
            return bool(self._chip("usb_writable", wait_ms / 1000))
        if not self._received:
            self._fetch(wait_ms)
        return bool(self._received)

    def read(self, length: int) -> bytes:
        while len(self._received) < length:  # blocks until it is filled, as on the chip
            self._fetch(1000)
        data, self._received = self._received[:length], self._received[length:]
        return data

    def readinto(self, buffer: bytearray) -> None:
        buffer[:] = self.read(len(buffer))

    def write(self, data: bytes, start: int = 0, size: int = 1 << 20) -> None:
        self._chip("usb_write", data[start : start + size].hex())


class _Poll:
    def register(self, stream: _UsbStream, event: int) -> None:
        self._stream, self._event = stream, event

    def poll(self, wait_ms: int) -> list[tuple[_UsbStream, int]]:
        return [(self._stream, self._event)] if self._stream.ready(self._event, wait_ms) else []

    ipoll = poll


class _FlashFile:
    """A file open for writing. Every block that it begins costs an erase."""

    def __init__(self, chip: _Chip, file: "Any") -> None:
        self._chip, self._file = chip, file
        self._room = 0

    def __enter__(self) -> "_FlashFile":
        return self

    def __exit__(self, *error: "Any") -> None:
        self._file.close()

    def write(self, data: bytes) -> None:
        self._room -= len(data)
        while self._room < 0:
            self._chip("erase")
            self._room += _FLASH_BLOCK
        self._file.write(data)


def build_modules(
    call: "Call", open_file: "Callable[[str, str], Any]", path: list[str], loaded: "dict[str, Any]"
) -> "dict[str, Any]":
    """With `open` as well, which is no module."""
    chip = _Chip(call)
    usb = _UsbStream(chip)

    def kbd_intr(character: int) -> None:
        usb.interrupt_enabled = character >= 0

    def open_in_flash(name: str, mode: str) -> "Any":
        file = open_file(name, mode)
        return _FlashFile(chip, file) if mode == "wb" else file

    modules = {
        "open": open_in_flash,
        "machine": _machine(chip),
        "rp2": _rp2(chip),
        "time": _time(chip),
        "select": _Namespace(poll=_Poll, POLLIN=_POLLIN, POLLOUT=_POLLOUT),
        "micropython": _Namespace(kbd_intr=kbd_intr),
        "sys": _Namespace(
            path=path,
            modules=loaded,
            stdin=usb,
            stdout=usb,
            implementation=sys.implementation,
            print_exception=lambda error: usb.write((repr(error) + "\r\n").encode()),
        ),
    }
    if sys.implementation.name != "micropython":
        modules["gc"] = _Namespace(threshold=lambda size: None, collect=lambda: None)
    return modules
