"""Finds a GPU whose fans have failed while its temperatures stand still.

The heating checks need a rise in power or a test of less air, and a dead fan allows neither. On a
board that has nothing but the feed, such a GPU would cook with no reading ever too high.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.cooling.gpus import CooledGpu

_HEAT_MJ = 4_500_000  # 15 s at 300 W; with no air, it warms a heatsink by more than 10 degrees
_ASSUMED_MW = 150_000  # for a GPU whose power is not known
_MOVED_MS = 2000  # longer than one wild value lasts


class FrozenWatch:
    """A real temperature rises if the air has gone, and falls if only the tach has.

    It falls because the fans then go to full speed. A fan whose tach has been silent since the
    boot has run at full speed all along, so it is not judged here.
    """

    def __init__(self, gpu: "CooledGpu") -> None:
        self.gpu = gpu
        self._had_air = False
        self._before: list[int | None] | None = None  # its temperatures, while its fans fail
        self._heat_mj = self._moved_ms = 0

    def update(self, elapsed_ms: int) -> bool:
        """Returns True once its temperatures cannot be real."""
        if self._has_no_air() and self._had_air and self.gpu.part.may_be_on:
            return self._stands_still(elapsed_ms)
        self._before = None
        return False

    def _stands_still(self, elapsed_ms: int) -> bool:
        gpu = self.gpu
        values = [source.value for source in gpu.sources]
        if self._before is None or not any(self._before):
            self._before, self._heat_mj, self._moved_ms = values, 0, 0
        elif self._moved_ms >= _MOVED_MS or not any(values):
            pass  # they are real, or else missing, for which there is another rule
        elif self._has_moved(self._before, values):
            self._moved_ms += elapsed_ms
        else:
            milliwatts = min(gpu.power() or _ASSUMED_MW, 2 * _ASSUMED_MW)  # a wild one adds little
            self._heat_mj = min(self._heat_mj + milliwatts // 1000 * elapsed_ms, _HEAT_MJ)
        return self._heat_mj == _HEAT_MJ and self._moved_ms < _MOVED_MS

    def _has_no_air(self) -> bool:
        for fan in self.gpu.fans:
            if not fan.failed:
                self._had_air = self._had_air or fan.turning
                return False
        return bool(self.gpu.fans)

    def _has_moved(self, before: "list[int | None]", now: "list[int | None]") -> bool:
        for index, value in enumerate(now):
            if value is not None and before[index] is not None and value != before[index]:
                return True
        return False
