"""Builds the switch's monitor from the plan."""

from sxmfw.flash import storage
from sxmfw.switch.manager import Switch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.common.parts import Part
    from sxmfw.sensing.sensors import Sensors


def build(section: "Any", parts: "list[Part]", sensors: "Sensors") -> Switch:
    spec, taken = section
    bus, channel, fitted = sensors.buses[spec["bus"]], spec.get("channel"), [p.name for p in parts]
    links = [link for link in spec["links"] if link["to"] in fitted or link["to"] == "host"]
    if spec["address"] in taken:
        raise ValueError("another chip has the switch's address")
    return Switch(
        lambda at: None if at in taken else bus.device(at, channel),
        storage,
        spec["address"],
        spec.get("address_width"),
        links,
    )
