"""Says why a fault is no longer reported. Only some of the reasons are a recovery."""

from collections.abc import Iterable
from typing import NamedTuple

from sxmctl.reasons import kind_name, kind_names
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
_OF_THE_FEED = _OF_AN_UNBOUND_GPU | kind_names(faults.FEED_MISMATCH, faults.CAP_FAILED)
_OF_THE_DIE = kind_names(faults.TEMPERATURE_HIGH, faults.OVERTEMPERATURE, faults.SENSOR_IMPLAUSIBLE)
_OF_A_LINK = kind_names(faults.LINK_NARROW, faults.LINK_ERRORS)


class Ending(NamedTuple):
    outcome: views.Outcome
    message: str


def unknown(key: Key, why: str) -> Ending:
    part, kind = key
    return Ending("unknown", f"{part}: {kind} may still hold, but {why}")


def cleared(key: Key) -> Ending:
    part, kind = key
    return Ending("cleared", f"{part}: {kind} was cleared; it returns if its cause is still there")


def came_back(key: Key) -> Ending:
    """For an end that the daemon hears of only after the fault has begun again."""
    part, kind = key
    return Ending("unknown", f"{part}: {kind} was not seen for a time, and then came back")


def powered_again(key: Key, now: Situation) -> Ending:
    """A fan that turns has not stalled. A speed or a flow takes the firmware longer to judge."""
    part, kind = key
    if kind == kind_name(faults.FAN_STALL) and now.fan_state(part) == "ok":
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


def _lacks_the_feed(key: Key, now: Situation) -> bool:
    """True if the host's readings, by which the fault is judged, have stopped."""
    part, kind = key
    if part == BOARD:
        return kind in _OF_AN_UNBOUND_GPU and bool(now.feed_problems.keys() - now.bound)
    is_measured = f"{part}.temperature" in now.measured_temperatures(part)
    needs_it = kind in _OF_THE_FEED or (kind in _OF_THE_DIE and not is_measured)
    return needs_it and part in now.feed_problems


def _doubt(key: Key, now: Situation) -> str | None:
    """Returns why the board's state does not show that the fault's cause has gone."""
    (part, kind), state = key, now.state
    if not state:
        return None
    if _lacks_the_feed(key, now):
        return "it cannot be checked without the host's readings"
    if part in state.fans and now.fan_state(part) == "unknown":
        return "it cannot be checked without the fan's speed"
    if kind in _OF_A_LINK and now.has(faults.SWITCH_LOST, faults.SWITCH_UNVERIFIED):
        return "it cannot be checked while the switch is silent"
    if kind == kind_name(faults.FUSE_BLOWN) and state.fuses.get(part) != "ok":
        return "the fuse cannot be judged now"
    if kind == kind_name(faults.POWER_STEP_FAILED) and state.power != "on":
        return "it shows only at that step, and the power is not fully on yet"
    if kind == kind_name(faults.CANNOT_CUT_POWER) and now.control and now.control.relay:
        return "nothing has shown yet that the relay cuts the supply"
    return None


def _of_a_doubted_relay(key: Key, now: Situation) -> Ending | None:
    """Returns None if the relay is open and no sign of power is left, which is a recovery."""
    part, kind = key
    if now.has(faults.CANNOT_CUT_POWER):
        return _superseded(key, kind_name(faults.CANNOT_CUT_POWER))
    if now.control and now.control.relay == "open":
        return None
    proof = "`sxmctl board selftest --relay` proves the relay"
    return Ending("cleared", f"{part}: {kind} is no longer shown; {proof}")


def _superseded(key: Key, successor: str) -> Ending:
    part, kind = key
    return Ending("superseded", f"{part}: {kind} is not over, but has become {successor}")


def ending(key: Key, others: Iterable[Key], now: Situation) -> Ending:
    """`others` are the faults that are active as this one ends."""
    (part, kind), others = key, list(others)
    if kind in _NOTICES:
        return Ending("cleared", f"{part}: {kind} was a notice, and is no longer shown")
    if successor := worse(key, others):
        return _superseded(key, successor)
    if kind == kind_name(faults.LATCHES_INVALID):  # nothing else ends it
        return cleared(key)
    if kind == kind_name(faults.RELAY_DOUBTED) and (found := _of_a_doubted_relay(key, now)):
        return found
    if lacks_power(key, now):
        return unknown(key, "it cannot be checked without power")
    if blinding := _blinding(key, others):
        return unknown(key, f"it cannot be checked while there is a {blinding} fault")
    if doubt := _doubt(key, now):
        return unknown(key, doubt)
    return Ending("recovered", f"{part}: {kind} is no longer seen")
