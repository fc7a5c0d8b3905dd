"""Checks each GPU's readings against one another: temperature against power, feed against meter."""

from sxmfw.common.readings import first, highest
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import cooling as reasons
from sxmproto.heating import IDLE_MW, HeatingCheck

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading
    from sxmfw.cooling.fans import Fan
    from sxmfw.cooling.temperatures import Source
    from sxmfw.cooling.zones import Zone
    from sxmfw.faults.table import FaultTable

_MISMATCH_MW = 100_000
_MISMATCH_MS = 3000  # longer than a fed value lags, and shorter than one takes to cut power


class Thermometer:
    """One reading of a GPU's temperature, with its heating check."""

    _withheld: int | None = None

    def __init__(
        self,
        gpu: "CooledGpu",
        reading: "Reading",
        sensor: str,
        chip: str,
        powers: "tuple[Reading, ...]",
    ) -> None:
        """`powers` has the most trusted first."""
        self.check = HeatingCheck()
        self._sensor, self._chip = sensor, chip
        self._gpu = gpu
        self._reading = reading
        self._powers = powers

    def update(self, elapsed_ms: int, inlet: int | None) -> None:
        self.check.update(
            self._withheld
            if not self.check.is_calm and self.check.implausible
            else self._reading.value,
            first(self._powers),
            elapsed_ms,
            inlet,
            self._gpu.air(),
        )
        if self._gpu.is_suspect or not self.check.is_calm:
            if self.check.implausible != self._reading.implausible:
                self._reading.implausible = self.check.implausible
                self._withheld = self._reading.value
            self._gpu.review()

    def is_learning(self) -> bool:
        """True while its GPU is under load, and its check could not yet see a loss of air."""
        is_loaded = (first(self._powers) or 0) > IDLE_MW
        return is_loaded and self._reading.value is not None and not self.check.knows_its_air()

    def withhold(self) -> None:
        """An implausible reading is missing to all but its check."""
        if self._reading.fresh:
            self._withheld = self._reading.value
        self._reading.value = None

    def report(self, faults: "FaultTable") -> None:
        reason = reasons.SENSOR_FROM_CHIP, self._sensor, self._chip
        faults.observe(self._gpu.part.name, kinds.SENSOR_IMPLAUSIBLE, reason)


class CooledGpu:
    """A GPU with all that cools and measures it."""

    is_water_cooled = False

    def __init__(
        self,
        part: "Part",
        sources: "tuple[Source, ...]",
        zones: "tuple[Zone, ...]",
        fans: "tuple[Fan, ...]",
        metered_power: "tuple[Reading, ...]",
        fed_power: "tuple[Reading, ...]",
    ) -> None:
        self.part = part
        self.sources = sources
        self._zones = zones
        self.fans = fans
        self.thermometers: list[Thermometer] = []
        self.doubted = False  # its zones must run at full speed
        self.is_suspect = False  # a thermometer is doubted, or under test
        self._metered_power = metered_power
        self._fed_power = fed_power
        self._heating_doubted = self._feed_disagrees = False
        self._mismatch_ms = 0

    def power(self) -> int | None:
        return highest(self._metered_power + self._fed_power)

    def air(self) -> int:
        """Its fans' rpm in all. A fan with no known speed counts by its duty, on a like scale.

        One that has failed counts as at its fastest. The fault may be in its tach, and a cool GPU
        with no air would pass for frozen.
        """
        air = 0
        for fan in self.fans:
            speed = fan.check.range.highest if fan.failed else fan.speed.value
            air += (fan.duty.value or 0) // 10 if speed is None else speed // 1000
        return air

    def update(self, elapsed_ms: int) -> None:
        """Call after the thermometers' checks, and before their readings are used."""
        if self._feed_disagrees or self._fed_power[0].fresh:  # one that has stopped is merely old
            self._compare_feed(elapsed_ms)
        if self._heating_doubted:
            self._withhold()
        self.doubted = self._heating_doubted or self._mismatch_ms >= _MISMATCH_MS

    def _compare_feed(self, elapsed_ms: int) -> None:
        fed, metered = highest(self._fed_power), highest(self._metered_power)
        if fed is None or metered is None or abs(fed - metered) < _MISMATCH_MW:
            self._mismatch_ms = 0
            if self._feed_disagrees:
                self._tell_sources(False)
        else:
            self._mismatch_ms = min(self._mismatch_ms + elapsed_ms, 2 * _MISMATCH_MS)
            self._tell_sources(True)

    def _tell_sources(self, feed_disagrees: bool) -> None:
        self._feed_disagrees = feed_disagrees
        for source in self.sources:
            source.feed_disagrees = feed_disagrees

    def _withhold(self) -> None:
        for each in self.thermometers:
            if each.check.implausible:
                each.withhold()

    def review(self) -> None:
        """One reading's test of less air would show nothing if another's doubt kept the fans up."""
        tested = doubted = implausible = False
        for each in self.thermometers:
            tested = tested or each.check.tries_less_air
            doubted = doubted or each.check.doubted
            implausible = implausible or each.check.implausible
        self.is_suspect = tested or doubted
        self._heating_doubted = implausible if tested else doubted

    def demand_full_speed(self) -> None:
        for zone in self._zones:
            zone.failsafe = True

    def report(self, faults: "FaultTable") -> None:
        for each in self.thermometers:
            if each.check.implausible:
                each.report(faults)
        if self._mismatch_ms == 2 * _MISMATCH_MS:
            faults.observe(self.part.name, kinds.FEED_MISMATCH)
