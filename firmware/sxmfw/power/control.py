"""Runs the power state machine on a board's outputs, and takes the user's power commands."""

from sxmfw.common.errors import ChipError, RefusalError, reason_of
from sxmfw.common.parts import BOARD
from sxmfw.power import state_machine
from sxmfw.power.state_machine import (
    FAILED,
    HOST_UP,
    NO_MAINS,
    PAUSED,
    STARTING,
    STOPPING,
    UNKNOWN,
    Inputs,
    State,
)
from sxmfw.power.system import CAUSES_SHOWN, CYCLE_OFF_MS, PowerSystem
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import power as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from sxmfw.common.errors import Reason
    from sxmfw.common.parts import Part
    from sxmfw.faults.latches import Latches
    from sxmfw.flash.storage import WriteBudget
    from sxmfw.power.interlock import HostLine
    from sxmfw.power.start_delay import StartDelay
    from sxmfw.power.state_machine import Machine

    class Host(Protocol):
        up: bool

        def sample(self, elapsed_ms: int) -> int:
            """Returns one of the state machine's HOST_ values."""

    class Outputs(Protocol):
        """What switches the steps. A method may raise OSError or ChipError, and is then retried.

        Each one keeps the first group of fields in `inputs` true to the hardware.
        """

        def read(self, inputs: Inputs) -> bool:
            """Returns True if anything has changed. If nothing has, it must not allocate."""

        def write(self, state: State, inputs: Inputs) -> bool:
            """Makes the hardware match the state. Returns True if the inputs have changed."""

        def store_request(self, state: State, inputs: Inputs) -> None:
            """Keeps `state.asked` where it outlasts an MCU reset, and switches nothing on.

            In a bring-up it stores that nothing was asked for, so a reset turns everything off.
            """

        def all_off(self, inputs: Inputs) -> None:
            """Turns every step off at once, however the hardware is set up."""


_CONTROL_LOST_TICKS = 3


