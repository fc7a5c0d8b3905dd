"""Builds the buses and their chips from the plan."""

from sxmfw import hal
from sxmfw.common.readings import at_slots
from sxmfw.sensing.bus import Bus
from sxmfw.sensing.drivers import MUXES, SENSORS, load
from sxmfw.sensing.drivers.host import HostFeed
from sxmfw.sensing.drivers.pmbus import Converter
from sxmfw.sensing.probes import Probe
from sxmfw.sensing.sensors import Sensors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading


def build(section: "Any", parts: "list[Part]", readings: "list[Reading]") -> Sensors:
    sensors = Sensors()
    if not section:
        return sensors
    buses, chips, feeds, names = section
    for slot, reading in enumerate(readings):  # TEMPORARY
        reading.sensor, reading.source = names[slot]
    for name, spec in buses.items():
        pins = int(spec["sda"][2:]), int(spec["scl"][2:])
        bus = Bus(hal.I2cPort(int(name[-1]), pins[0], pins[1], spec["frequency_khz"] * 1000))
        if mux := spec.get("mux"):
            pulse = hal.low_pulser(int(mux["reset"][2:])) if "reset" in mux else None
            bus.mux = load(MUXES[mux["chip"]])(bus.device(mux["address"]), pulse)
        sensors.buses[name] = bus
    for index, spec, slots in chips:
        device: Any = hal.open_adc(int(spec["pin"][2:])) if "pin" in spec else None
        if "bus" in spec:
            device = sensors.buses[spec["bus"]].device(spec["address"], spec.get("channel"))
        driver, own = load(SENSORS[spec["chip"]])(device, spec), at_slots(readings, slots)
        sensors.probes.append(Probe(parts[index], spec["chip"], driver, spec.get("channel"), own))
        if isinstance(driver, Converter):
            sensors.converters.append((parts[index], driver))
        elif spec["chip"] == "host":
            sensors.feeds[parts[index].name] = driver
    for index, bound, unbound in feeds:
        part = parts[index]
        for source, slots in (("host", bound), ("unbound", unbound)):
            by_part = sensors.feeds if source == "host" else sensors.unbound_feeds
            if part.name not in by_part:
                feed = by_part[part.name] = HostFeed(None, {})
                sensors.unlisted.append(Probe(part, source, feed, None, at_slots(readings, slots)))
    probes = sorted(sensors.probes + sensors.unlisted, key=lambda probe: probe.channel or 0)
    sensors.quick = [probe for probe in probes if not probe.driver.can_wait]
    sensors.slow = [probe for probe in probes if probe.driver.can_wait]
    return sensors
