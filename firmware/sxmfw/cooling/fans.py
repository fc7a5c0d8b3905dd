"""A fan: which duty it gets, and whether it turns.

at rest --(power, duty)--> spinning up --(turns)--> running --(stops)--> stalled
                                `--(never turns)--------------------------^  |
                           running <--(turns for 2 s at full duty: a retry)--'
"""

from sxmfw.common.readings import Reading
from sxmfw.cooling.speed_check import DEAD, NOISY, SEIZED, SLOW, SpeedCheck
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import cooling as reasons
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.cooling.drive_test import DriveTest
    from sxmfw.cooling.wires import Output, Tach
    from sxmfw.cooling.zones import Zone
    from sxmfw.faults.table import FaultTable

_STALLED_AFTER_MS = 250
_PUMP_STALLED_AFTER_MS = 1000  # it stops with its supply, while the last fed value still shows 12 V
_CONFIRMED_AFTER_MS = 3000  # full duty has had this long to restart it
_RECOVERED_AFTER_MS = 2000
_RETRY_MS = 60_000  # a second stall within this time means that the duty is too low
_MARGIN = 5000
_KICK_WITHOUT_TACH_MS = 2000
_AT_REST_AFTER_MS = 3000
_STARTED_AFTER_MS = 500
_TACH_LAG_MS = 1000


