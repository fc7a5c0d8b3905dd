"""Builds the power control and the protection rules from the plan."""

from sxmfw import hal
from sxmfw.common.readings import named
from sxmfw.power.control import Power, Unmanaged
from sxmfw.power.host_line import HostLine
from sxmfw.power.interlock import HardwareLatch, Interlock
from sxmfw.power.rails import Fuse
from sxmfw.power.sequencer import Sequencer, Step
from sxmfw.power.system import PowerSystem
from sxmfw.power.tca9535 import Tca9535

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading
    from sxmfw.cooling.system import Cooling
    from sxmfw.faults.latches import Latches
    from sxmfw.sensing.sensors import Sensors


def _gpio(name: str) -> int:
    return int(name[2:])  # "GP6"


def _expander_mask(name: str | None) -> int:
    return 0 if name is None else 1 << (int(name[1]) * 8 + int(name[2]))  # "P13": port 1, bit 3


def build(
    section: "Any",
    parts: "list[Part]",
    readings: "list[Reading]",
    sensors: "Sensors",
    cooling: "Cooling",
    latches: "Latches",
) -> PowerSystem:
    empty: Any = None, {}, []
    spec, options, gpus = section or empty
    fuses = [_fuse(part, readings, sensors) for part in parts if options[part.name][0]]
    latch = None
    if spec and "latch" in spec:
        pins = spec["latch"]
        latch = HardwareLatch(_gpio(pins["set"]), _gpio(pins["clear"]), _gpio(pins["sense"]))
    overt = {name: _gpio(pin) for name, (_, pin) in options.items() if pin}
    control: Power | Unmanaged = Unmanaged("unmanaged" if section else "unknown")
    if spec:
        host = None
        if "host_perst" in spec:
            host = HostLine(hal.InputLine(_gpio(spec["host_perst"]), pull_up=True))
        control = Power(_sequencer(spec, list(options), sensors), latches, gpus, host, latch)
    interlock = Interlock(overt, latch)
    return PowerSystem(control, interlock, fuses, parts, readings, sensors, cooling, latches)


def _fuse(part: "Part", readings: "list[Reading]", sensors: "Sensors") -> Fuse:
    switches = [chip for chip in sensors.converters if chip.part is part]
    return Fuse(
        part.name,
        named(readings, "input.voltage"),
        named(readings, part.name + ".voltage")[0],
        named(readings, part.name + ".current")[0],
        switches[0] if switches else None,
    )


def _sequencer(spec: "Any", fitted: list[str], sensors: "Sensors") -> Sequencer:
    enables = []
    steps = []
    for each in spec["sequence"]:
        enable, good = _expander_mask(each["enable"]), _expander_mask(each.get("good"))
        enables.append(enable)
        if "part" not in each or each["part"] in fitted:
            waits = int(each["timeout_ms"]), int(each["delay_ms"]), bool(each.get("rails_good"))
            steps.append(Step(str(each["name"]), each.get("part"), enable, good, *waits))
    place = spec["expander"]
    device = sensors.buses[place["bus"]].device(place["address"], place.get("channel"))
    return Sequencer(Tca9535(device), enables, steps)
