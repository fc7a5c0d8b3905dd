"""What a flight recording shows in the seconds before a fault, in words."""

import dataclasses
import functools
from collections.abc import Collection, Iterator

from sxmctl.boardfile.kinds import GPU, INPUT, SUPPLY, kinds_among, of_kind
from sxmctl.sensor_names import part_of
from sxmctl.state.recordings import Recording, Trigger
from sxmctl.state.situation import Situation
from sxmctl.wording import listing
from sxmproto.catalogue import quantities
from sxmproto.catalogue.quantities import Quantity

Series = list[tuple[float, float]]  # seconds before the fault, and the value; oldest first

_RECENT_S = 2.0
_CONFIRMING_S = 0.25  # a blown fuse shows in three samples before it is a fault
_COLLAPSED_V = 5.0  # lower than this, the supply is off rather than sagging
_SAG_V = 11.4
_FLOW_FALL = 1.0  # L/min
_SPEED_FALL = 100  # rpm


def _change(series: Series, sign: int, least: float) -> tuple[float, float, float] | None:
    """From what, to what, and since when it has moved by `least` or more in that direction."""
    recent = [sample for sample in series if sample[0] <= _RECENT_S]
    if not recent:
        return None
    end_ago, end = max(recent, key=lambda sample: sign * sample[1])
    earlier = [sample for sample in series if sample[0] >= end_ago]
    start = min((value for _, value in earlier), key=lambda value: sign * value)
    if abs(end - start) < least:
        return None
    ago = min(ago for ago, value in earlier if abs(value - start) <= abs(end - start) / 20)
    return start, end, ago


def _format(what: str, change: tuple[float, float, float], unit: str, decimals: int) -> str:
    start, end, ago = change
    way = "risen" if end > start else "fallen"
    span = f"from {start:.{decimals}f} to {end:.{decimals}f} {unit}"
    return f"{what} had {way} {span} in the {ago:.1f} s before"


