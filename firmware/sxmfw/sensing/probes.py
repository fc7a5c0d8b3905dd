"""Polls a driver and keeps its readings honest: a value that is not current is None."""

from sxmfw.common.errors import ChipError, reason_of
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import chips as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.errors import Reason
    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading
    from sxmfw.faults.table import FaultTable
    from sxmfw.sensing.drivers.base import Sensor

_LOWEST = -0x3FFFFFFF  # what telemetry can carry
_HIGHEST = 0x3FFFFFFF


class Probe:
    def __init__(
        self,
        part: "Part",
        chip: str,
        driver: "Sensor",
        channel: int | None,
        readings: "list[Reading]",
    ) -> None:
        self.readings = readings
        self.part = part
        self.chip = chip
        self.channel = channel
        self.driver = driver
        self._started = False
        self._age_ms = self._unread_ms = 0
        self.error: Reason = ""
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
            self.error = reason_of(error)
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

    def report(self, faults: "FaultTable") -> None:
        """For a probe with an error."""
        driver = self.driver
        if not driver.optional and (self.part.supplied or not driver.needs_12v):
            detail = reasons.CHIP_ERROR, self.chip, self.error
            # One bad transfer is no fault, and costs two ticks: its own, and the restart's.
            faults.observe(self.part.name, kinds.SENSOR_LOST, detail, 3 if self._started else 2)
