"""A Chassis for each board."""

from starlette.requests import Request

from sxmctl.api.redfish import all_boards, health, leaks, reset
from sxmctl.api.redfish.endpoint import board_ids, board_of, manager_ids, route, system_ids
from sxmctl.api.redfish.schemas import Json, collection, link, resource
from sxmctl.api.redfish.uris import CHASSIS, MANAGERS, SYSTEMS

_BELOW = ("Sensors", "ThermalSubsystem", "PowerSubsystem", "EnvironmentMetrics", "Thermal", "Power")


def _chassis(request: Request) -> Json:
    board = board_of(request)
    view, uri = board.view(), f"{CHASSIS}/{board.id}"
    managers = [link(f"{MANAGERS}/{board.id}")] if board.id in manager_ids(request) else []
    systems = [link(f"{SYSTEMS}/{board.id}")] if board.id in system_ids(request) else []
    return resource("Chassis", uri, view.name) | {
        "ChassisType": "Expansion",
        "Model": view.profile,
        "SerialNumber": view.id,
        "PowerState": health.power_state(view),
        "Status": health.of_board(view),
        **{name: link(f"{uri}/{name}") for name in _BELOW},
        **leaks.links(view),
        "Links": {"ManagedBy": managers, "ManagersInChassis": managers, "ComputerSystems": systems},
        "Actions": reset.OF_CHASSIS.offered_by(board),
    }


def _collection(request: Request) -> Json:
    return collection("Chassis", CHASSIS, "Boards", [*board_ids(request), *all_boards.ids(request)])


routes = [
    route(CHASSIS, _collection),
    *all_boards.routes,
    route(f"{CHASSIS}/{{board}}", _chassis),
]
