"""The commands and status bits that all PMBus chips share, so that no definition repeats them.

Sources: Linux drivers/hwmon/pmbus/pmbus.h @05010fcf; oxidecomputer/pmbus @e74f190.
Unconfirmed: that a block read's PEC covers its count byte. A chip that differs gives an error and
never a reading; `pec: false` then turns the check off.
Also unconfirmed: that a write takes a PEC byte, so every write with data is read back.
"""

from sxmproto.catalogue import faults
from sxmproto.catalogue.reasons import chips as reasons

CLEAR_FAULTS = 0x03
OPERATION_OFF, OPERATION_ON = 0x00, 0x80
# These take no data, so the first half of a read would run them: CLEAR_FAULTS, and the commands
# that store the settings to NVM or restore them.
RUN_WHEN_SENT = (CLEAR_FAULTS, 0x11, 0x12, 0x15, 0x16)
FIRST_MANUFACTURER_COMMAND = 0xC4

# Each command's code, and the size of its data. An id's block may be shorter.
COMMANDS = {
    "operation": (0x01, 1),
    "vout_mode": (0x20, 1),
    "status_word": (0x79, 2),
    "status_vout": (0x7A, 1),
    "status_iout": (0x7B, 1),
    "status_input": (0x7C, 1),
    "status_temperature": (0x7D, 1),
    "status_mfr_specific": (0x80, 1),
    "read_vin": (0x88, 2),
    "read_iin": (0x89, 2),
    "read_vout": (0x8B, 2),
    "read_iout": (0x8C, 2),
    "read_temperature_1": (0x8D, 2),
    "read_pout": (0x96, 2),
    "read_pin": (0x97, 2),
    "mfr_id": (0x99, 16),
    "mfr_model": (0x9A, 16),
    "ic_device_id": (0xAD, 16),
}

# STATUS_CML is left out: any unsupported command latches it, and it says nothing of the rail.
FAULT_BITS: dict[str, dict[int, int]] = {
    "status_vout": {0x80: faults.OVERVOLTAGE, 0x10: faults.UNDERVOLTAGE},
    "status_iout": {0xC0: faults.OVERCURRENT, 0x02: faults.OVERPOWER},
    "status_input": {
        0x80: faults.INPUT_OVERVOLTAGE,
        0x18: faults.INPUT_UNDERVOLTAGE,
        0x04: faults.OVERCURRENT,
    },
    "status_temperature": {0x80: faults.CONVERTER_OVERTEMPERATURE},
}
WARNING_BITS: dict[str, dict[int, int]] = {
    "status_vout": {0x40: reasons.OUTPUT_HIGH, 0x20: reasons.OUTPUT_LOW},
    "status_iout": {0x20: reasons.CURRENT_HIGH, 0x01: reasons.POWER_HIGH},
    "status_input": {
        0x40: reasons.INPUT_HIGH,
        0x20: reasons.INPUT_LOW,
        0x02: reasons.CURRENT_HIGH,
        0x01: reasons.POWER_HIGH,
    },
    "status_temperature": {0x40: reasons.TEMPERATURE_HIGH},
}
# What a status bit can mean.
FAULT_KINDS = (
    *(kind for bits in FAULT_BITS.values() for kind in bits.values()),
    faults.MOSFET_SHORTED,
)