class Fan:
    is_pump = False
    has_pwm = True

    def __init__(
        self,
        name: str,
        pwm: "Output",
        tach: "Tach | None",
        min_duty: int,
        stall_speed: int,
        spin_up_ms: int,
    ) -> None:
        self.name = name
        self.zones: list[Zone] = []
        self.has_tach = tach is not None
        self.speed = Reading()
        self.duty = Reading()
        self.check = SpeedCheck(spin_up_ms, stall_speed)
        self.min_duty = min_duty
        self.learned: dict[str, int] = {}
        self.override: int | None = None
        self.override_ms = 0
        self.test_duty: int | None = None  # a job's; it may stop the fan on purpose
        self.state = "unknown"
        self.revision = 0  # counts the changes to what the host is shown
        self.turning = self.stalled = False
        self.failed = False  # it gives next to no air: stalled, far too slow, or seized
        self.is_settled = False  # it runs well, and no timer runs
        self._pwm = pwm
        self._tach = tach
        self._stated_min_duty = min_duty
        self._stall_speed = stall_speed
        self._spin_up_ms = self._kick_ms = spin_up_ms if tach else _KICK_WITHOUT_TACH_MS
        self._still_ms = self._turning_ms = self._retry_ms = self._unsure_ms = 0
        self._stalled_at = self._raised_duty = 0
        self._counted: int | None = None  # its speed, even an impossible one

    def on_its_wire(self) -> "list[Fan]":
        """The fans that get this one's duty, itself included."""
        return [self]

    def is_driven(self) -> bool:
        """True if it turns at a possible speed, and is not merely coasting to a stop."""
        if self._tach is None or self.speed.value is None:
            return False
        return self.turning and not self._tach.is_coasting()

    def stands_still(self) -> bool:
        """True if it is measured as stopped, and was not told to stop."""
        told_to_turn = bool(self.duty.value) and self.test_duty is None
        return told_to_turn and self.speed.value is not None and not self.turning

    def failure_confirmed(self) -> bool:
        """True once neither full duty nor the opposite level has brought it back."""
        if self.check.finding == DEAD:
            return self.stalled and self._still_ms >= _CONFIRMED_AFTER_MS
        return self.check.finding in (SLOW, SEIZED)

    def hold(self, duty: int | None, duration_ms: int) -> None:
        self.override = duty
        self.override_ms = duration_ms

    def forget_reversal(self) -> None:
        """Goes back to the board file's sense, as after a boot."""
        if self.check.reversed:
            self.check.reverse()

    def learn(self, learned: dict[str, int]) -> None:
        if learned is not self.learned:
            self.learned, self.is_settled = learned, False
            self.check.calibrate(learned.get("top", 0))
            self._raise_minimum(0)

    def _raise_minimum(self, duty: int) -> None:
        learned = self.learned["stall"] + _MARGIN if "stall" in self.learned else 0
        self.min_duty = min(FULL_DUTY, max(self._stated_min_duty, learned, duty))
        self._raised_duty = duty
        self._note_change()

    def _note_change(self) -> None:
        self.revision = (self.revision + 1) & 0xFFFF

    def drive_full(self) -> None:
        self._pwm.set_duty(FULL_DUTY)

    def measure(self, elapsed_ms: int) -> None:
        if self._tach is not None:
            speed = self.speed.value = self._counted = self._tach.read(elapsed_ms)
            self.turning = speed is not None and speed >= self._stall_speed
            if speed and speed > self.check.range.highest and self.test_duty is None:
                self.speed.value = None

    def can_skip(self, elapsed_ms: int) -> bool:
        """True if a fan that has power runs as it did, so that `judge` can wait for its turn."""
        speed, duty = self.speed.value, self.duty.value
        if self.is_settled and self.turning and speed and duty and self.test_duty is None:
            return self.check.range.can_skip(speed, duty, elapsed_ms)
        return False

    def judge(self, elapsed_ms: int, powered: bool | None) -> None:
        """`powered` is None while nothing shows whether the fan has its 12 V."""
        self._judge_stall(elapsed_ms, powered)
        self._judge_speed(elapsed_ms, powered)
        self._sum_up()

    def _judge_speed(self, elapsed_ms: int, powered: bool | None) -> None:
        speed, duty = self._counted, self.duty.value
        if speed is None and self.stalled and self.check.bridges_gap(elapsed_ms):
            return
        if speed is None or powered is False or not duty or self.test_duty is not None:
            self.check.suspend()
        elif powered:
            self.check.update(speed, duty, self.stalled, elapsed_ms)
        else:
            self.check.update_unpowered(
                speed, self._unsure_ms == _AT_REST_AFTER_MS and not self.turning, elapsed_ms
            )

    def _sum_up(self) -> None:
        self.failed = self.stalled or self.check.finding in (SLOW, SEIZED)
        speed = self.speed.value
        state = "unknown" if speed is None else "ok" if speed else "stopped"
        state = "stalled" if self.failed else state
        if state != self.state:
            self.state = state
            self._note_change()
        self.is_settled = (
            self._turning_ms == _RECOVERED_AFTER_MS
            and not (self.stalled or self._kick_ms or self._retry_ms or self._raised_duty)
            and not self._unsure_ms
            and self.check.is_calm()
        )

    def _judge_stall(self, elapsed_ms: int, powered: bool | None) -> None:
        unsure = powered is None and self.has_tach
        if unsure:
            self._unsure_ms = min(self._unsure_ms + elapsed_ms, _AT_REST_AFTER_MS)
        elif self._unsure_ms:  # once the 12 V is back, its measured speed goes on falling a little
            self._unsure_ms = max(0, min(self._unsure_ms, _TACH_LAG_MS) - elapsed_ms)
        self._retry_ms = self._retry_ms and max(0, self._retry_ms - elapsed_ms)
        if (
            powered is False
            or self._unsure_ms == _AT_REST_AFTER_MS
            or self.duty.value == 0
            or self.test_duty is not None
        ):
            self.stalled, self._still_ms = False, 0
            if not self.is_driven():
                self._kick_ms, self._turning_ms = self._spin_up_ms, 0
        elif self.turning:
            self._judge_turning(elapsed_ms)
        elif self._turning_ms and not self.stalled and self._may_have_been_stopped():
            self._kick_ms, self._turning_ms = self._spin_up_ms, 0
        elif unsure or (self.has_tach and self._counted is None):
            pass
        elif self._kick_ms:
            self._kick_ms = max(0, self._kick_ms - elapsed_ms)
            # It is stalled at once, before a lower duty can start a reversed fan.
            if self.has_tach and not self._kick_ms:
                self._judge_still(_STALLED_AFTER_MS)
        elif self.has_tach:
            self._judge_still(elapsed_ms)

    def _may_have_been_stopped(self) -> bool:
        """True if a loss of 12 V, or a test, may have stopped it. It then gets time to start.

        Noise can pass for a recovery, so a test is no excuse for one that has just stalled.
        """
        if self._unsure_ms:
            return True
        test = self._test_of_its_wire()
        return test is not None and test.may_have_slowed() and not self._retry_ms

    def _test_of_its_wire(self) -> "DriveTest | None":
        return self.check.test

    def _judge_turning(self, elapsed_ms: int) -> None:
        self._still_ms = 0
        if self._turning_ms < _RECOVERED_AFTER_MS:
            self._turning_ms = min(self._turning_ms + elapsed_ms, _RECOVERED_AFTER_MS)
        if self._kick_ms:  # one that was coasting when its power came back may yet need the kick
            started = self._turning_ms >= _STARTED_AFTER_MS and self.is_driven()
            self._kick_ms = 0 if started else max(0, self._kick_ms - elapsed_ms)
        if self.stalled and self._turning_ms == _RECOVERED_AFTER_MS:
            self.stalled = False
            if self._retry_ms:
                self._raise_minimum(self._stalled_at + _MARGIN)
            self._retry_ms = _RETRY_MS

    def _judge_still(self, elapsed_ms: int) -> None:
        self._turning_ms = 0
        self._still_ms = min(self._still_ms + elapsed_ms, _CONFIRMED_AFTER_MS)
        limit_ms = _PUMP_STALLED_AFTER_MS if self.is_pump else _STALLED_AFTER_MS
        if not self.stalled and self._still_ms >= limit_ms:
            self.stalled, self._stalled_at = True, self.duty.value or 0
        if self._still_ms == _CONFIRMED_AFTER_MS:
            self._retry_ms = 0  # full duty does not move it, so a higher minimum is no cure

    def drive(self, elapsed_ms: int, board_is_off: bool) -> None:
        if self.override_ms:
            self._age_override(elapsed_ms)
        if self.test_duty is not None:
            duty = self.test_duty
        elif self.check.wants_air or not self.zones:
            duty = FULL_DUTY
        else:
            duty = self._zones_duty()
            if self._kick_ms and duty and not board_is_off:
                duty = max(duty, self._kick_duty())
        self.duty.value = duty
        if self.check.test or self.check.reversed:
            duty = self._pin_duty(duty)
        self._pwm.set_duty(duty)  # every tick, in case something else changed the output

    def _age_override(self, elapsed_ms: int) -> None:
        self.override_ms -= elapsed_ms
        if self.override_ms <= 0:
            self.hold(None, 0)
            self._note_change()

    def _zones_duty(self) -> int:
        duty = self.min_duty
        for zone in self.zones:
            if zone.failsafe:
                return FULL_DUTY
            wanted = self.override
            if wanted is None:
                wanted = zone.duty
                if wanted > zone.limit and not self.is_pump:
                    wanted = zone.limit
            if wanted > duty:
                duty = wanted
            if zone.min_duty > duty:
                duty = zone.min_duty
        return duty

    def _kick_duty(self) -> int:
        return min(self.learned.get("start", FULL_DUTY) + 2 * _MARGIN, FULL_DUTY)

    def _pin_duty(self, duty: int) -> int:
        """The duty for the pin of a fan that is reversed or under test."""
        check = self.check
        if any(zone.too_hot for zone in self.zones):
            check.beware_of_heat(self._counted or 0)
        opposite = check.tries_opposite()
        return FULL_DUTY - duty if self.test_duty is None and check.reversed != opposite else duty

    def report(self, faults: "FaultTable") -> None:
        name, check = self.name, self.check
        if self.stalled:
            faults.observe(name, kinds.FAN_STALL, (reasons.STALLED_AT, self._stalled_at))
        if check.finding == SEIZED:
            faults.observe(name, kinds.FAN_STALL, (reasons.BEHIND_A_NOISY_TACH,))
        if check.finding == SLOW:
            faults.observe(name, kinds.FAN_SLOW)
        if check.finding in (NOISY, SEIZED):
            faults.observe(name, kinds.TACH_NOISE, (reasons.ODD_SPEED, check.odd_speed))
        elif check.erratic:
            faults.observe(name, kinds.TACH_NOISE, (reasons.ODD_AGAIN_AND_AGAIN,))
        if check.reversed:
            faults.observe(name, kinds.FAN_REVERSED)
        if self._raised_duty:
            faults.observe(name, kinds.FAN_WEAK, (reasons.RAISED_MINIMUM, self.min_duty))
