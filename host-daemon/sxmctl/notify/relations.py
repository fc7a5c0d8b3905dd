"""Which kinds of fault lead to which."""

from sxmctl.reasons import kind_names
from sxmctl.state.views import BOARD_LOST
from sxmproto.catalogue import faults

_GUARDS_WORK = kind_names(faults.CAPS_LOWERED)
_GUARDED_AGAINST = kind_names(faults.RAIL_SAG) | {BOARD_LOST}
NO_COOLING = kind_names(
    faults.FAN_STALL, faults.FAN_SLOW, faults.FLOW_LOST, faults.FAN_CONTROL_LOST, faults.LEAK
)
HEAT = kind_names(
    faults.TEMPERATURE_HIGH,
    faults.OVERTEMPERATURE,
    faults.COOLING_LOST,
    faults.COOLING_CROSSED,
    faults.GPU_HOT,
    faults.GPU_THROTTLED,
    faults.CAPS_LOWERED,
)
FAILED_PROTECTION = kind_names(faults.GUARD_FAILED, faults.CAP_FAILED, faults.CANNOT_CUT_POWER)
POWER_GONE = kind_names(faults.POWER_LOST, faults.GPU_LOST)
AFTER_POWER_GONE = POWER_GONE | kind_names(
    faults.CUT_ESCALATED,
    faults.POWER_FORCED_OFF,
    faults.FEED_LOST,
    faults.SENSOR_LOST,
    faults.SWITCH_LOST,
    faults.LINK_NARROW,
    faults.RAIL_SAG,
    faults.UNDERVOLTAGE,
    faults.INPUT_UNDERVOLTAGE,
    faults.POWER_NOT_GOOD,
    faults.CONVERTER_OFF,
)
NO_FEED = kind_names(faults.FEED_LOST, faults.GPU_LOST)
# With no feed these vanish, whether or not they have ended.
SEEN_BY_FEED = HEAT - _GUARDS_WORK | kind_names(
    faults.GPU_ECC, faults.CAP_FAILED, faults.SENSOR_IMPLAUSIBLE
)
# These show only under a steady load.
SELDOM_SEEN = kind_names(faults.BAD_MOUNT, faults.RAIL_RESISTANCE)
_LIMIT_NOT_HELD = kind_names(faults.BUDGET_EXCEEDED, faults.FAN_LIMIT_SUSPENDED)


def leads_to(earlier: str, later: str) -> bool:
    """True if a fault of the earlier kind explains one of the later kind, however long after."""
    if later in _GUARDS_WORK and earlier in _GUARDED_AGAINST:
        return True
    if later in _LIMIT_NOT_HELD:
        return earlier in NO_FEED | NO_COOLING | HEAT | FAILED_PROTECTION | {BOARD_LOST}
    return later in HEAT and earlier in NO_COOLING | HEAT
