"""An NTC thermistor on an ADC pin, read from a table that the host has computed."""

from sxmfw.common.errors import ChipError
from sxmfw.sensing.chip import Chip
from sxmproto.catalogue.reasons import chips as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmproto.plan.sensing import ThermistorTable

_SAMPLES = 4


class Thermistor(Chip):
    _index = 0  # of the table's entry at or under the last level

    def connect(self, adc: "Any", table: "ThermistorTable") -> None:
        self._adc = adc
        self._levels, self._temperatures = table

    def poll(self) -> None:
        if not self.started:  # as for any chip, so that one bad sample is no fault
            self.started = True
            return
        level = 0
        for _ in range(_SAMPLES):
            level += self._adc.read_u16()
        reading = self.readings[0]
        reading.value, reading.fresh = self._look_up(level // _SAMPLES), True
        self.error = None

    def _look_up(self, level: int) -> int:
        levels, index = self._levels, self._index
        if level < levels[0]:
            raise ChipError(reasons.SHORT_CIRCUIT)
        if level > levels[-1]:
            raise ChipError(reasons.OPEN_CIRCUIT)
        while level < levels[index]:
            index -= 1
        while level > levels[index + 1]:
            index += 1
        self._index = index
        fall = self._temperatures[index] - self._temperatures[index + 1]
        fall = fall * (level - levels[index]) // (levels[index + 1] - levels[index])
        return self._temperatures[index] - fall
