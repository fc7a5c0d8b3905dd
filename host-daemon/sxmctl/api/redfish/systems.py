"""A ComputerSystem for each board's GPUs, where most clients look for power and health."""

from starlette.requests import Request

from sxmctl.api.redfish import health, reset
from sxmctl.api.redfish.endpoint import board_of, route, system_ids
from sxmctl.api.redfish.schemas import Json, collection, link, resource
from sxmctl.api.redfish.uris import CHASSIS, MANAGERS, SYSTEMS
from sxmctl.errors import NotFoundError
from sxmctl.wording import unknown


def _systems(request: Request) -> Json:
    return collection("ComputerSystem", SYSTEMS, "Systems", system_ids(request))


def _system(request: Request) -> Json:
    board = board_of(request)
    if board.id not in system_ids(request):
        raise NotFoundError(unknown("system", board.id, system_ids(request)))
    view = board.view()
    return resource("ComputerSystem", f"{SYSTEMS}/{view.id}", view.name) | {
        "Description": "The GPUs, without the computer that they are attached to",
        "SystemType": "Physical",
        "Model": view.profile,
        "SerialNumber": view.id,
        "PowerState": health.power_state(view),
        "Status": health.of_board(view),
        "Links": {
            "Chassis": [link(f"{CHASSIS}/{view.id}")],
            "ManagedBy": [link(f"{MANAGERS}/{view.id}")],
        },
        "Actions": reset.OF_SYSTEM.offered_by(board),
    }


routes = [route(SYSTEMS, _systems), route(f"{SYSTEMS}/{{board}}", _system)]
