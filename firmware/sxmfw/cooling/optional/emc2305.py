"""The EMC2305: five PWM outputs and five tach inputs on I2C, with a watchdog of its own.

Sources: SMSC's EMC2302 datasheet, rev. 1.2, pp. 21 and 25 (the watchdog and register 20h, which the
family shares), and EMC2305 datasheet, rev. 1.1, p. 15; Linux @0429415a (hwmon/emc2305.c);
lhr-solar/Embedded-Sharepoint @001eb654 (EMC2305.h: the range and the edges).

The chip keeps its duties when the MCU stops, and goes to full speed after 4 s with no transfer. So
no duty but full is written until the watchdog has read back as on, and a chip that keeps failing is
left alone for longer than that.
"""

from sxmfw import hal
from sxmfw.common.errors import ChipError, reason_of
from sxmfw.cooling.wires import COASTING_PERCENT, RECENT_TICKS
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import chips as reasons
from sxmproto.curve import FULL_DUTY
from sxmproto.plan.cooling_codes import CHANNELS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from sxmfw.common.errors import Reason
    from sxmfw.faults.table import FaultTable
    from sxmfw.sensing.bus import Device

_CONFIGURATION, _POLARITY, _OUTPUT_TYPE, _BASE_45, _BASE_123 = 0x20, 0x2A, 0x2B, 0x2C, 0x2D
_PRODUCT_ID, _MAKER_ID = 0xFD, 0xFE
_EXPECTED_ID = 0x345D
_FIRST_FAN, _FAN_STRIDE = 0x30, 0x10
_DIVIDE, _FAN_CONFIGURATION, _TACH = 0x1, 0x2, 0xE  # after a fan's drive register

_CONTINUOUS_WATCHDOG = 0x60  # with the SMBus time-out off, as by default
_OPEN_DRAIN = _26_KHZ = 0
_DIRECT_DRIVE = 0x03  # and the slowest range with three edges, which measures down to 240 rpm
_COUNTS_A_MINUTE = 3_932_160  # with three edges, the count is one period of the tach
_STOPPED = 0x1FFE
_FULL_LEVEL = 255

_FAILED_TICKS = 3
_REST_MS = 5000
_SLOWEST_POLL_MS = 100  # a chip that holds the clock must not run into the MCU's watchdog
_WRONG_READ_BACKS = 8  # the chip shows a level of its own while it starts a fan


class _Register:
    """One byte, and what it is to hold."""

    def __init__(self, number: int, value: int) -> None:
        self.command, self.reply = bytes((number,)), bytearray(1)
        self.write = bytearray((number, value))

    def is_wrong(self, device: "Device") -> bool:
        device.transfer(self)
        return self.reply[0] != self.write[1]

    def error(self) -> ChipError:
        return ChipError(reasons.WRONG_VALUE, self.command[0], self.reply[0], self.write[1])


class Channel:
    """One output and its tach. To a fan, it is both a `FanPwm` and a `Tachometer`."""

    def __init__(self, chip: "Emc2305", first_register: int) -> None:
        self.pulses_per_revolution = 2
        self.speed: int | None = None
        self.drive = _Register(first_register, _FULL_LEVEL)
        self.command, self.reply = bytes((first_register + _TACH,)), bytearray(2)
        self.wrong_read_backs = 0
        self._chip = chip
        self._was_at_rest = False
        self._speeds, self._tick = [0] * RECENT_TICKS, 0

    def set_duty(self, duty: int) -> None:
        """Never writes 0, since the chip kicks a fan that leaves it."""
        level = (duty * _FULL_LEVEL + FULL_DUTY - 1) // FULL_DUTY or 1
        if level != self.drive.write[1]:
            self._chip.set_level(self, level)

    def read(self, elapsed_ms: int) -> int | None:
        self._tick = (self._tick + 1) % RECENT_TICKS
        self._speeds[self._tick] = self.speed or 0
        return self.speed

    def is_coasting(self) -> bool:
        return self._speeds[self._tick] < max(self._speeds) // 100 * COASTING_PERCENT

    def sample(self, device: "Device") -> None:
        device.transfer(self)
        count = (self.reply[0] << 5) | (self.reply[1] >> 3)
        if not count:
            raise ChipError(reasons.IMPOSSIBLE_VALUE, self.command[0], 0)
        rpm = _COUNTS_A_MINUTE // (count * self.pulses_per_revolution) if count < _STOPPED else 0
        # One wrong bit must not bring a dead fan to life, so a start takes two samples.
        self.speed = 0 if self._was_at_rest else min(rpm, 1_000_000) * 1000  # a small integer
        self._was_at_rest = not rpm


