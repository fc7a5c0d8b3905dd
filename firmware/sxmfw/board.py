"""Builds drivers, zones, fuses and the power sequencer from the compiled board file."""

from sxmfw import hal
from sxmfw.bus import Bus
from sxmfw.drivers import EXPANDERS, MUXES, SENSORS
from sxmfw.drivers.fan_pwm import FanPwm
from sxmfw.drivers.host import HostFeed
from sxmfw.drivers.pmbus import Converter
from sxmfw.drivers.tach import Tachometer
from sxmfw.fans import Fan
from sxmfw.power import Power, Sequencer, Step
from sxmfw.rails import Fuse
from sxmfw.sensing import Probe, Reading
from sxmfw.thermal import Source, Zone
from sxmproto import curve
from sxmproto.telemetry import to_milli

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Spec = dict[str, Any]


def _gpio(name: str) -> int:
    return int(name[2:])  # "GP6"


def _expander_mask(name: str | None) -> int:
    return 0 if name is None else 1 << (int(name[1]) * 8 + int(name[2]))  # "P13": port 1, bit 3


class Board:
    """Empty until built. MicroPython's dicts have no order, so names are sorted throughout."""

    def __init__(self) -> None:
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
        self.power: Power = Power("unknown")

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
        power = document.get("power")
        self.power = self._sequencer(power, fitted) if power else Power("unmanaged")

    def _readings_of(self, sensor: str) -> list[Reading]:
        return [reading for reading in self.readings if reading.sensor == sensor]

    def _add_bus(self, name: str, spec: "Spec") -> None:
        hertz = spec["frequency_khz"] * 1000
        bus = Bus(hal.open_i2c(int(name[-1]), _gpio(spec["sda"]), _gpio(spec["scl"]), hertz))
        if mux := spec.get("mux"):
            reset = mux.get("reset")
            pulse = (lambda: hal.pulse_low(_gpio(reset))) if reset else None
            bus.mux = MUXES[mux["chip"]](bus.device(mux["address"]), pulse)
        self.buses[name] = bus

    def _connect(self, spec: "Spec") -> "Any":
        if "bus" in spec:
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
                self._readings_of("input.voltage"),
                self._readings_of(part + ".voltage")[0],
                self._readings_of(part + ".current")[0],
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
        self.fans[name] = Fan(name, pwm, tach)
        self.readings.extend(self.fans[name].readings)

    def _add_zone(self, name: str, spec: "Spec", fitted: list[str]) -> None:
        sources = [
            Source(self._readings_of(each["sensor"]), each["required"], to_milli(each["critical"]))
            for each in spec["sources"]
            if each["sensor"].split(".")[0] in fitted
        ]
        points = curve.from_units(spec["curve"])
        curve.check(points)
        self.zones[name] = Zone(sources, [fan for fan in spec["fans"] if fan in self.fans], points)

    def _sequencer(self, spec: "Spec", fitted: list[str]) -> Sequencer:
        outputs = 0
        steps = []
        for each in spec["sequence"]:
            enable, good = _expander_mask(each["enable"]), _expander_mask(each.get("good"))
            outputs |= enable
            if "part" not in each or each["part"] in fitted:
                timing = int(each["timeout_ms"]), int(each["delay_ms"])
                steps.append(Step(str(each["name"]), each.get("part"), enable, good, *timing))
        expander = EXPANDERS[spec["expander"]["chip"]](self._connect(spec["expander"]))
        return Sequencer(expander, outputs, steps, spec["policy"] == "on")
