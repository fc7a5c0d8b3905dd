"""Reasons of the PCIe switch and its EEPROM: numbers 400 to 499."""

from sxmproto.catalogue.reasons import INVALID, reason

# Requests
NO_SWITCH = reason(400, "no switch: its board file has no `switch`")
SWITCH_BUSY = reason(401, "the switch is busy with another task; try again")
NO_IMAGE_READ = reason(402, "the controller no longer holds the image that it read; try again")
SWITCH_OUT_OF_MEMORY = reason(403, "out of memory")
SWITCH_ADDRESS_TAKEN = reason(404, "another chip has the switch's address", INVALID)

# The switch and its links
SWITCH_NOT_READ = reason(410, "the switch has not been read yet")
SWITCH_IN_RESET = reason(411, "the switch is in reset: the board or its host is off")
SWITCH_SILENT = reason(412, "the switch does not answer")
NOT_A_SWITCH = reason(413, "what answers is no switch: its id reads 0x{0:08x}")
UNKNOWN_SWITCH = reason(414, "this is a {0:switch}, which sxmctl cannot program")
UNKNOWN_REVISION = reason(415, "this {0:switch} is of a revision that sxmctl cannot program")
SWITCH_UNIDENTIFIED = reason(416, "the switch has not been identified")
REGISTER_UNSTEADY = reason(417, "the switch's register 0x{0:03x} keeps changing")
REGISTERS_UNSTEADY = reason(418, "the switch's registers keep changing")
PORT_NARROW = reason(419, "port {0} is x{1}, wired as x{2}")

# A change
OTHER_ADDRESS_WIDTH = reason(420, "the switch has an EEPROM with {0} address bytes")
ADDRESS_WIDTH_UNKNOWN = reason(421, "the EEPROM's address width is unknown; give --address-width")
IMAGE_TOO_LARGE = reason(422, "the image is over the {0} bytes that fit")
EEPROM_CHANGED = reason(423, "the EEPROM has changed since it was read; try again")
IMAGE_NOT_LOADED = reason(424, "the switch did not load the image")
PORT_MISMATCH = reason(425, "port {0} came up as x{1}, not x{2}")
CHANGE_ABANDONED = reason(
    426, "the EEPROM holds another image by now, so the last change was dropped"
)
JOURNAL_DAMAGED = reason(427, "the journal is damaged")
IMAGE_NOT_TAKEN = reason(428, "the EEPROM does not read back; check its address width")

# The EEPROM and its controller
COMMAND_ASTRAY = reason(440, "a command went to another register")
EEPROM_LOCKED = reason(441, "the EEPROM is write-protected by its status register")
EEPROM_NOT_ENABLED = reason(442, "the EEPROM is write-protected or absent, or its jumper is fitted")
REPLY_REPEATED = reason(443, "the switch repeats its last reply")
EEPROM_READS_DIFFER = reason(444, "two reads of the EEPROM differ")
WORD_NOT_TAKEN = reason(445, "the EEPROM is write-protected, worn out, or of another address width")
OVERRIDE_NOT_TAKEN = reason(446, "the switch does not take the address-width override")
THIRD_BYTE_NOT_TAKEN = reason(447, "the switch does not take the third address byte")
EEPROM_STAYS_BUSY = reason(448, "the EEPROM stays busy; check that one is fitted")
ADDRESS_WIDTH_LOST = reason(449, "the switch lost its address width")
CONTROLLER_STAYS_BUSY = reason(450, "the switch's EEPROM controller stays busy")
