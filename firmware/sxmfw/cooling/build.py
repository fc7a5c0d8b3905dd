"""Builds the zones and the fans from the plan."""

from sxmfw import hal
from sxmfw.common.readings import Reading, at_slots
from sxmfw.cooling import optional
from sxmfw.cooling.fans import Fan
from sxmfw.cooling.gpus import CooledGpu, Thermometer
from sxmfw.cooling.system import Cooling
from sxmfw.cooling.temperatures import Source
from sxmfw.cooling.wires import FanPwm, Tachometer
from sxmfw.cooling.zones import FeedLostDuty, Load, Zone
from sxmproto.plan.cooling_codes import CHANNELS, FIRST_CHANNEL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    from sxmfw.common.parts import Part
    from sxmfw.cooling.optional.emc2305 import Channel, Emc2305
    from sxmfw.cooling.optional.exhaust import Exhaust
    from sxmfw.cooling.optional.shared_wire import SharedWire
    from sxmfw.cooling.wires import Output, Tach
    from sxmfw.sensing.bus import Bus
    from sxmproto.plan.cooling import (
        ControllerRow,
        CoolingSection,
        ExhaustRow,
        FanRow,
        FeedLostRow,
        GpuRow,
        SourceRow,
        TachRow,
        WaterRow,
        ZoneRow,
    )

    T = TypeVar("T")


def build(
    section: "CoolingSection | None",
    parts: "list[Part]",
    readings: "list[Reading]",
    buses: "dict[str, Bus]",
) -> Cooling:
    if not section:
        return Cooling([], [], [], [], [])
    fan_rows, source_rows, zone_rows, gpu_rows, inlet, exhaust_rows, controllers, loop = section
    builder = _Builder(parts, readings)
    builder.controllers = [_controller(row, buses) for row in controllers]
    outputs = [row[1] for row in fan_rows]
    builder.fans = [builder.fan(row, outputs.count(row[1]) > 1) for row in fan_rows]
    builder.exhausts = [builder.exhaust(row, inlet) for row in exhaust_rows]
    builder.sources = [builder.source(row) for row in source_rows]
    builder.zones = [builder.zone(row) for row in zone_rows]
    gpus = [builder.gpu(row) for row in gpu_rows]
    contents = builder.zones, builder.fans, builder.sources, gpus, at_slots(readings, inlet)
    cooling = builder.water_cooling(loop, contents) if loop else Cooling(*contents)
    hal.unload(optional)  # what is in use stays, through its objects
    cooling.controllers = builder.controllers
    return cooling


def _controller(row: "ControllerRow", buses: "dict[str, Bus]") -> "Emc2305":
    from sxmfw.cooling.optional.emc2305 import Emc2305

    name, (bus, channel, address), inverted = row
    return Emc2305(name, buses[bus].device(address, channel), inverted)


