"""EMC2305, driven directly: its speed control loop is not modelled.

Sources: the EMC2302 datasheet, rev. 1.2, pp. 21 and 25; the EMC2305 datasheet, rev. 1.1, p. 15;
lhr-solar/Embedded-Sharepoint @001eb654 (EMC2305.h). The fan registers' defaults are a real chip's.
"""

from collections.abc import Callable

from sxmsim.chips.base import DataNackError, I2cChip, clamp

_CONFIGURATION, _STATUS, _POLARITY, _LOCK = 0x20, 0x24, 0x2A, 0xEF
_WD_EN, _WATCH = 0x20, 0x80
_FANS = range(0x30, 0x80, 0x10)
_FAN_DEFAULTS = bytes.fromhex("00 01 2b 28 c0 2a 19 10 66 f5 00 00 f8 ff ff f0")
_WATCHDOG_S = 4.0
_SPIN_UP_S, _SPIN_UP_LEVEL = 0.5, 0x99
_TACH_CLOCK_HZ = 65_536
_LONGEST_COUNT = 0x1FFE
_BASE_HERTZ = (26_000, 19_531, 4882, 2441)


class Emc2305(I2cChip):
    max_khz = 400  # as the OpenFAN's own firmware runs it

    def __init__(self, address: int, clock: Callable[[], float]) -> None:
        super().__init__(address)
        self.tachs: dict[int, Callable[[], float]] = {}  # by output: pulses a second
        self.silent = False
        self.refuses_writes = False
        self.ignores_drive = False
        self._clock = clock
        self.reset()

    @property
    def answers(self) -> bool:
        return not self.silent

    def reset(self) -> None:
        self.registers = bytearray(256)
        self.registers[_CONFIGURATION], self.registers[0xFD:] = 0x40, b"\x34\x5d\x80"
        for first in _FANS:
            self.registers[first : first + 16] = _FAN_DEFAULTS
        self._pointer = 0
        self._watched_since: float | None = self._clock()
        self._spinning_until = dict.fromkeys(_FANS, 0.0)

    def _run_watchdog(self) -> None:
        if self._watched_since is not None and self._clock() - self._watched_since >= _WATCHDOG_S:
            self._watched_since = None
            self.registers[_STATUS] |= _WATCH
            for first in _FANS:
                self.registers[first] = 0xFF

    def _drive(self, first: int) -> int:
        spinning = self._clock() < self._spinning_until[first]
        return _SPIN_UP_LEVEL if spinning else self.registers[first]

    def pwm(self, output: int) -> tuple[int, float]:
        """The hertz of that output, from 1, and the share of the time that it is high."""
        self._run_watchdog()
        first, index = _FANS[output - 1], output - 1
        base = self.registers[0x2D if index < 3 else 0x2C] >> 2 * (index % 3) & 3
        level = self._drive(first) / 255
        inverted = self.registers[_POLARITY] >> index & 1
        return _BASE_HERTZ[base] // (self.registers[first + 1] or 1), abs(inverted - level)

    def _count(self, first: int) -> int:
        hertz = self.tachs.get(_FANS.index(first) + 1, float)()
        setup = self.registers[first + 2]
        multiplier, periods = 1 << (setup >> 5 & 3), (setup >> 3 & 3) + 1
        counted = _TACH_CLOCK_HZ * multiplier * periods / hertz if hertz else _LONGEST_COUNT
        return clamp(min(counted, _LONGEST_COUNT), 1, _LONGEST_COUNT)

    def _store(self, number: int, value: int) -> None:
        if number in _FANS:
            if self.ignores_drive:
                return
            if value and not self.registers[number]:
                self._spinning_until[number] = self._clock() + _SPIN_UP_S
            self._watched_since = None
        if number < 0xFD and not (self.registers[_LOCK] & 1 and number in (_CONFIGURATION, _LOCK)):
            self.registers[number] = value

    def _note_access(self) -> None:
        if self.registers[_CONFIGURATION] & _WD_EN:
            self._watched_since = self._clock()

    def write(self, data: bytes) -> None:
        self._run_watchdog()
        if self.refuses_writes and len(data) > 1:
            raise DataNackError
        self._pointer = data[0] if data else self._pointer
        for offset, value in enumerate(data[1:]):
            self._store((self._pointer + offset) & 0xFF, value)
        self._note_access()

    def read(self, written: bytes) -> bytes:
        self.write(written)
        shown, first = bytearray(self.registers), self._pointer & 0xF0
        if first in _FANS:
            shown[first] = self._drive(first)
            shown[first + 14 : first + 16] = (self._count(first) << 3).to_bytes(2, "big")
        return bytes(shown[self._pointer : self._pointer + 2])
