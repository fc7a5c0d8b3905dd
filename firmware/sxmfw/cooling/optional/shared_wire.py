"""Several fans on one PWM wire. It carries the highest duty that any of them asks for.

Each fan judges its own tach. The sense is the wire's, so a fan's drive test may take the wire to
the opposite level only if no other fan is giving air. Otherwise the test slows the wire only as
far as the other fans allow.
"""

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


class SharedWire:
    def __init__(self, output: "Output") -> None:
        self.fans: list[WiredFan] = []
        self.reversed = False
        self._output = output
        self._test: DriveTest | None = None  # the last one that came to its opposite level
        self._test_has_the_wire = False

    def tester(self) -> "WiredFan | None":
        for fan in self.fans:
            if fan.check.test:
                return fan
        return None

    def test_in_control(self) -> "DriveTest | None":
        """The running test, if it may take the wire to the opposite level for every fan."""
        tester = self.tester()
        is_running = tester is not None and tester.check.test is self._test
        return self._test if is_running and self._test_has_the_wire else None

    def drive(self) -> None:
        """Call once each fan has put the duty that it asks for in its `duty`."""
        tester = self.tester()
        if tester and tester.check.test and tester.check.test.wants_opposite():
            duty = self._opposite_level(tester, tester.check.test)
        else:
            duty = self._share_duty(None)
        if self.reversed and self._all_have_failed():  # so the finding may have been wrong
            self.reverse()
        is_in_a_job = self.fans[0].test_duty is not None  # which shows the board file's sense
        self._output.set_duty(FULL_DUTY - duty if self.reversed and not is_in_a_job else duty)

    def drive_full(self) -> None:
        self._output.set_duty(FULL_DUTY)

    def _share_duty(self, left_out: "WiredFan | None") -> int:
        duty = 0
        for fan in self.fans:
            if fan is not left_out and (fan.duty.value or 0) > duty:
                duty = fan.duty.value or 0
        for fan in self.fans:
            if fan is not left_out:
                fan.duty.value = duty
        return duty

    def _opposite_level(self, tester: "WiredFan", test: "DriveTest") -> int:
        if test is not self._test:
            self._test, self._test_has_the_wire = test, not self._another_gives_air(tester)
        if self._test_has_the_wire:
            self._share_duty(None)
            return 0
        duty = self._share_duty(tester)
        test.is_hampered = test.is_hampered or duty > _CLEARLY_SLOWER
        return duty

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
            fan.is_settled = fan.is_at_odds = False

    def note_reversed(self, fan: "WiredFan") -> None:
        """Call when the fan's test has found that it speeds up as the duty falls."""
        if self._test_has_the_wire:
            self.reverse()
        else:
            fan.is_at_odds = True


class WiredFan(Fan):
    wire: SharedWire
    is_at_odds = False  # it is reversed, and another fan on its wire is not

    def gives_air(self) -> bool:
        speed, limits = self.speed.value, self.check.range
        is_slow = speed is not None and (speed < limits.lowest or limits.may_be_reversed(speed))
        return self.turning and not (self.failed or is_slow)

    def on_its_wire(self) -> "list[Fan]":
        return list(self.wire.fans)

    def _test_of_its_wire(self) -> "DriveTest | None":
        return self.check.test or self.wire.test_in_control()

    def hold(self, duty: int | None, duration_ms: int) -> None:
        for fan in self.wire.fans:
            Fan.hold(fan, duty, duration_ms)

    def forget_reversal(self) -> None:
        self.is_at_odds = False
        if self.wire.reversed:
            self.wire.reverse()

    def judge(self, elapsed_ms: int, powered: bool | None) -> None:
        check, wire = self.check, self.wire
        check.may_test = check.may_test and wire.tester() is None
        Fan.judge(self, elapsed_ms, powered)
        if check.reversed:
            check.reversed = False
            wire.note_reversed(self)
        if wire.reversed or self.is_at_odds:
            self.is_settled = False

    def drive(self, elapsed_ms: int, board_is_off: bool) -> None:
        Fan.drive(self, elapsed_ms, board_is_off)
        if self is self.wire.fans[-1]:
            self.wire.drive()

    def drive_full(self) -> None:
        self.wire.drive_full()

    def report(self, faults: "FaultTable") -> None:
        Fan.report(self, faults)
        if self.is_at_odds:
            faults.observe(self.name, kinds.FAN_REVERSED, (reasons.UNLIKE_ITS_WIRE,))
        elif self.wire.reversed:
            faults.observe(self.name, kinds.FAN_REVERSED)
