"""Finds a switch's address. Asking for its id writes four bytes, so other chips are spared that.

Unconfirmed: that a switch refuses a command of one byte, or answers every such command alike.
If it does neither, the scan passes it over, and its address has to be given.
"""

from sxmfw.common.errors import ChipError
from sxmfw.switch.pex87xx import ID, Pex87xx, SilentError
from sxmproto.catalogue.reasons import switch as reasons
from sxmproto.catalogue.switch import ADDRESS_GROUPS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    from sxmfw.switch.facts import Facts
    from sxmfw.switch.pex87xx import Device

# PMBus's STATUS_WORD and STATUS_CML, which a supply only reads out; and any chip's first register.
_REGISTERS = (b"\x79", b"\x7e", b"\x00")


def _reply(device: "Device", command: bytes) -> bytes | None:
    reply = bytearray(4)
    try:
        device.read_into(command, reply)
    except (OSError, ChipError):
        return None
    return bytes(reply)


def _is_another_chip(device: "Device") -> bool:
    # One with no registers, such as a PCF8574A, repeats a byte, and takes any write as its outputs.
    plain = _reply(device, b"")
    if plain and plain == plain[:1] * 4 and plain[0] not in (0, 0xFF):
        return True
    first = _reply(device, _REGISTERS[0])
    return any(_reply(device, register) != first for register in _REGISTERS[1:])


def _identity(chip: Pex87xx) -> int | None:
    """Returns None if it is no switch, or if two reads differ."""
    try:
        identity = chip.read(ID)
        return identity if chip.is_a_switch(identity) and identity == chip.read(ID) else None
    except SilentError:
        return None


def scan(known: "Facts") -> "Generator[int, None, list[tuple[int, int]]]":
    """Returns each switch's address and id, from the first group of addresses that has any."""
    bus, channel, taken = known.segment
    found: dict[int, int] = {}
    for first in ADDRESS_GROUPS:
        for address in list(range(first, first + 8)) * 2:  # it may ignore a command
            yield 0
            if known.in_reset:  # the switch may be silent, and all that answers another chip
                raise SilentError(reasons.SWITCH_IN_RESET)
            device = None if address in taken else bus.device(address, channel)
            if not device or address in found or _is_another_chip(device):
                continue
            if identity := _identity(Pex87xx(device, known.chip.table)):
                found[address] = identity
        if found:
            break
    return sorted(found.items())
