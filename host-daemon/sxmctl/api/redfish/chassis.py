"""A Chassis for each board."""

from starlette.requests import Request

from sxmctl.api.redfish import health, reset, water
from sxmctl.api.redfish.endpoint import board_ids, board_of, route
from sxmctl.api.redfish.schemas import Json, collection, link, resource
from sxmctl.api.redfish.uris import CHASSIS, MANAGERS

_STATES = {"Off": "StandbyOffline", "PoweringOn": "Starting"}
_BELOW = ("Sensors", "ThermalSubsystem", "PowerSubsystem", "EnvironmentMetrics")


def _chassis(request: Request) -> Json:
    board = board_of(request)
    view, uri = board.view(), f"{CHASSIS}/{board.id}"
    power_state, manager = health.power_state(view), link(f"{MANAGERS}/{board.id}")
    status = health.status(view, view.faults, _STATES.get(power_state or "", "Enabled"))
    return resource("Chassis", uri, view.name) | {
        "ChassisType": "Expansion",
        "Model": view.profile,
        "SerialNumber": view.id,
        "PowerState": power_state,
        "Status": status | {"HealthRollup": status["Health"]},
        **{name: link(f"{uri}/{name}") for name in _BELOW},
        **water.chassis_links(view),
        "Links": {"ManagedBy": [manager], "ManagersInChassis": [manager]},
        "Actions": reset.actions(board),
    }


routes = [
    route(CHASSIS, lambda request: collection("Chassis", CHASSIS, "Boards", board_ids(request))),
    route(f"{CHASSIS}/{{board}}", _chassis),
]
