"""What every PCIe switch here has in common, and the phases of a change to its EEPROM.

Source: Broadcom's SDK 9.81 (xiallc/broadcom_pci_pcie_sdk @66ed828).
"""

PLX_VENDOR, BROADCOM_VENDOR = 0x10B5, 0x1000
MAX_PORTS = 24
MAX_REGISTER_MASK = 0xFFFFFF  # of the bits that give the splits, or the uplink

SIGNATURE = 0x5A
MAX_IMAGE_SIZE = 4096  # that is written, or read in one task
MAX_PART_SIZE = 131072  # the smallest EEPROM that holds the largest image, of 65,540 bytes

# Where the SDK looks for a switch, less 0x70 to 0x77: a write there would switch an I2C mux.
ADDRESS_GROUPS = (0x38, 0x58, 0x68, 0x18)

# The journal stores these words.
WRITING, PENDING, UNVERIFIED = "writing", "pending", "unverified"
VERIFIED, RESTORING, ROLLED_BACK = "verified", "restoring", "rolled-back"
ABANDONED = "abandoned"  # someone else has replaced the image
WRITE_IS_DUE = (WRITING, RESTORING)
UNPROVEN = (*WRITE_IS_DUE, PENDING, UNVERIFIED)
PHASES = (*UNPROVEN, VERIFIED, ROLLED_BACK, ABANDONED)
