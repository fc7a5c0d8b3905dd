"""Builds drivers, zones, fuses and the power sequencer from the compiled board file.

It is unloaded afterwards, so it must leave none of its own functions in the board.
"""

from sxmfw import hal
from sxmfw.board import zone_law
from sxmfw.cooling.control import Lead
from sxmfw.cooling.fan_pwm import FanPwm
from sxmfw.cooling.fans import Fan
from sxmfw.cooling.plausibility import Plausibility
from sxmfw.cooling.tach import Tachometer
from sxmfw.cooling.temperatures import GPU_CRITICAL, Source
from sxmfw.cooling.zones import Standby, Zone
from sxmfw.flash import storage
from sxmfw.power.control import Power, Unmanaged
from sxmfw.power.host_line import HostLine
from sxmfw.power.interlock import HardwareLatch, Interlock
from sxmfw.power.rails import Fuse
from sxmfw.power.sequencer import Sequencer, Step
from sxmfw.power.tca9535 import Tca9535
from sxmfw.sensing.bus import Bus
from sxmfw.sensing.drivers import MUXES, SENSORS, load
from sxmfw.sensing.drivers.host import HostFeed
from sxmfw.sensing.drivers.pmbus import Converter
from sxmfw.sensing.energy import Meter
from sxmfw.sensing.probes import Probe
from sxmproto.messages import whole_number
from sxmproto.telemetry import to_milli

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.board import Board

    Spec = dict[str, Any]

# For the keys that a stored board file may leave out. See docs/board-file.md.
_FAN_DEFAULTS = {"min_duty": 10, "stall_rpm": 200, "spin_up_ms": 5000}
_GAINS = (("p", 3), ("i", 0.08), ("d", 0))
_FEED_FORWARD = 10


def _gpio(name: str) -> int:
    return int(name[2:])  # "GP6"


def _expander_mask(name: str | None) -> int:
    return 0 if name is None else 1 << (int(name[1]) * 8 + int(name[2]))  # "P13": port 1, bit 3


def build(board: "Board", document: "Spec") -> None:
    board.name = str(document["name"])
    for name, spec in document["buses"].items():
        _add_bus(board, name, spec)
    parts = document["parts"]
    fitted = sorted(name for name in parts if parts[name]["fitted"])
    for name in fitted:
        for chip in parts[name]["chips"]:
            _add_chip(board, name, chip)
    for name in fitted:
        if parts[name].get("fuse"):
            _add_fuse(board, name)
    for number, name in enumerate(sorted(document["fans"])):
        if document["fans"][name]["fitted"]:
            _add_fan(board, name, number, document["fans"][name])
    for name in fitted:
        if name.startswith("gpu") or board.readings_of(name + ".memory_temperature"):
            board.gpus.append(name)
            _add_feeds(board, name)
    listed = [each["sensor"] for spec in document["zones"].values() for each in spec["sources"]]
    for name, spec in document["zones"].items():
        _add_zone(board, name, spec, _sources(board, spec, fitted, listed))
    for name in board.gpus:
        _add_gpu(board, name)
    overt = {name: _gpio(parts[name]["overt"]) for name in fitted if "overt" in parts[name]}
    _add_power(board, document.get("power"), overt, fitted)
    if "switch" in document:
        _add_switch(board, document["switch"], fitted)


def _add_bus(board: "Board", name: str, spec: "Spec") -> None:
    hertz = whole_number(spec["frequency_khz"], 100, 400) * 1000
    bus = Bus(hal.I2cPort(int(name[-1]), _gpio(spec["sda"]), _gpio(spec["scl"]), hertz))
    if mux := spec.get("mux"):
        reset = mux.get("reset")
        pulse = hal.low_pulser(_gpio(reset)) if reset else None
        bus.mux = load(MUXES[mux["chip"]])(bus.device(mux["address"]), pulse)
    board.buses[name] = bus


def _connect(board: "Board", spec: "Spec") -> "Any":
    if "bus" in spec:
        board.taken.append((spec["bus"], spec.get("channel"), spec["address"]))
        return board.buses[spec["bus"]].device(spec["address"], spec.get("channel"))
    return hal.open_adc(_gpio(spec["pin"])) if "pin" in spec else None


def _add_chip(board: "Board", part: str, spec: "Spec") -> None:
    driver = load(SENSORS[spec["chip"]])(_connect(board, spec), spec)
    probe = Probe(part, spec["chip"], driver, spec.get("channel"))
    board.probes.append(probe)
    board.readings.extend(probe.readings)
    if isinstance(driver, Converter):
        board.converters.append((part, driver))
    elif spec["chip"] == "host":
        board.feeds[part] = driver


def _add_feeds(board: "Board", gpu: str) -> None:
    """Every GPU takes the host's readings, whether or not its board file lists `host`."""
    if gpu not in board.feeds:
        board.feeds[gpu] = HostFeed(None, {})
        board.unlisted.append(Probe(gpu, "host", board.feeds[gpu], None))
        board.readings.extend(board.unlisted[-1].readings)
    board.unbound_feeds[gpu] = HostFeed(None, {})
    board.unlisted.append(Probe(gpu, "unbound", board.unbound_feeds[gpu], None))


def _add_fuse(board: "Board", part: str) -> None:
    switches = [driver for owner, driver in board.converters if owner == part]
    board.fuses.append(
        Fuse(
            part,
            board.readings_of("input.voltage"),
            board.readings_of(part + ".voltage")[0],
            board.readings_of(part + ".current")[0],
            switches[0] if switches else None,
        )
    )


