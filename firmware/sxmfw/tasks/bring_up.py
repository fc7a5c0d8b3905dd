"""Switches a board on one step at a time, as the host orders. However it ends, the power goes off.

The host judges each step before it orders the next. If it falls silent, or anything else switches
the board, the job stops. While it runs, the expander is never told that a step was asked for,
whoever asks, so a reset of the MCU turns the steps off too.
"""

from sxmfw.common.errors import RefusalError
from sxmfw.power.system import CYCLE_OFF_MS
from sxmfw.tasks import selftest
from sxmfw.tasks.job import Job
from sxmproto import messages
from sxmproto.catalogue.reasons import power as reasons
from sxmproto.catalogue.reasons import system as system_reasons
from sxmproto.messages import whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.controller import Controller
    from sxmfw.tasks.job import Steps

_ACTIONS = ("test", "probe", "step", "alone", "off", "end")
_LAST_ORDER = 100
_OVERT_RISES_MS = 300  # after 500 ms, a line that is still low cuts its GPU
_GIVE_UP_MS = 30_000


class BringUp(Job):
    def __init__(self, controller: "Controller", request: "dict[str, Any]") -> None:
        # The fans are slowed only before any GPU runs, so they need no temperature.
        super().__init__(messages.BRING_UP, controller, True, lambda job: self._run())
        self._power: Any = self.board.power
        if self._power.control_state() is None or self._power.relay_open is not None:
            raise RefusalError(reasons.NO_SEQUENCE)
        if self.board.switch and self.board.switch.is_writing():
            raise RefusalError(system_reasons.EEPROM_BEING_WRITTEN)
        if (self._steps_on() or self._power.is_switching()) and request.get("cut") is not True:
            raise RefusalError(reasons.BRING_UP_NEEDS_CONSENT)
        self._pins = selftest.overt_pins(self.board)
        self._order: tuple[str, str | None] = ("off", None)
        self._ordered = 1
        self._fans_tried = False
        self._finished = self._heard_at_ms = 0
        self._expected: list[str] | None = None  # the steps that are on; None while it switches
        self._ending: tuple[str, tuple[Any, ...]] | None = None
        self._power.turn_off(request.get("force") is True)

    def summary(self) -> object:
        result = self.result if self.state == "running" else None
        return self.name, self.state, self._finished, self.reason or None, result

    def renew(self, request: "dict[str, Any]") -> None:
        number = whole_number(request["number"], 1, _LAST_ORDER)
        if request["action"] not in _ACTIONS or not isinstance(request["on"] or "", str):
            raise ValueError(request)
        if number == self._finished + 1 and self._finished == self._ordered:
            self._ordered, self._order = number, (request["action"], request["on"] or None)
        elif number != self._ordered:
            raise ValueError(number)
        self._heard_at_ms = self._clock_ms

    def end(self, state: str, reason: "tuple[Any, ...]" = ()) -> None:
        """The job goes on running until the power is off."""
        if self._ending is None:
            self._ending, self._steps = (state, reason), self._turn_off()
            for fan in self.board.cooling.fans:
                fan.test_duty = None
        elif state != "cancelled":
            outcome = self._ending if state == "done" else (state, reason)
            super().end(*outcome)
            self._power.inputs.in_bring_up = False

    def _run(self) -> "Steps":
        self._power.inputs.in_bring_up = True
        for fan in self.board.cooling.fans:
            fan.forget_reversal()  # it may have been rewired, and is about to be tried
        for _ in self._obey():
            if self._clock_ms - self._heard_at_ms > messages.BRING_UP_LEASE_MS:
                raise RefusalError(reasons.BRING_UP_LAPSED)
            self._refuse_if_switched(went_off=False)
            yield

    def _obey(self) -> "Steps":
        while self._order[0] != "end":
            action, target = self._order
            if action == "off":
                yield from self._turn_off()
                yield from self.pause(CYCLE_OFF_MS)
            elif action == "step":
                yield from self._turn_on(target, None)
            elif action == "alone":
                yield from self._run_alone(target)
            else:
                self.result = {}
                yield from selftest.probe(self)
                if action == "test":
                    yield from selftest.try_fans(self)
                    self._fans_tried = "speeds" in self.result
            self._finished = self._ordered
            while self._finished == self._ordered:
                yield

    def _steps_on(self) -> list[str]:
        return [name for name, is_on in self._power.control_state()[3] if is_on]

    def _refuse_if_switched(self, went_off: bool) -> None:
        """A step that has gone off may be a cut, which the host must first have time to name."""
        if self._expected is not None:
            for name, is_on in self._power.control_state()[3]:
                if is_on != (name in self._expected) and (is_on or went_off):
                    raise RefusalError(reasons.SWITCHED_MEANWHILE, name)

    def _turn_on(self, until: str | None, only: str | None) -> "Steps":
        self._refuse_if_switched(went_off=True)
        names = [name for name, _ in self._power.control_state()[3]]
        if until != names[0] and (not self._fans_tried or self.board.cooling.fan_failed):
            raise RefusalError(reasons.FANS_UNPROVEN)
        self.result["good_before"] = self._power.inputs.good
        self._power.turn_on(until, only)
        self._expected = names[: names.index(until) + 1] if until else names
        yield
        while self._power.is_switching():
            yield

    def _run_alone(self, gpu: str | None) -> "Steps":
        """Reads every THERM_OVERT# while only that GPU runs, and turns off before a rule can."""
        yield from self._turn_on(None, gpu)
        yield from self.pause(_OVERT_RISES_MS)
        runs = gpu in [part.name for part in self.board.parts if part.runs]
        self.result["overt"] = selftest.overt_levels(self.board, self._pins) if runs else {}
        yield from self._turn_off()
        yield from self.pause(CYCLE_OFF_MS)

    def _turn_off(self) -> "Steps":
        """Asks again in every tick, since a write may fail, or someone may ask for power."""
        self._expected, since_ms = None, self._clock_ms
        while self._clock_ms - since_ms < _GIVE_UP_MS:
            try:
                self._power.turn_off(True)
                if self._is_off():
                    self._expected = []
                    return
            except RefusalError:
                pass
            yield
        raise RefusalError(reasons.POWER_STAYS_ON)

    def _is_off(self) -> bool:
        if self._power.state == "unknown":  # the expander is silent, so only the latch can tell
            latch = self._power.interlock.latch
            return bool(latch and latch.is_set())
        return not self._steps_on()
