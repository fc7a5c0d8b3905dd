"""Pumps, and fans with only a tach. Neither can be slowed for a test, so only a stall shows."""

from sxmfw.common.errors import RefusalError
from sxmfw.cooling.fans import Fan
from sxmfw.cooling.speed_check import DEAD, NOISY, SOUND, SpeedCheck
from sxmproto.catalogue.reasons import cooling as reasons
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.readings import Reading
    from sxmfw.cooling.wires import Output


class StallCheck(SpeedCheck):
    """Never compares the speed with the duty, which many pumps ignore."""

    def is_calm(self) -> bool:
        return False  # it keeps no range of speeds, by which a tick could be skipped

    def suspend(self) -> None:
        self.finding = SOUND

    def update(self, speed: int, duty: int, stalled: bool, elapsed_ms: int) -> None:
        if self.finding != NOISY:
            self.odd_speed = speed
        self.finding = DEAD if stalled else NOISY if speed > self.range.highest else SOUND

    def update_unpowered(self, speed: int, at_rest: bool, elapsed_ms: int) -> None:
        self.finding = SOUND


class UndrivenFan(Fan):
    """A fan or a pump with no PWM wire. Its `duty` is in no slot, so the host never sees it."""

    def hold(self, duty: int | None, duration_ms: int) -> None:
        if duty is not None:
            raise RefusalError(reasons.FAN_HAS_NO_PWM, self.name)

    def _zones_duty(self) -> int:
        return FULL_DUTY


class PumpOutput:
    """Every duty reaches a pump's wire through this, so nothing can take it under its minimum."""

    def __init__(self, output: "Output", min_duty: int, duty: "Reading") -> None:
        self._output = output
        self._min_duty = min_duty
        self._duty = duty

    def set_duty(self, duty: int) -> None:
        if duty < self._min_duty:
            duty = self._duty.value = self._min_duty
        self._output.set_duty(duty)
