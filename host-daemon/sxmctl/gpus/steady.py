"""Picks the steady stretches out of a board's readings."""

import statistics
from collections import deque

Readings = dict[str, float]

_WINDOW_S = 60.0
_MIN_SAMPLES = 5
_LONGEST_GAP_S = 30.0


class SteadyWindow:
    def __init__(self) -> None:
        self._samples: deque[tuple[float, Readings]] = deque()

    def add(self, now: float, readings: Readings) -> None:
        samples = self._samples
        if samples and not 0 <= now - samples[-1][0] <= _LONGEST_GAP_S:
            samples.clear()
        samples.append((now, readings))
        while len(samples) > _MIN_SAMPLES and now - samples[1][0] >= _WINDOW_S:
            samples.popleft()

    def latest(self, sensor: str, seconds: float) -> list[float]:
        """Returns a sensor's values over the last seconds, or none if it has too few, or a gap."""
        recent = [each for at, each in self._samples if self._samples[-1][0] - at <= seconds]
        values = [readings[sensor] for readings in recent if sensor in readings]
        return values if len(values) >= max(len(recent), _MIN_SAMPLES) else []

    def mean(self, sensor: str, spread: float = float("inf"), share: float = 0) -> float | None:
        """Returns a sensor's mean over the last minute, or None if it was not steady.

        Steady means that its range was within `spread`, or within that `share` of the mean.
        """
        samples = self._samples
        values = [readings[sensor] for _, readings in samples if sensor in readings]
        if len(values) < max(len(samples), _MIN_SAMPLES):
            return None
        mean = statistics.fmean(values)
        is_steady = max(values) - min(values) <= max(spread, share * mean)
        return mean if is_steady and samples[-1][0] - samples[0][0] >= _WINDOW_S else None
