"""Builds the zones and the fans from the plan."""

from sxmfw import hal
from sxmfw.common.readings import named
from sxmfw.cooling.control import Lead
from sxmfw.cooling.fan_pwm import FanPwm
from sxmfw.cooling.fans import Fan
from sxmfw.cooling.plausibility import Plausibility
from sxmfw.cooling.system import CooledGpu, Cooling
from sxmfw.cooling.tach import Tachometer
from sxmfw.cooling.temperatures import GPU_CRITICAL, Source
from sxmfw.cooling.zones import Standby, Zone
from sxmproto.telemetry import to_milli

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading

    Spec = dict[str, Any]

_FAN_DEFAULTS = {"min_duty": 10, "stall_rpm": 200, "spin_up_ms": 5000}
_GAINS = (("p", 3), ("i", 0.08), ("d", 0))
_FEED_FORWARD = 10


def build(section: "Any", parts: "list[Part]", readings: "list[Reading]") -> Cooling:
    fan_specs, zone_specs, gpus = section or ({}, {}, [])
    fans = [
        _fan(name, number, fan_specs[name], readings)
        for number, name in enumerate(sorted(fan_specs))
        if fan_specs[name]["fitted"]
    ]
    fitted = [part.name for part in parts]
    listed = [each["sensor"] for spec in zone_specs.values() for each in spec["sources"]]
    zones = [
        _zone(name, spec, _sources(spec, fitted, gpus, listed, readings), fans, readings)
        for name, spec in zone_specs.items()
    ]
    cooled = [
        _gpu(parts[fitted.index(name)], number, zones, fans, readings)
        for number, name in enumerate(gpus)
    ]
    return Cooling(parts, zones, fans, cooled)


def _fan(name: str, number: int, spec: "Spec", readings: "list[Reading]") -> Fan:
    gpio = int(spec["pwm"][2:])
    pwm = FanPwm(lambda hertz, level: hal.open_pwm(gpio, hertz, level), spec["inverted"])
    tach = None
    if "tach" in spec:
        counter = hal.PulseCounter(number, int(spec["tach"][2:]))
        tach = Tachometer(counter, spec["pulses_per_revolution"])
    duty, rpm, spin_up_ms = (
        spec.get(key, _FAN_DEFAULTS[key]) for key in ("min_duty", "stall_rpm", "spin_up_ms")
    )
    fan = Fan(name, pwm, tach, to_milli(duty), to_milli(rpm), int(spin_up_ms))
    fan.duty = named(readings, name + ".duty")[0]
    if tach:
        fan.speed = named(readings, name + ".speed")[0]
    return fan


def _source(spec: "Spec", readings: "list[Reading]") -> Source:
    return Source(
        named(readings, spec["sensor"]),
        [each for each in readings if (each.sensor, each.source) == (spec["sensor"], "unbound")],
        spec["required"],
        to_milli(spec["critical"]),
        to_milli(spec.get("warning", 0)),
        to_milli(spec.get("power_down", 0)),
    )


def _sources(
    spec: "Spec", fitted: list[str], gpus: list[str], listed: list[str], readings: "list[Reading]"
) -> list[Source]:
    """A GPU's die and memory are optional sources of its zones, unless some zone lists them."""
    sources = [
        _source(each, readings)
        for each in spec["sources"]
        if each["sensor"].split(".")[0] in fitted
    ]
    for gpu in sorted({each.part for each in sources if each.part in gpus}):
        for quantity in sorted(GPU_CRITICAL):
            sensor, critical = f"{gpu}.{quantity}", GPU_CRITICAL[quantity] // 1000
            if sensor not in listed:
                added = {"sensor": sensor, "required": False, "critical": critical}
                sources.append(_source(added, readings))
    return sources


def _zone(
    name: str, spec: "Spec", sources: list[Source], fans: list[Fan], readings: "list[Reading]"
) -> Zone:
    gain = to_milli(spec.get("feed_forward", _FEED_FORWARD))
    leads = {each.part: (Lead(gain), named(readings, each.part + ".power")) for each in sources}
    p, i, d = (to_milli(spec.get("pid", {}).get(key, default)) for key, default in _GAINS)
    standby, quiet = None, spec.get("feed_lost")
    for source in sources:
        if quiet and source.sensor == quiet["sensor"]:
            standby = Standby(source, to_milli(quiet["below"]), to_milli(quiet["duty"]))
    zone = Zone(name, sources, leads, (p, i, d), standby)
    zone.fans = [each for each in spec["fans"] if each in [fan.name for fan in fans]]
    for fan in fans:
        if fan.name in zone.fans:
            fan.zones.append(zone)
    return zone


def _gpu(
    part: "Part", number: int, zones: list[Zone], fans: list[Fan], readings: "list[Reading]"
) -> CooledGpu:
    sources: list[Source] = []
    for zone in zones:
        for source in zone.sources:
            if source.part == part.name:
                sources.append(source)
                zone.gpus[part.name] = sources
    watched = [each for each in readings if any(each in s.readings for s in sources)]
    own = [fan for fan in fans if any(part.name in zone.gpus for zone in fan.zones)]
    power, inlet = named(readings, part.name + ".power"), named(readings, "inlet.temperature")
    return CooledGpu(
        part, sources, own, Plausibility(part.name, watched, power, inlet, own, number)
    )
