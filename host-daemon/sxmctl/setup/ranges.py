"""Finds a wire's range: its fans' top speeds, and the duties at which they stall and start."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field

from sxmctl import levels
from sxmctl.setup.rig import FULL, SLOW, Sample, Tach

Duties = Generator[int, Sample, Sample]  # yields each duty to hold, and is sent the next sample

_STEP = 2
_DESCENT = (60, 50, 45, 40, 35, *range(SLOW, -1, -_STEP))
_START_TRIES = (0, 2, 4, 8, 16)  # over the lowest duty at which it kept turning
_START_S = 2.8  # the fans' specification allows a start pulse of 2 s
_COMPARE_AFTER_S = 1.8
_LONGEST_SETTLING_S = 8.0
_RESOLUTION_RPM = 45


@dataclass
class Range:
    """It is filled in as the search goes, so that one which is cut short keeps what it has."""

    top_rpm: dict[Tach, float] = field(default_factory=dict)
    stall: int | None = None
    start: int | None = None
    is_whole: bool = False


def _hold(duty: int, seconds: float, since: Sample) -> Duties:
    sample = yield duty
    while sample.time - since.time < seconds:
        sample = yield duty
    return sample


def _settle(duty: int, tachs: Sequence[Tach], share: float) -> Duties:
    """Holds a duty until no speed changes by that share in two seconds."""
    first = sample = yield duty
    while sample.time - first.time < _LONGEST_SETTLING_S:
        before, sample = sample, (yield from _hold(duty, _COMPARE_AFTER_S, sample))
        if all(
            abs(sample.rpm[each] - before.rpm[each])
            <= max(_RESOLUTION_RPM, before.rpm[each] * share)
            for each in tachs
        ):
            break
    return sample


def search(found: Range, tachs: Sequence[Tach], from_duty: int) -> Generator[int, Sample, None]:
    """The fans are known to turn at `from_duty`. The first of them to stall decides for all."""

    def turn(sample: Sample) -> bool:
        return all(sample.rpm[each] >= levels.STALL_RPM for each in tachs)

    sample = yield from _settle(FULL, tachs, 0.01)
    found.top_rpm, lowest = {each: sample.rpm[each] for each in tachs}, from_duty
    for duty in (each for each in _DESCENT if each <= from_duty):
        # One that has stalled goes on slowing, by far more than a step would slow it.
        if not turn((yield from _settle(duty, tachs, 0.25))):
            break
        lowest = duty
    else:
        found.is_whole = True
        return
    found.stall = max(lowest - _STEP, 0)
    yield from _hold(0, _START_S, (yield 0))
    for more in _START_TRIES:
        duty = min(lowest + more, FULL)
        if turn((yield from _hold(duty, _START_S, (yield duty)))):
            found.start = duty
            break
    found.is_whole = True
