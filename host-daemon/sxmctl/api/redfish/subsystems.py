"""A board's sensors by subject: cooling, power, and the summary of both."""

from starlette.requests import Request

from sxmctl.api.redfish import health, supplies
from sxmctl.api.redfish.endpoint import board_of, route
from sxmctl.api.redfish.fans import FANS, PUMPS
from sxmctl.api.redfish.schemas import Json, link, resource
from sxmctl.api.redfish.sensors import (
    excerpt,
    names_in,
    physical_context,
    speed_excerpt,
    whole_watts,
)
from sxmctl.api.redfish.uris import CHASSIS
from sxmctl.boardfile.kinds import INLET, SUPPLY
from sxmctl.state import views
from sxmctl.state.totals import meters_of
from sxmproto.catalogue import faults
from sxmproto.catalogue.quantities import TEMPERATURE

_THERMAL = CHASSIS + "/{board}/ThermalSubsystem"
_THERMAL_METRICS = f"{_THERMAL}/ThermalMetrics"
_POWER = CHASSIS + "/{board}/PowerSubsystem"
_ENVIRONMENT = CHASSIS + "/{board}/EnvironmentMetrics"


def _sensor_of(view: views.Board, kind: str, quantity: str) -> Json | None:
    """Returns the first such sensor of a part of that kind."""
    names = (f"{name}.{quantity}" for name, part in view.parts.items() if part.kind == kind)
    return next((excerpt(view, name) for name in names if name in view.sensors), None)


def _thermal(request: Request) -> Json:
    view = board_of(request).view()
    return resource("ThermalSubsystem", _THERMAL.format(board=view.id), "Cooling") | {
        "Status": health.of_subsystem(view, faults.COOLING),
        "Fans": link(FANS.uri(view.id)),
        "ThermalMetrics": link(_THERMAL_METRICS.format(board=view.id)),
        **({"Pumps": link(PUMPS.uri(view.id))} if PUMPS.names(view) else {}),
    }


def _thermal_metrics(request: Request) -> Json:
    view = board_of(request).view()
    readings = [
        excerpt(view, name) | {"DeviceName": name, "PhysicalContext": physical_context(view, name)}
        for name in names_in(view, TEMPERATURE.unit)
    ]
    intake = _sensor_of(view, INLET, TEMPERATURE.name)
    return resource("ThermalMetrics", _THERMAL_METRICS.format(board=view.id), "Temperatures") | {
        "TemperatureSummaryCelsius": {"Intake": intake} if intake else {},
        "TemperatureReadingsCelsius": readings,
    }


def _power(request: Request) -> Json:
    view = board_of(request).view()
    return resource("PowerSubsystem", _POWER.format(board=view.id), "Power") | {
        "Status": health.of_subsystem(view, faults.POWER),
        **supplies.links(view),
    }


def _total_power(view: views.Board) -> Json | None:
    total = view.total_power
    if total.watts is None and not total.partial:
        return None
    supplies = [name for name, part in view.parts.items() if part.kind == SUPPLY]
    basis, meters = next(iter(meters_of(view.sensors, supplies).items()))
    if basis != "parts" and len(meters) == 1:
        return excerpt(view, meters[0])
    return {"Reading": whole_watts(total)}


def _environment(request: Request) -> Json:
    view = board_of(request).view()
    payload = resource("EnvironmentMetrics", _ENVIRONMENT.format(board=view.id), "Environment")
    payload["FanSpeedsPercent"] = [
        speed_excerpt(view, fan) | {"DeviceName": fan} for fan in FANS.names(view)
    ]
    if intake := _sensor_of(view, INLET, TEMPERATURE.name):
        payload["TemperatureCelsius"] = intake
    if power := _total_power(view):
        payload["PowerWatts"] = power
    return payload


routes = [
    route(_THERMAL, _thermal),
    route(_THERMAL_METRICS, _thermal_metrics),
    route(_POWER, _power),
    route(_ENVIRONMENT, _environment),
]
