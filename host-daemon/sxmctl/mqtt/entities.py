"""A board as Home Assistant's entities: what each is, and its value now.

Source: Home Assistant 2026.2, components/mqtt and components/sensor.
"""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, NamedTuple, get_args

from sxmctl.boardfile.kinds import GPU
from sxmctl.link.replies import Power
from sxmctl.mqtt.topics import ALL_BOARDS, Topics
from sxmctl.state import views
from sxmctl.state.totals import Totals
from sxmproto.catalogue import quantities

ON, OFF = "ON", "OFF"

_VERSION = version("sxmctl")
_LONGEST_STATE = 255  # Home Assistant shows a longer one as unknown
_OF_AN_UNKNOWN_QUANTITY = quantities.HomeAssistant(device_class=None, decimals=0)
_POWER_STATES = [state for state in get_args(Power) if state != "unknown"]
_HEALTH_STATES = [state for state in get_args(views.Health) if state != "unknown"]


@dataclass(frozen=True)
class Entity:
    component: str
    key: str  # in the state message
    value: float | str | None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def object_id(self) -> str:
        return self.key.replace(".", "-")  # a part's name may hold _, and never -


class Device(NamedTuple):
    id: str
    name: str
    model: str | None  # None while its board file is unreadable
    version: str
    entities: list[Entity]


def _options(shown: quantities.HomeAssistant, unit: str) -> dict[str, Any]:
    options = {
        "state_class": shown.state_class,
        "unit_of_measurement": shown.unit or unit,
        "suggested_display_precision": shown.decimals,
        "device_class": shown.device_class,
        "icon": shown.icon,
    }
    return {key: value for key, value in options.items() if value is not None}


def _sensor(key: str, sensor: views.Sensor) -> Entity:
    quantity = quantities.of(key)
    shown = quantity.home_assistant if quantity else _OF_AN_UNKNOWN_QUANTITY
    value = None if sensor.value is None else round(sensor.value / shown.divisor, 6)
    return Entity("sensor", key, value, _options(shown, sensor.unit))


def _choice(key: str, value: str, choices: list[str]) -> Entity:
    options = {"device_class": "enum", "options": choices}
    return Entity("sensor", key, value if value in choices else None, options)


def _flag(key: str, state: str, *good: str, device_class: str = "problem") -> Entity:
    value = None if state == "unknown" else OFF if state in good else ON
    return Entity("binary_sensor", key, value, {"device_class": device_class})


def _words(key: str, text: str | None, icon: str) -> Entity:
    value = text and textwrap.shorten(text, _LONGEST_STATE, placeholder=" ...")
    return Entity("sensor", key, value, {"icon": icon})


def _fault_text(faults: list[views.Fault]) -> str:
    worst_first = sorted(faults, key=lambda f: (f.severity != "critical", not f.latched, f.since))
    whole = " | ".join(fault.message for fault in worst_first) or "No faults"
    if len(whole) <= _LONGEST_STATE:
        return whole
    worst, *others = worst_first  # what to do must not be what is cut off
    told = filter(None, (f"{worst.headline}.", worst.advice, worst.response))
    return " | ".join([" ".join(told), *(fault.headline for fault in others)])


def _total(watts: float | None, partial: bool) -> Iterator[Entity]:
    options = _options(quantities.POWER.home_assistant, quantities.POWER.unit)
    yield Entity("sensor", "total_power", watts, options)
    yield Entity("binary_sensor", "total_power_partial", ON if partial else OFF)


def _held_back(gpu: views.Gpu) -> str | None:
    return (gpu.held_reason or gpu.held_by or "No") if gpu.status == "ok" else None


def _switch_position(board: views.Board, control: views.PowerControl) -> str | None:
    if board.power == "fault":
        return ON if control.may_be_live else OFF
    return {"on": ON, "starting": ON, "off": OFF, "stopping": OFF}.get(board.power)


def entities_of(board: views.Board, switchable: bool, answer: str | None) -> Iterator[Entity]:
    """For a board that is connected. `answer` is to the switch's last request."""
    yield _choice("power_state", board.power, _POWER_STATES)
    yield _choice("health", board.health, _HEALTH_STATES)
    yield _flag("problem", board.health, "ok")
    yield _words("fault", _fault_text(board.faults), "mdi:alert-circle-outline")
    for key, sensor in board.sensors.items():
        yield _sensor(key, sensor)
    if any(sensor.quantity == quantities.POWER.name for sensor in board.sensors.values()):
        yield from _total(board.total_power.watts, board.total_power.partial)
    for part in (name for name, each in board.parts.items() if each.kind == GPU and each.fitted):
        held = _held_back(board.gpus[part]) if part in board.gpus else None
        yield _words(f"{part}.held_back", held, "mdi:speedometer-slow")
    for part, fuse in board.fuses.items():
        yield _flag(f"{part}.fuse_problem", fuse, "ok")
    for part, leak in board.leaks.items():
        yield _flag(f"{part}.leak", leak, "dry", device_class="moisture")
    if board.power_control and board.power_control.relay:
        yield _choice("relay", board.power_control.relay, ["closed", "open"])
    for part, fan in board.fans.items():
        if f"{part}.speed" in board.sensors:  # with no tach, nothing can tell
            yield _flag(f"{part}.problem", fan.state, "ok", "stopped")
    if switchable and board.power_control:
        yield Entity("switch", "power", _switch_position(board, board.power_control))
        yield _words("power_request", answer, "mdi:message-reply-text-outline")


def device_of(board: views.Board, switchable: bool, answer: str | None) -> Device:
    entities = list(entities_of(board, switchable, answer))
    return Device(board.id, board.name, board.profile, board.firmware.version, entities)


def device_of_all(totals: Totals) -> Device:
    entities = list(_total(totals.watts, totals.partial))
    return Device(ALL_BOARDS, "All sxmctl boards", "total", _VERSION, entities)


def discovery(entity: Entity, board: Device, topics: Topics, interval_s: float) -> dict[str, Any]:
    node = topics.node(board.id)
    part, dot, what = entity.key.rpartition(".")
    what = what.replace("_", " ")
    config = entity.options | {
        "name": f"{part} {what}" if dot else what.capitalize(),
        "unique_id": f"sxmctl_{node}_{entity.object_id}",
        "state_topic": topics.state(board.id),
        # A null or absent value renders as None, which Home Assistant shows as unknown.
        "value_template": f"{{{{ value_json.get({entity.key!r}) }}}}",
        "availability": [
            {"topic": topics.daemon_availability},
            {"topic": topics.availability(board.id)},
        ],
        "availability_mode": "all",
        "device": {
            "identifiers": [f"sxmctl_{node}"],
            "name": board.name,
            "model": board.model or "no board file",
            "serial_number": node,
            "sw_version": board.version,
        },
        "origin": {"name": "sxmctl"},
    }
    if entity.component == "switch":
        return config | {"command_topic": topics.command(board.id), "device_class": "switch"}
    # A broker that dies together with the daemon sends no last will.
    return config | {"expire_after": math.ceil(3 * interval_s) + 5}
