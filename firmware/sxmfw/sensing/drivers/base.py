"""What every sensor driver offers."""

from sxmfw.common.errors import ChipError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.sensing.bus import Device

    Options = dict[str, Any]
    Sample = tuple[int | None, ...]


class Sensor:
    # Named as in the board's sensors. One with a dot belongs to another part.
    quantities: tuple[str, ...] = ()
    # How long a sample stays valid. 0: until the next tick.
    max_age_ms = 0
    # The chip is silent while the supply is off, and that is no fault.
    needs_12v = False
    # Silence is a fault only where a zone depends on it.
    optional = False
    # It is slow to read, and is read only in some ticks.
    can_wait = False

    def start(self) -> None:
        """Checks the chip's identity. Runs before the first read, and again after any error."""

    def ping(self) -> None:
        """For a chip that is not read in every tick: raises OSError if it is silent now."""

    def read(self, elapsed_ms: int) -> "Sample | None":
        """A value for each quantity, in thousandths; or None if there is nothing new."""
        raise NotImplementedError


def signed(value: int, bits: int) -> int:
    return value - (1 << bits) if value >> (bits - 1) else value


def read_big_endian(device: "Device", register: int) -> int:
    high, low = device.read(register, 2)
    return high << 8 | low


def other_chip(found: str) -> ChipError:
    return ChipError(f"its id is {found}; `check_id: false` accepts a variant")


def expect_id(found: int, wanted: int) -> None:
    if found != wanted:
        raise other_chip(f"0x{found:04x}, not 0x{wanted:04x}")


def expect(register: int, found: int, wanted: int) -> None:
    if found != wanted:
        raise ChipError(f"register 0x{register:02x} reads 0x{found:04x}, not 0x{wanted:04x}")
