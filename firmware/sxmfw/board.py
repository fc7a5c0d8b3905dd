"""Builds drivers, zones, fuses and the power sequencer from the compiled board file."""

from sxmfw import hal, storage
from sxmfw.bus import Bus
from sxmfw.drivers import EXPANDERS, MUXES, SENSORS
from sxmfw.drivers.fan_pwm import FanPwm
from sxmfw.drivers.host import HostFeed
from sxmfw.drivers.pmbus import Converter
from sxmfw.drivers.tach import Tachometer
from sxmfw.energy import Meter
from sxmfw.fans import Fan
from sxmfw.host_line import HostLine
from sxmfw.interlock import HardwareLatch, Interlock
from sxmfw.laws import Lead
from sxmfw.power import Power, Unmanaged
from sxmfw.rails import Fuse
from sxmfw.sensing import Probe, Reading
from sxmfw.sequencer import Sequencer, Step
from sxmfw.temperatures import Source
from sxmfw.thermal import Standby, Zone
from sxmproto import curve
from sxmproto.messages import whole_number
from sxmproto.telemetry import to_milli

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.latches import Latches
    from sxmfw.switch.manager import Switch

    Spec = dict[str, Any]

# For the keys that a stored board file may leave out. See docs/board-file.md.
_FAN_DEFAULTS = {"min_duty": 10, "stall_rpm": 200, "spin_up_ms": 5000}
_GAINS = (("p", 3), ("i", 0.08), ("d", 0))
_FEED_FORWARD = 10


def _gpio(name: str) -> int:
    return int(name[2:])  # "GP6"


def _expander_mask(name: str | None) -> int:
    return 0 if name is None else 1 << (int(name[1]) * 8 + int(name[2]))  # "P13": port 1, bit 3


def zone_law(spec: "Spec") -> tuple[list[list[int]], int | None]:
    """A zone's curve and target, as its board file has them."""
    points = curve.from_units(spec["curve"])
    curve.check(points)
    return points, to_milli(spec["target"]) if "target" in spec else None


