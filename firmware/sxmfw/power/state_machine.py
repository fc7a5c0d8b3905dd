"""The power state machine: pure functions from a state and inputs to the next state.

What is wanted is what was asked for, less what is latched off or has failed to start. The first
read of the outputs ends UNKNOWN. That read, and any change to what is wanted or to what is on, such
as a command or a cut, enter the phase that `heading` gives. From there the machine goes on alone:

    STARTING ---- every wanted step has settled ----> ON
        |
        '-------- a step timed out, and all is off --> FAILED

    STOPPING ---- all is off ----> OFF
        |
        '-------- in a cycle ----> PAUSED ---- the pause is over ----> STARTING

    STARTING, ON, HELD, STOPPING ---- 12 V is lost ----> NO_MAINS

    NO_MAINS ---- 12 V is back ----> STARTING
        |
        '-------- the policy is `off` ----> OFF

Each arrow that leaves STOPPING, PAUSED or NO_MAINS also goes by `heading`, so a cut on the way can
change where it ends; docs/power.md lists every case. A cut itself is made at once, in every phase.
A set of steps is a mask of their enable pins. Nothing here reads a clock or touches the hardware.
"""

from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import power as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.common.errors import Reason
    from sxmproto.plan import power as rows

# The phases. In those up to FAILED, nothing changes until an input does.
OFF = 0
ON = 1
HELD = 2  # a wanted step was found off at the boot, and only a command may turn it on
FAILED = 3
STARTING = 4
STOPPING = 5
PAUSED = 6
NO_MAINS = 7  # only the supply's enable stays on
UNKNOWN = 8

# How the outputs are set up
READY = 0
UNTOUCHED = 1  # as after their own power-up
OTHER_PINS = 2  # for another board file, and all low

# The host, by its PERST# and its power
HOST_UP = 1
HOST_IN_RESET = 2
HOST_OFF = 3
HOST_POWERED = 4  # it has power, and still asserts PERST#

_NO_12V_TICKS = 3
_NOT_GOOD_TICKS = 2  # one sample may be a spike


class Step:
    def __init__(self, row: "rows.Step") -> None:
        self.name, self.enable, self.good, self.timeout_ms, self.delay_ms = row[:5]
        self.rails_good, self.gpu_steps = row[5:]


class Inputs:
    """All that the machine is told. Its functions never change these."""

    # From the outputs
    error: "Reason | None" = None  # while there is one, the others are as last seen
    on = 0
    good = -1  # the levels of the steps' `good` pins
    setup = READY
    was_reset = False  # they have just lost their state
    stored_asked = 0  # what they held at the boot
    stored_followed: bool | None = None

    # From the rest of the board
    measured: bool | None = None  # whether the sensors show 12 V; None if none can tell
    fans_still = False
    fans_told = False  # the fans have had a tick to prepare for the start
    delayed = False  # the board's start delay is running
    bad_rail: str | None = None  # a part that is on, and not up
    host: int | None = None  # None if neither of its lines is wired
    latched = 0
    latches_unreadable = False
    policy = "off"
    on_trial = False
    in_bring_up = False


class State:
    """The machine's functions return a new state, and leave the one that they were given."""

    phase = UNKNOWN
    # What the outputs are to hold
    enables = 0
    asked = 0
    request = 0  # counts the times that `asked` was set, since each is to be stored
    followed: bool | None = None  # whether the host was up when the policy last took note of it
    # The progress of the sequence
    settled = 0  # the steps that are on, and have been good for their delay
    may_start = True  # False from a boot that must start nothing, until the next request
    kept_off = 0  # because of the steps that timed out
    failure: "Reason | None" = None
    waited_ms = good_ms = pause_ms = no_12v_ticks = not_good_ticks = 0

    def fields(self) -> "Any":
        return (
            (self.phase, self.enables, self.asked, self.request, self.followed),
            (self.settled, self.may_start, self.kept_off, self.failure),
            (self.waited_ms, self.good_ms, self.pause_ms, self.no_12v_ticks, self.not_good_ticks),
        )

    def copy(self) -> "State":
        new = State()
        outputs, progress, timers = self.fields()
        new.phase, new.enables, new.asked, new.request, new.followed = outputs
        new.settled, new.may_start, new.kept_off, new.failure = progress
        new.waited_ms, new.good_ms, new.pause_ms, new.no_12v_ticks, new.not_good_ticks = timers
        return new


def request(old: State, steps: int, pause_ms: int) -> State:
    """Asks for those steps. With a pause, everything first goes off for that long."""
    state = old.copy()
    _ask(state, steps)
    state.pause_ms = pause_ms
    return state


