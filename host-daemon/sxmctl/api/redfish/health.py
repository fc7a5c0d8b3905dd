"""Which faults bear on which resource, and the states that follow."""

from collections.abc import Iterable

from sxmctl.api.redfish.schemas import Json
from sxmctl.state import views

_TEMPERATURES = ("temperature", "memory_temperature", "heatsink_temperature")
_RAIL = ("voltage", "current", "power")
_LOSSES = ("sensor-lost", "feed-lost")

# By kind of fault, the quantities of its part that it bears on.
_THERMAL: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("temperature-high", "overtemperature", "gpu-hot"), _TEMPERATURES),
    **dict.fromkeys(("cooling-lost", "bad-mount"), _TEMPERATURES),
    **dict.fromkeys(("fan-stall", "fan-weak"), ("speed",)),
}
_ELECTRICAL: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("overvoltage", "undervoltage", "rail-sag", "rail-resistance"), ("voltage",)),
    **dict.fromkeys(("input-overvoltage", "input-undervoltage", "power-not-good"), ("voltage",)),
    **dict.fromkeys(("fuse-blown", "converter-off", "converter-warning", "mosfet-shorted"), _RAIL),
    "converter-overtemperature": (*_RAIL, "temperature"),
    "overcurrent": ("current",),
    "overpower": ("power",),
}
_QUANTITIES = _THERMAL | _ELECTRICAL

THERMAL_KINDS = frozenset((*_THERMAL, "feed-lost"))
POWER_KINDS = frozenset(
    (
        *_ELECTRICAL,
        *("power-step-failed", "power-lost", "power-mismatch", "power-control-lost"),
        *("power-forced-off", "cannot-cut-power", "latches-invalid"),
    )
)
CONTROLLER_KINDS = frozenset(
    (
        *("board-file-missing", "board-file-invalid", "settings-invalid"),
        *("flash-failed", "rolled-back", "bus-stuck"),
    )
)
_POWER_STATES = {"on": "On", "off": "Off", "starting": "PoweringOn", "stopping": "PoweringOff"}
OF_SEVERITY = {"info": "OK", "warning": "Warning", "critical": "Critical"}


def power_state(view: views.Board) -> str | None:
    if view.power == "fault" and view.power_control:
        return "On" if view.power_control.may_be_live else "Off"
    return _POWER_STATES.get(view.power)


def _worst(faults: Iterable[views.Fault]) -> str:
    found = {OF_SEVERITY[fault.severity] for fault in faults}
    return next((health for health in ("Critical", "Warning") if health in found), "OK")


def status(view: views.Board, faults: Iterable[views.Fault], state: str = "Enabled") -> Json:
    if not view.connected:
        return {"State": "UnavailableOffline", "Health": None}
    return {"State": state, "Health": _worst(faults)}


def of_kinds(view: views.Board, kinds: frozenset[str]) -> list[views.Fault]:
    return [fault for fault in view.faults if fault.kind in kinds]


def _bears_on(fault: views.Fault, view: views.Board, name: str, critical: float) -> bool:
    part, _, quantity = name.partition(".")
    value = view.sensors[name].value
    if fault.part != part:
        return False
    if fault.kind in _LOSSES:
        return value is None
    if quantity not in _QUANTITIES.get(fault.kind, ()):
        return False
    # A part has one fault of a kind, which names only the first sensor to have caused it.
    named = [each for each in view.sensors if f"({each} " in fault.message]
    return not named or name in named or (value is not None and value >= critical)


def of_sensor(view: views.Board, name: str, critical: float) -> Json:
    """`critical` is the sensor's own limit, or infinity."""
    faults = [fault for fault in view.faults if _bears_on(fault, view, name, critical)]
    if view.sensors[name].value is not None:
        return status(view, faults)
    if faults:
        return status(view, faults, "UnavailableOffline")
    state = "StandbyOffline" if power_state(view) == "Off" else "UnavailableOffline"
    return {"State": state, "Health": None}


def of_fan(view: views.Board, name: str) -> Json:
    faults = [fault for fault in view.faults if fault.part == name]
    resting = view.fans[name].state == "stopped"
    return status(view, faults, "StandbyOffline" if resting else "Enabled")
