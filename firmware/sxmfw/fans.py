"""A fan: which duty it gets, and what its tachometer says."""

from sxmfw.sensing import Reading
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.drivers.fan_pwm import FanPwm
    from sxmfw.drivers.tach import Tachometer
    from sxmfw.thermal import Zone


class Fan:
    def __init__(self, name: str, pwm: "FanPwm", tach: "Tachometer | None") -> None:
        self.name = name
        self.override: int | None = None
        self.override_ms = 0
        self._pwm = pwm
        self._tach = tach
        self._duty = Reading(name + ".duty", "pwm")
        self._speed = Reading(name + ".speed", "tach")
        self.readings = [self._speed, self._duty] if tach else [self._duty]

    @property
    def state(self) -> str:
        if self._speed.value is None:
            return "unknown"
        return "ok" if self._speed.value else "stopped"

    def hold(self, duty: int | None, duration_ms: int) -> None:
        self.override = duty
        self.override_ms = duration_ms

    def drive_full(self) -> None:
        self._pwm.set_duty(FULL_DUTY)

    def update(self, elapsed_ms: int, zones: "list[Zone]") -> None:
        self.override_ms = max(0, self.override_ms - elapsed_ms)
        if not self.override_ms:
            self.override = None
        if not zones or any(zone.failsafe for zone in zones):
            duty = FULL_DUTY
        elif self.override is not None:
            duty = self.override
        else:
            duty = max(zone.duty for zone in zones)
        self._pwm.set_duty(duty)  # every tick, in case something else changed the output
        self._duty.value = duty
        if self._tach:
            self._speed.value = self._tach.read(elapsed_ms)
