"""Finds the watts that keep a GPU under its warning levels while its fans are limited.

A GPU may draw what its heatsink has lately been carrying away, plus some watts for each degree
that it has to spare. That is a PI control whose integral is the GPU's own mean power, so it cannot
wind up while the GPU idles. The gains are a judgement, tried on the simulated board.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sxmctl.gpus.governor import stillness
from sxmctl.gpus.governor.filters import low_pass
from sxmctl.gpus.governor.inputs import V100_WATTS, GpuInput, Margin

_HEATSINK_LAG_S = 90.0  # longer than a heatsink's own, so that a new load does not overshoot
_SMOOTHING_S = 4.0
_JUMP_C = 2.5  # a larger change is no noise, and is not smoothed
_FAST_WATTS_PER_C, _FAST_RESERVE_C = 10.0, 2.0
_SLOW_WATTS_PER_C, _SLOW_RESERVE_C = 25.0, 0.8
_LOOK_AHEAD_S = 20.0  # on a slow temperature, since a large heatsink lags longer still
_DEADBAND_WATTS = 4.0
_HELD_WITHIN_WATTS = 20.0
# A die's reading that does not answer so much heat, some 4 °C on a heatsink, may be frozen.
_UNANSWERED_JOULES = 1200.0
_COOL_ROOM_C, _OVER_WARNING_C = 20.0, 2.0
_EASING_S = 60.0  # by then, the fans have cooled the heatsink


@dataclass(frozen=True)
class ThermalLoop:
    limit_duty: float
    carried_watts: float  # what the limited fans would carry away at the present temperature
    recent_watts: float  # a V100's reading is instantaneous, so one alone proves little
    allowed_watts: float = math.inf
    margins: Mapping[str, float] = field(default_factory=dict)  # smoothed, by sensor
    earlier_margins: Mapping[str, float] = field(default_factory=dict)
    die: float | None = None
    lasting_watts: float = 0  # safe for ever, going by the last change of the die's reading
    unanswered_joules: float = 0  # spent over those watts since then
    warm_s: float = 0  # how long some temperature has been at its warning level
    unmetered_s: float = 0  # how long the GPU has given no power reading
    still: stillness.Stillness = field(default_factory=stillness.Stillness)


@dataclass(frozen=True)
class Easing:
    """The way back to full speed after a limit. At once, a warm heatsink would overheat the die."""

    allowed_watts: float
    die: float | None = None  # its last reading
    lasted_s: float = 0


def _smoothed(last: float | None, celsius: float, elapsed_s: float) -> float:
    if last is None or abs(celsius - last) > _JUMP_C:
        return celsius
    return low_pass(last, celsius, elapsed_s, _SMOOTHING_S)


def _most_at_first(gpu: GpuInput) -> float:
    """Returns the most that a heatsink is at first taken to carry: little, if the GPU is cool."""
    risen = max((gpu.reading.temperature or 0) - _COOL_ROOM_C, 1)
    spare = max(min((margin.celsius for margin in gpu.margins), default=0), 0)
    return (gpu.reading.power_limit_min or 0) * risen / (risen + spare)


def _unanswered(loop: ThermalLoop, draw: float, elapsed_s: float) -> float:
    """Adds up the joules over the lasting watts. Once there are too many, the sum stays."""
    if loop.unanswered_joules > _UNANSWERED_JOULES:
        return loop.unanswered_joules
    return max(loop.unanswered_joules + elapsed_s * (draw - loop.lasting_watts), 0)


def observe(loop: ThermalLoop | None, gpu: GpuInput, duty: float, elapsed_s: float) -> ThermalLoop:
    """Takes one reading into the loop's filters. A new or changed limit starts them anew."""
    draw = gpu.reading.power or (loop.recent_watts if loop else 0)
    under_the_limit = draw * duty / max(gpu.fan_duty, duty)
    if loop is None or loop.limit_duty != duty:
        loop = ThermalLoop(duty, min(under_the_limit, _most_at_first(gpu)), draw)
    recent = low_pass(loop.recent_watts, draw, elapsed_s, _SMOOTHING_S)
    carried = low_pass(loop.carried_watts, under_the_limit, elapsed_s, _HEATSINK_LAG_S)
    die, last, earlier = gpu.reading.temperature, loop.margins, loop.earlier_margins
    margins = {m.sensor: _smoothed(last.get(m.sensor), m.celsius, elapsed_s) for m in gpu.margins}
    least_margin = min((margin.celsius for margin in gpu.margins), default=0)
    if die is not None and die != loop.die:
        # The rise over the room is in proportion to the watts.
        spare = (least_margin + _OVER_WARNING_C) / max(die - _COOL_ROOM_C, 1)
        lasting = min(carried, recent) * (1 + spare)
        loop = replace(loop, die=die, lasting_watts=lasting, unanswered_joules=0)
    is_held = loop.allowed_watts < recent + _HELD_WITHIN_WATTS
    return replace(
        loop,
        carried_watts=carried,
        recent_watts=recent,
        margins=margins,
        earlier_margins={
            sensor: low_pass(earlier.get(sensor, celsius), celsius, elapsed_s, _LOOK_AHEAD_S)
            for sensor, celsius in margins.items()
        },
        unanswered_joules=_unanswered(loop, draw, elapsed_s),
        warm_s=loop.warm_s + elapsed_s if least_margin <= 0 else 0,
        still=stillness.follow(loop.still, die, draw, is_held, elapsed_s),
        unmetered_s=0 if gpu.reading.power else loop.unmetered_s + elapsed_s,
    )


