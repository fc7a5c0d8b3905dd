"""Several fans on one PWM wire. It carries the highest duty that any of them asks for.

Each fan judges its own tach. The sense is the wire's, so a fan's drive test may take the wire to
the opposite level only if no other fan is giving air. Otherwise the test slows the wire only as
far as the other fans allow, or to a low duty if the tested fan gives no air itself.

A fan is *at odds* if its sense is the opposite of the wire's. Full duty would stop it, so the wire
passes half duty only by as much as that fan can spare.
"""

from sxmfw.cooling.drive_test import FOLLOWS
from sxmfw.cooling.fans import Fan
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import cooling as reasons
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.cooling.drive_test import DriveTest
    from sxmfw.cooling.wires import Output
    from sxmfw.faults.table import FaultTable

_CLEARLY_SLOWER = 60_000  # a fan that does not slow down at this duty ignores it
_CLEAR_CHANGE = 200_000  # of a speed, in thousandths of an rpm
_LOW_DUTY = 30_000  # a sound fan keeps turning, and a reversed one clearly speeds up
_HALF_DUTY = FULL_DUTY // 2  # the same in either sense


class SharedWire:
    def __init__(self, output: "Output") -> None:
        self.fans: list[WiredFan] = []
        self.reversed = False
        self._output = output
        self._test: DriveTest | None = None  # the last one that came to its opposite level
        self._test_ceiling = FULL_DUTY  # on that level; 0 if the test has the wire to itself

    def tester(self) -> "WiredFan | None":
        for fan in self.fans:
            if fan.check.test:
                return fan
        return None

    def test_in_control(self) -> "DriveTest | None":
        """The running test, if it may take the wire to the opposite level for every fan."""
        tester = self.tester()
        is_running = tester is not None and tester.check.test is self._test
        return self._test if is_running and not self._test_ceiling else None

    def has_both_senses(self) -> bool:
        return any(fan.check.reversed for fan in self.fans)

    def drive(self) -> None:
        """Call once each fan has put the duty that it asks for in its `duty`."""
        tester = self.tester()
        if tester and tester.check.test and tester.check.test.wants_opposite():
            duty = self._opposite_level(tester, tester.check.test)
        else:
            duty = self._share(self._duty_for_all_but(None), None)
        if tester and tester.check.test is self._test:
            self._compare_with(tester)
        if self.reversed and self._all_have_failed():  # so the finding may have been wrong
            self.reverse()
        is_in_a_job = self.fans[0].test_duty is not None  # which shows the board file's sense
        self._output.set_duty(FULL_DUTY - duty if self.reversed and not is_in_a_job else duty)

    def drive_full(self) -> None:
        self._output.set_duty(FULL_DUTY)

    def _duty_for_all_but(self, left_out: "WiredFan | None") -> int:
        needed, bearable = 0, FULL_DUTY
        for fan in self.fans:
            asked = 0 if fan is left_out else fan.duty.value or 0
            if fan.is_at_odds():
                bearable = min(bearable, FULL_DUTY - asked)
            else:
                needed = max(needed, asked)
        return min(needed, max(bearable, _HALF_DUTY))

    def _share(self, duty: int, left_out: "WiredFan | None") -> int:
        """Tells each fan what the wire's duty amounts to for it, and returns that duty."""
        for fan in self.fans:
            if fan is not left_out:
                fan.duty.value = FULL_DUTY - duty if fan.is_at_odds() else duty
        return duty

    def _opposite_level(self, tester: "WiredFan", test: "DriveTest") -> int:
        if test is not self._test:
            self._compare_anew()
            self._test, self._test_ceiling = test, self._ceiling_for(tester)
        if not self._test_ceiling:
            self._share(self._duty_for_all_but(None), None)
            return 0
        duty = FULL_DUTY if tester.is_at_odds() else self._duty_for_all_but(tester)
        duty = min(duty, self._test_ceiling)
        test.is_hampered = test.is_hampered or duty > _CLEARLY_SLOWER or self.has_both_senses()
        return self._share(duty, tester)

    def _ceiling_for(self, tester: "WiredFan") -> int:
        """A failed fan puts every zone at full duty, which would hide that it is only reversed."""
        if tester.is_at_odds():
            return FULL_DUTY
        if not self._another_gives_air(tester):
            return 0
        if tester.gives_air():
            return FULL_DUTY
        min_duty = max(fan.min_duty for fan in self.fans if fan is not tester)
        return min(max(_LOW_DUTY, min_duty), _HALF_DUTY)

    def _compare_anew(self) -> None:
        """A fan that kept step with a sound one in the last test need not slow the wire again."""
        was_sound = self._test is not None and self._test.result == FOLLOWS
        for fan in self.fans:
            fan.has_followed = fan.has_followed or (was_sound and fan.likeness > _CLEAR_CHANGE)
            fan.likeness = 0
            fan.speed_change()

    def _compare_with(self, tester: "WiredFan") -> None:
        """Every fan gets the test's steps, so the test shows the sense of each."""
        own = tester.speed_change()
        for fan in self.fans:
            change = own if fan is tester else fan.speed_change()
            fan.likeness += change * ((own > 0) - (own < 0))

    def _another_gives_air(self, tester: "WiredFan") -> bool:
        """A fan with no tach counts as doing what the tested one does."""
        for fan in self.fans:
            if fan is not tester and (fan.gives_air() if fan.has_tach else tester.turning):
                return True
        return False

    def _all_have_failed(self) -> bool:
        for fan in self.fans:
            if fan.has_tach and not fan.failure_confirmed():
                return False
        return True

    def reverse(self) -> None:
        self.reversed = not self.reversed
        for fan in self.fans:
            fan.check.range.reverse()
            fan.is_settled = fan.check.reversed = False

    def note_reversed(self) -> None:
        """Call when a fan's test has found that it speeds up as the wire's duty falls."""
        for fan in self.fans:
            if abs(fan.likeness) > _CLEAR_CHANGE:
                is_reversed = fan.likeness > 0
            else:  # it is dead, or has no tach
                is_reversed = fan.check.reversed or not self._test_ceiling
            if is_reversed != fan.check.reversed:
                fan.check.reverse()
        if all(fan.check.reversed for fan in self.fans):
            self.reverse()
        elif self.reversed:  # the board file was right for those fans, so the others are at odds
            self.reversed = False
            for fan in self.fans:
                fan.check.reversed = not fan.check.reversed


