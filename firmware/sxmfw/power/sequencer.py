"""Switches the steps of the power sequence: on in their order, and off in reverse.

The expander holds the enables, and a mark on each step that is meant to be off, so a new boot
adopts both what is on and what was asked for. Sets of steps are masks of their enable pins.
It also holds the host's state that was last followed, in the output bits of two input pins.
"""

from sxmfw.common.errors import ChipError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.power.tca9535 import Tca9535

_EVERY_PIN = 0xFFFF


class Step:
    def __init__(
        self,
        name: str,
        part: str | None,
        enable: int,
        good: int,
        timeout_ms: int,
        delay_ms: int,
        rails_good: bool,
    ) -> None:
        self.name = name
        self.part = part
        self.enable = enable
        self.good = good
        self.timeout_ms = timeout_ms
        self.delay_ms = delay_ms
        self.rails_good = rails_good


class Sequencer:
    """Methods that use the expander raise OSError or ChipError if it fails."""

    def __init__(self, expander: "Tca9535", enables: list[int], steps: list[Step]) -> None:
        """`enables` has every step's pin in order, also of the parts that are not fitted."""
        self.steps = steps
        self.with_good = [step for step in steps if step.good]
        self.fitted = sum(step.enable for step in steps)
        self.cold = False  # not set up for these steps
        self.untouched = False  # nor for any others, since its own power-up
        # As last seen. Until the expander has been read, everything may be on.
        self.on = self.settled = self.fitted
        self._levels = _EVERY_PIN
        self._expander = expander
        self._enables = enables
        self._outputs = sum(enables)
        self._waited_ms = self._good_ms = 0
        spare = [1 << pin for pin in range(16) if not self._outputs >> pin & 1] + [0, 0]
        self._host_bits = {None: 0, True: spare[0], False: spare[1]}
        self._noted = 0

    def read(self) -> None:
        driven = self._expander.driven_pins()
        levels = self._expander.output_levels() if driven else 0
        on = levels & driven
        # Set up for other pins, it is as good as cold if all are low. A dead bus reads so too.
        if driven != self._outputs and (on or driven == _EVERY_PIN):
            raise ChipError("its outputs are not the board file's")
        self._levels = self._expander.input_levels()
        self.cold, self.untouched, self.on = driven != self._outputs, not driven, on
        self.settled &= on
        self._noted = 0 if self.cold else levels & ~driven

    def followed_host(self) -> bool | None:
        """True if the host was up when the board last followed it, and None if that is unknown."""
        for up in (True, False):
            if self._noted and self._noted == self._host_bits[up]:
                return up
        return None

    def note_host(self, up: bool | None) -> None:
        if not self.cold and self._noted != self._host_bits[up]:
            self._expander.set_outputs(self.on | self._host_bits[up])
            self._noted = self._host_bits[up]

    def is_good(self, step: Step) -> bool:
        return self._levels & step.good == step.good

    def asked_for(self) -> int:
        asked = self.fitted & ~self._expander.marked()
        return asked | self.on & self.fitted if asked & self.steps[0].enable else 0

    def ask_for(self, steps: int) -> None:
        if self.cold:
            self.take_over()
        self._expander.mark(self._outputs & ~steps)

    def take_over(self) -> None:
        """Everything off, at once."""
        self._expander.drive_low(self._outputs, self._noted)
        self.cold = self.untouched = False
        self.on = self.settled = 0

    def release(self) -> None:
        self._expander.release()
        self.cold = self.untouched = True

    def restart_wait(self) -> None:
        self._waited_ms = 0

    def resume(self, wanted: int) -> bool:
        """Whether what is on is the beginning of `wanted`, as after a reset in mid-start."""
        missing = [step for step in self.steps if wanted & ~self.on & step.enable]
        if not missing:
            return True
        index = self.steps.index(missing[0])
        if any(self.on & step.enable for step in self.steps[index:]):
            return False
        if index:  # it may not have had its time yet
            self.settled &= ~self.steps[index - 1].enable
        return True

    def lower(self, steps: int, at_once: bool) -> None:
        on = self.on
        stages: list[int] = []
        for enable in reversed(self._enables):
            if on & steps & enable and (at_once or not stages):
                on &= ~enable
                stages.append(on)
        if stages:
            self._switch(*stages)

    def advance(self, wanted: int, elapsed_ms: int, rails_good: bool) -> Step | None:
        """Works on the first wanted step that is not done. Returns it if it has timed out."""
        for step in self.steps:
            if not wanted & ~self.settled & step.enable:
                continue
            if not self.on & step.enable:
                self._switch(self.on | step.enable)
            elif not self.is_good(step) or (step.rails_good and not rails_good):
                self._waited_ms = min(self._waited_ms + elapsed_ms, step.timeout_ms)
                self._good_ms = 0
                if self._waited_ms == step.timeout_ms:
                    return step
            elif self._good_ms < step.delay_ms:
                self._good_ms += elapsed_ms
            else:
                self.settled |= step.enable
                self._waited_ms = self._good_ms = elapsed_ms = 0
                continue
            break
        return None

    def _switch(self, *stages: int) -> None:
        self._expander.set_outputs(*[on | self._noted for on in stages])
        self.on = stages[-1]
        self.settled &= self.on
        self._waited_ms = self._good_ms = 0
