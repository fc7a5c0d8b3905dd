"""An I2C bus as wires: which chips a transfer reaches."""

from sxmsim.chips.base import HeldLowError, I2cChip, NackError
from sxmsim.chips.tca9548a import Tca9548a

FLOATING = b"\xff"  # what is read past the end of a chip's data

_CLOCKS_TO_FINISH_A_BYTE = 9
_STANDARD_KHZ = 100


class I2cWires:
    def __init__(self) -> None:
        self.mux: Tca9548a | None = None
        self._chips: dict[int, list[tuple[int | None, I2cChip]]] = {}
        self._slowest_first: list[tuple[int | None, I2cChip]] = []
        self.broken = False  # no amount of clocking frees the data line
        self.stretch_s: dict[int, float] = {}  # by address: how long each transfer holds the clock
        self.khz = _STANDARD_KHZ  # of the controller's clock
        self.max_khz: dict[int | None, int] = {}  # by channel: what long wires can carry
        self.overclocked: set[I2cChip] = set()  # those that have heard too fast a clock
        self._clocks_owed = 0
        self._stuck_channel: int | None = None

    def hang(self, channel: int | None = None) -> None:
        """A chip on that segment stops in mid-byte, and holds the data line low."""
        self._clocks_owed, self._stuck_channel = _CLOCKS_TO_FINISH_A_BYTE, channel

    def _connects(self, channel: int | None) -> bool:
        return channel is None or (self.mux is not None and self.mux.connects(channel))

    @property
    def held_low(self) -> bool:
        return self._clocks_owed > 0 and self._connects(self._stuck_channel)

    def clock(self) -> None:
        if self.held_low and not self.broken:
            self._clocks_owed -= 1

    def lose_power(self) -> None:
        self._clocks_owed *= self.broken
        if self.mux:
            self.mux.reset()

    def attach(self, chip: I2cChip, channel: int | None) -> None:
        self._chips.setdefault(chip.address, []).append((channel, chip))
        self._slowest_first.append((channel, chip))
        self._slowest_first.sort(key=lambda each: each[1].max_khz)

    def _check_speed(self) -> None:
        """Every connected chip hears the clock, and every connected wire loads it."""
        for channel, chip in self._slowest_first:
            if chip.max_khz >= self.khz:
                break
            if self._connects(channel):
                self.overclocked.add(chip)
        for channel, khz in self.max_khz.items():
            if self.khz > khz and self._connects(channel):
                raise NackError

    def reach(self, address: int) -> list[I2cChip]:
        """The chips that acknowledge it."""
        if self.held_low:
            raise HeldLowError
        self._check_speed()
        reached = [
            chip
            for channel, chip in self._chips.get(address, [])
            if self._connects(channel) and chip.answers and self.khz <= chip.max_khz
        ]
        if not reached:
            raise NackError
        return reached

    def transfer(self, address: int, written: bytes, reads: bool) -> bytes:
        """A write, a read, or both joined by a repeated start. Gives all that the chips send."""
        reached = self.reach(address)
        if not reads:
            for chip in reached:
                chip.write(written)
            return b""
        replies = [chip.read(written) for chip in reached]
        if len(replies) == 1:
            return replies[0]
        size, levels = max(map(len, replies)), -1
        for reply in replies:  # open drain: a zero from any chip wins
            levels &= int.from_bytes(reply.ljust(size, FLOATING))
        return levels.to_bytes(size)
