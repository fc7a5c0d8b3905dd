"""Polls a driver and keeps its readings honest: a value that is not current is None."""

from sxmfw.drivers.base import ChipError, describe
from sxmfw.faults import WARNING
from sxmproto.telemetry import LARGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.drivers.base import Sensor
    from sxmfw.faults import FaultLog

_LOST_AFTER_TICKS = 3


class Reading:
    def __init__(self, sensor: str, source: str) -> None:
        self.sensor = sensor
        self.source = source
        self.value: int | None = None
        self.fresh = False  # a new sample in this tick


def highest(readings: list[Reading]) -> int | None:
    found = None
    for reading in readings:
        if reading.value is not None and (found is None or reading.value > found):
            found = reading.value
    return found


class Probe:
    def __init__(self, part: str, chip: str, driver: "Sensor") -> None:
        self.readings = [
            Reading(name if "." in name else f"{part}.{name}", chip) for name in driver.quantities
        ]
        self.part = part
        self.chip = chip
        self.driver = driver
        self._started = False
        self._age_ms = 0
        self.error = ""

    def poll(self, elapsed_ms: int) -> None:
        sample = self._sample(elapsed_ms)
        for reading in self.readings:
            reading.fresh = sample is not None
        if sample is not None:
            self._age_ms = 0
            self.error = ""
            for index, value in enumerate(sample):
                self.readings[index].value = value if abs(value or 0) <= LARGEST else None
            return
        self._age_ms = min(self._age_ms + elapsed_ms, self.driver.max_age_ms)
        if self._age_ms == self.driver.max_age_ms:
            for reading in self.readings:
                reading.value = None

    def _sample(self, elapsed_ms: int) -> "tuple[int | None, ...] | None":
        try:
            if self._started:
                return self.driver.read(elapsed_ms)
            # Reading waits for the next tick: a chip that has just been powered reads zero.
            self.driver.start()
            self._started = True
        except (OSError, ChipError) as error:
            # What answers next may be another chip, or this one with its registers reset.
            self._started = False
            self.error = describe(error)
        return None

    def report(self, faults: "FaultLog", powered: bool) -> None:
        driver = self.driver
        if self.error and not driver.optional and (powered or not driver.needs_12v):
            detail = f"{self.chip}: {self.error}"
            faults.observe(self.part, "sensor-lost", WARNING, detail, _LOST_AFTER_TICKS)
