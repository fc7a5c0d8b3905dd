"""Properties of the pure power state machine, over seeded random histories of its inputs."""

import copy
import functools
import random
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from sxmctl.boardfile.compiler import power as compiler
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.sources import load_source
from sxmfw.power import state_machine as sm

PHASES = ["UNKNOWN", "OFF", "STARTING", "ON", "HELD", "STOPPING", "PAUSED", "FAILED", "NO_MAINS"]
NAMES = {getattr(sm, name): name for name in PHASES}
SEEDS, TICKS = 150, 200


def machine_of(profile):
    board = load_source(profile)
    steps, *masks = compiler.compile_section(board, SlotMap(board)).control.sequence
    return sm.Machine([sm.Step(row) for row in steps], *masks)


class Tick(NamedTuple):
    machine: sm.Machine
    before: sm.State
    inputs: sm.Inputs
    after: sm.State

    @property
    def raised(self):
        return self.after.enables & ~self.inputs.on

    @property
    def lowered(self):
        return self.inputs.on & ~self.after.enables


class World:
    """Outputs that take most writes, under commands, cuts, resets and a supply that may fail."""

    def __init__(self, machine, seed):
        self.machine, self.random = machine, random.Random(seed)
        self.inputs, self.ticks, self.transitions = sm.Inputs(), [], set()
        self.inputs.setup = sm.UNTOUCHED
        self.inputs.policy = self.random.choice(["on", "off", "follow-host"])
        self.inputs.host = sm.HOST_UP
        self.state = sm.State()
        self.heal()

    def heal(self):
        self.mains = self.power_ok_wired = self.takes_writes = True
        self.inputs.bad_rail = self.inputs.error = None
        self.inputs.latched = 0
        self.inputs.on_trial = self.inputs.latches_unreadable = self.inputs.fans_still = False

    def boot(self):
        inputs = self.inputs
        inputs.stored_asked, inputs.stored_followed = self.state.asked, self.state.followed
        inputs.on_trial = self.random.random() < 0.2
        inputs.latches_unreadable = self.random.random() < 0.1
        self.state = sm.State()
        self.state.settled = self.machine.fitted & ~inputs.latched
        self.state.followed = inputs.host == sm.HOST_UP

    def ask(self, steps, pause_ms=0):
        if self.state.phase != sm.UNKNOWN and not self.inputs.error:
            self.inputs.setup = sm.READY
            self.state = sm.request(self.state, steps, pause_ms)
            self.observe()

    def disturb(self):
        inputs, machine, choose = self.inputs, self.machine, self.random.choice
        match self.random.randrange(20):
            case 0:
                self.ask(machine.fitted)
            case 1:
                self.ask(choose([machine.fitted, machine.shared, machine.supply.enable]))
            case 2:
                self.ask(0)
            case 3:
                self.ask(machine.fitted, 300)
            case 4:
                inputs.latched |= choose(machine.steps).gpu_steps or machine.fitted
            case 5:
                self.mains = False
            case 6:
                self.power_ok_wired = False
            case 7:
                self.takes_writes = False
            case 8:
                inputs.bad_rail = "switch_core"
            case 9:
                inputs.error = "no answer"
            case 10:
                inputs.host = choose([sm.HOST_UP, sm.HOST_IN_RESET, sm.HOST_OFF])
            case 11 | 12:
                self.boot()
            case 13:
                inputs.on &= ~choose(machine.steps).enable
            case 14 if not inputs.error:
                inputs.was_reset = inputs.setup == sm.READY and self.state.phase != sm.UNKNOWN
                inputs.on, inputs.setup = 0, sm.UNTOUCHED
            case _:
                self.heal()

    def observe(self):
        self.state = self.machine.observe(self.state, self.inputs)
        self.inputs.was_reset = False

    def tick(self):
        inputs, supply = self.inputs, self.machine.supply
        inputs.measured = bool(self.mains and inputs.on & supply.enable)
        inputs.good = supply.good if inputs.measured and self.power_ok_wired else 0
        inputs.fans_told = self.state.phase == sm.STARTING
        self.observe()
        if inputs.error:
            return
        before = self.state
        self.state = self.machine.step(before, inputs, 100)
        self.ticks.append(Tick(self.machine, before, copy.copy(inputs), self.state))
        if self.state.request != before.request:
            inputs.setup = sm.READY
        if self.takes_writes:
            inputs.on = self.state.enables
        self.observe()
        by_policy = self.state.request != before.request and self.state.phase != sm.NO_MAINS
        if self.state.phase != before.phase and not by_policy:
            self.transitions.add((NAMES[before.phase], NAMES[self.state.phase]))


@functools.cache
def histories():
    machines = [machine_of("pex8749"), machine_of("passive")]
    worlds = [World(machines[seed % 2], seed) for seed in range(SEEDS)]
    for world in worlds:
        for _ in range(TICKS):
            if world.random.random() < 0.12:
                world.disturb()
            world.tick()
    return worlds


