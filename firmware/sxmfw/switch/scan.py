"""Finds a switch's address. Asking for its id writes four bytes, so other chips are spared that.

Unconfirmed: that a switch refuses a command of one byte, or answers every such command alike.
If it does neither, the scan passes it over, and its address has to be given.
"""

from sxmfw.common.errors import ChipError
from sxmfw.switch.pex87xx import Pex87xx, SilentError
from sxmproto.switch_chips import ADDRESS_GROUPS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

# PMBus's STATUS_WORD and STATUS_CML, which a supply only reads out; and any chip's first register.
_REGISTERS = (b"\x79", b"\x7e", b"\x00")


def _reply(device: "Any", command: bytes) -> bytes | None:
    try:
        return bytes(device.ask(command, 4))
    except (OSError, ChipError):
        return None


def _is_another_chip(device: "Any") -> bool:
    # One with no registers, such as a PCF8574A, repeats a byte, and takes any write as its outputs.
    plain = _reply(device, b"")
    if plain and plain == plain[:1] * 4 and plain[0] not in (0, 0xFF):
        return True
    first = _reply(device, _REGISTERS[0])
    return any(_reply(device, register) != first for register in _REGISTERS[1:])


def scan(
    connect: "Callable[[int], Any]", in_reset: "Callable[[], bool | None]"
) -> "Generator[int, None, list[tuple[int, str]]]":
    """Goes no further than the first group of addresses with a switch."""
    found: dict[int, str] = {}
    for first in ADDRESS_GROUPS:
        for address in list(range(first, first + 8)) * 2:  # it may ignore a command
            yield 0
            if in_reset():  # the switch may be silent, and all that answers another chip
                raise SilentError("the switch is in reset")
            device = connect(address)
            if not device or address in found or _is_another_chip(device):
                continue
            try:
                if name := Pex87xx(device).read_name():
                    found[address] = name
            except SilentError:
                pass
        if found:
            break
    return sorted(found.items())
