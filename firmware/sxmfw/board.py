"""All that the board file describes, as running objects."""

import json

from sxmfw.power.control import Unmanaged
from sxmfw.power.interlock import Interlock
from sxmproto import curve
from sxmproto.telemetry import to_milli

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from sxmfw.cooling.fans import Fan
    from sxmfw.cooling.plausibility import Plausibility
    from sxmfw.cooling.zones import Zone
    from sxmfw.faults.latches import Latches
    from sxmfw.power.control import Power
    from sxmfw.power.rails import Fuse
    from sxmfw.sensing.bus import Bus
    from sxmfw.sensing.drivers.host import HostFeed
    from sxmfw.sensing.drivers.pmbus import Converter
    from sxmfw.sensing.energy import Meter
    from sxmfw.sensing.probes import Probe, Reading
    from sxmfw.switch.manager import Switch

_BOARD_VERSION = 1


def load_board(name: str) -> "dict[str, Any]":
    with open(name, "rb") as file:
        return _checked(json.load(file))


def parse_board(data: bytes) -> "dict[str, Any]":
    return _checked(json.loads(data))


def _checked(document: "dict[str, Any]") -> "dict[str, Any]":
    if document["version"] != _BOARD_VERSION:
        raise ValueError("the board file's version needs newer firmware")
    return document


def zone_law(spec: "dict[str, Any]") -> tuple[list[list[int]], int | None]:
    """A zone's curve and target, as its board file has them."""
    points = curve.from_units(spec["curve"])
    curve.check(points)
    return points, to_milli(spec["target"]) if "target" in spec else None


class Board:
    """Empty until built. MicroPython's dicts have no order, so names are sorted throughout."""

    def __init__(self, latches: "Latches") -> None:
        self.latches = latches
        self.taken: list[tuple[str, int | None, int]] = []
        self.name: str | None = None
        self.problem: tuple[str, str] | None = None
        self.buses: dict[str, Bus] = {}
        self.readings: list[Reading] = []
        self.probes: list[Probe] = []
        self.converters: list[tuple[str, Converter]] = []
        self.feeds: dict[str, HostFeed] = {}
        self.unbound_feeds: dict[str, HostFeed] = {}
        self.unlisted: list[Probe] = []  # feeds that the board file does not list
        self.plausibility: dict[str, Plausibility] = {}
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

    def readings_of(self, sensor: str) -> "list[Reading]":
        return [reading for reading in self.readings if reading.sensor == sensor]

    def fans_of(self, gpu: str) -> "list[Fan]":
        return [fan for fan in self.fans.values() if any(gpu in zone.gpus for zone in fan.zones)]

    def connector(self, bus: str, channel: int | None) -> "Callable[[int], Any]":
        """It gives the device at an address, or None where one of the board file's chips is."""
        taken = [at for name, on, at in self.taken if name == bus and on in (channel, None)]
        return lambda at: None if at in taken else self.buses[bus].device(at, channel)
