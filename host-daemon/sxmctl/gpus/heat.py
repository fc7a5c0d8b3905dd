"""Judges one GPU's own temperatures. No single sample is believed."""

import statistics
from collections import deque

from sxmctl.gpus.messages import GpuReading
from sxmctl.gpus.zones import Levels

_SAMPLES = 3
_HYSTERESIS_C = 5.0


class Heat:
    def __init__(self) -> None:
        self.excess: float | None = None  # °C over the critical level; negative when under it
        self.is_hot = False
        self.celsius = 0.0  # of the die or the memory, whichever is nearer its level
        self._samples: deque[tuple[float, float]] = deque(maxlen=_SAMPLES)

    def note(self, reading: GpuReading, critical: Levels) -> None:
        """Goes by the median of the last three reports that had a temperature."""
        values = {quantity: getattr(reading, quantity) for quantity in critical}
        found = [(v - critical[quantity], v) for quantity, v in values.items() if v is not None]
        if reading.lost or not found:
            return
        self._samples.append(max(found))
        if len(self._samples) > 1:
            self.excess, self.celsius = statistics.median_low(self._samples)
            self.is_hot = self.excess >= (-_HYSTERESIS_C if self.is_hot else 0)
