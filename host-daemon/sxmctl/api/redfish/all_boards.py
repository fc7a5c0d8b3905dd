"""A Chassis that contains the others, for their total watts, while several of them have watts."""

from starlette.requests import Request

from sxmctl.api.redfish import legacy
from sxmctl.api.redfish.endpoint import daemon_of, route
from sxmctl.api.redfish.schemas import Json, link, resource
from sxmctl.api.redfish.sensors import whole_watts
from sxmctl.api.redfish.uris import CHASSIS
from sxmctl.errors import NotFoundError
from sxmctl.state.totals import Totals, totals_of

_ID = "all"
_NAME = "All boards"
_URI = f"{CHASSIS}/{_ID}"
_ENVIRONMENT = f"{_URI}/EnvironmentMetrics"
_POWER = f"{_URI}/Power"


def _totals(request: Request) -> Totals:
    return totals_of(board.view() for board in daemon_of(request).fleet.shown())


def ids(request: Request) -> list[str]:
    return [_ID] if len(_totals(request).boards) > 1 else []


def _existing(request: Request) -> Totals:
    if len((totals := _totals(request)).boards) < 2:
        raise NotFoundError("it exists only with several boards; the one board has the total")
    return totals


def _chassis(request: Request) -> Json:
    boards = [link(f"{CHASSIS}/{board.id}") for board in _existing(request).boards]
    return resource("Chassis", _URI, _NAME) | {
        "ChassisType": "Zone",
        "EnvironmentMetrics": link(_ENVIRONMENT),
        "Power": link(_POWER),
        "Links": {"Contains": boards},
    }


def _environment(request: Request) -> Json:
    totals = _existing(request)
    payload = resource("EnvironmentMetrics", _ENVIRONMENT, "Environment")
    if totals.partial:
        known = "" if totals.watts is None else f"At least {totals.watts:.0f} W. "
        payload["Description"] = f"{known}The total lacks {'; '.join(totals.missing)}"
    return payload | {"PowerWatts": {"Reading": whole_watts(totals)}}


def _power(request: Request) -> Json:
    return legacy.power(_POWER, [legacy.total(_NAME, whole_watts(_existing(request)))], [], [])


routes = [route(_URI, _chassis), route(_ENVIRONMENT, _environment), route(_POWER, _power)]
