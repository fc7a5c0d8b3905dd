"""Which faults bear on which resource, and the states that follow."""

from collections.abc import Iterable

from sxmctl.api.redfish.schemas import Json
from sxmctl.sensor_names import part_of
from sxmctl.state import views
from sxmproto.catalogue.faults import BY_NAME, POWER, Scope

_POWER_STATES = {"on": "On", "off": "Off", "starting": "PoweringOn", "stopping": "PoweringOff"}
_BOARD_STATES = {"Off": "StandbyOffline", "PoweringOn": "Starting"}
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


def of_board(view: views.Board) -> Json:
    whole = status(view, view.faults, _BOARD_STATES.get(power_state(view) or "", "Enabled"))
    return whole | {"HealthRollup": whole["Health"]}


def _scope(fault: views.Fault) -> Scope:
    return BY_NAME[fault.kind].scope if fault.kind in BY_NAME else Scope(None)


def of_subsystem(view: views.Board, subsystem: str) -> Json:
    faults = [fault for fault in view.faults if _scope(fault).subsystem == subsystem]
    is_off = subsystem == POWER and power_state(view) == "Off"
    return status(view, faults, "StandbyOffline" if is_off else "Enabled")


def _bears_on(fault: views.Fault, name: str, sensor: views.Sensor) -> bool:
    scope = _scope(fault)
    if fault.part != part_of(name):
        return False
    if scope.missing:
        return sensor.value is None
    if sensor.quantity not in scope.quantities:
        return False
    # A part has one fault of a kind, which may name only the first sensor to have caused it.
    return not fault.sensors or name in fault.sensors or sensor.state == "critical"


def of_sensor(view: views.Board, name: str) -> Json:
    faults = [fault for fault in view.faults if _bears_on(fault, name, view.sensors[name])]
    if view.sensors[name].value is not None:
        return status(view, faults)
    if faults:
        return status(view, faults, "UnavailableOffline")
    state = "StandbyOffline" if power_state(view) == "Off" else "UnavailableOffline"
    return {"State": state, "Health": None}


def of_part(view: views.Board, name: str, state: str = "Enabled") -> Json:
    return status(view, [fault for fault in view.faults if fault.part == name], state)


def of_fan(view: views.Board, name: str) -> Json:
    resting = name in view.fans and view.fans[name].state == "stopped"
    return of_part(view, name, "StandbyOffline" if resting else "Enabled")
