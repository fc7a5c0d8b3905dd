"""Thermal and Power, which the schema has deprecated but most clients still read."""

from starlette.requests import Request

from sxmctl.api.redfish import fans, health, supplies
from sxmctl.api.redfish.endpoint import board_of, route
from sxmctl.api.redfish.schemas import Json, array_members, link, resource
from sxmctl.api.redfish.sensors import names_in, physical_context, whole_watts
from sxmctl.api.redfish.uris import CHASSIS
from sxmctl.state import views
from sxmproto.catalogue import faults, quantities

_THERMAL = CHASSIS + "/{board}/Thermal"
_POWER = CHASSIS + "/{board}/Power"
_THRESHOLDS = {
    "warning": "UpperThresholdNonCritical",
    "critical": "UpperThresholdCritical",
    "power_down": "UpperThresholdFatal",
}
_OF_A_SUPPLY = {
    "LineInputVoltage": quantities.INPUT_VOLTAGE,
    "PowerInputWatts": quantities.INPUT_POWER,
    "PowerOutputWatts": quantities.POWER,
}


def _value(view: views.Board, sensor: str) -> float | None:
    return view.sensors[sensor].value if sensor in view.sensors else None


def _in_chassis(view: views.Board) -> Json:
    """Ansible joins the lists of all the chassis, and only this then tells the boards apart."""
    return {"RelatedItem": [link(f"{CHASSIS}/{view.id}")]}


def _sensor(view: views.Board, name: str, reading_property: str) -> tuple[str, Json]:
    sensor = view.sensors[name]
    return name, {
        reading_property: sensor.value,
        **{_THRESHOLDS[key]: level for key, level in sensor.levels or () if level is not None},
        "PhysicalContext": physical_context(view, name),
        "Status": health.of_sensor(view, name),
        **_in_chassis(view),
    }


def _fan(view: views.Board, name: str) -> tuple[str, Json]:
    tach = f"{name}.{quantities.SPEED.name}"
    speed = _value(view, tach)
    return name, {
        "Reading": None if speed is None else round(speed),
        "ReadingUnits": "RPM",
        "PhysicalContext": physical_context(view, tach),
        "Status": health.of_fan(view, name),
        **_in_chassis(view),
    }


def _supply(view: views.Board, name: str) -> tuple[str, Json]:
    return name, {
        "PowerSupplyType": "AC",
        **{key: _value(view, f"{name}.{each.name}") for key, each in _OF_A_SUPPLY.items()},
        "Status": health.of_part(view, name),
        **_in_chassis(view),
    }


def total(name: str, watts: float | None, **others: object) -> tuple[str, Json]:
    """Returns the first member of `PowerControl`, which clients take for the whole chassis."""
    return name, {"PowerConsumedWatts": watts, "PhysicalContext": "Chassis", **others}


def power(
    uri: str,
    controls: list[tuple[str, Json]],
    voltages: list[tuple[str, Json]],
    power_supplies: list[tuple[str, Json]],
) -> Json:
    """An empty array stays in, since Ansible fails on a chassis that lacks one."""
    return resource("Power", uri, "Power") | {
        "PowerControl": array_members(f"{uri}#/PowerControl", controls),
        "Voltages": array_members(f"{uri}#/Voltages", voltages),
        "PowerSupplies": array_members(f"{uri}#/PowerSupplies", power_supplies),
    }


def _thermal(request: Request) -> Json:
    view = board_of(request).view()
    uri, names = _THERMAL.format(board=view.id), names_in(view, quantities.TEMPERATURE.unit)
    temperatures = [_sensor(view, name, "ReadingCelsius") for name in names]
    return resource("Thermal", uri, "Thermal") | {
        "Status": health.of_subsystem(view, faults.COOLING),
        "Temperatures": array_members(f"{uri}#/Temperatures", temperatures),
        "Fans": array_members(f"{uri}#/Fans", (_fan(view, name) for name in fans.all_names(view))),
    }


def _power(request: Request) -> Json:
    view = board_of(request).view()
    status = health.of_subsystem(view, faults.POWER)
    whole = total(view.name, whole_watts(view.total_power), Status=status, **_in_chassis(view))
    meters = [
        _sensor(view, each, "PowerConsumedWatts") for each in names_in(view, quantities.POWER.unit)
    ]
    return power(
        _POWER.format(board=view.id),
        [whole, *meters],
        [_sensor(view, each, "ReadingVolts") for each in names_in(view, quantities.VOLTAGE.unit)],
        [_supply(view, each) for each in supplies.names(view)],
    )


routes = [route(_THERMAL, _thermal), route(_POWER, _power)]
