"""What should be on: from the policy, the user's commands and the latched faults.

off --(policy, `on`)--> starting --> on --(`off`, the host went down)--> stopping --> off
starting --(a step timed out)--> fault: all off and cold, until the next command or boot
any --(a latch)--> fault: that GPU or the supply is off, until `clear`
on --(mains lost)--> fault: only PS_ON stays on --(mains back)--> starting
expander silent, or set up for other pins: unknown, and nothing is written to it
"""

from sxmfw.common.errors import ChipError, RefusalError, reason_of
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.errors import Reason
    from sxmfw.faults.latches import Latches
    from sxmfw.faults.table import FaultTable
    from sxmfw.power.host_line import HostLine
    from sxmfw.power.interlock import HardwareLatch
    from sxmfw.power.sequencer import Sequencer, Step

_CONFIRM_TICKS = 3


class Unmanaged:
    """A board whose power the firmware does not switch. Every part may be on."""

    supply = None
    stray = False
    holds_reset = None

    def __init__(self, state: str) -> None:
        self.state = state

    def supplies(self, part: str) -> bool:
        return True

    may_be_on = runs = supplies


class Power:
    def __init__(
        self,
        sequencer: "Sequencer",
        latches: "Latches",
        gpus: list[str],
        host: "HostLine | None",
        hardware_latch: "HardwareLatch | None",
    ) -> None:
        self.state = "unknown"
        self.busy = False
        self.policy = "off"
        self.on_trial = False
        self.host = host
        self.sequencer = sequencer
        self.latches = latches
        self.hardware_latch = hardware_latch
        steps = sequencer.steps
        self._supply = steps[0]
        own = {
            part: sum(step.enable for step in steps if step.part == part)
            for part in {step.part for step in steps}
            if part
        }
        self.gpus = {part: mask for part, mask in own.items() if part in gpus}
        self._supply_pin = steps[0].enable
        self._needs = {part: mask | self._supply_pin for part, mask in own.items()}
        self._shared = sum(step.enable for step in steps if step.part not in self.gpus)
        self.error: Reason = "not read yet"
        self._measured: bool | None = None
        self._adopted = False
        self.asked = 0
        self._asked_is_stored = True
        self._may_start = True
        self._failed = ""
        self._kept_off = 0  # because of the steps that failed
        self._mains_lost = False
        self._dark_ticks = self._not_good_ticks = 0
        self._cycle_ms = 0
        sequencer.on = sequencer.settled = sequencer.fitted & ~self.latched()
        self.supply: bool | None = None
        self._known: object = None
        self._take_stock()

    def _take_stock(self) -> None:
        """Call after any change. A tick asks these things too often to work them out each time."""
        sequencer, first = self.sequencer, self._supply
        on, settled = sequencer.on, sequencer.settled
        good = sequencer.is_good(first)
        known = (on, settled, good, self.error, self._measured, self._mains_lost)
        if known == self._known:
            return
        self._known = known
        # Whether 12 V is there, or None if that is in doubt. A measurement outweighs PWR_OK.
        if self.error:
            self.supply = self._measured or None
        elif not settled & first.enable:
            self.supply = False
        elif first.good:
            self.supply = good or self._measured or None
        else:
            self.supply = self._measured is not False or None
        self.is_up = on & self._shared == self._shared  # all is on but, perhaps, some GPUs
        self.stray = bool(on & ~sequencer.fitted)  # a part that is not fitted is on, and unwatched
        fed = self.supply or (self._measured is None and good)
        self._off = -1 if self._mains_lost else ~on
        self._unsupplied = ~settled if fed else -1
        self._idle = self._unsupplied if settled & self._shared == self._shared else -1

    @property
    def holds_reset(self) -> bool:
        """Device PERST# is the host's AND "ready", the last step."""
        return not self.is_up or (self.host is not None and not self.host.up)

    def may_be_on(self, part: str) -> bool:
        return not self._needs.get(part, self._supply_pin) & self._off

    def supplies(self, part: str) -> bool:
        """Whether the part's rail should be up and settled."""
        return not self._needs.get(part, self._supply_pin) & self._unsupplied

    def runs(self, part: str) -> bool:
        """Whether it also has all that the parts share, such as PWR_EN."""
        return not self._needs.get(part, self._supply_pin) & self._idle

    def cut(self, part: str, kind: int, detail: "Reason", supply: bool = False) -> None:
        self.latches.add(part, kind, detail, supply or part not in self.gpus)

    def escalate(self, reason: str) -> None:
        """Cuts the whole supply, for a GPU that cannot be cut alone."""
        if not self.latches.supply:
            self.cut("board", kinds.CUT_ESCALATED, reason)

    def sense(self, elapsed_ms: int, faults: "FaultTable", measured: bool | None) -> None:
        """`measured`: whether the sensors show 12 V."""
        sequencer, self._measured = self.sequencer, measured
        if self.host:
            self.host.sample(elapsed_ms)
        was_driving = self._adopted and not sequencer.cold
        # A second try, since a bus that was held is free again after the first.
        for _ in range(2):
            try:
                sequencer.read()
                if not self._adopted:
                    self._adopt()
                self.error = ""
                break
            except (OSError, ChipError) as error:
                self.error = reason_of(error)
        if was_driving and sequencer.cold:
            faults.observe("board", kinds.POWER_LOST, "the expander lost its state")
            self.asked, self._mains_lost, self._may_start = 0, False, True
        self._take_stock()

    def _adopt(self) -> None:
        sequencer = self.sequencer
        if not sequencer.cold:
            self.asked = sequencer.asked_for()
            self._may_start = self.policy != "off" and sequencer.resume(self._wanted())
            alone = self._may_start and sequencer.on == self._supply.enable
            self._mains_lost = alone and not sequencer.is_good(self._supply)
            if self.host and (followed := sequencer.followed_host()) is not None:
                self.host.followed = followed
        self._adopted = True

    def latched(self) -> int:
        if self.latches.supply:
            return self.sequencer.fitted
        pins = 0
        for part in self.latches.causes:
            pins |= self.gpus.get(part, 0)
        return pins

    def _wanted(self) -> int:
        if self._cycle_ms:
            return 0
        wanted = self.asked & ~self._kept_off & ~self.latched()
        return wanted & self._supply.enable if self._mains_lost else wanted

    def drive(self, elapsed_ms: int, faults: "FaultTable", fans_still: bool, bad_rail: str) -> None:
        """`bad_rail`: a part that is on, but not up."""
        if not self.error:
            try:
                self._follow_policy()
                self._take_stock()
                self._watch_mains(fans_still)
                self._switch(elapsed_ms, bad_rail)
                self._note_host()
            except (OSError, ChipError) as error:
                self.error = reason_of(error)
        self._take_stock()
        self._enforce_latches(faults)
        self._report(faults)

    def _follow_policy(self) -> None:
        if self.on_trial and not self.sequencer.on:
            return  # what is unproven must not start a board
        change = self.host.take_change() if self.host else None
        starts_cold = self.policy == "on"
        if self.host and self.policy == "follow-host":
            starts_cold = self.host.up
            if change is not None:
                self._ask_for(self.sequencer.fitted if change else 0)
        if starts_cold and self.sequencer.untouched and not self._failed:
            self._ask_for(self.sequencer.fitted)

    def _note_host(self) -> None:
        following = self.host if self.policy == "follow-host" else None
        self.sequencer.note_host(following.followed if following else None)

    def _ask_for(self, steps: int) -> None:
        """Records what is wanted. Every tick drives towards it, until the expander has it."""
        self.asked, self._may_start, self._asked_is_stored = steps, True, False
        self._failed, self._kept_off, self._cycle_ms = "", 0, 0

    def _watch_mains(self, fans_still: bool) -> None:
        """It takes two witnesses: one broken wire must not drop running GPUs."""
        sequencer = self.sequencer
        dark = fans_still or (self._supply.good and self._measured is False)
        self._dark_ticks = self._dark_ticks + 1 if dark and self.supply is None else 0
        if self._dark_ticks == _CONFIRM_TICKS:
            self._mains_lost = True
            sequencer.settled = 0
            if self.policy == "off":
                self._ask_for(0)
        elif self.supply or not sequencer.on:
            self._mains_lost = False

    def _switch(self, elapsed_ms: int, bad_rail: str) -> None:
        sequencer, wanted = self.sequencer, self._wanted()
        if not self._asked_is_stored:
            sequencer.ask_for(self.asked)
            self._asked_is_stored = True
        unwanted = sequencer.on & ~wanted
        if wanted and not self._mains_lost:
            unwanted &= sequencer.fitted
        if unwanted:
            urgent = self._mains_lost or unwanted & (self.latched() | self._kept_off)
            sequencer.lower(unwanted, at_once=bool(urgent))
        elif self._cycle_ms:
            self._cycle_ms = max(0, self._cycle_ms - elapsed_ms)
        elif self._kept_off == sequencer.fitted and not sequencer.cold:
            sequencer.release()  # so that the next boot, as after `board apply`, tries again
        elif self.state == "starting" or self._mains_lost:  # since the last tick: fans go first
            if self._mains_lost and not self._measured:
                sequencer.restart_wait()
            if late := sequencer.advance(wanted, elapsed_ms, not bad_rail):
                self._give_up(late, bad_rail)

    def _give_up(self, late: "Step", bad_rail: str) -> None:
        if late is self._supply and self._measured is False and self.policy != "off":
            self._mains_lost = True  # standby power came first
            return
        self._failed = late.name + (
            f": {bad_rail} is not up" if late.rails_good and bad_rail else ""
        )
        # A GPU that comes back alone must not take the running ones with it.
        self._take_stock()
        alone = self.is_up and self.gpus.get(str(late.part))
        self._kept_off |= alone or self.sequencer.fitted
        self.sequencer.lower(self._kept_off, at_once=True)

    def _enforce_latches(self, faults: "FaultTable") -> None:
        latches, latch = self.latches, self.hardware_latch
        still_on = self.sequencer.on & self.latched()
        if still_on and latch:
            self.escalate("the expander does not answer")
        held = latches.supply and latch and (latch.is_set() or latch.set())
        if still_on and not held:
            faults.observe("board", kinds.CANNOT_CUT_POWER, "the expander does not answer")

    def _report(self, faults: "FaultTable") -> None:
        if self._failed:
            faults.observe("board", kinds.POWER_STEP_FAILED, self._failed)
        if self.error:
            self.state, self.busy = "unknown", False
            faults.observe("board", kinds.POWER_CONTROL_LOST, self.error, _CONFIRM_TICKS)
            return
        for kind, detail in self._update_state():
            faults.observe("board", kind, detail)

    def _update_state(self) -> list[tuple[int, str]]:
        sequencer, wanted = self.sequencer, self._wanted()
        may_start = self._may_start and not self.latches.unreadable
        troubles = self._troubles(wanted, may_start)
        stopping = bool(sequencer.on and not wanted)
        starting = bool(wanted & ~sequencer.settled) and may_start and not self._mains_lost
        self.busy = stopping or starting or self._cycle_ms > 0
        if self.busy:
            self.state = "starting" if starting else "stopping"
        elif not self.asked:
            self.state = "off"
        elif troubles or self._failed or self.latches.causes or self.latches.unreadable:
            self.state = "fault"
        else:  # after `--until`, it rests in mid-start
            self.state = "on" if self.is_up else "starting"
        return troubles

    def _troubles(self, wanted: int, may_start: bool) -> list[tuple[int, str]]:
        sequencer, found = self.sequencer, []
        for step in sequencer.steps if self._mains_lost else sequencer.with_good:
            fell = sequencer.settled & wanted & step.enable and not sequencer.is_good(step)
            if fell or self._mains_lost:
                self._not_good_ticks += 1
                if self._not_good_ticks > 1 or self._mains_lost:  # one sample may be a spike
                    found.append((kinds.POWER_LOST, step.name + " is not good"))
                break
        else:
            self._not_good_ticks = 0
        for step in () if may_start else sequencer.steps:
            if wanted & ~sequencer.on & step.enable:
                found.append((kinds.POWER_MISMATCH, step.name + " is off"))
                break
        if self.stray and wanted:
            found.append((kinds.POWER_MISMATCH, "a part that is not fitted is on"))
        return found

    def set_policy(self, policy: str) -> None:
        if policy != self.policy and self.host and self._adopted:
            self.host.forget()
        self.policy = policy

    def retry(self) -> None:
        """After the latches are cleared: goes back to what was last asked for."""
        self._may_start = True
        self._take_stock()
        if self.asked and not self.error:
            self.command(self.asked)

    def command(self, steps: int, after_off_ms: int = 0) -> None:
        try:
            if self.error:
                raise RefusalError(
                    system.TEXT_BUSY, "the power expander cannot be used; check its bus"
                )
            self.sequencer.ask_for(steps)
        except (OSError, ChipError):
            reason = "the power expander cannot be used; check its bus"
            raise RefusalError(system.TEXT_BUSY, reason) from None
        self._ask_for(steps)
        self._asked_is_stored, self._cycle_ms = True, after_off_ms
        self._take_stock()
        self._update_state()
