"""A Sensor for each of a board's sensors, under the name that it has everywhere else."""

from starlette.requests import Request

from sxmctl.api.redfish import health
from sxmctl.api.redfish.endpoint import board_of, route
from sxmctl.api.redfish.schemas import Json, collection, resource
from sxmctl.api.redfish.uris import CHASSIS
from sxmctl.boardfile import kinds
from sxmctl.errors import NotFoundError
from sxmctl.sensor_names import part_of
from sxmctl.state import views
from sxmctl.state.totals import Totals
from sxmctl.wording import unknown
from sxmproto.catalogue import quantities

_CONTEXT_OF_KIND = {
    kinds.GPU: "GPU",
    kinds.FAN: "Fan",
    kinds.INLET: "Intake",
    kinds.EXHAUST: "Exhaust",
    kinds.COOLANT: "CoolingSubsystem",
    kinds.SUPPLY: "DCBus",
}
_CONTEXT_OF_NAME = {"switch": "ASIC", "switch_core": "VoltageRegulator"}
_THRESHOLDS = {"warning": "UpperCaution", "critical": "UpperCritical", "power_down": "UpperFatal"}


def _uri(board_id: str) -> str:
    return f"{CHASSIS}/{board_id}/Sensors"


def excerpt(view: views.Board, name: str) -> Json:
    return {"DataSourceUri": f"{_uri(view.id)}/{name}", "Reading": view.sensors[name].value}


def speed_excerpt(view: views.Board, fan: str) -> Json:
    """Returns a fan's speed. Redfish wants it in percent, for which the duty stands."""
    tach = view.sensors.get(f"{fan}.speed")
    duty = excerpt(view, f"{fan}.duty") if f"{fan}.duty" in view.sensors else {"Reading": None}
    return duty | ({"SpeedRPM": tach.value} if tach else {})


def whole_watts(total: views.TotalPower | Totals) -> float | None:
    """Redfish cannot call a reading partial, so a total that lacks a part is null."""
    return None if total.partial else total.watts


def is_power_supply(view: views.Board, part: str) -> bool:
    """True for a supply itself, and not for a meter on the 12 V feed."""
    return f"{part}.{quantities.INPUT_VOLTAGE.name}" in view.sensors


def is_pump(view: views.Board, part: str) -> bool:
    return part in view.fans and view.fans[part].pump


def names_in(view: views.Board, unit: str) -> list[str]:
    """Returns the sensors that have that unit."""
    return [name for name, sensor in view.sensors.items() if sensor.unit == unit]


def physical_context(view: views.Board, name: str) -> str:
    part = part_of(name)
    if is_power_supply(view, part):
        return "PowerSupply"
    if is_pump(view, part):
        return "Pump"
    return _CONTEXT_OF_KIND.get(view.parts[part].kind) or _CONTEXT_OF_NAME.get(part, "Backplane")


def _sensors(request: Request) -> Json:
    view = board_of(request).view()
    return collection("Sensor", _uri(view.id), "Sensors", view.sensors)


def _sensor(request: Request) -> Json:
    view, name = board_of(request).view(), request.path_params["sensor"]
    if name not in view.sensors:
        raise NotFoundError(unknown("sensor", name, view.sensors))
    sensor, quantity = view.sensors[name], quantities.of(name)
    reading_type, units = quantity.redfish if quantity else (None, None)
    payload = resource("Sensor", f"{_uri(view.id)}/{name}", name) | {
        "Reading": sensor.value,
        "ReadingType": reading_type,
        "ReadingUnits": units,
        "PhysicalContext": physical_context(view, name),
        "Status": health.of_sensor(view, name),
    }
    if sensor.levels:
        levels = ((key, at) for key, at in sensor.levels if at is not None)
        payload["Thresholds"] = {_THRESHOLDS[key]: {"Reading": at} for key, at in levels}
    if quantity is quantities.POWER and (gpu := view.gpus.get(part_of(name))):
        held = f"; held back: {gpu.held_reason or gpu.held_by}" if gpu.held_by else ""
        payload["Description"] = f"{gpu.name or 'GPU'} {gpu.uuid or gpu.pci}{held}"
    return payload


routes = [route(_uri("{board}"), _sensors), route(_uri("{board}") + "/{sensor}", _sensor)]
