"""Says why a fault is no longer reported. Only some of the reasons are a recovery."""

from collections.abc import Iterable
from typing import NamedTuple

from sxmctl.reasons import kind_names
from sxmctl.state import views
from sxmctl.state.situation import BOARD, Situation
from sxmproto.catalogue import faults

Key = tuple[str, str]  # a fault's part and kind


KEPT_WHILE_OFF = kind_names(*faults.KEPT_WHILE_OFF)
_BLINDING = kind_names(*faults.BLINDING)
_OF_THE_SUPPLY = kind_names(faults.POWER_LOST, faults.POWER_STEP_FAILED, faults.RAIL_SAG)
# These tell of something past, and are shown for a set time.
_NOTICES = kind_names(faults.ROLLED_BACK, faults.BUTTON_FORCED_OFF)
_OF_AN_UNBOUND_GPU = kind_names(
    faults.GPU_HOT, faults.GPU_THROTTLED, faults.GPU_ECC, faults.GPU_LOST
)


class Ending(NamedTuple):
    outcome: views.Outcome
    message: str


def unknown(key: Key, why: str) -> Ending:
    part, kind = key
    return Ending("unknown", f"{part}: {kind} may still hold, but {why}")


def cleared(key: Key) -> Ending:
    part, kind = key
    return Ending("cleared", f"{part}: {kind} was cleared; it returns if its cause is still there")


def powered_again(key: Key, now: Situation) -> Ending:
    """A fan that turns has not stalled. A speed or a flow takes the firmware longer to judge."""
    part, kind = key
    if kind in kind_names(faults.FAN_STALL) and now.fan_state(part) == "ok":
        return Ending("recovered", f"{part} turns again")
    return unknown(key, "the board checks it anew, and reports it again only if so")


def worse(key: Key, others: Iterable[Key]) -> str | None:
    """Returns the kind of a critical fault that bears on the same readings of the same part."""
    part, kind = key
    own = faults.BY_NAME.get(kind)
    for other in (faults.BY_NAME.get(each) for on, each in others if on == part and each != kind):
        if own and other and other.severity == faults.CRITICAL:
            is_lost = other.number == faults.GPU_LOST and kind in _BLINDING
            if is_lost or set(own.scope.quantities) & set(other.scope.quantities):
                return other.name
    return None


def _blinding(key: Key, others: Iterable[Key]) -> str | None:
    """Returns the kind of a fault that has taken away the readings by which this one is judged."""
    part, kind = key
    if part == BOARD:
        is_unbound = kind in _OF_AN_UNBOUND_GPU
        found = (each for _, each in others if is_unbound)
    else:
        found = (each for on, each in others if on in (part, BOARD))
    return next((each for each in found if each in _BLINDING and each != kind), None)


def lacks_power(key: Key, now: Situation) -> bool:
    """True if the fault's part has no power, without which the fault cannot show."""
    part, kind = key
    if now.is_a_fan(part):  # a board with no power control sees only that the fan is at rest
        has_own_supply = bool(now.control and now.control.relay)
        return now.fan_state(part) == "stopped" or not (now.has_12v or has_own_supply)
    if part in now.gpus:
        return now.is_off(part)
    return not now.has_12v and (part != BOARD or kind in _OF_THE_SUPPLY | _OF_AN_UNBOUND_GPU)


def ending(key: Key, others: Iterable[Key], now: Situation) -> Ending:
    """`others` are the faults that are active as this one ends."""
    (part, kind), others = key, list(others)
    if kind in _NOTICES:
        return Ending("cleared", f"{part}: {kind} was a notice, and is no longer shown")
    if successor := worse(key, others):
        return Ending("superseded", f"{part}: {kind} is not over, but has become {successor}")
    if lacks_power(key, now):
        return unknown(key, "it cannot be checked without power")
    if blinding := _blinding(key, others):
        return unknown(key, f"it cannot be checked while there is a {blinding} fault")
    return Ending("recovered", f"{part}: {kind} is no longer seen")