class Board:
    """Empty until built. MicroPython's dicts have no order, so names are sorted throughout."""

    def __init__(self, latches: "Latches") -> None:
        self.latches = latches
        self._taken: list[tuple[str, int | None, int]] = []
        self.name: str | None = None
        self.problem: tuple[str, str] | None = None
        self.buses: dict[str, Bus] = {}
        self.readings: list[Reading] = []
        self.probes: list[Probe] = []
        self.converters: list[tuple[str, Converter]] = []
        self.feeds: dict[str, HostFeed] = {}
        self.fuses: list[Fuse] = []
        self.fans: dict[str, Fan] = {}
        self.zones: dict[str, Zone] = {}
        self.laws: dict[str, tuple[list[list[int]], int | None]] = {}
        self.gpus: list[str] = []
        self.meters: list[Meter] = []
        self.interlock = Interlock({}, None)
        self.switch: Switch | None = None
        self.policy = "off"
        self.power: Power | Unmanaged = Unmanaged("unknown")

    def build(self, document: "Spec") -> None:
        self.name = str(document["name"])
        for name, spec in document["buses"].items():
            self._add_bus(name, spec)
        parts = document["parts"]
        fitted = sorted(name for name in parts if parts[name]["fitted"])
        for name in fitted:
            for chip in parts[name]["chips"]:
                self._add_chip(name, chip)
        for name in fitted:
            if parts[name].get("fuse"):
                self._add_fuse(name)
        for number, name in enumerate(sorted(document["fans"])):
            if document["fans"][name]["fitted"]:
                self._add_fan(name, number, document["fans"][name])
        for name, spec in document["zones"].items():
            self._add_zone(name, spec, fitted)
        for name in fitted:
            if name.startswith("gpu") or self.readings_of(name + ".memory_temperature"):
                self._add_gpu(name)
        overt = {name: _gpio(parts[name]["overt"]) for name in fitted if "overt" in parts[name]}
        self._add_power(document.get("power"), overt, fitted)
        if "switch" in document:
            self._add_switch(document["switch"], fitted)

    def readings_of(self, sensor: str) -> list[Reading]:
        return [reading for reading in self.readings if reading.sensor == sensor]

    def _add_bus(self, name: str, spec: "Spec") -> None:
        hertz = whole_number(spec["frequency_khz"], 100, 400) * 1000
        bus = Bus(hal.I2cPort(int(name[-1]), _gpio(spec["sda"]), _gpio(spec["scl"]), hertz))
        if mux := spec.get("mux"):
            reset = mux.get("reset")
            pulse = (lambda: hal.pulse(_gpio(reset), 0)) if reset else None
            bus.mux = MUXES[mux["chip"]](bus.device(mux["address"]), pulse)
        self.buses[name] = bus

    def _connect(self, spec: "Spec") -> "Any":
        if "bus" in spec:
            self._taken.append((spec["bus"], spec.get("channel"), spec["address"]))
            return self.buses[spec["bus"]].device(spec["address"], spec.get("channel"))
        return hal.open_adc(_gpio(spec["pin"])) if "pin" in spec else None

    def _add_chip(self, part: str, spec: "Spec") -> None:
        driver = SENSORS[spec["chip"]](self._connect(spec), spec)
        probe = Probe(part, spec["chip"], driver)
        self.probes.append(probe)
        self.readings.extend(probe.readings)
        if isinstance(driver, Converter):
            self.converters.append((part, driver))
        elif isinstance(driver, HostFeed):
            self.feeds[part] = driver

    def _add_fuse(self, part: str) -> None:
        switches = [driver for owner, driver in self.converters if owner == part]
        self.fuses.append(
            Fuse(
                part,
                self.readings_of("input.voltage"),
                self.readings_of(part + ".voltage")[0],
                self.readings_of(part + ".current")[0],
                switches[0] if switches else None,
            )
        )

    def _add_fan(self, name: str, number: int, spec: "Spec") -> None:
        gpio = _gpio(spec["pwm"])
        pwm = FanPwm(lambda hertz, level: hal.open_pwm(gpio, hertz, level), spec["inverted"])
        tach = None
        if "tach" in spec:
            counter = hal.PulseCounter(number, _gpio(spec["tach"]))
            tach = Tachometer(counter, spec["pulses_per_revolution"])
        duty, rpm, spin_up_ms = (
            spec.get(key, _FAN_DEFAULTS[key]) for key in ("min_duty", "stall_rpm", "spin_up_ms")
        )
        self.fans[name] = Fan(name, pwm, tach, to_milli(duty), to_milli(rpm), int(spin_up_ms))
        self.readings.extend(self.fans[name].readings)

    def _source(self, spec: "Spec") -> Source:
        return Source(
            self.readings_of(spec["sensor"]),
            spec["required"],
            to_milli(spec["critical"]),
            to_milli(spec.get("warning", 0)),
            to_milli(spec.get("power_down", 0)),
        )

    def _add_zone(self, name: str, spec: "Spec", fitted: list[str]) -> None:
        sources = [
            self._source(each) for each in spec["sources"] if each["sensor"].split(".")[0] in fitted
        ]
        gain = to_milli(spec.get("feed_forward", _FEED_FORWARD))
        leads = {
            each.part: (Lead(gain), self.readings_of(each.part + ".power")) for each in sources
        }
        p, i, d = (to_milli(spec.get("pid", {}).get(key, default)) for key, default in _GAINS)
        standby, quiet = None, spec.get("feed_lost")
        for source in sources:
            if quiet and source.sensor == quiet["sensor"]:
                standby = Standby(source, to_milli(quiet["below"]), to_milli(quiet["duty"]))
        zone = self.zones[name] = Zone(sources, leads, (p, i, d), standby)
        self.laws[name] = zone_law(spec)
        zone.fans = [fan for fan in spec["fans"] if fan in self.fans]
        for fan in zone.fans:
            self.fans[fan].zones.append(zone)

    def _add_gpu(self, name: str) -> None:
        self.gpus.append(name)
        if power := self.readings_of(name + ".power"):
            self.meters.append(Meter(name, power))
        temperatures: list[Reading] = []
        for zone in self.zones.values():
            for source in zone.sources:
                if source.part == name:
                    temperatures += source.readings
                    zone.gpus[name] = temperatures

    def _add_power(self, spec: "Spec | None", overt: dict[str, int], fitted: list[str]) -> None:
        latch = None
        if spec and "latch" in spec:
            pins = spec["latch"]
            latch = HardwareLatch(_gpio(pins["set"]), _gpio(pins["clear"]), _gpio(pins["sense"]))
        self.interlock = Interlock(overt, latch)
        if not spec:
            self.power = Unmanaged("unmanaged")
            return
        host = None
        if "host_perst" in spec:
            host = HostLine(hal.InputLine(_gpio(spec["host_perst"]), pull_up=True))
        self.policy = str(spec["policy"])
        self.power = Power(self._sequencer(spec, fitted), self.latches, self.gpus, host, latch)

    def _add_switch(self, spec: "Spec", fitted: list[str]) -> None:
        from sxmfw.switch.manager import Switch  # most boards have none, and the heap is small

        bus, channel = spec["bus"], spec.get("channel")
        taken = [at for name, on, at in self._taken if name == bus and on in (channel, None)]

        def connect(address: int) -> "Any":
            return None if address in taken else self.buses[bus].device(address, channel)

        links = [link for link in spec["links"] if link["to"] in fitted or link["to"] == "host"]
        if not connect(spec["address"]):
            raise ValueError("another chip has the switch's address")
        self.switch = Switch(connect, storage, spec["address"], spec.get("address_width"), links)

    def _sequencer(self, spec: "Spec", fitted: list[str]) -> Sequencer:
        enables = []
        steps = []
        for each in spec["sequence"]:
            enable, good = _expander_mask(each["enable"]), _expander_mask(each.get("good"))
            enables.append(enable)
            if "part" not in each or each["part"] in fitted:
                waits = int(each["timeout_ms"]), int(each["delay_ms"]), bool(each.get("rails_good"))
                steps.append(Step(str(each["name"]), each.get("part"), enable, good, *waits))
        expander = EXPANDERS[spec["expander"]["chip"]](self._connect(spec["expander"]))
        return Sequencer(expander, enables, steps)