class _Builder:
    def __init__(self, parts: "list[Part]", readings: "list[Reading]") -> None:
        self.controllers: list[Emc2305] = []
        self.fans: list[Fan] = []
        self.sources: list[Source] = []
        self.zones: list[Zone] = []
        self.exhausts: list[Exhaust] = []
        self._parts = parts
        self._readings = readings
        self._held: list[Any] = []
        self._wires: dict[int, SharedWire] = {}
        self._counters = 0  # each takes a PIO state machine
        self._updated: list[Exhaust] = []

    def _once(self, item: "T") -> "T":
        """Equal lists and names are held only once. Nothing may change them afterwards."""
        if item not in self._held:
            self._held.append(item)
        held: T = self._held[self._held.index(item)]
        return held

    def _pick(self, items: "list[T]", indexes: list[int]) -> "list[T]":
        return self._once([items[index] for index in indexes])

    def _at(self, slots: list[int]) -> "list[Reading]":
        return self._pick(self._readings, slots)

    def _channel(self, wire: int) -> "Channel":
        controller, index = divmod(wire - FIRST_CHANNEL, CHANNELS)
        return self.controllers[controller].channels[index]

    def _output(self, wire: int, inverted: bool) -> "Output":
        if wire >= FIRST_CHANNEL:
            return self._channel(wire)
        return FanPwm(lambda hertz, level: hal.open_pwm(wire, hertz, level), inverted)

    def _counter(self, gpio: int) -> hal.PulseCounter:
        self._counters += 1
        return hal.PulseCounter(self._counters - 1, gpio)

    def _tach(self, row: "TachRow") -> "Tach":
        wire, pulses_per_revolution, _ = row
        if wire < FIRST_CHANNEL:
            return Tachometer(self._counter(wire), pulses_per_revolution)
        channel = self._channel(wire)
        channel.pulses_per_revolution = pulses_per_revolution
        return channel

    def fan(self, row: "FanRow", shares_its_wire: bool) -> Fan:
        name, gpio, inverted, duty_slot, tach_row, min_duty, stall_speed, spin_up_ms, is_pump = row
        duty = Reading() if duty_slot is None else self._readings[duty_slot]
        rest = self._tach(tach_row) if tach_row else None, min_duty, stall_speed, spin_up_ms
        if gpio is None:
            from sxmfw.cooling.optional.no_output import NoOutput
            from sxmfw.cooling.optional.untested import UndrivenFan

            fan: Fan = UndrivenFan(name, NoOutput(), *rest)
            fan.has_pwm = False
        elif is_pump:
            from sxmfw.cooling.optional.untested import PumpOutput

            fan = Fan(name, PumpOutput(self._output(gpio, inverted), min_duty, duty), *rest)
        elif shares_its_wire:
            from sxmfw.cooling.optional.no_output import NoOutput
            from sxmfw.cooling.optional.shared_wire import SharedWire, WiredFan

            if gpio not in self._wires:
                self._wires[gpio] = SharedWire(self._output(gpio, inverted))
            fan = wired = WiredFan(name, NoOutput(), *rest)
            wired.wire = self._wires[gpio]
            wired.wire.fans.append(wired)
        else:
            fan = Fan(name, self._output(gpio, inverted), *rest)
        if is_pump or gpio is None:
            from sxmfw.cooling.optional.untested import StallCheck

            fan.is_pump, fan.check = is_pump, StallCheck(spin_up_ms, stall_speed)
        fan.duty = duty
        if tach_row:
            fan.speed = self._readings[tach_row[2]]
        return fan

    def source(self, row: "SourceRow") -> Source:
        sensor, part, required, measured, fed, unbound, levels = row
        readings = self._at(measured), self._at(fed), self._at(unbound)
        return Source(sensor, self._parts[part], required, readings, levels)

    def exhaust(self, row: "ExhaustRow", inlet: list[int]) -> "Exhaust":
        from sxmfw.cooling.optional.exhaust import Exhaust, FedGpu

        measured, gpu_rows = row
        gpus = [
            FedGpu(self._at(temperatures), self._at(powers)) for temperatures, powers in gpu_rows
        ]
        return Exhaust(self._at(measured), self._at(inlet), gpus)

    def _feed_lost(self, row: "FeedLostRow") -> FeedLostDuty:
        measured, below, duty, index = row
        if index is None:
            return FeedLostDuty(self._at(measured), below, duty)
        from sxmfw.cooling.optional.exhaust import ExhaustDuty

        quiet = ExhaustDuty(self._at(measured), below, duty)
        quiet.exhaust, quiet.stated_duty = self.exhausts[index], duty
        quiet.updates_exhaust = quiet.exhaust not in self._updated
        self._updated.append(quiet.exhaust)
        return quiet

    def zone(self, row: "ZoneRow") -> Zone:
        name, fan_indexes, load_rows, feed_forward, gains, feed_lost_row = row
        loads = [
            Load(
                self._pick(self.sources, own),
                self._pick(self.sources, every),
                self._at(power),
                feed_forward,
            )
            for own, every, power in load_rows
        ]
        feed_lost = self._feed_lost(feed_lost_row) if feed_lost_row else None
        fans = self._pick(self.fans, fan_indexes)
        sources = self._once([source for load in loads for source in load.sources])
        names = [fan.name for fan in fans]
        zone = Zone(name, names, sources, loads, self._once(gains), feed_lost)
        if feed_lost:
            feed_lost.zone = zone
        for fan in fans:
            fan.zones.append(zone)
        return zone

    def gpu(self, row: "GpuRow") -> CooledGpu:
        part, sources, zones, fans, metered, fed, thermometer_rows, is_water_cooled = row
        contents = (
            self._parts[part],
            self._pick(self.sources, sources),
            self._pick(self.zones, zones),
            self._pick(self.fans, [index for index in fans if not self.fans[index].is_pump]),
            self._at(metered),
            self._at(fed),
        )
        if is_water_cooled:
            from sxmfw.cooling.water.system import WaterCooledGpu

        gpu = WaterCooledGpu(*contents) if is_water_cooled else CooledGpu(*contents)
        fed_first, metered_first = self._at(fed + metered), self._at(metered + fed)
        gpu.thermometers = [
            Thermometer(
                gpu,
                self._readings[slot],
                self.sources[source].sensor,
                self._once(chip),
                fed_first if is_fed else metered_first,
            )
            for slot, source, chip, is_fed in thermometer_rows
        ]
        for thermometer in gpu.thermometers if is_water_cooled else ():
            thermometer.check.expect_water()
        return gpu

    def water_cooling(self, row: "WaterRow", contents: "tuple[Any, ...]") -> Cooling:
        from sxmfw.cooling import water
        from sxmfw.cooling.water.sensors import FlowMeter, LeakSensor
        from sxmfw.cooling.water.system import WaterCooling

        zones, flow_rows, leak_rows = row
        cooling = WaterCooling(*contents)
        cooling.loop_zones = self._pick(self.zones, zones)
        cooling.flow_meters = [
            FlowMeter(self._parts[part], self._counter(gpio), self._readings[slot], scale, least)
            for part, gpio, slot, scale, least in flow_rows
        ]
        cooling.leak_sensors = [
            LeakSensor(self._parts[part], hal.InputLine(gpio, True)) for part, gpio in leak_rows
        ]
        hal.unload(water)
        return cooling
