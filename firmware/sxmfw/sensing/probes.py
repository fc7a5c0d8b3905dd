"""Polls a driver and keeps its readings honest: a value that is not current is None."""

from sxmfw.faults.table import WARNING
from sxmfw.sensing.drivers.base import ChipError, describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.faults.table import FaultLog
    from sxmfw.sensing.drivers.base import Sensor

_LOWEST = -0x3FFFFFFF  # what telemetry can carry
_HIGHEST = 0x3FFFFFFF


class Reading:
    def __init__(self, sensor: str, source: str) -> None:
        self.sensor = sensor
        self.source = source
        self.value: int | None = None
        self.fresh = False  # a new sample in this tick
        self.implausible = False  # its value is withheld


def highest(readings: list[Reading]) -> int | None:
    found = None
    for reading in readings:
        value = reading.value
        if value is not None and (found is None or value > found):
            found = value
    return found


class Probe:
    def __init__(self, part: str, chip: str, driver: "Sensor", channel: int | None) -> None:
        self.readings = [
            Reading(name if "." in name else f"{part}.{name}", chip) for name in driver.quantities
        ]
        self.part = part
        self.chip = chip
        self.channel = channel
        self.driver = driver
        self._started = False
        self._age_ms = self._unread_ms = 0
        self.error = ""
        self.has_answered = False

    def poll(self, elapsed_ms: int) -> None:
        sample, unread_ms, self._unread_ms = None, self._unread_ms, 0
        try:
            if self._started:
                sample = self.driver.read(elapsed_ms + unread_ms)
            else:  # reading waits for the next tick: a chip that has just been powered reads zero
                self.driver.start()
                self._started = True
        except (OSError, ChipError) as error:
            # What answers next may be another chip, or this one with its registers reset.
            self._started = False
            self.error = describe(error)
        if sample is None:
            self._age(elapsed_ms)
            return
        self._age_ms, self.error, index = 0, "", 0
        self.has_answered = True
        for reading in self.readings:
            value = sample[index]
            index += 1  # noqa: SIM113
            reading.value = value if value is None or _LOWEST <= value <= _HIGHEST else None
            reading.fresh = True

    def sit_out(self, elapsed_ms: int) -> None:
        self._unread_ms += elapsed_ms
        self._age(elapsed_ms)

    def _age(self, elapsed_ms: int) -> None:
        stale = self._age_ms + elapsed_ms >= self.driver.max_age_ms
        self._age_ms = self.driver.max_age_ms if stale else self._age_ms + elapsed_ms
        for reading in self.readings:
            reading.fresh = False
            if stale:
                reading.value = None

    def report(self, faults: "FaultLog", powered: bool) -> None:
        """For a probe with an error."""
        driver = self.driver
        if not driver.optional and (powered or not driver.needs_12v):
            detail = f"{self.chip}: {self.error}"
            # One bad transfer is no fault, and costs two ticks: its own, and the restart's.
            faults.observe(self.part, "sensor-lost", WARNING, detail, 3 if self._started else 2)
