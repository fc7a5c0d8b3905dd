"""The three experiments: the tachs, the GPUs' answer to each fan, and the fans' ranges."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sxmctl.errors import ConflictError
from sxmctl.setup.patterns import patterns
from sxmctl.setup.ranges import Range, search
from sxmctl.setup.rig import FAST, FULL, SLOW, Rig, Sample, Tach, Trace, Wire
from sxmctl.setup.tachs import ErraticError, follows, steps

Report = Callable[[str, float, float], None]  # the step in words, seconds gone, and seconds left

HIGHEST_USUAL_RPM = 20_000  # more may be stray edges
_TACH_STEP_S = 6.0
_WHOLE_S = 570.0  # with up to four GPUs; more get patterns that are twice as long
_RANGE_S = 90.0
_GENTLE = 55  # the slow duty near a GPU that is nearly too warm, or for a fan that stops at SLOW
_LITTLE_HEADROOM_C = 4.0
_NO_FAN = "no fan follows any PWM pin; check their 12 V, their ground, and both signal wires"


@dataclass
class Survey:
    """All that the experiments have found."""

    tachs: dict[Wire, list[Tach]] = field(default_factory=dict)  # of the wires that turn a fan
    steady: dict[Tach, float] = field(default_factory=dict)  # the rpm of those that follow no wire
    noisy: dict[Tach, float] = field(default_factory=dict)  # the same, and too fast for a fan
    reversed_wires: set[Wire] = field(default_factory=set)  # against how they were driven
    ranges: dict[Wire, Range] = field(default_factory=dict)
    trace: Trace | None = None
    seconds: float = 0


class Surveyor:
    def __init__(self, rig: Rig, wires: Sequence[Wire], report: Report) -> None:
        self._rig, self._wires, self._report = rig, list(wires), report
        self.found = Survey()
        self._stop_when_slow: set[Wire] = set()
        self._began = self._due = 0.0
        self._step = ""

    def run(self, with_patterns: bool, has_fans_without_tachs: bool = False) -> Survey:
        """Without patterns, it does not look for which fan cools which GPU."""
        first = self._rig.hold(dict.fromkeys(self._wires, FAST), ())
        gpus = sum(subject.board is None for subject in first.heat) or len(first.heat)
        others_s = len(steps(len(self._wires))) * (_TACH_STEP_S + 1) + _RANGE_S
        pattern_s = with_patterns * (_WHOLE_S - others_s) * (1 if gpus <= 4 else 2)
        self._began, self._due = first.time, others_s + pattern_s
        self._match_tachs()
        if with_patterns:
            if not self.found.tachs and not has_fans_without_tachs:
                raise ConflictError(_NO_FAN, code="no-fans")
            self._play_patterns(pattern_s)
        self._find_ranges()
        return self.found

    def _hold(self, duties: dict[Wire, int]) -> Sample:
        sample = self._rig.hold(duties, self.found.reversed_wires)
        gone = self.found.seconds = sample.time - self._began
        self._report(self._step, gone, max(self._due - gone, 0))
        return sample

    def _hold_for(self, duties: dict[Wire, int], seconds: float) -> Sample:
        first = sample = self._hold(duties)
        while sample.time - first.time < seconds - 0.5:
            sample = self._hold(duties)
        return sample

    def _match_tachs(self) -> None:
        self._step, wires, found = "looking for fans", self._wires, self.found
        samples = [
            self._hold_for(
                {wire: FAST if fast else SLOW for wire, fast in zip(wires, step, strict=True)},
                _TACH_STEP_S,
            )
            for step in steps(len(wires))
        ]
        senses: dict[Wire, bool] = {}
        for tach in samples[0].rpm:
            try:
                following = follows([each.rpm[tach] for each in samples], len(wires))
            except ErraticError:
                raise ConflictError(
                    f"the speed on {tach.pin} changes, but not with any one fan's duty; "
                    "check that tach wire"
                ) from None
            if following and following.wire is None:
                rpm = samples[-1].rpm[tach]
                (found.noisy if rpm > HIGHEST_USUAL_RPM else found.steady)[tach] = rpm
            elif following and following.wire is not None:
                wire = wires[following.wire]
                if senses.setdefault(wire, following.is_reversed) != following.is_reversed:
                    raise ConflictError(
                        f"the fans on {wire.pin} have opposite PWM senses; give each its own wire"
                    )
                found.tachs.setdefault(wire, []).append(tach)
                self._stop_when_slow |= {wire} if following.stops_when_slow else set()
        found.reversed_wires = {wire for wire, is_reversed in senses.items() if is_reversed}

    def _duty(self, wire: Wire, fast: bool, gently: bool) -> int:
        if wire not in self.found.tachs:  # it may have a fan with no tach, and of either sense
            return FAST if fast else SLOW
        return FULL if fast else _GENTLE if gently or wire in self._stop_when_slow else SLOW

    def _play_patterns(self, seconds: float) -> None:
        self._step, found = "finding which fan cools which GPU", self.found
        # The slowest patterns leave the deepest marks, so they go to the wires with a known fan.
        wires = sorted(self._wires, key=lambda wire: wire not in found.tachs)
        by_wire = dict(zip(wires, patterns(len(wires)), strict=True))
        held = {wire: self._duty(wire, True, False) for wire in wires}
        samples, inputs, gently = [self._hold(held)], [held], False
        while (share := (samples[-1].time - samples[0].time) / seconds) < 1:
            gently = gently or samples[-1].headroom <= _LITTLE_HEADROOM_C
            inputs.append(held)
            held = {
                wire: self._duty(wire, pattern[int(share * len(pattern))], gently)
                for wire, pattern in by_wire.items()
            }
            samples.append(self._hold(held))
        found.trace = Trace(samples, {wire: [each[wire] for each in inputs] for wire in wires})

    def _find_ranges(self) -> None:
        self._step, found = "finding each fan's range", self.found
        found.ranges = {wire: Range() for wire in found.tachs}
        searches = {
            wire: search(found.ranges[wire], own, FAST if wire in self._stop_when_slow else SLOW)
            for wire, own in found.tachs.items()
        }
        resting = {wire: self._duty(wire, True, False) for wire in self._wires}
        duties = resting | {wire: next(each) for wire, each in searches.items()}
        first = sample = self._hold(duties)
        while duties != resting or not all(each.is_whole for each in found.ranges.values()):
            tops_known = all(each.top_rpm for each in found.ranges.values())
            too_warm = tops_known and sample.headroom <= _LITTLE_HEADROOM_C
            if too_warm or sample.time - first.time > _RANGE_S:
                break
            duties = dict(resting)
            for wire, each in searches.items():
                with contextlib.suppress(StopIteration):
                    duties[wire] = each.send(sample)
            sample = self._hold(duties)
        self._hold_for(resting, _TACH_STEP_S / 2)  # so that the board gets back fans that turn
