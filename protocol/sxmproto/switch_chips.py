"""What is known of each PCIe switch, as data. Only a chip that is listed here is written to.

Sources: ids and port masks from Broadcom's SDK 9.81 (xiallc/broadcom_pci_pcie_sdk @66ed828);
split codes from tryp/plxtools @b522097.
Unconfirmed: the split codes, which are those of the PEX8734 and PEX8732, and the third station's
bits. Every change is therefore checked on the chip, before it is written and after it has loaded.
"""

MAX_IMAGE_SIZE = 4096  # that is written, or read in one task
MAX_PART_SIZE = 131072  # the smallest EEPROM that holds the largest image, of 65,540 bytes
SIGNATURE = 0x5A

STATIONS = 3
PORTS_PER_STATION = 8  # as they are numbered
SPLIT_REGISTER = 0x300
SPLIT_BITS = 3  # for each station, from bit 0
SPLIT_MASK = 0x1FF
UPSTREAM_REGISTER = 0x360
UPSTREAM_MASK = 0x1F

SPLITS = {1: (16,), 2: (8, 8), 3: (8, 4, 4), 4: (4, 4, 4, 4)}

PLX_VENDOR = 0x10B5
# By device id: a bit for each port that the chip has, and revisions that are of an earlier family.
CHIPS: dict[int, tuple[int, tuple[int, ...]]] = {
    0x8749: (0x003F3F3F, ()),
    0x8748: (0x000F0F0F, (0xAA,)),
    0x8747: (0x00030301, (0xAA,)),
}
BROADCOM_VENDOR = 0x1000
# These keep their configuration in SPI flash, in another format.
OTHER_FAMILIES = {
    0xC010: "PEX88000",
    0xC011: "PEX88000",
    0xC012: "PEX88000",
    0xC030: "PEX89000",
    0xC034: "PEX89000",
}

# Where the SDK looks for a switch, less 0x70 to 0x77: a write there would switch an I2C mux.
ADDRESS_GROUPS = (0x38, 0x58, 0x68, 0x18)


def has_port(chip: str, port: int) -> bool:
    """`chip` is a listed chip's name, such as PEX8749, in either case."""
    return bool(CHIPS[int(chip[3:], 16)][0] >> port & 1)
