"""A Manager for each board: its MCU, which has the firmware and the events."""

from datetime import UTC, datetime

from starlette.requests import Request

from sxmctl.api.redfish import health
from sxmctl.api.redfish.endpoint import board_of, manager_ids, route, system_ids
from sxmctl.api.redfish.schemas import Json, collection, link, resource, timestamp
from sxmctl.api.redfish.uris import CHASSIS, MANAGERS, SYSTEMS
from sxmproto.catalogue import faults


def _managers(request: Request) -> Json:
    return collection("Manager", MANAGERS, "Controllers", manager_ids(request))


def _manager(request: Request) -> Json:
    view = board_of(request).view()
    uri, chassis = f"{MANAGERS}/{view.id}", link(f"{CHASSIS}/{view.id}")
    systems = [link(f"{SYSTEMS}/{view.id}")] if view.id in system_ids(request) else []
    status = health.of_subsystem(view, faults.CONTROLLER)
    if not view.connected:
        status["Health"] = "Warning"  # as the event is; all else about the board is unknown
    return resource("Manager", uri, f"Controller of {view.name}") | {
        "ManagerType": "EnclosureManager",
        "Model": "sxmctl",
        "FirmwareVersion": view.firmware.version or None,
        "DateTime": timestamp(datetime.now(UTC)),
        "Status": status,
        "LogServices": link(f"{uri}/LogServices"),
        "Links": {
            "ManagerForChassis": [chassis],
            "ManagerInChassis": chassis,
            "ManagerForServers": systems,
        },
    }


routes = [route(MANAGERS, _managers), route(f"{MANAGERS}/{{board}}", _manager)]