def _spare_watts(loop: ThermalLoop, margin: Margin) -> float:
    celsius = loop.margins[margin.sensor]
    if not margin.is_slow:
        return _FAST_WATTS_PER_C * (celsius - _FAST_RESERVE_C)
    still_to_rise = max(loop.earlier_margins[margin.sensor] - celsius, 0)
    return _SLOW_WATTS_PER_C * (celsius - still_to_rise - _SLOW_RESERVE_C)


def allow(loop: ThermalLoop, gpu: GpuInput, most_carried_watts: float) -> ThermalLoop:
    """Sets `allowed_watts`. A shared sensor answers to the GPU that draws most, not to this one."""
    allowed = min(
        (most_carried_watts if margin.is_shared else loop.carried_watts)
        + _spare_watts(loop, margin) * gpu.rated_watts / V100_WATTS
        for margin in gpu.margins
    )
    if loop.unanswered_joules > _UNANSWERED_JOULES:
        allowed = min(allowed, loop.lasting_watts)
    if loop.still.test_watts is not None:
        allowed = min(allowed, loop.still.test_watts)
    if abs(allowed - loop.allowed_watts) < _DEADBAND_WATTS:
        return loop
    return replace(loop, allowed_watts=max(round(allowed), 0))


def easing_from(loop: ThermalLoop) -> Easing:
    return Easing(loop.allowed_watts, loop.die)


def ease(last: Easing, gpu: GpuInput, elapsed_s: float) -> Easing | None:
    """Raises the allowance as the die and the memory cool. Returns None once that is done.

    A reading that stands still may be frozen, and earns nothing.
    """
    die = gpu.reading.temperature
    spare = min((each.celsius for each in gpu.margins if not each.is_slow), default=0)
    rise = _FAST_WATTS_PER_C * (spare - _FAST_RESERVE_C) * gpu.rated_watts / V100_WATTS
    earned = min(gpu.reading.power or 0, last.allowed_watts) + rise if die != last.die else 0
    allowed = max(last.allowed_watts, earned)
    if allowed >= gpu.ceiling_watts or last.lasted_s >= _EASING_S:
        return None
    return Easing(round(allowed), die, last.lasted_s + elapsed_s)
