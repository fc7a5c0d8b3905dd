"""Power-on sequencing. The expander holds the state, so a new boot adopts what it finds there.

cold, policy off ................................. off (nothing is written)
cold, policy on ---> starting ---> on <---> fault (a power-good line is low)
                        `--------> fault (a step timed out; cold again, until the next boot)
half on, policy off .............................. fault (nothing is written)
expander silent, or set up for other pins ........ unknown (nothing is written)
"""

from sxmfw.drivers.base import ChipError, describe
from sxmfw.faults import CRITICAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.drivers.tca9535 import Tca9535
    from sxmfw.faults import FaultLog

_CONFIRM_TICKS = 3


class Step:
    def __init__(
        self, name: str, part: str | None, enable: int, good: int, timeout_ms: int, delay_ms: int
    ) -> None:
        self.name = name
        self.part = part
        self.enable = enable
        self.good = good
        self.timeout_ms = timeout_ms
        self.delay_ms = delay_ms


class Power:
    """A board whose power the firmware does not switch."""

    def __init__(self, state: str) -> None:
        self.state = state
        self.stray = False  # a part that is not fitted is switched on

    def supplies(self, part: str | None) -> bool:
        """Whether the part's rail, or with None the supply, should be up and settled."""
        return True

    def step(self, elapsed_ms: int, faults: "FaultLog") -> None:
        pass


class Sequencer(Power):
    def __init__(self, expander: "Tca9535", outputs: int, steps: list[Step], start: bool) -> None:
        super().__init__("unknown")
        self._expander = expander
        self._outputs = outputs
        self._steps = steps
        self._may_start = start
        self._pending: list[Step] = []
        self._waited_ms = 0
        self._good_ms = 0
        self._failed: Step | None = None
        # As last seen: while the expander cannot be read, the rails are still judged.
        self._supplying = True
        self._enabled = outputs
        self._driving = False

    def supplies(self, part: str | None) -> bool:
        return self._supplying and all(
            self._enabled & step.enable for step in self._steps if part and step.part == part
        )

    def step(self, elapsed_ms: int, faults: "FaultLog") -> None:
        try:
            self.state = self._advance(elapsed_ms, faults)
        except (OSError, ChipError) as error:
            self.state = "unknown"
            detail = describe(error)
            faults.observe("board", "power-control-lost", CRITICAL, detail, _CONFIRM_TICKS)
        if self._failed:
            faults.observe("board", "power-step-failed", CRITICAL, self._failed.name)

    def _advance(self, elapsed_ms: int, faults: "FaultLog") -> str:
        expander = self._expander
        driven = expander.driven_pins()
        if driven and driven != self._outputs:
            raise ChipError("its outputs are not the board file's")
        if self._driving and not driven and not self._failed:
            faults.observe("board", "power-lost", CRITICAL, "the expander lost its state")
        self._driving = bool(driven)
        if not driven:
            self._supplying = self.stray = False
            # Left cold under policy off, a later board file with policy on can still start it.
            if not self._may_start or self._failed:
                return "fault" if self._failed else "off"
            self._pending = list(self._steps)
            expander.drive_low(self._outputs)
        enabled = self._enabled = expander.output_levels()
        if self._failed:
            return self._stop(enabled)
        if not self._pending:
            still_off = [step for step in self._steps if not enabled & step.enable]
            if not (self._may_start and 0 < len(still_off) < len(self._steps)):
                return self._watch(enabled, still_off, faults)
            self._pending = list(self._steps)  # a reset came in the middle
        self._supplying = False
        return self._continue_start(enabled, elapsed_ms)

    def _continue_start(self, enabled: int, elapsed_ms: int) -> str:
        step = self._pending[0]
        if not enabled & step.enable:
            self._expander.set_outputs(enabled | step.enable)
            self._waited_ms = self._good_ms = 0
        elif self._expander.input_levels() & step.good != step.good:
            self._waited_ms += elapsed_ms
            self._good_ms = 0
            if self._waited_ms >= step.timeout_ms:
                self._failed = step
                return self._stop(enabled)
        elif self._good_ms >= step.delay_ms:
            self._pending.pop(0)
            self._waited_ms = self._good_ms = 0
            if self._pending:
                return self._continue_start(enabled, 0)
        else:
            self._good_ms += elapsed_ms
        return "starting"

    def _stop(self, enabled: int) -> str:
        for step in reversed(self._steps):
            if enabled & step.enable:
                enabled &= ~step.enable
                self._expander.set_outputs(enabled)
        self._expander.release()
        return "fault"

    def _watch(self, enabled: int, still_off: list[Step], faults: "FaultLog") -> str:
        levels = self._expander.input_levels()
        on = [step for step in self._steps if step not in still_off]
        not_good = [step for step in on if levels & step.good != step.good]
        self._supplying = self._steps[0] in on and self._steps[0] not in not_good
        self.stray = bool(enabled & self._outputs & ~sum(step.enable for step in on))
        if not on:
            return "off"
        if not_good:
            faults.observe("board", "power-lost", CRITICAL, not_good[0].name + " is not good")
        if still_off:
            faults.observe("board", "power-mismatch", CRITICAL, still_off[0].name + " is off")
        if self.stray:
            faults.observe("board", "power-mismatch", CRITICAL, "a part that is not fitted is on")
        return "fault" if not_good or still_off or self.stray else "on"