def _add_fan(board: "Board", name: str, number: int, spec: "Spec") -> None:
    gpio = _gpio(spec["pwm"])
    pwm = FanPwm(lambda hertz, level: hal.open_pwm(gpio, hertz, level), spec["inverted"])
    tach = None
    if "tach" in spec:
        counter = hal.PulseCounter(number, _gpio(spec["tach"]))
        tach = Tachometer(counter, spec["pulses_per_revolution"])
    duty, rpm, spin_up_ms = (
        spec.get(key, _FAN_DEFAULTS[key]) for key in ("min_duty", "stall_rpm", "spin_up_ms")
    )
    board.fans[name] = Fan(name, pwm, tach, to_milli(duty), to_milli(rpm), int(spin_up_ms))
    board.readings.extend(board.fans[name].readings)


def _source(board: "Board", spec: "Spec") -> Source:
    unbound = [
        each for probe in board.unlisted if probe.chip == "unbound" for each in probe.readings
    ]
    return Source(
        board.readings_of(spec["sensor"]),
        [each for each in unbound if each.sensor == spec["sensor"]],
        spec["required"],
        to_milli(spec["critical"]),
        to_milli(spec.get("warning", 0)),
        to_milli(spec.get("power_down", 0)),
    )


def _sources(board: "Board", spec: "Spec", fitted: list[str], listed: list[str]) -> list[Source]:
    """A GPU's die and memory are optional sources of its zones, unless some zone lists them."""
    sources = [
        _source(board, each) for each in spec["sources"] if each["sensor"].split(".")[0] in fitted
    ]
    for gpu in sorted({each.part for each in sources if each.part in board.gpus}):
        for quantity in sorted(GPU_CRITICAL):
            sensor, critical = f"{gpu}.{quantity}", GPU_CRITICAL[quantity] // 1000
            if sensor not in listed:
                added = {"sensor": sensor, "required": False, "critical": critical}
                sources.append(_source(board, added))
    return sources


def _add_zone(board: "Board", name: str, spec: "Spec", sources: list[Source]) -> None:
    gain = to_milli(spec.get("feed_forward", _FEED_FORWARD))
    leads = {each.part: (Lead(gain), board.readings_of(each.part + ".power")) for each in sources}
    p, i, d = (to_milli(spec.get("pid", {}).get(key, default)) for key, default in _GAINS)
    standby, quiet = None, spec.get("feed_lost")
    for source in sources:
        if quiet and source.sensor == quiet["sensor"]:
            standby = Standby(source, to_milli(quiet["below"]), to_milli(quiet["duty"]))
    zone = board.zones[name] = Zone(sources, leads, (p, i, d), standby)
    board.laws[name] = zone_law(spec)
    zone.fans = [fan for fan in spec["fans"] if fan in board.fans]
    for fan in zone.fans:
        board.fans[fan].zones.append(zone)


def _add_gpu(board: "Board", name: str) -> None:
    power = board.readings_of(name + ".power")
    board.meters.append(Meter(name, power))
    sources: list[Source] = []
    for zone in board.zones.values():
        for source in zone.sources:
            if source.part == name:
                sources.append(source)
                zone.gpus[name] = sources
    watched = [each for each in board.readings if any(each in s.readings for s in sources)]
    inlet = board.readings_of("inlet.temperature")
    fans, number = board.fans_of(name), len(board.plausibility)
    board.plausibility[name] = Plausibility(name, watched, power, inlet, fans, number)


def _add_power(
    board: "Board", spec: "Spec | None", overt: dict[str, int], fitted: list[str]
) -> None:
    latch = None
    if spec and "latch" in spec:
        pins = spec["latch"]
        latch = HardwareLatch(_gpio(pins["set"]), _gpio(pins["clear"]), _gpio(pins["sense"]))
    board.interlock = Interlock(overt, latch)
    if not spec:
        board.power = Unmanaged("unmanaged")
        return
    host = None
    if "host_perst" in spec:
        host = HostLine(hal.InputLine(_gpio(spec["host_perst"]), pull_up=True))
    board.policy = str(spec["policy"])
    board.power = Power(_sequencer(board, spec, fitted), board.latches, board.gpus, host, latch)


def _add_switch(board: "Board", spec: "Spec", fitted: list[str]) -> None:
    from sxmfw.switch.manager import Switch  # most boards have none, and the heap is small

    connect = board.connector(spec["bus"], spec.get("channel"))
    links = [link for link in spec["links"] if link["to"] in fitted or link["to"] == "host"]
    if not connect(spec["address"]):
        raise ValueError("another chip has the switch's address")
    board.switch = Switch(connect, storage, spec["address"], spec.get("address_width"), links)


def _sequencer(board: "Board", spec: "Spec", fitted: list[str]) -> Sequencer:
    enables = []
    steps = []
    for each in spec["sequence"]:
        enable, good = _expander_mask(each["enable"]), _expander_mask(each.get("good"))
        enables.append(enable)
        if "part" not in each or each["part"] in fitted:
            waits = int(each["timeout_ms"]), int(each["delay_ms"]), bool(each.get("rails_good"))
            steps.append(Step(str(each["name"]), each.get("part"), enable, good, *waits))
    expander = Tca9535(_connect(board, spec["expander"]))
    return Sequencer(expander, enables, steps)