class WiredFan(Fan):
    """Its `check.reversed` is set only while another fan on its wire has the other sense."""

    wire: SharedWire
    likeness = 0  # how far its speed moved with that of the last fan tested, less how far against
    has_followed = False  # a test of its wire has shown that it is sound
    _compared_speed = 0

    def speed_change(self) -> int:
        """Since the last call."""
        before, self._compared_speed = self._compared_speed, self._counted or 0
        return self._compared_speed - before

    def is_at_odds(self) -> bool:
        return self.check.reversed and self.test_duty is None

    def gives_air(self) -> bool:
        speed, limits = self.speed.value, self.check.range
        is_slow = speed is not None and (
            speed < limits.lowest or (limits.may_be_reversed(speed) and not self.has_followed)
        )
        return self.turning and not (self.failed or is_slow)

    def on_its_wire(self) -> "list[Fan]":
        return list(self.wire.fans)

    def _test_of_its_wire(self) -> "DriveTest | None":
        return self.check.test or self.wire.test_in_control()

    def hold(self, duty: int | None, duration_ms: int) -> None:
        for fan in self.wire.fans:
            Fan.hold(fan, duty, duration_ms)

    def forget_reversal(self) -> None:
        Fan.forget_reversal(self)
        if self.wire.reversed:
            self.wire.reverse()

    def judge(self, elapsed_ms: int, powered: bool | None) -> None:
        check, wire = self.check, self.wire
        check.may_test = check.may_test and wire.tester() is None
        was_reversed = check.reversed
        Fan.judge(self, elapsed_ms, powered)
        if check.reversed and not was_reversed:
            wire.note_reversed()
        if wire.reversed:
            self.is_settled = False

    def drive(self, elapsed_ms: int, board_is_off: bool) -> None:
        Fan.drive(self, elapsed_ms, board_is_off)
        if self is self.wire.fans[-1]:
            self.wire.drive()

    def _pin_duty(self, duty: int) -> int:
        """The wire sets the pin. A wrong finding takes air from every GPU on it."""
        is_free = self.wire.tester() in (None, self)
        if is_free and any(zone.too_hot for fan in self.wire.fans for zone in fan.zones):
            self.check.beware_of_heat(self._counted or 0)
        return duty

    def drive_full(self) -> None:
        self.wire.drive_full()

    def report(self, faults: "FaultTable") -> None:
        Fan.report(self, faults)
        if self.check.reversed:
            faults.observe(self.name, kinds.FAN_REVERSED, (reasons.UNLIKE_ITS_WIRE,))
        elif self.wire.reversed:
            faults.observe(self.name, kinds.FAN_REVERSED)
