"""Whether 12 V is there, going by everything but the supply's own PWR_OK."""

from sxmfw.common.errors import ChipError
from sxmfw.common.readings import highest
from sxmfw.sensing.chip import GPU_HEARD_MS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.readings import Reading
    from sxmfw.cooling.fans import Fan
    from sxmfw.sensing.chip import Chip


class Mains:
    def __init__(
        self,
        up_mv: int,
        inputs: "tuple[Reading, ...]",
        rails: "tuple[Reading, ...]",
        from_gpus: "tuple[Reading, ...]",
        on_12v: "list[Chip]",
        converters: "list[Chip]",
        on_standby: "list[Chip]",
        fans: "list[Fan]",
    ) -> None:
        """The chips are those on a bus, by what powers them. The fans are those with a tach."""
        self.measured: bool | None = None  # None if no chip can tell
        self.millivolts: int | None = None
        self._up_mv = up_mv
        self._inputs = inputs
        self._rails = rails
        self._from_gpus = from_gpus
        self._on_12v = on_12v
        self._converters = converters  # those of them that must answer
        self._on_standby = on_standby
        self._fans = fans
        self._heard_ms = 0

    def update(self, elapsed_ms: int) -> None:
        if self._heard_ms > 0:
            self._heard_ms -= elapsed_ms
        for reading in self._from_gpus:
            if reading.fresh and reading.value is not None:
                self._heard_ms = GPU_HEARD_MS
        millivolts = self.millivolts = highest(self._inputs)
        self.measured = self._chips_answer() if millivolts is None else millivolts >= self._up_mv

    def fans_stand_still(self) -> bool:
        for fan in self._fans:
            if fan.turning or not fan.stands_still():
                return False
        return bool(self._fans)

    def fans_powered(self) -> bool | None:
        """Returns None if nothing shows it, as on a retrofit whose host is off."""
        if self.millivolts is not None or self.measured:
            return self.measured
        if self._heard_ms > 0:
            return True
        for fan in self._fans:
            if fan.is_driven():
                return True
        return None

    def _chips_answer(self) -> bool | None:
        """Converters run from 12 V. Their silence counts only while their bus is seen to work."""
        for chip in self._converters:
            if not chip.error:
                return True
        if (highest(self._rails) or 0) >= self._up_mv:
            return True
        if not self._converters or not _any_answers_now(self._on_standby):
            return None
        return _any_answers_now(self._on_12v)


def _any_answers_now(chips: "list[Chip]") -> bool:
    """Some chips are not read in every tick, and an old answer says nothing of the present."""
    for chip in chips:
        if not chip.error and (chip.readings[0].fresh or _answers_ping(chip)):
            return True
    return False


def _answers_ping(chip: "Chip") -> bool:
    try:
        chip.ping()
    except (OSError, ChipError):
        return False
    return True
