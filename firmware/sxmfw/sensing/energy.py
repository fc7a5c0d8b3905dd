"""A GPU's energy since the boot, in whole millijoules: a single-precision float would stall."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.sensing.probes import Reading


class Meter:
    def __init__(self, part: str, power: "list[Reading]") -> None:
        self.part = part
        self.millijoules: int | None = None
        self._power = power
        self._microjoules = 0

    def update(self, elapsed_ms: int) -> None:
        for reading in self._power:
            if reading.value is not None:
                # A shunt reads slightly negative with no load.
                total = self._microjoules + (reading.value * elapsed_ms if reading.value > 0 else 0)
                self._microjoules = total % 1000
                self.millijoules = (self.millijoules or 0) + total // 1000
                return
