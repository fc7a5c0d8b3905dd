"""Whether 12 V is there, going by everything but the supply's own PWR_OK."""

from sxmfw.common.errors import ChipError
from sxmfw.common.readings import highest, named
from sxmfw.power.rails import UP_MV

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.readings import Reading
    from sxmfw.cooling.fans import Fan
    from sxmfw.power.control import Power, Unmanaged
    from sxmfw.sensing.sensors import Sensors

_GPU_HEARD_MS = 1500  # longer than the feed's period, and shorter than a fan takes to stop


class Mains:
    def __init__(
        self,
        power: "Power | Unmanaged",
        readings: "list[Reading]",
        sensors: "Sensors",
        fans: "list[Fan]",
    ) -> None:
        self.measured: bool | None = None  # None if no chip can tell
        self._power = power
        self._input = named(readings, "input.voltage")
        self._rails = [each for each in readings if each.sensor.endswith(".voltage")]
        self._on_12v = [probe for probe in sensors.chips if probe.needs_12v]
        self._converters = [probe for probe in self._on_12v if not probe.optional]
        self._on_standby = [
            probe
            for probe in sensors.chips
            if not probe.needs_12v and probe.name not in ("host", "ntc")
        ]
        self._from_gpus = [
            probe.readings[0]
            for probe in sensors.polled
            if probe.name in ("host", "unbound", "smbpbi")
        ]
        self._tachs = [fan for fan in fans if fan.has_tach]
        self._heard_ms = 0
        self.millivolts: int | None = None

    def update(self, elapsed_ms: int) -> None:
        self._heard_ms = max(0, self._heard_ms - elapsed_ms)
        for reading in self._from_gpus:
            if reading.fresh and reading.value is not None:
                self._heard_ms = _GPU_HEARD_MS
        millivolts = self.millivolts = highest(self._input)
        self.measured = self._chips_answer() if millivolts is None else millivolts >= UP_MV

    def _chips_answer(self) -> bool | None:
        """Converters run from 12 V. Their silence counts only while their bus is seen to work."""
        converters = self._converters
        if any(not probe.error for probe in converters) or (highest(self._rails) or 0) >= UP_MV:
            return True
        if not converters or all(probe.error for probe in self._on_standby):
            return None
        for probe in self._on_12v:
            try:
                if not probe.error:  # a GPU, which was last asked up to a second ago
                    probe.ping()
                    return True
            except (OSError, ChipError):
                pass
        return False

    @property
    def fans_stand_still(self) -> bool:
        for fan in self._tachs:
            if fan.turning or not fan.stands_still:
                return False
        return bool(self._tachs)

    def fans_powered(self) -> bool | None:
        """None if nothing shows it, as on a retrofit whose host is off."""
        supply = self._power.supply
        if supply is not None:
            return supply
        if self.millivolts is not None or self.measured:
            return self.measured
        return self._heard_ms > 0 or any(fan.driven for fan in self._tachs) or None
