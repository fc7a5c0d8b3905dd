"""A fan: which duty it gets, and whether it turns.

at rest --(power, duty)--> spinning up --(turns)--> running --(stops)--> stalled
                                `--(never turns)--------------------------^  |
                           running <--(turns for 2 s at full duty: a retry)--'
"""

from sxmfw.common.readings import Reading
from sxmfw.cooling.speed_check import SpeedCheck
from sxmproto.catalogue import faults as kinds
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.cooling.fan_pwm import FanPwm
    from sxmfw.cooling.tach import Tachometer
    from sxmfw.cooling.zones import Zone
    from sxmfw.faults.table import FaultTable

_STALLED_AFTER_MS = 250
_CONFIRMED_AFTER_MS = 3000  # full duty has had this long to restart it
_RECOVERED_AFTER_MS = 2000
_RETRY_MS = 60_000  # a second stall within this time means that the duty is too low
_MARGIN = 5000
_KICK_WITHOUT_TACH_MS = 2000
_AT_REST_AFTER_MS = 3000
_STARTED_AFTER_MS = 500
_RECENT_TICKS = 30
_COASTING_PERCENT = 85  # of its highest recent speed


class Fan:
    def __init__(
        self,
        name: str,
        pwm: "FanPwm",
        tach: "Tachometer | None",
        min_duty: int,
        stall_speed: int,
        spin_up_ms: int,
    ) -> None:
        self.name = name
        self.zones: list[Zone] = []
        self.override: int | None = None
        self.override_ms = 0
        self.test_duty: int | None = None  # a job's; it may stop the fan on purpose
        self.learned: dict[str, int] = {}
        self.stalled = False
        self.failed = False  # it gives next to no air: stalled, far too slow, or seized
        self.check = SpeedCheck(spin_up_ms, stall_speed)
        self.has_tach = tach is not None
        self.speed = Reading()
        self.duty = Reading()
        self._pwm = pwm
        self._tach = tach
        self._min_duty = min_duty
        self._raised_duty = 0
        self._stall_speed = stall_speed
        self._spin_up_ms = spin_up_ms if tach else _KICK_WITHOUT_TACH_MS
        self._kick_ms = self._spin_up_ms
        self._still_ms = self._turning_ms = self._retry_ms = self._unsure_ms = 0
        self._stalled_at = 0
        self._recent = [0] * _RECENT_TICKS
        self._counted: int | None = None  # its speed, even an impossible one
        self.turning = False
        self.min_duty = min(FULL_DUTY, min_duty)

    @property
    def driven(self) -> bool:
        """It turns, and is not merely coasting to a stop."""
        return self.turning and self._recent[-1] >= max(self._recent) // 100 * _COASTING_PERCENT

    @property
    def air(self) -> int:
        """Its airflow: its rpm if that is known, and else its duty on a like scale."""
        speed = self.speed.value
        return (self.duty.value or 0) // 10 if speed is None else speed // 1000

    @property
    def stands_still(self) -> bool:
        """It is measured as stopped, and was not told to stop."""
        told_to_turn = bool(self.duty.value) and self.test_duty is None
        return told_to_turn and self.speed.value is not None and not self.turning

    @property
    def failure_confirmed(self) -> bool:
        """True once neither full duty nor the opposite level has brought it back."""
        check = self.check
        return check.slow or check.seized or (self._stall_confirmed and check.dead)

    @property
    def _stall_confirmed(self) -> bool:
        return self.stalled and self._still_ms >= _CONFIRMED_AFTER_MS

    @property
    def state(self) -> str:
        if self.failed:
            return "stalled"
        if self.speed.value is None:
            return "unknown"
        return "ok" if self.speed.value else "stopped"

    def _raise_minimum(self, duty: int) -> None:
        learned = self.learned["stall"] + _MARGIN if "stall" in self.learned else 0
        self._raised_duty, self.min_duty = duty, min(FULL_DUTY, max(self._min_duty, learned, duty))

    def hold(self, duty: int | None, duration_ms: int) -> None:
        self.override = duty
        self.override_ms = duration_ms

    def learn(self, learned: dict[str, int]) -> None:
        if learned is not self.learned:
            self.learned = learned
            self.check.calibrate(learned.get("top", 0))
            self._raise_minimum(0)

    def drive_full(self) -> None:
        self._pwm.set_duty(FULL_DUTY)

    def measure(self, elapsed_ms: int) -> None:
        if tach := self._tach:
            speed = self._counted = tach.read(elapsed_ms)
            possible = (speed or 0) <= self.check.range.highest or self.test_duty is not None
            self.speed.value = speed if possible else None
            self.turning = (speed or 0) >= self._stall_speed
            self._recent.pop(0)
            self._recent.append(speed or 0)

    def judge(self, elapsed_ms: int, powered: bool | None, may_test: bool) -> None:
        """`powered` is None while nothing shows whether the fan has its 12 V."""
        self._judge_stall(elapsed_ms, powered)
        check, speed, duty = self.check, self._counted, self.duty.value
        if speed is None or powered is False or not duty or self.test_duty is not None:
            check.suspend()
        elif powered:
            check.update(speed, duty, self.stalled, may_test, elapsed_ms)
        else:
            at_rest = self._unsure_ms == _AT_REST_AFTER_MS and not self.turning
            check.update_unpowered(speed, at_rest, may_test, elapsed_ms)
        self.failed = self.stalled or check.slow or check.seized

    def _judge_stall(self, elapsed_ms: int, powered: bool | None) -> None:
        unsure = powered is None and self.has_tach
        self._unsure_ms = min(self._unsure_ms + elapsed_ms, _AT_REST_AFTER_MS) if unsure else 0
        self._retry_ms = self._retry_ms and max(0, self._retry_ms - elapsed_ms)
        if (
            powered is False
            or self._unsure_ms == _AT_REST_AFTER_MS
            or self.duty.value == 0
            or self.test_duty is not None
        ):
            self.stalled, self._still_ms = False, 0
            if not self.driven:
                self._kick_ms, self._turning_ms = self._spin_up_ms, 0
        elif self.turning:
            self._judge_turning(elapsed_ms)
        elif unsure:
            pass
        elif self._kick_ms:
            self._kick_ms = max(0, self._kick_ms - elapsed_ms)
            if (
                self.has_tach and not self._kick_ms
            ):  # now, before a lower duty starts a reversed fan
                self._judge_still(_STALLED_AFTER_MS)
        elif self.has_tach:
            self._judge_still(elapsed_ms)

    def _judge_turning(self, elapsed_ms: int) -> None:
        self._still_ms = 0
        if self._turning_ms < _RECOVERED_AFTER_MS:
            self._turning_ms = min(self._turning_ms + elapsed_ms, _RECOVERED_AFTER_MS)
        if self._kick_ms:  # one that was coasting when its power came back may yet need the kick
            started = self._turning_ms >= _STARTED_AFTER_MS and self.driven
            self._kick_ms = 0 if started else max(0, self._kick_ms - elapsed_ms)
        if self.stalled and self._turning_ms == _RECOVERED_AFTER_MS:
            self.stalled = False
            if self._retry_ms:
                self._raise_minimum(self._stalled_at + _MARGIN)
            self._retry_ms = _RETRY_MS

    def _judge_still(self, elapsed_ms: int) -> None:
        self._turning_ms = 0
        self._still_ms = min(self._still_ms + elapsed_ms, _CONFIRMED_AFTER_MS)
        if not self.stalled and self._still_ms >= _STALLED_AFTER_MS:
            self.stalled, self._stalled_at = True, self.duty.value or 0
        if self._stall_confirmed:  # full duty does not move it, so a higher minimum is no cure
            self._retry_ms = 0

    def drive(self, elapsed_ms: int, board_is_off: bool) -> None:
        self.override_ms = self.override_ms and max(0, self.override_ms - elapsed_ms)
        if not self.override_ms:
            self.override = None
        duty = self.duty.value = self._choose(board_is_off)
        check = self.check
        if (check.test or check.reversed) and any(zone.too_hot for zone in self.zones):
            check.beware_of_heat(self._counted or 0)
        if self.test_duty is None and check.reversed != bool(check.test and check.test.opposite):
            duty = FULL_DUTY - duty
        self._pwm.set_duty(duty)  # every tick, in case something else changed the output

    def _choose(self, board_is_off: bool) -> int:
        if self.test_duty is not None:
            return self.test_duty
        if self.check.wants_air:
            return FULL_DUTY
        duty = self.min_duty if self.zones else FULL_DUTY
        for zone in self.zones:
            if zone.failsafe:
                return FULL_DUTY
            duty = max(duty, zone.least, zone.duty if self.override is None else self.override)
        if duty and self._kick_ms and not board_is_off:
            kick = self.learned.get("start", FULL_DUTY) + 2 * _MARGIN
            return max(duty, min(kick, FULL_DUTY))
        return duty

    def report(self, faults: "FaultTable") -> None:
        if self.stalled:
            faults.observe(self.name, kinds.FAN_STALL, f"at {self._stalled_at // 1000}%")
        check = self.check
        if check.seized:
            faults.observe(self.name, kinds.FAN_STALL, "behind a noisy tach")
        if check.slow:
            faults.observe(self.name, kinds.FAN_SLOW)
        if check.odd_speed is not None:
            faults.observe(self.name, kinds.TACH_NOISE, f"{check.odd_speed // 1000} rpm")
        elif check.erratic:
            faults.observe(self.name, kinds.TACH_NOISE, "again and again")
        if check.reversed:
            faults.observe(self.name, kinds.FAN_REVERSED)
        if self._raised_duty:
            faults.observe(self.name, kinds.FAN_WEAK, f"{self.min_duty // 1000}%")
