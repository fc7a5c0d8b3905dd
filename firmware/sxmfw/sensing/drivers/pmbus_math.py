"""PMBus number formats and the packet error code. Results are in thousandths.

Sources: oxidecomputer/pmbus @e74f190 (formats); the PEC reproduces the LM25066 register dump in
groeck/module-tests @c17c091.
"""

from sxmfw.sensing.drivers.base import signed

_PEC_POLYNOMIAL = 0x07


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = (crc << 1 ^ _PEC_POLYNOMIAL if crc & 0x80 else crc << 1) & 0xFF
    return crc


_PEC_TABLE = bytes(_crc_of_byte(byte) for byte in range(256))


def pec(data: bytes, crc: int = 0) -> int:
    """`crc` is that of the bytes before. Over data and its own PEC, the result is 0."""
    table = _PEC_TABLE
    for byte in data:
        crc = table[crc ^ byte]
    return crc


def _scale(mantissa: int, exponent: int) -> int:
    milli = mantissa * 1000
    if exponent >= 0:
        return milli << exponent
    return (milli + (1 << (-exponent - 1))) >> -exponent


def linear11(word: int) -> int:
    return _scale(signed(word & 0x7FF, 11), signed(word >> 11, 5))


def ulinear16(word: int, vout_mode: int) -> int:
    return _scale(word, signed(vout_mode & 0x1F, 5))


def direct(word: int, m: float, b: int, r: int) -> int:
    """`m` stays fractional, since a shunt of 0.5 milliohm scales it."""
    value: int = round(((word - 0x10000 if word & 0x8000 else word) * 10**-r - b) * 1000.0 / m)
    return value
