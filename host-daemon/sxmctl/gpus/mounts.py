"""Finds a GPU that runs much hotter per watt than its siblings. The thresholds are a judgement."""

import statistics
from dataclasses import dataclass

from sxmctl.boardfile.kinds import COOLANT, INLET
from sxmctl.gpus.steady import SteadyWindow
from sxmctl.state.views import Board

_MIN_WATTS = 100.0
_USUAL_INLET_C = 25.0
_MIN_EXCESS_C = 4.0
# Over the heatsink, the mount is all there is. Over the inlet, most of it is the air's doing.
_OVER_HEATSINK, _OVER_INLET = 1.3, 1.1
_OVER_COOLANT = 1.3  # in series, the last block's coolant is some degrees warmer than the first's
_DUTY_SLACK = 2.0
_SAME_LOAD = 0.15  # a share of the watts
_CLIMB_S, _CLIMB_C = 20.0, 1.0


@dataclass(frozen=True)
class _Point:
    watts: float
    duty: float | None
    over_inlet: float  # degrees a watt; in water, over the coolant
    over_heatsink: float | None
    in_water: bool


def _warmest(window: SteadyWindow, board: Board, kind: str) -> float | None:
    parts = [name for name, part in board.parts.items() if part.kind == kind]
    means = [window.mean(f"{name}.temperature") for name in parts]
    return max((mean for mean in means if mean is not None), default=None)


def _climb(window: SteadyWindow, part: str, fans: list[str], inlet: float) -> _Point | None:
    """Returns how hot a die has already got that still warms under an even load.

    The worst mounts never settle, since the guard slows their GPUs first.
    """
    sensors = [f"{part}.power", f"{part}.temperature", *(f"{fan}.duty" for fan in fans)]
    series = [window.latest(sensor, _CLIMB_S) for sensor in sensors]
    if not (fans and all(series)):
        return None
    watts, die, *duties = series
    reached = min(die[-2:])  # one sample may be wild
    is_even = min(watts) >= max(_MIN_WATTS, max(watts) * (1 - _SAME_LOAD))
    if not is_even or reached < max(die[:2]) + _CLIMB_C:
        return None
    return _Point(max(watts), min(map(min, duties)), (reached - inlet) / max(watts), None, False)


class MountCheck:
    """Compares each GPU's last steady load, so they need not all be loaded at once."""

    def __init__(self) -> None:
        self._points: dict[str, _Point] = {}
        self._climbs: dict[str, _Point] = {}  # that were too hot before they had settled

    def note(self, window: SteadyWindow, part: str, board: Board) -> None:
        """Notes a GPU's steady load, if it has one. Its fans must all be turning."""
        in_water = board.parts[part].water_cooled
        own = board.fans if in_water else board.parts[part].fans
        # What a block passes to the coolant depends on the pump, and not on the radiator's fans.
        fans = [
            name
            for name, fan in board.fans.items()
            if name in own and fan.has_pwm and fan.pump == in_water
        ]
        inlet = _warmest(window, board, COOLANT if in_water else INLET)
        if inlet is None and in_water:
            return
        inlet = _USUAL_INLET_C if inlet is None else inlet
        watts = window.mean(f"{part}.power", 0, share=_SAME_LOAD)
        die = window.mean(f"{part}.temperature", spread=2)
        duties = [window.mean(f"{fan}.duty", spread=6) for fan in fans]
        if watts is None or watts < _MIN_WATTS or die is None or None in duties:
            climb = None if in_water else _climb(window, part, fans, inlet)
            if climb and self._judge(part, climb):
                self._climbs[part] = climb
            return
        if part in self._climbs and watts >= self._climbs[part].watts * (1 - _SAME_LOAD):
            del self._climbs[part]
        heatsink = window.mean(f"{part}.heatsink_temperature")
        duty = min((each for each in duties if each is not None), default=None)
        over_heatsink = None if heatsink is None else (die - heatsink) / watts
        self._points[part] = _Point(watts, duty, (die - inlet) / watts, over_heatsink, in_water)

    def suspects(self) -> dict[str, str]:
        points = self._points | self._climbs
        verdicts = {part: self._judge(part, point) for part, point in points.items()}
        return {part: verdict for part, verdict in verdicts.items() if verdict}

    def _judge(self, part: str, point: _Point) -> str | None:
        siblings = [other for name, other in self._points.items() if name != part]
        siblings = [other for other in siblings if other.in_water == point.in_water]
        usual = [each.over_heatsink for each in siblings if each.over_heatsink is not None]
        if point.over_heatsink is not None and usual:
            own, factor, base = point.over_heatsink, _OVER_HEATSINK, "its heatsink"
        else:  # only a sibling with no more air is a fair match
            own, factor, base = point.over_inlet, _OVER_INLET, "the inlet"
            if point.in_water:
                factor, base = _OVER_COOLANT, "the coolant"
            most_duty = (point.duty or 0) + _DUTY_SLACK
            usual = [each.over_inlet for each in siblings if (each.duty or 0) <= most_duty]
        if not usual:
            return None
        typical = statistics.median(usual)
        excess = (own - typical) * point.watts
        if own < typical * factor or excess < _MIN_EXCESS_C:
            return None
        return f"{excess:.0f} °C more over {base}, at {point.watts:.0f} W"
