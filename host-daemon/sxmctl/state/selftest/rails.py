"""Checks each measured rail against its tolerance, and that one which is switched off is down.

Source: Intel, ATX12V Power Supply Design Guide 2.0, section 3.2.1, table 2: +12 V is ±5%.
No other rail has a tolerance here, since no source for one was found. The board file can give it.
"""

from collections.abc import Iterator

from sxmctl.boardfile.kinds import GPU, INPUT, SUPPLY
from sxmctl.sensor_names import part_of
from sxmctl.state.checks import Check, ok, problem, skipped
from sxmctl.state.selftest.watch import Seen, Series
from sxmproto.catalogue.quantities import VOLTAGE

_ATX_12V = (11.4, 12.6)
_DOWN_SHARE = 0.85  # of the lowest that passes; a judgement, since back-feed holds a dead rail up
_DIVIDER = "divider"


def _limits(seen: Seen, part: str, series: list[Series]) -> tuple[float, float] | None:
    if part in seen.file.parts and (stated := seen.file.parts[part].rail_v):
        return stated[0], stated[1]
    is_12v = part == INPUT or seen.board.parts[part].kind in (GPU, SUPPLY)
    return _ATX_12V if is_12v or any(each.source == _DIVIDER for each in series) else None


def _check_up(sensor: str, series: list[Series], low: float, high: float) -> Check:
    measured = [each.measured(low, high) for each in series]
    worst = max(measured, key=lambda each: abs(each.value - (low + high) / 2))
    reading, limits = f"{worst.value:.2f} V", f"{low:g} to {high:g} V"
    if worst.passes:
        return ok(sensor, f"{reading}, within {limits}", *measured)
    advice = "its resistors" if worst.source == _DIVIDER else "its supply, its fuse and its cables"
    return problem(
        sensor, f"{reading} by its {worst.source}, not {limits}; check {advice}", *measured
    )


def _check_down(sensor: str, series: list[Series], low: float) -> Check:
    measured = [each.measured(None, round(low * _DOWN_SHARE, 2)) for each in series]
    highest, subject = max(measured, key=lambda each: each.value), f"{sensor} off"
    reading = f"{highest.value:.2f} V while it is switched off"
    if highest.passes:
        return ok(subject, reading, *measured)
    return problem(subject, f"{reading}; check its enable, `active_low` and its switch", *measured)


def check_rails(seen: Seen) -> Iterator[Check]:
    for sensor in seen.sensors_of(VOLTAGE.name):
        part, series = part_of(sensor), seen.series(sensor)
        limits = _limits(seen, part, series)
        if not seen.is_steady:
            yield skipped(sensor, "the power is being switched, or its state is unknown")
        elif not seen.is_supplied(part) and seen.sequence:
            yield skipped(sensor, "it is switched off")
            if series and limits:
                yield _check_down(sensor, series, limits[0])
        elif not series:
            yield skipped(sensor, "it has no reading")
        elif limits is None:
            advice = f"it has no limits; give {part} a `rail_v` from its data sheet"
            measured = (each.measured() for each in series)
            yield skipped(sensor, f"{series[0].median:.2f} V, but {advice}", *measured)
        elif (
            seen.is_supplied(part) or max(each.median for each in series) > limits[0] * _DOWN_SHARE
        ):
            yield _check_up(sensor, series, *limits)
        else:
            yield skipped(sensor, "the supply is off", *(each.measured() for each in series))
