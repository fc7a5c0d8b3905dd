"""What a flight recording shows in the seconds before a fault, in words."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType

from sxmctl.boardfile.kinds import GPU, INPUT, SUPPLY, kinds_among, of_kind
from sxmctl.state.recordings import Recording, Trigger
from sxmproto.catalogue import quantities

Series = list[tuple[float, float]]  # seconds before the fault, and the value; oldest first
Kinds = Mapping[str, str]  # by part, as the board has them now; a recording holds none
NO_KINDS: Kinds = MappingProxyType({})

_RECENT_S = 2.0
_CONFIRMING_S = 0.25  # a blown fuse shows in three samples before it is a fault
_COLLAPSED_V = 5.0  # lower than this, the supply is off rather than sagging
_SAG_V = 11.4
_FLOW_FALL = 1.0  # L/min


def _series(recording: Recording, sensor: str, until: float) -> Series:
    samples = zip(recording.uptimes, recording.sensors.get(sensor, ()), strict=False)
    return [(until - at, value) for at, value in samples if at <= until and value is not None]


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


def _feed(recording: Recording, kinds: Kinds) -> str:
    """The part that measures the 12 V feed."""
    sensors = of_kind(SUPPLY, quantities.VOLTAGE.name, recording.sensors, kinds)
    return sensors[0].partition(".")[0] if sensors else INPUT


def _supply(recording: Recording, feed: str, until: float) -> Iterator[str]:
    series = [
        each for each in _series(recording, f"{feed}.voltage", until) if each[1] > _COLLAPSED_V
    ]
    if change := _change(series, -1, 0.3):
        yield _format("12 V", change, "V", 1)
    elif series and series[-1][0] > 0:
        yield f"12 V was last seen {series[-1][0]:.1f} s before, at {series[-1][1]:.1f} V"
    elif series and series[-1][1] < _SAG_V:
        yield f"12 V had been low, at {series[-1][1]:.1f} V"


def stood_still(fan: str) -> str:
    return f"{fan} had stood still throughout"


def _fans(recording: Recording, until: float) -> Iterator[str]:
    for sensor in recording.sensors:
        if quantities.of(sensor) is quantities.SPEED and (
            series := _series(recording, sensor, until)
        ):
            fan = sensor.partition(".")[0]
            if series[-1][1] == 0 and (change := _change(series, -1, 100)):
                yield _format(fan, change, quantities.SPEED.unit, 0)
            elif series[-1][1] == 0:
                yield stood_still(fan)


def _flows(recording: Recording, until: float) -> Iterator[str]:
    for sensor in recording.sensors:
        if quantities.of(sensor) is quantities.FLOW:
            series, part = _series(recording, sensor, until), sensor.partition(".")[0]
            if change := _change(series, -1, _FLOW_FALL):
                yield _format(f"{part}'s flow", change, quantities.FLOW.unit, 1)
            elif series and not any(flow for _, flow in series):
                yield f"{part} had shown no flow throughout"


def _part(recording: Recording, part: str, until: float, kinds: Kinds) -> Iterator[str]:
    is_gpu = {**kinds_among(recording.sensors), **kinds}.get(part) == GPU
    for quantity in quantities.BY_NAME.values():
        if quantity.notable_rise is None:
            continue
        sensor = f"{part}.{quantity.name}"
        series = _series(recording, sensor, until)
        if change := _change(series, 1, quantity.notable_rise):
            noun = (is_gpu and quantity.on_a_gpu) or quantity.name.replace("_", " ")
            yield _format(f"{part}'s {noun}", change, quantity.unit, 0)
        elif quantity.limits and series and series[-1][0] > _RECENT_S:
            ago, value = series[-1]
            yield f"{sensor} was last read {ago:.1f} s before, at {value:.0f} {quantity.unit}"


def changes(recording: Recording, event: Trigger, kinds: Kinds = NO_KINDS) -> list[str]:
    """Of the supply, the fans and the faulty part."""
    feed, until = _feed(recording, kinds), event.uptime
    found = [*_supply(recording, feed, until), *_fans(recording, until), *_flows(recording, until)]
    return found + list(_part(recording, event.part, until, kinds) if event.part != feed else ())


def other_changes(recording: Recording, event: Trigger, kinds: Kinds = NO_KINDS) -> list[str]:
    parts = {name.partition(".")[0] for name in recording.sensors} - {
        event.part,
        _feed(recording, kinds),
    }
    return [line for part in sorted(parts) for line in _part(recording, part, event.uptime, kinds)]


def last_readings(recording: Recording, event: Trigger) -> dict[str, float]:
    rows = [row for row, at in enumerate(recording.uptimes) if at < event.uptime - _CONFIRMING_S]
    values = {name: each[rows[-1]] for name, each in recording.sensors.items()} if rows else {}
    return {name: value for name, value in sorted(values.items()) if value is not None}
