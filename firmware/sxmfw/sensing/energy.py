"""A GPU's energy since the boot, in small integers: a single-precision float would stall."""

from sxmproto.telemetry import MILLIJOULES_A_MEGAJOULE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.readings import Reading


class Meter:
    def __init__(self, power: "list[Reading]") -> None:
        self.megajoules = 0
        self.millijoules: int | None = None  # on top of those; None until there is a reading
        self._power = power
        self._microjoules = 0

    def update(self, elapsed_ms: int) -> None:
        for reading in self._power:
            milliwatts = reading.value
            if milliwatts is not None:
                # A shunt reads slightly negative with no load.
                self._add(milliwatts if milliwatts > 0 else 0, elapsed_ms)
                return

    def _add(self, milliwatts: int, elapsed_ms: int) -> None:
        microjoules = self._microjoules + milliwatts % 1000 * elapsed_ms
        total = (self.millijoules or 0) + milliwatts // 1000 * elapsed_ms + microjoules // 1000
        self._microjoules = microjoules % 1000
        self.megajoules += total // MILLIJOULES_A_MEGAJOULE
        self.millijoules = total % MILLIJOULES_A_MEGAJOULE
