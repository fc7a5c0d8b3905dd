"""Reasons of the link, the flash, updates and trials: numbers 1 to 99."""

from sxmproto.catalogue.reasons import FAILED, INVALID, NOT_FOUND, reason

# Requests
UNKNOWN_OPERATION = reason(1, "the board's firmware is too old for that; run `sxmctl flash`")
BAD_REQUEST = reason(2, "bad request: {0}", INVALID)
REQUEST_TOO_LONG = reason(3, "that is too long for the controller", INVALID)
OUT_OF_MEMORY = reason(4, "too large for the controller's memory", FAILED)
FLASH_ERROR = reason(5, "flash error: {0}", FAILED)
TOO_MANY_WRITES = reason(6, "too many changes for the flash; try again in a minute")
RESTARTING = reason(7, "the controller is restarting")
NO_SUCH_ZONE = reason(8, "no zone named {0}", NOT_FOUND)
NO_SUCH_FAN = reason(9, "no fan named {0}", NOT_FOUND)
NO_SUCH_FEED = reason(10, "no host-fed part named {0}", NOT_FOUND)
NO_SUCH_RECORDING = reason(11, "no such recording", NOT_FOUND)
UPLOAD_OUT_OF_ORDER = reason(12, "the pieces must come in order, and fit their size", INVALID)
UPLOAD_TOO_LARGE = reason(13, "the upload is too large", INVALID)
UPLOAD_INCOMPLETE = reason(14, "the upload is incomplete", INVALID)
NO_BOARD_FILE = reason(15, "there is no usable board file; run `sxmctl setup`")
ONLY_A_SWITCH = reason(16, "this board is only a switch, with no MCU")

# Fan curves
CURVE_LENGTH = reason(20, "a curve needs 2 to {0} points", INVALID)
CURVE_POINT = reason(21, "a point is a temperature and a duty", INVALID)
CURVE_RANGE = reason(
    22, "{0:milli}:{1:milli} is outside -40 to 150 degrees or 0 to 100 percent", INVALID
)
CURVE_ORDER = reason(
    23,
    "temperatures must rise from point to point, and do not "
    "from {0:milli}:{1:milli} to {2:milli}:{3:milli}",
    INVALID,
)
CURVE_FALLS = reason(
    24,
    "the curve falls from {0:milli}:{1:milli} to {2:milli}:{3:milli}: "
    "a hotter GPU must not get less air",
    INVALID,
)

# What a restart has to wait for
JOB_RUNNING = reason(30, "the board is busy with {0}")
FIRMWARE_ON_TRIAL = reason(31, "new firmware is still on trial; try again")
POWER_SWITCHING = reason(32, "the power is being switched")
STORING_A_FAULT = reason(33, "a fault is being stored")
EEPROM_BEING_WRITTEN = reason(34, "the switch's EEPROM is being written; try again")
EEPROM_WRITE_NEEDS_POWER = reason(
    35, "the EEPROM is being written; wait, or use --force", forcible=True
)
EEPROM_WRITE_UNFINISHED = reason(
    36,
    "a write of the switch's EEPROM is unfinished; "
    "start the board and its host, so that it is finished",
)
SWITCH_CHANGE_UNPROVEN = reason(
    37,
    "the switch's last change could not be undone; see `sxmctl switch status`, or use --force",
    forcible=True,
)
GPUS_UNWATCHED = reason(
    38,
    "the GPUs may have power, and would be unwatched; turn them off, or use --force",
    forcible=True,
)

# The lease of the fans to `setup`
NO_LEASE = reason(45, "the board has taken its fans back")
LEASE_LAPSED = reason(46, "the host stopped vouching for the GPUs, so the board took its fans back")
FAN_STOOD_STILL = reason(47, "a fan has stood still for {0:whole} s")

# Updates and trials
NO_UPDATE = reason(50, "no update has begun", INVALID)
UPDATE_NOT_WRITTEN = reason(51, "the update is not written yet")
PIECES_PENDING = reason(52, "the last pieces are still being written")
UPDATE_MALFORMED = reason(53, "the update is malformed", FAILED)
UPDATE_DIGEST = reason(54, "what was written does not have the update's SHA-256", FAILED)
TRIAL_FAULT = reason(55, "{0:kind} on {1}: {2:list}")
TRIAL_LOST_POWER_CONTROL = reason(56, "power-control-lost on board: {0:list}", forcible=True)
TRIAL_TOO_SLOW = reason(57, "its ticks were too slow")
TRIAL_FAILED = reason(58, "{0}: {1:stored}")
FLASH_FULL = reason(
    65, "the Pico's flash is full; delete some files from `sxmctl board repl`", FAILED
)
OLD_BUSY = reason(66, "{0}")  # firmware of protocol 1 refuses in its own words
OLD_REFUSAL = reason(67, "{0}", FAILED)

# Stored files
NEWER_FORMAT = reason(70, "it was written for newer firmware", INVALID)
PLAN_MISSING = reason(71, "it has not been compiled for this firmware")
PLAN_DAMAGED = reason(72, "its compiled plan is damaged", INVALID)
BAD_SETTING = reason(73, "{0}: {1}")
LATCH_UNSAVED = reason(74, "the latch")
RECORDING_UNSAVED = reason(75, "a recording")