def _ask(state: State, steps: int) -> None:
    state.asked, state.request, state.may_start = steps, state.request + 1, True
    state.failure, state.kept_off, state.pause_ms = None, 0, 0


def _is_good(step: Step, inputs: Inputs) -> bool:
    return inputs.good & step.good == step.good


def _wanted(state: State, inputs: Inputs) -> int:
    return 0 if state.pause_ms else state.asked & ~state.kept_off & ~inputs.latched


class Machine:
    """It holds only the board's sequence, which never changes."""

    def __init__(self, steps: list[Step], enables: list[int], fitted: int, shared: int) -> None:
        """The arguments are the fields of the plan's `Sequence`."""
        self.steps = steps
        self.supply = steps[0]
        self.enables = enables
        self.fitted = fitted
        self.shared = shared

    def observe(self, old: State, inputs: Inputs) -> State:
        """Takes in what the outputs show. Call it after they are read, and after a write."""
        state = old.copy()
        state.settled &= inputs.on
        if inputs.was_reset:
            state.asked, state.may_start, state.phase = 0, True, OFF
        if state.phase == UNKNOWN:
            if not inputs.error:
                self._adopt(state, inputs)
        elif state.phase != NO_MAINS:
            state.phase = self.heading(state, inputs)
        return state

    def step(self, old: State, inputs: Inputs, elapsed_ms: int) -> State:
        """Runs one tick. It is only for outputs that were read without an error in this tick."""
        state = old.copy()
        state.enables = inputs.on
        self._follow_policy(state, inputs)
        self._watch_mains(state, inputs)
        wanted = _wanted(state, inputs)
        if state.phase == NO_MAINS:
            wanted &= self.supply.enable
        unwanted = inputs.on & ~wanted
        if wanted and state.phase != NO_MAINS:
            unwanted &= self.fitted  # a running part that is marked as not fitted is left on
        if unwanted:
            urgent = state.phase == NO_MAINS or unwanted & (inputs.latched | state.kept_off)
            _switch(state, inputs.on & ~(unwanted if urgent else self._last_of(unwanted)))
        elif state.pause_ms:
            state.pause_ms = max(0, state.pause_ms - elapsed_ms)
        elif state.phase == NO_MAINS or (
            state.phase == STARTING and inputs.fans_told and not inputs.delayed
        ):
            if state.phase == NO_MAINS and not inputs.measured:
                state.waited_ms = 0  # mains may take any time to return
            self._advance(state, inputs, wanted, elapsed_ms)
        fell = self._not_good(state, inputs)
        state.not_good_ticks = min(state.not_good_ticks + 1, _NOT_GOOD_TICKS) if fell else 0
        return state

    def heading(self, state: State, inputs: Inputs) -> int:
        """Returns the phase that leads from what is on to what is wanted, given mains."""
        wanted = _wanted(state, inputs)
        if wanted & ~state.settled:
            return STARTING if state.may_start and not inputs.latches_unreadable else HELD
        if wanted:
            return ON
        if inputs.on:
            return STOPPING
        if state.pause_ms:
            return PAUSED
        return FAILED if state.kept_off == self.fitted else OFF

    def has_12v(self, state: State, inputs: Inputs) -> bool | None:
        """Returns None if that is in doubt. A measurement outweighs PWR_OK."""
        if inputs.error:
            return inputs.measured or None
        if not state.settled & self.supply.enable:
            return False
        if self.supply.good:
            return _is_good(self.supply, inputs) or inputs.measured or None
        return inputs.measured is not False or None

    def supplied(self, state: State, inputs: Inputs) -> int:
        """Returns the steps whose rails should be up."""
        unrefuted = inputs.measured is None and _is_good(self.supply, inputs)
        return state.settled if unrefuted or self.has_12v(state, inputs) else 0

    def is_up(self, inputs: Inputs) -> bool:
        """Returns True if every step is on, apart from those of single GPUs."""
        return inputs.on & self.shared == self.shared

    def faults(self, state: State, inputs: Inputs) -> "list[tuple[int, Reason]]":
        """Returns the ways in which the outputs differ from what is wanted, and will stay so."""
        found: list[tuple[int, Reason]] = []
        fell = self._not_good(state, inputs)
        if fell and (state.phase == NO_MAINS or state.not_good_ticks == _NOT_GOOD_TICKS):
            found.append((kinds.POWER_LOST, (reasons.STEP_NOT_GOOD, fell.name)))
        wanted = _wanted(state, inputs) & (self.supply.enable if state.phase == NO_MAINS else -1)
        missing = self._first_of(wanted & ~inputs.on)
        if missing and self.heading(state, inputs) == HELD:
            found.append((kinds.POWER_MISMATCH, (reasons.STEP_IS_OFF, missing.name)))
        if wanted and inputs.on & ~self.fitted:
            found.append((kinds.POWER_MISMATCH, (reasons.UNFITTED_ON,)))
        return found

    def _adopt(self, state: State, inputs: Inputs) -> None:
        """Takes over from the boot before, without switching anything."""
        if inputs.setup == READY:
            state.asked = inputs.stored_asked
            state.may_start = inputs.policy != "off" and self._resume(state, inputs)
            if inputs.host and inputs.stored_followed is not None:
                state.followed = inputs.stored_followed
        waits = inputs.on == self.supply.enable and not _is_good(self.supply, inputs)
        state.phase = NO_MAINS if waits and state.may_start else self.heading(state, inputs)

    def _resume(self, state: State, inputs: Inputs) -> bool:
        """Returns True if what is on is the beginning of what is wanted, as in mid-start."""
        missing = self._first_of(_wanted(state, inputs) & ~inputs.on)
        if not missing:
            return True
        index = self.steps.index(missing)
        for step in self.steps[index:]:
            if inputs.on & step.enable:
                return False
        if index:  # the step before may not have had its time yet
            state.settled &= ~self.steps[index - 1].enable
        return True

    def _follow_policy(self, state: State, inputs: Inputs) -> None:
        if inputs.on_trial and not inputs.on:
            return  # unproven firmware or a new board file must not start a board
        follows = inputs.host and inputs.policy == "follow-host"
        up = inputs.host in (HOST_UP, HOST_POWERED)
        if (up or inputs.host == HOST_OFF) and up != state.followed:
            state.followed = up
            if follows:
                _ask(state, self.fitted if up else 0)
        starts_cold = up if follows else inputs.policy == "on"
        if starts_cold and inputs.setup == UNTOUCHED and not state.failure:
            _ask(state, self.fitted)

    def _watch_mains(self, state: State, inputs: Inputs) -> None:
        """A loss of mains takes two witnesses: one broken wire must not drop running GPUs."""
        has_12v = self.has_12v(state, inputs)
        witness = inputs.fans_still or (self.supply.good and inputs.measured is False)
        no_12v = has_12v is None and witness
        state.no_12v_ticks = min(state.no_12v_ticks, _NO_12V_TICKS) + 1 if no_12v else 0
        if state.no_12v_ticks == _NO_12V_TICKS:
            state.phase, state.settled = NO_MAINS, 0
        elif state.phase != NO_MAINS or has_12v or not inputs.on:
            state.phase = self.heading(state, inputs)
        if state.phase == NO_MAINS and inputs.policy == "off":  # also if it is set in the gap
            _ask(state, 0)

    def _advance(self, state: State, inputs: Inputs, wanted: int, elapsed_ms: int) -> None:
        """Works on the first wanted step that has not settled."""
        while step := self._first_of(wanted & ~state.settled):
            if not inputs.on & step.enable:
                _switch(state, inputs.on | step.enable)
            elif not _is_good(step, inputs) or (step.rails_good and inputs.bad_rail):
                state.waited_ms = min(state.waited_ms + elapsed_ms, step.timeout_ms)
                state.good_ms = 0
                if state.waited_ms == step.timeout_ms:
                    self._time_out(state, inputs, step)
            elif state.good_ms < step.delay_ms:
                state.good_ms += elapsed_ms
            else:
                state.settled |= step.enable
                state.waited_ms = state.good_ms = elapsed_ms = 0
                continue
            break

    def _time_out(self, state: State, inputs: Inputs, late: Step) -> None:
        if late is self.supply and inputs.measured is False and inputs.policy != "off":
            state.phase = NO_MAINS  # standby power came first
            return
        state.failure = late.name
        if late.rails_good and inputs.bad_rail:
            state.failure = (reasons.RAIL_NOT_UP, late.name, inputs.bad_rail)
        # A GPU that joins a running board must not take the others with it.
        state.kept_off |= (self.is_up(inputs) and late.gpu_steps) or self.fitted
        _switch(state, inputs.on & ~state.kept_off)

    def _not_good(self, state: State, inputs: Inputs) -> Step | None:
        """Returns the first wanted step that had settled, and is no longer good."""
        if state.phase == NO_MAINS:
            return self.supply
        watched = state.settled & _wanted(state, inputs)
        for step in self.steps:
            if watched & step.enable and not _is_good(step, inputs):
                return step
        return None

    def _first_of(self, steps: int) -> Step | None:
        for step in self.steps:
            if steps & step.enable:
                return step
        return None

    def _last_of(self, pins: int) -> int:
        last = 0
        for enable in self.enables:
            last = pins & enable or last
        return last


def _switch(state: State, enables: int) -> None:
    state.enables = enables
    state.waited_ms = state.good_ms = 0
