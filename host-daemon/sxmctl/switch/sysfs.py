"""Finds a switch card among the host's PCI devices, or says why it cannot be used.

Sources: Linux's Documentation/ABI/testing/sysfs-bus-pci and drivers/pci/pci-sysfs.c; the PCI
Express capability as in its include/uapi/linux/pci_regs.h.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from sxmctl.errors import BadInputError, SxmError
from sxmproto.catalogue.switch import BROADCOM_VENDOR, PLX_VENDOR
from sxmproto.switch_chips import chip_names, family_of_id, name_of

AUTO = "auto"

_ADDRESS = re.compile(r"(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[01][0-9a-f]\.[0-7])")
_DEVICES = "bus/pci/devices"
_LOCKDOWN = "kernel/security/lockdown"
_BRIDGE_CLASS = 0x0604
_UNASSIGNED = 0x20000000  # IORESOURCE_UNSET
_FIRST_CAPABILITY = 0x34
_MOST_CAPABILITIES = 48
_EXPRESS = 0x10
_EXPRESS_SIZE = 16  # to the end of its link capability, whose last byte is the port's number
_DOWNSTREAM_PORT = 6
_EMULATED_VENDORS = (0x1AF4, 0x1B36, 0x15AD)  # virtio, QEMU, VMware
_HYPERVISORS = re.compile(r"QEMU|KVM|VMware|VirtualBox|Xen|Virtual Machine")


class CardError(SxmError):
    """The card cannot be reached. The message has the cause and the next step."""


def root() -> Path:
    return Path(os.environ.get("SXMCTL_SYSFS") or "/sys")


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    return [int(each, 16) for each in re.findall(r"0x[0-9a-f]+", _text(path).lower())] or [0]


@dataclass(frozen=True)
class Card:
    """A PCI function. `find_card` gives only a switch's upstream port."""

    folder: Path  # under devices/, where the bridges above it are its parents
    identity: int  # as its id register has it

    @classmethod
    def at(cls, folder: Path) -> "Card":
        vendor, device = (_numbers(folder / name)[0] for name in ("vendor", "device"))
        return cls(folder.resolve(), device << 16 | vendor)

    @property
    def address(self) -> str:
        return self.folder.name

    @property
    def vendor(self) -> int:
        return self.identity & 0xFFFF

    @property
    def chip(self) -> str:
        return name_of(self.identity)

    @property
    def bar0(self) -> Path:
        return self.folder / "resource0"

    @property
    def slot(self) -> str:
        """Its place in the tree, without the bus numbers, which another card's splits can shift."""
        above = self._above()
        return f"{above.slot}/{self.address[-4:]}" if above else self.address

    @property
    def root_port(self) -> Path:
        """The folder in /sys of the top bridge above it, which stays when bus numbers change."""
        above = self._above()
        return above.root_port if above else "/sys" / self.folder.relative_to(root().resolve())

    def _above(self) -> "Card | None":
        parent = self.folder.parent
        return Card.at(parent) if _ADDRESS.fullmatch(parent.name) else None

    def _express_capability(self) -> bytes | None:
        """Only root can read that far into the configuration space."""
        try:
            with (self.folder / "config").open("rb", buffering=0) as file:
                config = file.read(256)
        except OSError:
            return None
        at = config[_FIRST_CAPABILITY] if len(config) > _FIRST_CAPABILITY else 0
        for _ in range(_MOST_CAPABILITIES):
            if not 0 < at <= len(config) - _EXPRESS_SIZE:
                break
            if config[at] == _EXPRESS:
                return config[at : at + _EXPRESS_SIZE]
            at = config[at + 1]
        return None

    def port_number(self) -> int | None:
        capability = self._express_capability()
        return capability[-1] if capability else None

    def has_bar0(self) -> bool:
        start, _, flags = [*_numbers(self.folder / "resource"), 0, 0][:3]
        is_unassigned = (self.folder / "resource").exists() and (not start or flags & _UNASSIGNED)
        return self.bar0.exists() and not is_unassigned

    def is_asleep(self) -> bool:
        return _text(self.folder / "power/runtime_status") == "suspended"

    def is_a_switch_port(self) -> bool:
        is_bridge = _numbers(self.folder / "class")[0] >> 8 == _BRIDGE_CLASS
        is_newer = self.vendor == BROADCOM_VENDOR and self.chip != f"PEX{self.identity >> 16:04X}"
        return is_bridge and (self.vendor == PLX_VENDOR or is_newer)

    def is_upstream(self) -> bool:
        if not self.is_a_switch_port():
            return False
        capability, above = self._express_capability(), self._above()
        if capability and capability[2] >> 4 == _DOWNSTREAM_PORT:
            return False
        if self.has_bar0() or not above or above.identity != self.identity:
            return True
        # A PEX88000 shows as two levels of switches, and only the top one has a BAR.
        return self.vendor == PLX_VENDOR and not above.is_upstream()

    def switch_above(self) -> "Card | None":
        above = self._above()
        return above if not above or above.is_upstream() else above.switch_above()


