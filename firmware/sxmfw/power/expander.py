"""The outputs of a board whose enables are the pins of an I/O expander.

The expander outlasts an MCU reset, so it also stores what the next boot must know. Other releases
adopt running GPUs from these registers, after an update or a rollback, so their meaning is fixed:

    direction   an output for every step of the board file, fitted or not
    output      high for a step that is on. The bit of the first pin that is no output says that
                follow-host last saw the host up, and that of the second that it saw it off
    polarity    set for each step that was not asked for
"""

from sxmfw.common.errors import ChipError
from sxmfw.power.state_machine import FAILED, OTHER_PINS, READY, UNTOUCHED
from sxmfw.power.tca9535 import DIRECTION, EVERY_PIN, INPUT, OUTPUT, POLARITY
from sxmproto.catalogue.reasons import power as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.power.state_machine import Inputs, Machine, State
    from sxmfw.power.tca9535 import Tca9535
    from sxmproto.plan.power import Pins

_FULL_READ_TICKS = 10


class ExpanderOutputs:
    """See `Outputs` in control.py for what each method must do."""

    def __init__(self, chip: "Tca9535", machine: "Machine", pins: "Pins") -> None:
        self._chip = chip
        self._machine = machine
        self._outputs, self._good_pins, self._host_up_bit, self._host_off_bit = pins
        self._host_bits = 0
        self._stored_request: int | None = None  # None until the registers have been adopted
        self._pin_levels = self._ticks_left = 0  # at the last full read, and until the next

    def read(self, inputs: "Inputs") -> bool:
        """The input register shows the outputs' real levels too, so it is enough at rest."""
        ticks_left, self._ticks_left = self._ticks_left, 0  # so a full read follows a failure
        if ticks_left and self._read_pins() == self._pin_levels:
            self._ticks_left = ticks_left - 1
            return False
        has_changed = self._read_in_full(inputs)
        self._ticks_left = _FULL_READ_TICKS - 1
        return has_changed

    def _read_pins(self) -> int:
        return self._chip.read(INPUT) & (self._outputs | self._good_pins)  # the others may float

    def _read_in_full(self, inputs: "Inputs") -> bool:
        self._pin_levels = self._read_pins()  # first, so that any later change shows against it
        driven = self._chip.driven_pins()
        levels = self._chip.read(OUTPUT) if driven else 0
        setup = READY
        if driven != self._outputs:
            # Set up for other pins, it may be taken over if all are low. A dead bus reads so too.
            if levels & driven or driven == EVERY_PIN:
                raise ChipError(reasons.EXPANDER_OTHER_PINS)
            levels, setup = 0, OTHER_PINS if driven else UNTOUCHED
        good = self._pin_levels & self._good_pins
        if (
            levels == inputs.on | self._host_bits
            and good == inputs.good
            and setup == inputs.setup
            and self._stored_request is not None
        ):
            return False
        inputs.on, inputs.good, self._host_bits = levels & driven, good, levels & ~driven
        self._note_setup(inputs, setup)
        return True

    def _note_setup(self, inputs: "Inputs", setup: int) -> None:
        was_ready, inputs.setup = inputs.setup == READY, setup
        if self._stored_request is not None:
            inputs.was_reset = was_ready and setup != READY
            return
        if setup == READY:
            asked = self._machine.fitted & ~self._chip.read(POLARITY)
            if asked & self._machine.supply.enable:
                inputs.stored_asked = asked | inputs.on & self._machine.fitted
            if self._host_bits and self._host_bits in (self._host_up_bit, self._host_off_bit):
                inputs.stored_followed = self._host_bits == self._host_up_bit
        self._stored_request = 0

    def write(self, state: "State", inputs: "Inputs") -> bool:
        self._ticks_left = 0
        before = (self._stored_request, inputs.on, inputs.setup)
        if state.request != self._stored_request:
            self.store_request(state, inputs)
        if state.enables != inputs.on:
            self._switch(inputs, state.enables)
        elif state.phase == FAILED and inputs.setup == READY:
            # As after its own power-up, so that the next boot, as in `board apply`, tries again.
            self._chip.store({DIRECTION: EVERY_PIN})
            inputs.setup = UNTOUCHED
        host_bits = 0
        if inputs.policy == "follow-host" and state.followed is not None:
            host_bits = self._host_up_bit if state.followed else self._host_off_bit
        if inputs.setup == READY and host_bits != self._host_bits:
            self._chip.store({OUTPUT: inputs.on | host_bits})
            self._host_bits = host_bits
        return before != (self._stored_request, inputs.on, inputs.setup)

    def store_request(self, state: "State", inputs: "Inputs") -> None:
        self._ticks_left = 0
        if inputs.setup != READY:
            self.all_off(inputs)
        self._chip.store({POLARITY: self._outputs & ~(0 if inputs.in_bring_up else state.asked)})
        if self._stored_request is not None:
            self._stored_request = state.request

    def all_off(self, inputs: "Inputs") -> None:
        self._ticks_left = 0
        self._chip.store({OUTPUT: self._host_bits, DIRECTION: EVERY_PIN & ~self._outputs})
        inputs.on, inputs.setup = 0, READY

    def _switch(self, inputs: "Inputs", enables: int) -> None:
        """Pins that go off together still fall in the reverse of their order."""
        on, stages = inputs.on, []
        for enable in reversed(self._machine.enables):
            if (on ^ enables) & enable:
                on ^= enable
                stages.append(on | self._host_bits)
        self._chip.store({OUTPUT: stages[-1]}, stages[:-1])
        inputs.on = on
