"""Builds the zones and the fans from the plan."""

from sxmfw import hal
from sxmfw.common.readings import at_slots
from sxmfw.cooling.fans import Fan
from sxmfw.cooling.gpus import CooledGpu, Thermometer
from sxmfw.cooling.system import Cooling
from sxmfw.cooling.temperatures import Source
from sxmfw.cooling.wires import FanPwm, Tachometer
from sxmfw.cooling.zones import FeedLostDuty, Load, Zone

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading
    from sxmproto.plan.cooling import CoolingSection, FanRow, GpuRow, SourceRow, ZoneRow

    T = TypeVar("T")


def build(
    section: "CoolingSection | None", parts: "list[Part]", readings: "list[Reading]"
) -> Cooling:
    if not section:
        return Cooling([], [], [], [], [])
    fan_rows, source_rows, zone_rows, gpu_rows, inlet = section
    builder = _Builder(parts, readings)
    builder.fans = [builder.fan(row, number) for number, row in enumerate(fan_rows)]
    builder.sources = [builder.source(row) for row in source_rows]
    builder.zones = [builder.zone(row) for row in zone_rows]
    gpus = [builder.gpu(row) for row in gpu_rows]
    return Cooling(builder.zones, builder.fans, builder.sources, gpus, at_slots(readings, inlet))


class _Builder:
    def __init__(self, parts: "list[Part]", readings: "list[Reading]") -> None:
        self.fans: list[Fan] = []
        self.sources: list[Source] = []
        self.zones: list[Zone] = []
        self._parts = parts
        self._readings = readings
        self._held: list[Any] = []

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

    def fan(self, row: "FanRow", number: int) -> Fan:
        name, gpio, inverted, duty_slot, tach_row, min_duty, stall_speed, spin_up_ms = row
        pwm = FanPwm(lambda hertz, level: hal.open_pwm(gpio, hertz, level), inverted)
        tach = None
        if tach_row:
            tach_gpio, pulses_per_revolution, speed_slot = tach_row
            tach = Tachometer(hal.PulseCounter(number, tach_gpio), pulses_per_revolution)
        fan = Fan(name, pwm, tach, min_duty, stall_speed, spin_up_ms)
        fan.duty = self._readings[duty_slot]
        if tach:
            fan.speed = self._readings[speed_slot]
        return fan

    def source(self, row: "SourceRow") -> Source:
        sensor, part, required, measured, fed, unbound, levels = row
        readings = self._at(measured), self._at(fed), self._at(unbound)
        return Source(sensor, self._parts[part], required, readings, levels)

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
        feed_lost = None
        if feed_lost_row:
            measured, below, duty = feed_lost_row
            feed_lost = FeedLostDuty(self._at(measured), below, duty)
        fans = self._pick(self.fans, fan_indexes)
        sources = self._once([source for load in loads for source in load.sources])
        names = [fan.name for fan in fans]
        zone = Zone(name, names, sources, loads, self._once(gains), feed_lost)
        for fan in fans:
            fan.zones.append(zone)
        return zone

    def gpu(self, row: "GpuRow") -> CooledGpu:
        part, sources, zones, fans, metered, fed, thermometer_rows = row
        gpu = CooledGpu(
            self._parts[part],
            self._pick(self.sources, sources),
            self._pick(self.zones, zones),
            self._pick(self.fans, fans),
            self._at(metered),
            self._at(fed),
        )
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
        return gpu