class SwitchedPower(PowerSystem):
    can_cut = True
    start_delay: "StartDelay | None" = None

    def __init__(
        self,
        machine: "Machine",
        outputs: "Outputs",
        host: "Host | None",
        perst: "HostLine | None",
        latches: "Latches",
        needs: "list[tuple[Part, int]]",
        gpu_steps: dict[str, int],
        switch_needs: int,
    ) -> None:
        """`gpu_steps` has each GPU that can be cut alone, by its name, as the latches have it."""
        self.latches = latches
        self._machine = machine
        self._outputs = outputs
        self._host = host
        self._perst = perst
        self._needs = needs
        self._gpu_steps = gpu_steps
        self._switch_needs = switch_needs
        inputs, state = self.inputs, self._state = Inputs(), State()
        self._note_latches()
        # Until the outputs have been read, everything may be on.
        inputs.on = state.settled = self._may_be_on = machine.fitted & ~inputs.latched
        state.followed = host.up if host else None
        self._troubles: list[tuple[int, Reason, int]] = []
        self._shown: object = None

    def _note_latches(self) -> None:
        latched = self._machine.fitted if self.latches.supply else 0
        for part in self.latches.causes:
            latched |= self._gpu_steps.get(part, 0)
        self.inputs.latched, self.inputs.latches_unreadable = latched, self.latches.unreadable
        # The machine is pure, so once a tick has changed nothing, it can rest until an input does.
        self._at_rest = False

    def _read_outputs(self, elapsed_ms: int) -> None:
        inputs = self.inputs
        host = self._host.sample(elapsed_ms) if self._host is not None else None
        if self._read() or host != inputs.host or self.mains.measured is not inputs.measured:
            inputs.host, inputs.measured, self._at_rest = host, self.mains.measured, False
        if not self._at_rest:
            self._observe()

    def _read(self) -> bool:
        self.inputs.error = None
        try:
            return self._outputs.read(self.inputs)
        except (OSError, ChipError):
            self._read_again()
            return True

    def _read_again(self) -> None:
        """A bus that was held low is free again after the first try."""
        try:
            self._outputs.read(self.inputs)
        except (OSError, ChipError) as error:
            self.inputs.error = reason_of(error)

    def _observe(self) -> None:
        """Gives the machine what the outputs show, and tells the other layers what follows."""
        machine, inputs = self._machine, self.inputs
        state = self._state = machine.observe(self._state, inputs)
        if inputs.was_reset:
            inputs.was_reset = False
            self.faults.observe(BOARD, kinds.POWER_LOST, (reasons.EXPANDER_RESET,))
        self.supply = machine.has_12v(state, inputs)
        self.unfitted_on = bool(inputs.on & ~machine.fitted)
        # The devices' PERST# is the host's AND the last step.
        self.holds_reset = not machine.is_up(inputs) or inputs.host not in (None, HOST_UP)
        on = self._may_be_on = 0 if state.phase == NO_MAINS else inputs.on
        supplied = machine.supplied(state, inputs)
        runs = 0 if machine.shared & ~state.settled else supplied
        for part, needs in self._needs:
            part.may_be_on = not needs & ~on
            part.supplied, part.runs = not needs & ~supplied, not needs & ~runs

    def _drive_outputs(self, elapsed_ms: int) -> None:
        if not self._at_rest or self.on_trial != self.inputs.on_trial:
            self._step(elapsed_ms)
        if self.inputs.latched:
            self._enforce_latches()
        if self._troubles:
            self._report()
        if self._perst is not None and self._perst.came_first and not self.holds_reset:
            self.faults.observe(BOARD, kinds.HOST_UP_FIRST)

    def _step(self, elapsed_ms: int) -> None:
        inputs, before, wrote = self.inputs, self._state, False
        inputs.on_trial, inputs.fans_told = self.on_trial, self.state == "starting"
        if self.start_delay is not None:
            inputs.delayed = self.start_delay.update(before.phase, inputs.on, elapsed_ms)
        perst = self._perst
        if perst and perst.up and self.holds_reset and inputs.policy == "follow-host":
            perst.note_it_came_first()
        inputs.fans_still = self.supply is None and self.mains.fans_stand_still()
        down = self.rails_down()
        inputs.bad_rail = down[0].name if down else None
        if not inputs.error:
            self._state = self._machine.step(before, inputs, elapsed_ms)
            try:
                wrote = self._outputs.write(self._state, inputs)
            except (OSError, ChipError) as error:
                inputs.error = reason_of(error)
        self._publish()
        in_doubt = inputs.error or self.supply is None
        changed = wrote or self._state.fields() != before.fields()
        self._at_rest = before.phase <= FAILED and not changed and not in_doubt

    def _enforce_latches(self) -> None:
        """Falls back on the hardware latch if the outputs have not made a cut."""
        latch, still_on = self.interlock.latch, self.inputs.on & self.inputs.latched
        if still_on and latch:
            self.cut_supply((reasons.EXPANDER_SILENT,))
        held = self.latches.supply and latch and (latch.is_set() or latch.set())
        if still_on and not held:
            self.faults.observe(BOARD, kinds.CANNOT_CUT_POWER, (reasons.EXPANDER_SILENT,))

    def _report(self) -> None:
        for kind, reason, confirm_ticks in self._troubles:
            self.faults.observe(BOARD, kind, reason, confirm_ticks)

    def _publish(self) -> None:
        """Works out the faults and the state that the API shows, after a step or a command."""
        self._observe()
        state, inputs = self._state, self.inputs
        self._troubles = [(kinds.POWER_STEP_FAILED, state.failure, 1)] if state.failure else []
        if inputs.error:
            self._troubles.append((kinds.POWER_CONTROL_LOST, inputs.error, _CONTROL_LOST_TICKS))
            self.state = "unknown"
        else:
            for kind, reason in self._machine.faults(state, inputs):
                self._troubles.append((kind, reason, 1))
            self.state = self._state_name()
        shown = (self.state, self.is_switching(), inputs.on, inputs.host, len(self.latches.causes))
        if shown != self._shown:
            self._shown = shown
            self.revision += 1

    def _state_name(self) -> str:
        if self.is_switching():
            return "starting" if self._state.phase == STARTING else "stopping"
        if not self._state.asked:
            return "off"
        if self._troubles or self.latches.causes or self.latches.unreadable:
            return "fault"
        return "on" if self._machine.is_up(self.inputs) else "starting"  # as after `--until`

    def is_switching(self) -> bool:
        if self.inputs.error:
            return False
        if self._state.phase == NO_MAINS:  # only a command to go off takes effect
            return self._machine.heading(self._state, self.inputs) in (STOPPING, PAUSED)
        return self._state.phase in (STARTING, STOPPING, PAUSED)

    def cut(self, part: str, kind: int, reason: "Reason | None", supply: bool) -> None:
        self.latches.add(part, kind, reason, supply or part not in self._gpu_steps)
        self._note_latches()

    def cut_supply(self, reason: "Reason") -> None:
        if not self.latches.supply:
            self.cut(BOARD, kinds.CUT_ESCALATED, reason, True)

    def switch_may_be_on(self) -> bool:
        return not self._switch_needs & ~self._may_be_on

    def gpus_may_have_power(self) -> bool:
        return any(gpu.part.may_be_on for gpu in self.gpus)

    def control_state(self) -> object:
        on = self.inputs.on
        steps = [(step.name, bool(on & step.enable)) for step in self._machine.steps]
        host_up = self._host and self._host.up
        return self.inputs.policy, host_up, self.is_switching(), steps, sorted(self.latches.causes)

    # The user's commands

    def turn_on(self, until: str | None, only: str | None) -> None:
        """Adds to what is on."""
        steps, on = self._select(until, only), self.inputs.on
        self._refuse_if_latched(steps & ~on)
        self._request(steps | on & self._machine.fitted, 0)

    def turn_off(self, force: bool) -> None:
        self._refuse_under_host(force)
        error, latch = self.inputs.error, self.interlock.latch
        if error and latch and latch.set():
            self._state = state_machine.request(self._state, 0, 0)  # or a clear would start it
            self.cut(BOARD, kinds.POWER_FORCED_OFF, error, True)
        else:
            self._request(0, 0)

    def cycle(self, force: bool) -> None:
        """Comes back only as far as was asked for, if anything was."""
        steps = self._state.asked or self._machine.fitted
        self._refuse_if_latched(steps)
        self._refuse_under_host(force)
        self._request(steps, CYCLE_OFF_MS)

    def clear(self, budget: "WriteBudget") -> None:
        """Also goes back to what was last asked for."""
        super().clear(budget)
        self._note_latches()
        self._state.may_start = True
        if self._perst:
            self._perst.came_first = False
        self._observe()
        if self._state.asked and not self.inputs.error:
            self._request(self._state.asked, 0)

    def check_policy(self, policy: str) -> None:
        if policy == "follow-host" and not self._host:
            raise RefusalError(reasons.NO_HOST_LINE)

    def set_policy(self, policy: str) -> None:
        if policy != self.inputs.policy and self._state.phase != UNKNOWN:
            self._state.followed = None  # so the host's present state counts as a change
        self.inputs.policy, self._at_rest = policy, False

    def try_latch(self) -> str | None:
        latch = self.interlock.latch
        if not latch or self.inputs.on or latch.is_set():  # it would cut a supply that is on
            return None
        was_set, was_cleared = latch.set(), latch.clear()
        return "ok" if was_set and was_cleared else "not-cleared" if was_set else "not-set"

    def _request(self, steps: int, pause_ms: int) -> None:
        """A request that the outputs cannot store is refused, and changes nothing."""
        if self.inputs.error:
            raise RefusalError(reasons.EXPANDER_UNUSABLE, self.inputs.error)
        state, self._at_rest = state_machine.request(self._state, steps, pause_ms), False
        try:
            self._outputs.store_request(state, self.inputs)
        except (OSError, ChipError) as error:
            raise RefusalError(reasons.EXPANDER_UNUSABLE, reason_of(error)) from None
        self._state = state
        self._publish()

    def _release_cut(self) -> None:
        """Every enable goes low first, or the rails would come back out of order."""
        latch = self.interlock.latch
        if latch and latch.is_set():
            self._at_rest = False
            try:
                self._outputs.all_off(self.inputs)
                self._outputs.store_request(self._state, self.inputs)
            except (OSError, ChipError):
                raise RefusalError(reasons.LATCH_NEEDS_EXPANDER) from None
            if not latch.clear():
                raise RefusalError(reasons.LATCH_STAYS_SET)

    def _select(self, until: str | None, only: str | None) -> int:
        if only is not None and only not in self._gpu_steps:
            raise RefusalError(reasons.NOT_SWITCHED_ALONE, only)
        allowed = -1 if only is None else self._machine.shared | self._gpu_steps[only]
        chosen = 0
        for step in self._machine.steps:
            chosen |= step.enable & allowed
            if step.name == until:
                return chosen
        if until is not None:
            raise RefusalError(reasons.NO_SUCH_STEP, until)
        return chosen

    def _refuse_if_latched(self, steps: int) -> None:
        latches = self.latches
        if latches.unreadable or latches.supply or (steps and not steps & ~self.inputs.latched):
            causes = [(reasons.CAUSE, part, kind) for part, (kind, _) in latches.causes.items()]
            raise RefusalError(reasons.LATCHED_OFF, causes[:CAUSES_SHOWN])

    def _refuse_under_host(self, force: bool) -> None:
        host = self._host
        if self._machine.is_up(self.inputs) and not force and (not host or host.up):
            known = reasons.HOST_IS_UP if host else reasons.HOST_MAY_BE_UP
            raise RefusalError(reasons.HOST_RUNNING, (known,))
