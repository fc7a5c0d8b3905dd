"""What the I2C chip models have in common."""

from sxmsim.parts import Gpu, Part, Spec

PAD_PULL_OHMS = 50_000  # the strongest that the RP2040's datasheet allows a pad


class NackError(Exception):
    """Nothing acknowledged the transfer."""


class DataNackError(NackError):
    """A chip acknowledged its address, and then refused a byte."""


class HeldLowError(Exception):
    """A chip holds the data line low, so the transfer times out."""


def clamp(value: float, lowest: int, highest: int) -> int:
    return max(lowest, min(highest, round(value)))


class Sensor:
    """One entry of a part's `chips` in a board file."""

    names: tuple[str, ...] = ()  # what a board file may call it
    implies: type[Part] = Part  # what a part with this chip is, unless its name says otherwise

    def __init__(self, part: Part, options: Spec) -> None:
        self.part = part
        self.options = options


class I2cChip:
    max_khz = 100  # its fastest clock; every chip takes I2C's standard mode

    def __init__(self, address: int) -> None:
        self.address = address

    @property
    def answers(self) -> bool:
        return True

    def companions(self) -> "list[I2cChip]":
        """The other chips that come with it, on the same wires."""
        return []

    def absorb(self, other: "I2cChip") -> bool:
        """Takes on `other`, which has the same address, if it is another input of this chip."""
        return False

    def write(self, data: bytes) -> None:
        raise NotImplementedError

    def read(self, written: bytes) -> bytes:
        """All that the chip would send after `written` and a repeated start."""
        raise NotImplementedError


class PartChip(I2cChip, Sensor):
    """Measures a part. `sensor-lost` silences it; on a GPU, only if it is a thermometer."""

    is_thermometer = False

    def __init__(self, part: Part, options: Spec) -> None:
        I2cChip.__init__(self, options["address"])
        Sensor.__init__(self, part, options)

    @property
    def answers(self) -> bool:
        spared = isinstance(self.part, Gpu) and not self.is_thermometer
        return spared or "sensor-lost" not in self.part.damage


class WordRegisterChip(PartChip):
    """16-bit registers, high byte first, behind a pointer that stays where it was last set."""

    def __init__(self, part: Part, options: Spec) -> None:
        super().__init__(part, options)
        self.written: dict[int, int] = {}
        self._pointer = 0

    def registers(self) -> dict[int, int]:
        raise NotImplementedError

    def write(self, data: bytes) -> None:
        self._pointer = data[0] if data else self._pointer
        if len(data) == 3:
            self.written[self._pointer] = int.from_bytes(data[1:], "big")

    def read(self, written: bytes) -> bytes:
        self.write(written)
        return (self.registers().get(self._pointer, -1) & 0xFFFF).to_bytes(2, "big")
