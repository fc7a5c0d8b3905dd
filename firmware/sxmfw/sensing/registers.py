"""A chip's registers as the plan describes them: the readings in them, and their checksum.

Sources: oxidecomputer/pmbus @e74f190 (number formats). SMBus's packet error code, the PEC,
reproduces the LM25066 register dump in groeck/module-tests @c17c091.
"""

from sxmfw.common.errors import ChipError
from sxmproto.catalogue.reasons import chips as reasons
from sxmproto.plan.sensing_codes import LINEAR11, SCALED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from sxmproto.plan.sensing import FieldRow, PowerRow

    Check = tuple["Register", int, int]  # a mask, and what its bits must be
    Write = tuple[bytes, Check]
    Detail = tuple[str, "Register", int, bytes, bytes]  # see DetailRow

_LARGEST_LINEAR11_EXPONENT = 10  # with a larger one, thousandths could pass 2^30
_PEC_POLYNOMIAL = 0x07


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = (crc << 1 ^ _PEC_POLYNOMIAL if crc & 0x80 else crc << 1) & 0xFF
    return crc


PEC_TABLE = bytes(_crc_of_byte(byte) for byte in range(256))


def pec(data: bytes | bytearray, crc: int) -> int:
    """Continues `crc`, the code of the bytes before. Data followed by its own code gives 0."""
    table = PEC_TABLE
    for byte in data:
        crc = table[crc ^ byte]
    return crc


class Field:
    """See FieldRow."""

    def __init__(self, row: "FieldRow") -> None:
        self.reading, self._encoding, places, self._impossible = row[:4]
        self._top, self._middle, self._bottom = places
        self._shift, self._mask, self._sign, self._lowest, self._highest = row[4:9]
        self._keeps_zero, self._multiplier, self._offset, self._divisor = row[9:]

    def decode(self, register: "Register", vout_exponent: int) -> int | None:
        """Returns its value in the register's last reply, in thousandths."""
        reply = register.reply
        raw = reply[self._top] << 16 | reply[self._middle] << 8 | reply[self._bottom]
        if raw & self._impossible == self._impossible:
            raise ChipError(reasons.IMPOSSIBLE_VALUE, register.command[0], raw & 0xFFFF)
        raw = (raw >> self._shift & self._mask ^ self._sign) - self._sign
        if self._encoding == SCALED:
            if not raw and self._keeps_zero:
                return 0
            if self._lowest <= raw <= self._highest:
                return (raw * self._multiplier + self._offset) // self._divisor
            return None
        if self._encoding == LINEAR11:
            return _linear11(raw)
        return _thousandths(raw, vout_exponent)


def _linear11(word: int) -> int | None:
    exponent = (word >> 11 ^ 0x10) - 0x10
    if exponent > _LARGEST_LINEAR11_EXPONENT:
        return None
    return _thousandths((word & 0x7FF ^ 0x400) - 0x400, exponent)


def _thousandths(mantissa: int, exponent: int) -> int:
    if exponent >= 0:
        return mantissa * 1000 << exponent
    return (mantissa * 1000 + (1 << -exponent - 1)) >> -exponent


class Register:
    """See RegisterRow. `reply` holds what was last read from any of the chips that share it."""

    fields: "Sequence[Field]" = ()

    def __init__(
        self, command: int, length: int, block_size: int, high: int | None = None, low: int = 0
    ) -> None:
        self.command = bytes((command,))
        self.reply = bytearray(length)
        self.block_size = block_size
        self._high, self._low = high, low

    def value(self) -> int:
        if self._high is None:
            return self.reply[self._low]
        return self.reply[self._high] << 8 | self.reply[self._low]


class Program:
    """See ProgramRow and StatusRow. Only a converter's has the attributes of its status."""

    pec: bool
    id_blocks: list[tuple[int, list[str]]]
    id_checks: "list[Check]"
    mode_checks: "list[Check]"
    setup: "list[Write]"
    vout_mode: Register | None = None
    override: tuple[Register, int, dict[int, list[Register]]] | None = None
    reads: list[Register]
    power: "PowerRow | None"

    word_name: str
    off: int
    not_good: int
    flagged: int
    details: "Sequence[Detail]" = ()
    clear: bytes
    restart: "list[Write]"
    zero_when_off: list[int]
    takes_turns: bool
