"""The I2C slave of a PLX PEX8749, PEX8748 or PEX8747 switch: its registers, id and ports.

Sources: Broadcom's SDK 9.81 (xiallc/broadcom_pci_pcie_sdk @66ed828, PlxApi/I2cAaUsb.c); Juniper's
pex8xxx_i2c Linux patch; link registers as in a real PEX8749's lspci dump on linux-pci, 2019-12-11.
Unconfirmed: whether the slave answers in reset, so silence is never taken for an answer.

Longer operations are generators. They yield a time to wait in milliseconds, or 0 to let others run.
"""

import struct

from sxmfw.common.errors import ChipError
from sxmproto import switch_chips

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any, TypeVar

    Result = TypeVar("Result")
    Port = tuple[int, int, int, int, int, int]

WRITE, READ = 3, 4

_ID, _FIXED_ID = 0x000, 0xB78  # an EEPROM image can change the first one
_REVISION = 8  # past the first id; it is 4 past the fixed one
_LINK_CAPABILITY = 0x074
_LINK_STATUS = 0x078
_ENABLED_PORTS = 0x314
_UNCORRECTABLE_STATUS = 0xFB8
_CORRECTABLE_STATUS = 0xFC4
_ALL_BYTES = 0x3C
_RETRY_MS = (0, 300, 300, 300)  # the SDK waits 300 ms


class SilentError(ChipError):
    pass


def command(operation: int, port: int, offset: int) -> bytes:
    return bytes(
        (operation, port >> 1, (port & 1) << 7 | _ALL_BYTES | offset >> 10, offset >> 2 & 0xFF)
    )


def retried(
    operation: "Callable[[], Generator[int, None, Result]]",
) -> "Generator[int, None, Result]":
    """The slave sometimes ignores a command. All of it is repeated: the chip may have reset."""
    for wait_ms in _RETRY_MS:
        try:
            return (yield from operation())
        except ChipError:
            pass
        yield wait_ms
    return (yield from operation())


def name_of(identity: int) -> str | None:
    """None if it is no switch at all."""
    vendor, device = identity & 0xFFFF, identity >> 16
    if vendor == switch_chips.PLX_VENDOR:
        return f"PEX{device:04X}"
    return (
        switch_chips.OTHER_FAMILIES.get(device) if vendor == switch_chips.BROADCOM_VENDOR else None
    )


class Pex87xx:
    def __init__(self, device: "Any") -> None:
        """`device`, if there is one, has write(data), and ask(command, length)."""
        self.name: str | None = None
        self._device = device
        self._id_register = _ID
        self._port_mask = 0  # none until the chip is known

    def read(self, offset: int, port: int = 0) -> int:
        try:
            if not self._device:
                raise OSError
            value: int = struct.unpack(">I", self._device.ask(command(READ, port, offset), 4))[0]
        except (OSError, ChipError):
            raise SilentError("the switch does not answer") from None
        return value

    def write(self, offset: int, value: int, port: int = 0) -> None:
        if not self._port_mask:
            raise ChipError("the switch has not been identified")
        try:
            self._device.write(command(WRITE, port, offset) + struct.pack(">I", value))
        except (OSError, ChipError):
            raise SilentError("the switch does not answer") from None

    def fetch(self, offset: int, port: int = 0) -> "Generator[int, None, int]":
        def attempt() -> "Generator[int, None, int]":
            yield 0
            value = self.read(offset, port)
            for _ in range(2):  # a command that is dropped repeats the reply before it
                value, before = self.read(offset, port), value
                if value == before:
                    return value
            raise ChipError(f"the switch's register 0x{offset:03x} keeps changing")

        return (yield from retried(attempt))

    def read_name(self) -> str | None:
        """None if it is no switch, or if two reads differ."""
        name = name_of(self.read(_ID))
        return name if name and name == name_of(self.read(_ID)) else None

    def answers_afresh(self) -> bool:
        """Reads the register that gave the chip's id, and so changes what a lost read repeats."""
        return _is_listed(self.read(self._id_register))

    def identify(self) -> "Generator[int, None, None]":
        """Raises ChipError for any chip but those in the table."""
        self.name, self._port_mask = None, 0
        identity = yield from self.fetch(_ID)
        self._id_register, revision_at = _ID, _ID + _REVISION
        if identity & 0xFFFF != switch_chips.BROADCOM_VENDOR and not _is_listed(identity):
            fixed = yield from self.fetch(_FIXED_ID)
            if _is_listed(fixed):
                identity, self._id_register, revision_at = fixed, _FIXED_ID, _FIXED_ID + 4
        self.name = name_of(identity)
        if not self.name:
            raise SilentError(f"what answers is no switch: its id reads 0x{identity:08x}")
        if not _is_listed(identity):
            raise ChipError(f"this is a {self.name}, which sxmctl cannot program")
        mask, unknown_revisions = switch_chips.CHIPS[identity >> 16]
        if unknown_revisions and (yield from self.fetch(revision_at)) & 0xFF in unknown_revisions:
            raise ChipError(f"this {self.name} is of a revision that sxmctl cannot program")
        self._port_mask = mask

    def ports(self) -> "Generator[int, None, list[Port]]":
        """Number, maximum width, width, generation, and uncorrectable and correctable errors."""
        enabled = previous = yield from self.fetch(_ENABLED_PORTS)
        found = []
        for port in range(switch_chips.STATIONS * switch_chips.PORTS_PER_STATION):
            if (enabled & self._port_mask) >> port & 1:
                capability = yield from self.fetch(_LINK_CAPABILITY, port)
                widest = capability >> 4 & 0x3F
                # A disabled port reads all ones, or repeats the reply before.
                is_there = 0 < widest <= 16 and capability != previous
                previous = capability
                if is_there:
                    status = yield from self.fetch(_LINK_STATUS, port)
                    fatal = yield from self.fetch(_UNCORRECTABLE_STATUS, port)
                    previous = yield from self.fetch(_CORRECTABLE_STATUS, port)
                    width, generation = status >> 20 & 0x3F, status >> 16 & 15
                    found.append((port, widest, width, generation, fatal, previous))
        return found


def _is_listed(identity: int) -> bool:
    return identity & 0xFFFF == switch_chips.PLX_VENDOR and identity >> 16 in switch_chips.CHIPS
