"""Checks each GPU's readings against one another: temperature against power, feed against meter."""

from sxmfw.common.readings import highest
from sxmproto.catalogue import faults as kinds
from sxmproto.heating import HeatingCheck

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.readings import Reading
    from sxmfw.cooling.fans import Fan
    from sxmfw.faults.table import FaultTable

_PERIOD_MS = 700  # of the heating checks, which are too slow to run in every tick
_MISMATCH_MW = 100_000
_MISMATCH_MS = 3000  # longer than a fed value lags, and shorter than one takes to cut power


class _Thermometer:
    def __init__(self, reading: "Reading", powers: "list[Reading]") -> None:
        """`powers` has the most trusted first."""
        self.reading = reading
        self.check = HeatingCheck()
        self._powers = powers
        self._value: int | None = None

    def update(self, elapsed_ms: int, inlet: int | None, air: int) -> None:
        power = None
        for each in self._powers:
            power = each.value if power is None else power
        value = self._value if self.reading.implausible else self.reading.value
        self._value = value
        self.check.update(value, power, elapsed_ms, inlet, air)
        self.reading.implausible = self.check.implausible

    def withhold(self) -> None:
        """An implausible reading is missing to all but its check."""
        if self.reading.fresh:
            self._value = self.reading.value
        self.reading.value = None


class Plausibility:
    def __init__(
        self,
        part: str,
        temperatures: "list[Reading]",
        powers: "list[Reading]",
        inlet: "list[Reading]",
        fans: "list[Fan]",
        number: int,
    ) -> None:
        """`number` tells the GPUs apart, so that each has its checks in a tick of its own."""
        self.part = part
        self.doubted = False  # its fans must run at full speed
        self.feed_disagrees = False  # in this tick: the feed may be another GPU's
        self._fed = [each for each in powers if each.source == "host"]
        self._metered = [each for each in powers if each.source != "host"]
        fed_first, metered_first = self._fed + self._metered, self._metered + self._fed
        self._thermometers = [
            _Thermometer(each, fed_first if each.source == "host" else metered_first)
            for each in temperatures
        ]
        self._inlet = inlet
        self._fans = fans
        self._due_ms, self._mismatch_ms = number * 100 % _PERIOD_MS, 0
        self._heating_doubted = False

    def update(self, elapsed_ms: int) -> None:
        """Call after the chips are read, and before their readings are used."""
        fed, metered = highest(self._fed), highest(self._metered)
        self.feed_disagrees = False
        if fed is not None and metered is not None:
            self.feed_disagrees = not -_MISMATCH_MW < fed - metered < _MISMATCH_MW
        if not self.feed_disagrees:
            self._mismatch_ms = 0
        elif self._mismatch_ms or self._fed[0].fresh:  # a feed that has stopped is merely old
            self._mismatch_ms = min(self._mismatch_ms + elapsed_ms, 2 * _MISMATCH_MS)
        self._due_ms += elapsed_ms
        if self._due_ms >= _PERIOD_MS:
            inlet = highest(self._inlet)
            air = sum(fan.air for fan in self._fans)
            for each in self._thermometers:
                each.update(self._due_ms, inlet, air)
            self._heating_doubted = self._needs_air()
            self._due_ms = 0
        if self._heating_doubted:
            for each in self._thermometers:
                if each.reading.implausible:
                    each.withhold()
        self.doubted = self._heating_doubted or self._mismatch_ms >= _MISMATCH_MS

    def _needs_air(self) -> bool:
        """One reading's test of less air would show nothing if another's doubt kept the fans up."""
        checks = [each.check for each in self._thermometers]
        if any(check.tries_less_air for check in checks):
            return any(check.implausible for check in checks)
        return any(check.doubted for check in checks)

    def report(self, faults: "FaultTable") -> None:
        for each in self._thermometers:
            if each.reading.implausible:
                detail = f"{each.reading.sensor} from {each.reading.source}"
                faults.observe(self.part, kinds.SENSOR_IMPLAUSIBLE, detail)
        if self._mismatch_ms == 2 * _MISMATCH_MS:
            faults.observe(self.part, kinds.FEED_MISMATCH)