def parse_address(text: str) -> str:
    """Gives `auto`, or the address as sysfs spells it."""
    word = text.strip().lower()
    if word == AUTO:
        return AUTO
    if not (match := _ADDRESS.fullmatch(word)):
        raise BadInputError(
            f"{text[:40]!r} is not a PCI address; give one as lspci shows it, such as 03:00.0, "
            "or `auto`"
        )
    return f"{int(match[1] or '0', 16):04x}:{match[2]}"


def _listed(cards: list[Card]) -> str:
    return ", ".join(f"{card.address} ({card.chip})" for card in cards)


def _is_a_guest(devices: list[Card]) -> bool:
    maker = " ".join(_text(root() / "class/dmi/id" / at) for at in ("sys_vendor", "product_name"))
    is_emulated = any(each.vendor in _EMULATED_VENDORS for each in devices)
    return is_emulated or bool(_HYPERVISORS.search(maker))


def _what_there_is(devices: list[Card]) -> str:
    if cards := [each for each in devices if each.is_upstream()]:
        return f"--pci takes a switch's upstream port: {_listed(cards)}"
    if _is_a_guest(devices):
        return (
            "this is a virtual machine, and a guest never sees the switch above its GPUs; "
            "run this on the host"
        )
    return (
        "this host shows no PLX or Broadcom switch; check that the card is seated and has power. "
        "If it has gone since a change, see Recovery in docs/switch.md"
    )


def _only_card(devices: list[Card]) -> Card:
    """A model that sxmctl does not know counts too: the known one may be the mainboard's own."""
    cards = [each for each in devices if each.is_upstream()]
    if len(cards) > 1:
        raise BadInputError(f"there are several switches; name one with --pci: {_listed(cards)}")
    if not cards:
        raise CardError(_what_there_is(devices))
    return cards[0]


def _named_card(devices: list[Card], address: str) -> Card:
    card = next((each for each in devices if each.address == address), None)
    if card is None:
        raise CardError(f"there is no PCI device at {address}; {_what_there_is(devices)}")
    if card.is_upstream():
        return card
    if card.is_a_switch_port():
        what = "a downstream port, which has no registers to map"
    else:
        what = f"no switch port: its id is {card.vendor:04x}:{card.identity >> 16:04x}"
    above = card.switch_above()
    step = f"use the upstream port above it, --pci {above.address}" if above else None
    raise CardError(f"{address} is {what}; {step or _what_there_is(devices)}")


def find_card(wanted: str) -> Card:
    """Takes an address or `auto`. It reads sysfs only, and needs no root."""
    address, folder = parse_address(wanted), root() / _DEVICES
    if not folder.is_dir():
        step = "check SXMCTL_SYSFS" if os.environ.get("SXMCTL_SYSFS") else "run this on the host"
        raise CardError(f"{folder} is missing, so no PCI device can be seen from here; {step}")
    devices = [Card.at(each) for each in sorted(folder.iterdir())]
    card = _only_card(devices) if address == AUTO else _named_card(devices, address)
    if not family_of_id(card.identity):
        names = ", ".join(name.upper() for name in chip_names())
        raise CardError(
            f"{card.address} is a {card.chip}, whose registers sxmctl does not know; "
            f"it knows the {names}"
        )
    if mode := re.search(r"\[(integrity|confidentiality)]", _text(root() / _LOCKDOWN)):
        raise locked_down(card, f"is in lockdown ({mode[1]})")
    if not card.has_bar0():
        raise CardError(
            f"{card.address}: the switch's BAR0 was given no address; boot with pci=realloc, and "
            "turn on Above 4G Decoding in the BIOS so that the GPUs leave room for it"
        )
    return card


def locked_down(card: Card, how: str) -> CardError:
    return CardError(
        f"{card.address}: the kernel {how}, and lets nobody map a device; turn off Secure Boot, "
        "or drop lockdown= from its command line, and reboot. Or use --i2c"
    )
