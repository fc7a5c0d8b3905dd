"""Judges the experiment: which wires cool each GPU, and whether one may have no working fan.

The thresholds are a judgement, tried on simulated rigs.
"""

import math
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sxmctl.setup.response import Response, fit
from sxmctl.setup.rig import FULL, Sample, Subject, Trace, Wire

_SURE = 5.0  # standard errors, for the strongest effect
_BEYOND_DOUBT = 8.0  # for a fan that no tach shows
_LIKELY = 3.0  # for every other claim
_OWN_SHARE = 0.55  # of the strongest effect; a neighbour's stray air gives less
_WELL_COOLED_C_PER_W = 0.22  # from the die to the air, under the patterns
_STARVED_C_PER_W = 0.40
_STARVED_IF_SHARING_C_PER_W = 0.31


@dataclass
class Evidence:
    cooled_by: dict[Subject, set[Wire] | None] = field(default_factory=dict)  # None if it is weak
    reversed_wires: set[Wire] = field(default_factory=set)  # of those whose fans have no tach
    starved: dict[Subject, float] = field(default_factory=dict)  # with its excess °C
    # The GPUs that may have lost a fan on a wire where none turns, and live on a neighbour's air.
    suspects: list[Subject] = field(default_factory=list)


def _cooling_wires(response: Response, silent: Collection[int]) -> list[int] | None:
    """Returns the wires whose fans cool it, or None if the evidence is weak.

    A wire on which no tach turns counts only if its effect is beyond doubt, in either sense.
    """
    effects = {
        wire: abs(effect) if wire in silent else effect
        for wire, effect in enumerate(response.effects)
        if wire not in silent or abs(effect) >= _BEYOND_DOUBT * response.error(wire)
    }
    best = max(effects, key=effects.__getitem__, default=None)
    if best is None or effects[best] < _SURE * response.error(best):
        return None
    own = [wire for wire, effect in effects.items() if effect >= _OWN_SHARE * effects[best]]
    for wire, effect in effects.items():
        if wire in own:
            is_settled = effect >= _LIKELY * response.error(wire)
        else:  # this also fails if more air seems to warm it, which shows a bad fit
            is_settled = effects[best] - abs(effect) >= _LIKELY * response.error_between(best, wire)
        if not is_settled:
            return None
    return own


def _may_also_need(response: Response, own: list[int], unclaimed: Collection[int]) -> bool:
    """A fan that seems to cool nothing may well be a GPU's second, so that takes more proof."""
    least = _OWN_SHARE * max(abs(response.effects[wire]) for wire in own)
    return any(response.effects[w] + _LIKELY * response.error(w) > least for w in unclaimed)


def _response(trace: Trace, subject: Subject, inputs: list[list[float]]) -> Response:
    heat = [sample.heat[subject] for sample in trace.samples]
    watts = [each.watts for each in heat if each.watts is not None]
    times, celsius = [sample.time for sample in trace.samples], [each.celsius for each in heat]
    return fit(times, inputs, celsius, watts if len(watts) == len(heat) else None)


def _excess(samples: Sequence[Sample]) -> dict[Subject, tuple[float, float]]:
    """Returns the °C by which each GPU is warmer than the best cooled would be, and its watts."""
    at_no_power = {}
    for gpu in samples[0].heat:
        heat = [sample.heat[gpu] for sample in samples[len(samples) // 2 :]]
        watts = statistics.fmean(each.watts or 0 for each in heat)
        if gpu.board is None and watts:
            celsius = statistics.fmean(each.celsius for each in heat)
            at_no_power[gpu] = celsius - _WELL_COOLED_C_PER_W * watts, watts
    air = min((celsius for celsius, _ in at_no_power.values()), default=0)
    return {gpu: (celsius - air, watts) for gpu, (celsius, watts) in at_no_power.items()}


def _find_the_airless(found: Evidence, trace: Trace, with_tachs: Collection[Wire]) -> None:
    """A GPU whose fan is dead still answers to a neighbour's, just as if they shared a blower.

    But it runs warmer than that neighbour, and leaves the fans unevenly shared.
    """
    gpus = {gpu: own for gpu, own in found.cooled_by.items() if gpu.board is None}
    turning = set(with_tachs).union(*filter(None, gpus.values()))
    has_silent_wire = len(turning) < len(trace.duties)
    sharers = {
        gpu: sum(bool(own & (other or set())) for other in gpus.values()) if own else len(gpus)
        for gpu, own in gpus.items()
    }
    for gpu, (celsius, watts) in _excess(trace.samples).items():
        may_share = has_silent_wire and sharers[gpu] > 1
        limit = _STARVED_IF_SHARING_C_PER_W if may_share else _STARVED_C_PER_W
        if celsius > (limit - _WELL_COOLED_C_PER_W) * watts:
            found.starved[gpu] = celsius
    if not has_silent_wire:
        return
    if weak := [gpu for gpu, own in gpus.items() if own is None]:
        found.suspects = weak if len(turning) < len(gpus) or len(turning) % len(gpus) else []
        return
    shares = {gpu: len(own or ()) / sharers[gpu] for gpu, own in gpus.items()}
    found.suspects = [gpu for gpu, share in shares.items() if share < max(shares.values())]


def judge(trace: Trace, with_tachs: Collection[Wire]) -> Evidence:
    """`with_tachs` are the wires on which a fan was seen to turn."""
    wires = list(trace.duties)
    silent = [index for index, wire in enumerate(wires) if wire not in with_tachs]
    inputs = [[math.log(duty / FULL) for duty in each] for each in trace.duties.values()]
    responses = {subject: _response(trace, subject, inputs) for subject in trace.samples[0].heat}
    claims = {subject: _cooling_wires(each, silent) for subject, each in responses.items()}
    unclaimed = set(range(len(wires))).difference(silent, *filter(None, claims.values()))
    found = Evidence()
    for subject, response in responses.items():
        own = claims[subject] or []
        if own and None not in claims.values() and _may_also_need(response, own, unclaimed):
            own = []
        found.cooled_by[subject] = {wires[index] for index in own} or None
        found.reversed_wires |= {wires[index] for index in own if response.effects[index] < 0}
    _find_the_airless(found, trace, with_tachs)
    return found
