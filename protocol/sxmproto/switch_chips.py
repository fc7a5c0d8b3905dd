"""What is known of each family of PCIe switches. Only a chip that is listed here is written to.

The host compiles this into the plan. A family needs no code if it has the PEX8749's I2C slave,
EEPROM controller and image format.

Sources: ids and port masks from Broadcom's SDK 9.81 (xiallc/broadcom_pci_pcie_sdk @66ed828);
split codes from tryp/plxtools @b522097.
Unconfirmed: the split codes, which are those of the PEX8734 and PEX8732, and the third station's
bits. Every change is therefore checked on the chip, before it is written and after it has loaded.
"""

from typing import NamedTuple

from sxmproto.catalogue.switch import BROADCOM_VENDOR
from sxmproto.plan.switch import ChipRow, ChipTable

STATION_LANES = 16


class Chip(NamedTuple):
    device: int  # its PCI device id, which is also its name: 0x8749 is the PEX8749
    port_mask: int  # a bit for each port that it has
    refused_revisions: tuple[int, ...] = ()  # those of an earlier family

    @property
    def name(self) -> str:
        return f"pex{self.device:04x}"


class Family(NamedTuple):
    chips: tuple[Chip, ...]
    stations: int
    ports_per_station: int  # as they are numbered
    enabled_register: int  # a bit for each port
    split_register: int
    split_bits: int  # for each station, from bit 0
    splits: dict[int, tuple[int, ...]]  # by code: the lanes of each port
    upstream_register: int
    upstream_mask: int
    plain_upstream: int  # that register's value in a new image

    def station_of(self, port: int) -> int:
        return port // self.ports_per_station

    @property
    def split_mask(self) -> int:
        return (1 << self.stations * self.split_bits) - 1

    @property
    def ports(self) -> list[int]:
        """The ports that any of its chips has."""
        numbers = range(self.stations * self.ports_per_station)
        return [port for port in numbers if any(chip.port_mask >> port & 1 for chip in self.chips)]


FAMILIES = [
    Family(
        chips=(
            Chip(0x8749, 0x003F3F3F),
            Chip(0x8748, 0x000F0F0F, (0xAA,)),
            Chip(0x8747, 0x00030301, (0xAA,)),
        ),
        stations=3,
        ports_per_station=8,
        enabled_register=0x314,
        split_register=0x300,
        split_bits=3,
        splits={1: (16,), 2: (8, 8), 3: (8, 4, 4), 4: (4, 4, 4, 4)},
        upstream_register=0x360,
        upstream_mask=0x1F,
        plain_upstream=0x001A1A00,  # both NT ports "none", as tryp/plxtools writes it for a sibling
    ),
]
DEFAULT_CHIP = "pex8749"  # for an image file, which does not say what it is for

# Broadcom's later switches keep their configuration in SPI flash, in another format.
_NEWER = {
    **dict.fromkeys((0xC010, 0xC011, 0xC012), "PEX88000"),
    **dict.fromkeys((0xC030, 0xC034), "PEX89000"),
}


def chip_names() -> list[str]:
    """As a board file has them."""
    return [chip.name for family in FAMILIES for chip in family.chips]


def last_port() -> int:
    return max(family.ports[-1] for family in FAMILIES)


def _find(name: str) -> tuple[Family, Chip]:
    by_name = {chip.name: (family, chip) for family in FAMILIES for chip in family.chips}
    return by_name[name.lower()]


def family_of(name: str) -> Family:
    """Takes a chip's name in either case. Raises KeyError unless it is listed."""
    return _find(name)[0]


def has_port(name: str, port: int) -> bool:
    return bool(_find(name)[1].port_mask >> port & 1)


def name_of(identity: int) -> str:
    """Names a switch, listed or not, by its id register."""
    device = identity >> 16
    newer = _NEWER.get(device) if identity & 0xFFFF == BROADCOM_VENDOR else None
    return newer or f"PEX{device:04X}"


def chip_table(families: list[Family]) -> ChipTable:
    rows = [
        ChipRow(
            device=chip.device,
            port_mask=chip.port_mask,
            refused_revisions=chip.refused_revisions,
            enabled_register=family.enabled_register,
            split_register=family.split_register,
            split_mask=family.split_mask,
            upstream_register=family.upstream_register,
            upstream_mask=family.upstream_mask,
        )
        for family in families
        for chip in family.chips
    ]
    return ChipTable(rows, list(_NEWER))