def ticks_where(condition):
    found = [tick for world in histories() for tick in world.ticks if condition(tick)]
    assert len(found) > 20, "the histories hardly reach this case"
    return found


def test_a_step_changes_nothing_that_it_is_given_and_repeats_itself():
    for machine, before, inputs, after in ticks_where(lambda tick: True)[::7]:
        given = dict(vars(before)), dict(vars(inputs))
        assert vars(machine.step(before, inputs, 100)) == vars(after)
        machine.observe(before, inputs)
        assert (vars(before), vars(inputs)) == given


def test_a_copy_has_every_field():
    fields = {name for name, value in vars(sm.State).items() if name[0] != "_"}
    fields -= {"copy", "fields"}
    state = sm.State()
    vars(state).update({name: name for name in fields})
    assert vars(state.copy()) == vars(state)


def test_steps_come_on_one_at_a_time_and_only_once_those_before_have_settled():
    for tick in ticks_where(lambda tick: tick.raised):
        enables = [step.enable for step in tick.machine.steps]
        earlier = sum(enables[: enables.index(tick.raised)])
        assert not earlier & tick.after.asked & ~tick.inputs.latched & ~tick.after.settled
        assert tick.raised & tick.after.asked
        assert not tick.lowered


def test_nothing_starts_before_the_fans_or_under_unreadable_latches():
    for tick in ticks_where(lambda tick: tick.raised and tick.after.phase != sm.NO_MAINS):
        assert tick.inputs.fans_told
        assert not tick.inputs.latches_unreadable


def test_what_is_latched_goes_off_in_one_tick_and_stays_off_in_every_phase():
    assert ticks_where(lambda tick: tick.inputs.latched & tick.inputs.on)
    for tick in ticks_where(lambda tick: tick.inputs.latched):
        assert not tick.after.enables & tick.inputs.latched


def test_nothing_goes_off_without_a_cause():
    for tick in ticks_where(lambda tick: tick.lowered):
        after = tick.after
        if after.phase != sm.NO_MAINS and not after.pause_ms:
            assert not tick.lowered & after.asked & ~tick.inputs.latched & ~after.kept_off


def test_an_orderly_stop_takes_the_last_step_first():
    for tick in ticks_where(lambda tick: tick.after.phase == sm.STOPPING):
        if not tick.inputs.latched and not tick.after.kept_off:
            on = [step.enable for step in tick.machine.steps if step.enable & tick.inputs.on]
            assert tick.lowered == on[-1]


def test_a_broken_power_ok_wire_alone_is_never_a_loss_of_mains():
    for tick in ticks_where(lambda tick: tick.inputs.measured and not tick.inputs.good):
        assert tick.after.phase != sm.NO_MAINS or tick.before.phase == sm.NO_MAINS


def test_without_mains_only_the_supply_stays_enabled():
    for tick in ticks_where(lambda tick: tick.before.phase == tick.after.phase == sm.NO_MAINS):
        assert not tick.after.enables & ~tick.machine.supply.enable


def test_neither_the_policy_off_nor_a_trial_asks_for_power():
    for tick in ticks_where(lambda tick: tick.inputs.policy == "off"):
        assert not tick.after.asked & ~tick.before.asked
    for tick in ticks_where(lambda tick: tick.inputs.on_trial and not tick.inputs.on):
        assert tick.after.asked == tick.before.asked


def test_a_board_at_rest_needs_no_step_however_much_time_passes():
    """The control skips the step while this holds and no input changes."""

    def at_rest(tick):
        has_12v = tick.machine.has_12v(tick.after, tick.inputs)
        unchanged = tick.after.fields() == tick.before.fields()
        return tick.before.phase <= sm.FAILED and unchanged and has_12v is not None

    for machine, _, inputs, after in ticks_where(at_rest)[::5]:
        assert machine.step(after, inputs, 60_000).fields() == after.fields()


@pytest.mark.parametrize("steps", ["all", "none"])
def test_from_any_state_a_healthy_board_gets_to_what_is_asked(steps):
    for history in histories():
        world = World(history.machine, 0)
        world.state, world.inputs = history.state, copy.copy(history.inputs)
        world.inputs.host = sm.HOST_IN_RESET  # which no policy acts on
        world.heal()
        world.tick()
        asked = world.machine.fitted if steps == "all" else 0
        world.ask(asked)
        for _ in range(20):
            world.tick()
        assert (world.inputs.on, world.state.phase) == (asked, sm.ON if asked else sm.OFF)


def test_the_manual_has_every_transition_and_each_arrow_of_its_diagram_is_taken():
    manual = (Path(__file__).parents[2] / "docs/power.md").read_text()
    rows = re.findall(r"^\| `([A-Z_]+)` \|.*\|(.*)\|$", manual, re.MULTILINE)
    listed = {(start, end) for start, ends in rows for end in re.findall("`([A-Z_]+)`", ends)}
    arrows = set(re.findall(r"^ +([A-Z_]+) --> ([A-Z_]+):", manual, re.MULTILINE))
    assert arrows
    assert arrows <= set().union(*(world.transitions for world in histories())) <= listed
