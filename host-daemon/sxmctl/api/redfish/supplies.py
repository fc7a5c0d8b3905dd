"""A PowerSupply for each supply that reports on itself."""

from starlette.requests import Request

from sxmctl.api.redfish import health
from sxmctl.api.redfish.endpoint import board_of, route
from sxmctl.api.redfish.schemas import Json, collection, link, resource
from sxmctl.api.redfish.sensors import excerpt, is_power_supply
from sxmctl.api.redfish.uris import CHASSIS
from sxmctl.errors import NotFoundError
from sxmctl.state import views
from sxmctl.wording import unknown
from sxmproto.catalogue import quantities

_SUPPLIES = CHASSIS + "/{board}/PowerSubsystem/PowerSupplies"
_METRICS = {
    "InputVoltage": quantities.INPUT_VOLTAGE,
    "InputPowerWatts": quantities.INPUT_POWER,
    "TemperatureCelsius": quantities.TEMPERATURE,
}
_RAILS = {"RailVoltage": quantities.VOLTAGE, "RailCurrentAmps": quantities.CURRENT}


def names(view: views.Board) -> list[str]:
    return [part for part in view.parts if is_power_supply(view, part)]


def links(view: views.Board) -> Json:
    """Returns the PowerSubsystem's link to the supplies, if the board has any."""
    return {"PowerSupplies": link(_SUPPLIES.format(board=view.id))} if names(view) else {}


def _chosen(request: Request) -> tuple[views.Board, str, str]:
    view, name = board_of(request).view(), request.path_params["supply"]
    if name not in names(view):
        raise NotFoundError(unknown("supply", name, names(view)))
    return view, name, f"{_SUPPLIES.format(board=view.id)}/{name}"


def _supplies(request: Request) -> Json:
    view = board_of(request).view()
    return collection("PowerSupply", _SUPPLIES.format(board=view.id), "Supplies", names(view))


def _supply(request: Request) -> Json:
    view, name, uri = _chosen(request)
    return resource("PowerSupply", uri, name) | {
        "PowerSupplyType": "AC",
        "Status": health.of_part(view, name),
        "Metrics": link(f"{uri}/Metrics"),
    }


def _metrics(request: Request) -> Json:
    view, name, uri = _chosen(request)
    return (
        resource("PowerSupplyMetrics", f"{uri}/Metrics", name)
        | {key: excerpt(view, f"{name}.{each.name}") for key, each in _METRICS.items()}
        | {key: [excerpt(view, f"{name}.{each.name}")] for key, each in _RAILS.items()}
    )


routes = [
    route(_SUPPLIES, _supplies),
    route(_SUPPLIES + "/{supply}", _supply),
    route(_SUPPLIES + "/{supply}/Metrics", _metrics),
]