class Emc2305:
    def __init__(self, name: str, device: "Device", inverted: int) -> None:
        """`inverted` has a bit for each output. The chip inverts it, so its watchdog does too."""
        self.name = name
        firsts = [_FIRST_FAN + _FAN_STRIDE * number for number in range(CHANNELS)]
        self.channels = [Channel(self, first) for first in firsts]
        self.error: Reason | None = None
        self._device = device
        self._watchdog = _Register(_CONFIGURATION, _CONTINUOUS_WATCHDOG)
        self._settings = [
            _Register(_POLARITY, inverted),
            _Register(_OUTPUT_TYPE, _OPEN_DRAIN),
            _Register(_BASE_45, _26_KHZ),
            _Register(_BASE_123, _26_KHZ),
        ]
        for first in firsts:
            self._settings.append(_Register(first + _DIVIDE, 1))
            self._settings.append(_Register(first + _FAN_CONFIGURATION, _DIRECT_DRIVE))
        self._watch = hal.Stopwatch()
        self._changed: Channel | None = None
        self._transfers = self._transfer_for_ever()
        self._started = False
        self._failures = self._rest_ms = self._turn = 0

    def poll(self, elapsed_ms: int) -> None:
        """Call once a tick, before the fans are measured."""
        if self._rest_ms > 0:
            self._rest_ms -= elapsed_ms
            return
        self._watch.lap_ms()
        next(self._transfers)

    def set_level(self, channel: Channel, level: int) -> None:
        if self._started:
            channel.drive.write[1], self._changed = level, channel
            next(self._transfers)

    def _transfer_for_ever(self) -> "Iterator[None]":
        """Yields after each poll or write. As a function, its `try` would allocate a frame."""
        while True:
            changed, self._changed = self._changed, None
            try:
                if changed:
                    self._device.write(changed.drive.write)
                elif self._started:
                    self._sample()
                else:
                    self._start()
            except (OSError, ChipError) as error:
                self._fail(error)
            yield

    def report(self, faults: "FaultTable") -> None:
        if self._failures >= _FAILED_TICKS:
            faults.observe(self.name, kinds.FAN_CONTROL_LOST, self.error)

    def _fail(self, error: Exception) -> None:
        self._started, self.error = False, reason_of(error)
        self._failures = min(self._failures + 1, _FAILED_TICKS)
        if self._failures == _FAILED_TICKS:
            self._rest_ms = _REST_MS
        for channel in self.channels:
            channel.speed = None

    def _start(self) -> None:
        """Leaves every output at full speed, also if a setting then does not hold."""
        device = self._device
        found = device.read(_PRODUCT_ID, 1)[0] << 8 | device.read(_MAKER_ID, 1)[0]
        if found != _EXPECTED_ID:
            raise ChipError(reasons.WRONG_VALUE, _PRODUCT_ID, found, _EXPECTED_ID)
        for channel in self.channels:
            channel.drive.write[1], channel.wrong_read_backs = _FULL_LEVEL, 0
            device.write(channel.drive.write)
        for setting in [self._watchdog] + self._settings:
            device.write(setting.write)
            self._check(setting)
        self._started = True

    def _sample(self) -> None:
        self._read_tachs()
        # After the tachs, since a chip that has been reset counts on another scale.
        self._check(self._watchdog)
        self._turn = (self._turn + 1) % (CHANNELS * len(self._settings))
        self._check(self._settings[self._turn % len(self._settings)])
        self._read_back(self.channels[self._turn % CHANNELS])
        self._failures, self.error = 0, None

    def _read_tachs(self) -> None:
        for channel in self.channels:
            channel.sample(self._device)

    def _check(self, setting: _Register) -> None:
        if self._watch.elapsed_ms() > _SLOWEST_POLL_MS:
            raise ChipError(reasons.HOLDS_THE_CLOCK)
        if setting.is_wrong(self._device):
            raise setting.error()

    def _read_back(self, channel: Channel) -> None:
        if not channel.drive.is_wrong(self._device):
            channel.wrong_read_backs = 0
            return
        self._device.write(channel.drive.write)
        channel.wrong_read_backs += bool(channel.speed)
        if channel.wrong_read_backs == _WRONG_READ_BACKS:
            self._failures = _FAILED_TICKS
            raise channel.drive.error()
