"""Power-on sequencing. The expander holds the state, so a new boot adopts what it finds there.

cold, policy off ................................. off (nothing is written)
cold, policy on ---> starting ---> on <---> fault (a power-good line is low)
                        `--------> fault (a step timed out; all is off again)
expander silent, or set up for other pins ........ unknown (nothing is written)
"""

from sxmfw.drivers.base import ChipError
from sxmfw.faults import CRITICAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.drivers.tca9535 import Tca9535
    from sxmfw.faults import FaultLog

_CONFIRM_TICKS = 3


class Step:
    def __init__(self, name: str, enable: int, good: int, timeout_ms: int, delay_ms: int) -> None:
        self.name = name
        self.enable = enable
        self.good = good
        self.timeout_ms = timeout_ms
        self.delay_ms = delay_ms


class Power:
    """A board whose power the firmware does not switch."""

    def __init__(self, state: str) -> None:
        self.state = state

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

    def step(self, elapsed_ms: int, faults: "FaultLog") -> None:
        try:
            self.state = self._advance(elapsed_ms, faults)
        except (OSError, ChipError) as error:
            self.state = "unknown"
            detail = str(error) if isinstance(error, ChipError) else "no answer"
            faults.observe("board", "power-control-lost", CRITICAL, detail, _CONFIRM_TICKS)
        if self._failed:
            faults.observe("board", "power-step-failed", CRITICAL, self._failed.name)

    def _advance(self, elapsed_ms: int, faults: "FaultLog") -> str:
        expander = self._expander
        driven = expander.driven_pins()
        if not driven:
            # Left cold under policy off, a later board file with policy on can still start it.
            if not self._may_start or self._failed:
                return "fault" if self._failed else "off"
            self._pending = list(self._steps)
            expander.drive_low(self._outputs)
        elif driven != self._outputs:
            raise ChipError("its outputs are not the board file's")
        enabled = expander.output_levels()
        if self._failed:
            return self._stop(enabled)
        if not self._pending:
            is_on = [bool(enabled & step.enable) for step in self._steps]
            if all(is_on):
                return self._check_power_good(faults)
            if not any(is_on):
                return "off"
            if not self._may_start:
                return "starting"
            self._pending = list(self._steps)  # a reset came in the middle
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
        return "fault"

    def _check_power_good(self, faults: "FaultLog") -> str:
        levels = self._expander.input_levels()
        for step in self._steps:
            if levels & step.good != step.good:
                faults.observe("board", "power-lost", CRITICAL, step.name)
                return "fault"
        return "on"
