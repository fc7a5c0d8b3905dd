"""TI TCA9535 16-bit I/O expander. In every mask, bit 0 is P00 and bit 15 is P17.

Source: TCA9535 datasheet SCPS201E. It has no id register, no reset pin and no checksum. Power
depends on it, so a new value is read twice, and every write is read back.
"""

from sxmfw.common.errors import ChipError
from sxmproto.catalogue.reasons import power as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from sxmfw.sensing.bus import Device

INPUT = 0
OUTPUT = 2
POLARITY = 4  # it acts only on inputs
DIRECTION = 6  # 1 is an input
EVERY_PIN = 0xFFFF
_TRIES = 3
_NEVER_READ = -1
_NO_REPLY = -2


class Tca9535:
    def __init__(self, device: "Device") -> None:
        self._device = device
        self._confirmed = [_NEVER_READ] * 8  # by register, its last sure value
        self._register, self._reply = bytearray(1), bytearray(2)

    def driven_pins(self) -> int:
        """Returns the pins that are outputs. There are none after the chip's own power-up."""
        inputs = self.read(DIRECTION)
        # A floating bus reads all ones too, and must not pass for a cold board.
        if inputs == EVERY_PIN and self.read(POLARITY) == EVERY_PIN:
            raise ChipError(reasons.EXPANDER_ALL_ONES)
        return ~inputs & EVERY_PIN

    def store(self, changes: dict[int, int], on_the_way: "Sequence[int]" = ()) -> None:
        """Writes the registers, and then checks all: a flipped bit can send a write to another.

        The outputs come first. They power up as all ones, so the other order would pulse them.
        They pass through the levels `on_the_way` with no read-back, so that a cut stays quick.
        """
        order = (OUTPUT, POLARITY, DIRECTION)
        wanted = {register: self.read(register) for register in order}
        wanted.update(changes)
        for levels in on_the_way:
            self._write(OUTPUT, levels)
        for writes in range(len(changes) + _TRIES + 1):
            for register in order:
                if self.read(register) != wanted[register]:
                    if writes >= len(changes):  # one has gone wrong
                        self._device.slow_down()
                    self._write(register, wanted[register])
                    break
            else:
                return
        raise ChipError(reasons.EXPANDER_IGNORES_WRITES)

    def read(self, register: int) -> int:
        """Returns a value on which two reads in a row agree. The first may be an earlier one."""
        value = self._read_once(register)
        return value if value == self._confirmed[register] else self._confirm(register, value)

    def _confirm(self, register: int, value: int) -> int:
        """Reads on after a first read that failed, or gave a new `value`."""
        last = self._confirmed[register] if value == _NO_REPLY else value
        for _ in range(_TRIES):
            value = self._read_once(register)
            if value == _NO_REPLY:
                continue
            if value == last:
                self._confirmed[register] = value
                return value
            self._device.slow_down()  # two reads differ
            last = value
        if value == _NO_REPLY:
            raise OSError
        raise ChipError(reasons.EXPANDER_READS_DIFFER, register)

    def _read_once(self, register: int) -> int:
        self._register[0] = register
        try:
            self._device.read_into(self._register, self._reply)
        except OSError:
            return _NO_REPLY
        return self._reply[1] << 8 | self._reply[0]

    def _write(self, register: int, value: int) -> None:
        self._confirmed[register] = value  # so one read that agrees is enough
        try:
            self._device.write(bytes((register, value & 0xFF, value >> 8)))
        except OSError:
            pass  # the read that follows tells whether it arrived
