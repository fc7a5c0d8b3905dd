"""The governor's step: the last state and the newest readings in, the next state and caps out.

It reads no clock and touches nothing. A GPU's caps are chosen anew only with a new reading of it,
since that is when its sender is answered.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sxmctl.gpus.governor import clocks, idle, obedience, sharing, thermal
from sxmctl.gpus.governor.fan_limits import Suspension, suspension
from sxmctl.gpus.governor.inputs import FanLimitInput, GpuInput, Scope, Wanted
from sxmctl.gpus.governor.tracks import Track, observed
from sxmctl.gpus.messages import Caps, HeldBy


@dataclass(frozen=True)
class State:
    tracks: Mapping[str, Track] = field(default_factory=dict)  # by the GPU's key
    shared: Mapping[Scope, sharing.Shared] = field(default_factory=dict)
    fan_limits: Mapping[str, FanLimitInput] = field(default_factory=dict)  # to renew, by board
    suspensions: Mapping[str, Suspension] = field(default_factory=dict)  # of the others


def step(state: State, wanted: Wanted, gpus: Sequence[GpuInput], now: float) -> State:
    tracks = {gpu.reading.key: observed(state.tracks.get(gpu.reading.key), gpu) for gpu in gpus}
    elapsed = _since_the_last_reading(state, gpus)
    suspensions = _suspensions(state, wanted, tracks, now)
    fan_limits = {b: limit for b, limit in wanted.fan_limits.items() if b not in suspensions}
    for key, elapsed_s in elapsed.items():
        track = tracks[key] if elapsed_s else _resumed(tracks[key], wanted)
        tracks[key] = _with_heat(track, fan_limits, elapsed_s)
    tracks |= {key: _with_thermal_allowance(tracks[key], tracks) for key in elapsed}
    shared = sharing.share(state.shared, wanted.budgets, tracks)
    state = State(tracks, shared, fan_limits, suspensions)
    chosen = {key: _chosen(tracks[key], state, wanted, elapsed[key]) for key in elapsed}
    return replace(state, tracks=tracks | chosen)


def forget_suspensions(state: State) -> State:
    """Lets each suspended fan limit be tried again at once."""
    return replace(
        state, suspensions={b: Suspension(s.reason) for b, s in state.suspensions.items()}
    )


def _since_the_last_reading(state: State, gpus: Sequence[GpuInput]) -> dict[str, float]:
    """Returns those seconds for each GPU that has a new reading."""
    elapsed = {}
    for gpu in (each for each in gpus if not each.is_silent):
        last = state.tracks.get(gpu.reading.key)
        if last is None or last.gpu.is_silent:
            elapsed[gpu.reading.key] = 0.0
        elif gpu.read_at != last.gpu.read_at:
            elapsed[gpu.reading.key] = gpu.read_at - last.gpu.read_at
    return elapsed


def _suspensions(
    state: State, wanted: Wanted, tracks: Mapping[str, Track], now: float
) -> dict[str, Suspension]:
    found = {}
    for board, limit in wanted.fan_limits.items():
        its_gpus = [track for track in tracks.values() if board in track.gpu.boards]
        last, was_in_force = state.suspensions.get(board), board in state.fan_limits
        if suspended := suspension(last, was_in_force, limit, its_gpus, now):
            found[board] = suspended
    return found


def _resumed(track: Track, wanted: Wanted) -> Track:
    """After a restart or a silence, a GPU that is still capped may have a warm heatsink."""
    gpu, reading = track.gpu, track.gpu.reading
    is_capped = track.clock.megahertz or (reading.power_limit or math.inf) < gpu.ceiling_watts
    if is_capped and reading.power and gpu.can_be_slowed and gpu.boards & wanted.fan_limits.keys():
        return replace(track, easing=thermal.Easing(reading.power))
    return track


def _with_heat(track: Track, fan_limits: Mapping[str, FanLimitInput], elapsed_s: float) -> Track:
    if duties := [fan_limits[board].duty for board in track.gpu.boards if board in fan_limits]:
        heat = thermal.observe(track.heat, track.gpu, min(duties), elapsed_s)
        return replace(track, heat=heat, easing=None)
    if easing := thermal.easing_from(track.heat) if track.heat else track.easing:
        return replace(track, heat=None, easing=thermal.ease(easing, track.gpu, elapsed_s))
    return track


def _with_thermal_allowance(track: Track, tracks: Mapping[str, Track]) -> Track:
    if not track.heat:
        return track
    siblings = (each for each in tracks.values() if each.gpu.boards & track.gpu.boards)
    most = max(each.heat.carried_watts for each in siblings if each.heat)
    return replace(track, heat=thermal.allow(track.heat, track.gpu, most))


def _rest(track: Track, state: State, wanted: Wanted, elapsed_s: float) -> idle.Rest:
    gpu = track.gpu
    if not wanted.idle_clock or not gpu.can_be_slowed:
        return idle.Rest()
    # At a low clock, real work can look like waiting. And a rank waits only while its peers do.
    peers = (each.gpu for each in state.tracks.values() if each.gpu.sender == gpu.sender)
    is_at_work = any(idle.is_working(p) for p in peers if p.is_governed and not p.is_silent)
    may_spin = not track.awake_clock and not is_at_work
    return idle.follow(track.rest, gpu, _idle_clock(gpu, wanted), may_spin, elapsed_s)


def _idle_clock(gpu: GpuInput, wanted: Wanted) -> int:
    return max(wanted.idle_clock or 0, gpu.reading.clock_min or 0)


def _lowest(*caps: tuple[HeldBy, float | None]) -> tuple[HeldBy | None, float | None]:
    """Returns whose cap is the lowest, and that cap. The first of equals wins."""
    given = [(by, cap) for by, cap in caps if cap is not None]
    return min(given, key=lambda each: each[1]) if given else (None, None)


def _allowance(track: Track, state: State) -> tuple[HeldBy, float]:
    """Returns the watts that the budgets and the fan limit allow, and which of them decides."""
    by_budget = sharing.allowance(state.shared, track) if track.gpu.can_be_slowed else math.inf
    by_heat = track.thermal_watts
    return ("budget", by_budget) if by_budget <= by_heat else ("fan-limit", by_heat)


def _power_cap(
    gpu: GpuInput, limiter: HeldBy, allowed: float
) -> tuple[HeldBy | None, float | None]:
    own = gpu.user.watts or gpu.own_watts or math.inf  # only the user may raise a limit
    by, watts = _lowest(("guard", gpu.guard.watts), (limiter, allowed))
    if watts is None or watts >= own:
        by, watts = _lowest(("user", gpu.user.watts))
    if watts is None:
        return None, None
    reading = gpu.reading
    return by, max(reading.power_limit_min or 0, min(watts, reading.power_limit_max or watts))


def _chosen(track: Track, state: State, wanted: Wanted, elapsed_s: float) -> Track:
    """Joins the user's caps, the guard's, the budgets, the fan limit and the idle clock."""
    gpu = track.gpu
    limiter, allowed = _allowance(track, state)
    watts_by, watts = _power_cap(gpu, limiter, allowed)
    loop = clocks.follow(track.clock, gpu, allowed)
    awake_by, awake = _lowest(
        ("guard", gpu.guard.clock), ("user", gpu.user.clock), (limiter, loop.megahertz)
    )
    rest = _rest(track, state, wanted, elapsed_s)
    idle_clock = _idle_clock(gpu, wanted) if rest.is_idle else None
    clock_by, clock = _lowest((awake_by or "user", awake), ("idle", idle_clock))
    caps = Caps(watts=watts, clock=int(clock) if clock else None)
    if gpu.can_be_slowed and not track.obeys.is_proven and _awaits_proof(gpu, state):
        caps = obedience.probing(track.obeys, caps, gpu)
    return replace(
        track,
        caps=caps,
        held_by=watts_by if watts_by and clock_by in (None, "user") else clock_by,
        allowed_watts=allowed,
        clock=loop,
        rest=rest,
        awake_clock=int(awake) if awake else None,
    )


def _awaits_proof(gpu: GpuInput, state: State) -> bool:
    return any(board in state.suspensions for board in gpu.boards)