@dataclasses.dataclass(frozen=True)
class Trends:
    """Each method yields a line for what it finds, about the fault's part or what serves it."""

    recording: Recording
    fault: Trigger
    board: Situation = dataclasses.field(default_factory=Situation)  # a recording holds no layout
    skipped_fans: Collection[str] = ()

    def without_fans(self, fans: Collection[str]) -> "Trends":
        return dataclasses.replace(self, skipped_fans=fans)

    @functools.cached_property
    def _kinds(self) -> dict[str, str]:
        described = {name: part.kind for name, part in self.board.description.parts.items()}
        return kinds_among(self.recording.sensors) | described

    @functools.cached_property
    def _feed(self) -> str:
        """The part that measures the 12 V feed."""
        sensors = of_kind(SUPPLY, quantities.VOLTAGE.name, self.recording.sensors, self._kinds)
        return part_of(sensors[0]) if sensors else INPUT

    def _series(self, part: str, quantity: Quantity) -> Series:
        values, until = self.recording.sensors.get(f"{part}.{quantity.name}", ()), self.fault.uptime
        samples = zip(self.recording.uptimes, values, strict=False)
        return [(until - at, value) for at, value in samples if at <= until and value is not None]

    def _parts_with(self, quantity: Quantity) -> list[str]:
        sensors = (name for name in self.recording.sensors if quantities.of(name) is quantity)
        return [part_of(name) for name in sensors]

    def _volts(self) -> Series:
        """Leaves out the samples after a cut."""
        series = self._series(self._feed, quantities.VOLTAGE)
        return [each for each in series if each[1] > _COLLAPSED_V]

    def supply_sagged(self) -> Iterator[str]:
        """A fall that stays within the supply's tolerance is only what a load does."""
        series = self._volts()
        change = _change(series, -1, 0.3)
        if change and change[1] < _SAG_V:
            yield _format("12 V", change, "V", 1)
        elif series and series[-1][1] < _SAG_V:
            yield f"12 V had been low, at {series[-1][1]:.1f} V"

    def supply_failed_alone(self) -> Iterator[str]:
        series = self._volts()
        has_gone = series and series[-1][0] > 0
        if (has_gone or any(self.supply_sagged())) and not any(self.load_rose()):
            what = "went" if has_gone else "fell"
            yield f"12 V {what} with no rise in the load, which points to the supply or its mains"

    def _own_fans(self) -> list[str]:
        """The fault's own fan, or those that cool its GPUs."""
        fans, part = self._parts_with(quantities.SPEED), self.fault.part
        gpus = set(self.board.gpus_of(part))
        own = [fan for fan in fans if not gpus or gpus.intersection(self.board.gpus_of(fan))]
        return [part] if part in fans else [fan for fan in own if fan not in self.skipped_fans]

    def _stands_still(self, fan: str) -> bool:
        series = self._series(fan, quantities.SPEED)
        return bool(series) and series[-1][1] == 0

    def fans_stopped(self) -> Iterator[str]:
        for fan in filter(self._stands_still, self._own_fans()):
            if change := _change(self._series(fan, quantities.SPEED), -1, _SPEED_FALL):
                yield _format(fan, change, quantities.SPEED.unit, 0)
            else:
                yield f"{fan} had stood still throughout"

    def fan_stopped_alone(self) -> Iterator[str]:
        fan = self.fault.part
        others = [each for each in self._parts_with(quantities.SPEED) if each != fan]
        if others and all(map(self._stands_still, others)):
            yield "every fan had stopped, which points to their power"
        elif others:
            yield f"{fan} failed while other fans ran on, which points to its plug or a blockage"

    def was_cool(self) -> Iterator[str]:
        """For an overtemperature that only the GPU's THERM_OVERT# line has shown."""
        part, readings = self.fault.part, self.last_readings()
        watched = self.board.description.levels.items()
        own = [(readings.get(name), at) for name, at in watched if name.startswith(f"{part}.")]
        known = [(value, levels.warning / 1000) for value, levels in own if value is not None]
        if known and all(value < warning for value, warning in known):
            hottest = max(value for value, _ in known)
            yield (
                f"{part}'s sensors read at most {hottest:.0f} °C just before, which points to a "
                "hot spot under a loose heatsink, or to a fault in its THERM_OVERT# wire"
            )

    def pumps(self) -> Iterator[str]:
        """For a flow that has stopped."""
        pumps = [name for name, fan in self.board.description.fans.items() if fan.pump]
        known = [pump for pump in pumps if self._series(pump, quantities.SPEED)]
        if stopped := [pump for pump in known if self._stands_still(pump)]:
            yield f"{listing(stopped)} had stopped"
        elif known:
            yield f"{listing(known)} still turned, which points to a blockage, air or its meter"

    def flow_fell(self) -> Iterator[str]:
        for part in self._parts_with(quantities.FLOW):
            series = self._series(part, quantities.FLOW)
            if change := _change(series, -1, _FLOW_FALL):
                yield _format(f"{part}'s flow", change, quantities.FLOW.unit, 1)
            elif series and not any(flow for _, flow in series):
                yield f"{part} had shown no flow throughout"

    def _rise(self, part: str, quantity: Quantity) -> Iterator[str]:
        series = self._series(part, quantity)
        if quantity.notable_rise and (change := _change(series, 1, quantity.notable_rise)):
            is_gpu = self._kinds.get(part) == GPU
            noun = (is_gpu and quantity.on_a_gpu) or quantity.name.replace("_", " ")
            yield _format(f"{part}'s {noun}", change, quantity.unit, 0)

    def _gpus_under_a_new_load(self) -> list[str]:
        gpus = (part for part, kind in sorted(self._kinds.items()) if kind == GPU)
        return [gpu for gpu in gpus if any(self._rise(gpu, quantities.POWER))]

    def load_rose(self) -> Iterator[str]:
        """Of the fault's GPU or, for a fault of what they share, of them all."""
        if self._kinds.get(self.fault.part) == GPU:
            yield from self._rise(self.fault.part, quantities.POWER)
        elif gpus := self._gpus_under_a_new_load():
            rise = next(self._rise(gpus[0], quantities.POWER))
            yield f"{rise}, and so had that of {listing(gpus[1:])}" if gpus[1:] else rise

    def _own_changes(self) -> Iterator[str]:
        part = self.fault.part
        for quantity in quantities.BY_NAME.values() if part != self._feed else ():
            series = self._series(part, quantity)
            yield from self._rise(part, quantity)
            if quantity.limits and series and series[-1][0] > _RECENT_S:
                ago, value = series[-1]
                sensor = f"{part}.{quantity.name}"
                yield f"{sensor} was last read {ago:.1f} s before, at {value:.0f} {quantity.unit}"

    def all_changes(self) -> list[str]:
        """The other GPUs get one line between them."""
        lines = [*self.supply_sagged(), *self.fans_stopped(), *self.flow_fell()]
        lines += self._own_changes()
        others = [gpu for gpu in self._gpus_under_a_new_load() if gpu != self.fault.part]
        if others and self._kinds.get(self.fault.part) == GPU:
            lines.append(f"the load had also risen on {listing(others)}")
        return lines

    def last_readings(self) -> dict[str, float]:
        uptimes, sensors = self.recording.uptimes, self.recording.sensors
        rows = [row for row, at in enumerate(uptimes) if at < self.fault.uptime - _CONFIRMING_S]
        values = {name: each[rows[-1]] for name, each in sensors.items()} if rows else {}
        return {name: value for name, value in sorted(values.items()) if value is not None}
