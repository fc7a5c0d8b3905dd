"""One I2C transfer that goes wrong, as noise on the wires makes it."""

import enum
from collections.abc import Callable
from dataclasses import dataclass

from sxmsim.chips.base import DataNackError, NackError

Transfer = Callable[[int, bytes], bytes]  # from an address and what is written, to the reply

_ADDRESS_BITS = 7


class Effect(enum.Enum):
    REFUSE = enum.auto()
    FLIP_ADDRESS = enum.auto()
    FLIP_WRITTEN = enum.auto()
    FLIP_REPLY = enum.auto()  # a write's only reply is its acknowledge


def _flipped(data: bytes, bit: int) -> bytes:
    return data and (int.from_bytes(data) ^ 1 << bit % (8 * len(data))).to_bytes(len(data))


@dataclass
class Glitch:
    """Spoils one transfer, after `skip` good ones. With an `address`, only that chip's count.

    `bit` counts from the lowest bit of the last byte, and wraps around.
    """

    effect: Effect
    skip: int = 0
    bit: int = 0
    address: int | None = None
    happened: bool = False

    def is_due(self, address: int) -> bool:
        """Call once for each transfer."""
        if self.happened or self.address not in (None, address):
            return False
        self.skip -= 1
        self.happened = self.skip < 0
        return self.happened

    def spoil(self, transfer: Transfer, address: int, written: bytes) -> bytes:
        match self.effect:
            case Effect.REFUSE:
                raise NackError
            case Effect.FLIP_ADDRESS:
                return transfer(address ^ 1 << self.bit % _ADDRESS_BITS, written)
            case Effect.FLIP_WRITTEN:
                return transfer(address, _flipped(written, self.bit))
        if reply := transfer(address, written):
            return _flipped(reply, self.bit)
        raise DataNackError
