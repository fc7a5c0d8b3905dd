"""Opens the relay for a latch or a command, and tells the other layers what follows.

The relay is open while anything is latched, after `power off`, and in the pause of a cycle.
Otherwise it is closed, and the supply follows the host.
"""

from sxmfw import hal
from sxmfw.common.errors import RefusalError
from sxmfw.common.parts import BOARD
from sxmfw.power.relay import stored
from sxmfw.power.system import CAUSES_SHOWN, CYCLE_OFF_MS, PowerSystem
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import power as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.errors import Reason
    from sxmfw.common.parts import Part
    from sxmfw.cooling.fans import Fan
    from sxmfw.faults.latches import Latches
    from sxmfw.faults.table import FaultTable
    from sxmfw.flash.storage import WriteBudget
    from sxmfw.power.relay.frozen import FrozenWatch
    from sxmfw.power.relay.presence import Presence
    from sxmfw.power.relay.witnesses import Witnesses

_POLICY, _STEP = "follow-host", "supply"
_RETRY_MS = 10_000


class RelayPower(PowerSystem):
    can_cut = True
    state = "on"

    def __init__(
        self,
        gpio: int,
        latches: "Latches",
        parts: "list[Part]",
        witnesses: "Witnesses",
        watches: "list[FrozenWatch]",
        presence: "Presence",
    ) -> None:
        """`parts` are those that the supply feeds."""
        self.latches = latches
        self.witnesses = witnesses
        self.relay_open = False
        self._gpio = gpio
        self._parts = parts
        self._watches = watches
        self._presence = presence
        self._no_fan_may_work = False
        self._stored = stored.load_cut()
        self._stored_fans = witnesses.fans_on_supply
        self._off = bool(self._stored and self._stored[1])
        # A cut was stored, and its latch is missing or unreadable.
        self._cause_lost = bool(self._stored) and not (self._off or latches.causes)
        latches.unreadable = latches.unreadable or self._cause_lost
        self._pause_ms: int | None = None  # what is left of a cycle's pause
        self._awaits_verdict = self._has_concluded = self._unsaved = False
        self._retry_ms = 0
        self._doubt: int | None = None
        self._stalled: list[Fan] = []
        self._shown: object = None
        self._converge()
        self._restored = self.relay_open  # so nothing is known of the time before it opened

    def _is_held(self) -> bool:
        """True if the relay must be open, also after a reset."""
        return self._off or self._cause_lost or bool(self.latches.causes)

    def _open(self) -> None:
        hal.drive(self._gpio, True)
        if not self.relay_open:
            self.relay_open, self._restored = True, False
            self.witnesses.begin()

    def _close(self) -> None:
        hal.drive(self._gpio, False)
        self.relay_open, self._awaits_verdict, self._stalled = False, False, []
        self._retry_ms = 0
        if self._doubt == reasons.NO_WITNESS:
            self._doubt = None

    # The tick

    def sense(self, elapsed_ms: int, faults: "FaultTable") -> None:
        PowerSystem.sense(self, elapsed_ms, faults)  # `super()` would allocate
        # A rig with no feed and no turning fan looks like one whose host is off. It is not taken
        # for one if its fans were seen to fail, or if a `clear` has just switched it on after that.
        if self.fans_powered:
            self._no_fan_may_work = self._no_fan_may_work and not self.witnesses.a_fan_runs()
        elif self.fans_powered is None and (self._no_fan_may_work or self._every_fan_has_failed()):
            self.fans_powered = True

    def _every_fan_has_failed(self) -> bool:
        for fan in self.cooling.fans:
            if fan.has_tach and not (fan.failed and fan.failure_confirmed()):
                return False
        return self.cooling.fan_failed

    def _was_cut_for_every_fan(self) -> bool:
        """After a reset it is not known which fans had stalled, unless there is only one."""
        fans = [fan for fan in self.cooling.fans if fan.has_tach]
        for kind, _ in self.latches.causes.values():
            if kind in (kinds.OVERTEMPERATURE, kinds.COOLING_LOST):
                return len(fans) == max(1, len(self._stalled))
        return False

    def _read_outputs(self, elapsed_ms: int) -> None:
        if self.relay_open:
            witnesses = self.witnesses
            had_verdict, was_still_on = witnesses.verdict, witnesses.still_on
            witnesses.update(elapsed_ms, self.host_heard)
            self.host_heard = False
            self._has_concluded = witnesses.verdict != had_verdict
            if self._has_concluded or witnesses.still_on != was_still_on:
                self._take_evidence()

    def _take_evidence(self) -> None:
        witnesses, has_concluded = self.witnesses, self._has_concluded
        if witnesses.still_on:
            self._doubt = witnesses.sign
        elif has_concluded and witnesses.verdict != reasons.NO_WITNESS:
            self._doubt = None
        elif has_concluded and self._is_held() and not self._restored and witnesses.a_fan_runs():
            self._doubt = self._doubt or reasons.NO_WITNESS
        self._publish()

    def _drive_outputs(self, elapsed_ms: int) -> None:
        self._cut_frozen_gpus(elapsed_ms)
        if self.cooling.fan_failed and self.cooling.too_hot:
            self._cut_hot_gpus_without_air()
        if self._pause_ms is not None:
            self._run_pause(self._pause_ms - elapsed_ms)
        if self.relay_open:
            hal.drive(self._gpio, True)  # in every tick, in case something else changed the pin
            self._report_cut()
        if self._unsaved:
            self._store_cut(elapsed_ms)
        self._presence.update(elapsed_ms)
        if self._has_concluded:
            self._has_concluded = False
            self._store_fans()
        if self._doubt and not (self.relay_open and self.witnesses.still_on):
            self.faults.observe(BOARD, kinds.RELAY_DOUBTED, (self._doubt,))

    def _cut_frozen_gpus(self, elapsed_ms: int) -> None:
        for watch in self._watches:
            if watch.update(elapsed_ms):
                self._cut_as_frozen(watch)

    def _cut_hot_gpus_without_air(self) -> None:
        """No THERM_OVERT# backs up the feed here. Failed fans are its second witness instead."""
        airless = [rule.part for rule in self.gpus if rule.part.may_be_on and rule.has_no_air()]
        for source in self.cooling.sources:
            is_believed = source.part in airless and source.overheated and not source.feed_disagrees
            if is_believed and (source.value or 0) >= source.power_down:
                reason = source.reached(source.power_down)
                self.cut(source.part.name, kinds.OVERTEMPERATURE, reason, True)

    def _cut_as_frozen(self, watch: "FrozenWatch") -> None:
        reason = reasons.FROZEN_WITHOUT_AIR, sorted(fan.name for fan in watch.gpu.fans)
        self.cut(watch.gpu.part.name, kinds.COOLING_LOST, reason, True)

    def _run_pause(self, left_ms: int) -> None:
        """While there is a sign of power, the pause lasts until the witnesses have concluded."""
        self._pause_ms = max(0, left_ms)
        must_wait = self.witnesses.verdict is None and (self._awaits_verdict or self.witnesses.sign)
        if left_ms <= 0 and not must_wait:
            self._pause_ms = None
            self._converge()

    def _report_cut(self) -> None:
        witnesses = self.witnesses
        if witnesses.still_on and self._is_held():
            reason = reasons.RELAY_DID_NOT_CUT, (witnesses.sign,)
            self.faults.observe(BOARD, kinds.CANNOT_CUT_POWER, reason)
        # A fan with no power cannot be judged. Its fault stays, and with it the guards' response.
        for fan in self._stalled:
            if not (fan.stalled or fan.turning):
                self.faults.observe(fan.name, kinds.FAN_STALL)

    def _store_cut(self, elapsed_ms: int) -> None:
        """Writes to the flash. That stalls the CPU, so it comes after the pin is driven."""
        self._retry_ms -= elapsed_ms
        try:
            if self._retry_ms <= 0:
                stored.save_cut(self._gpio, self._off)
                self._stored, self._unsaved = (self._gpio, self._off), False
        except OSError:
            self._retry_ms = _RETRY_MS
        if self._unsaved:
            self.faults.observe(BOARD, kinds.FLASH_FAILED, (reasons.CUT_UNSAVED,))

    def _store_fans(self) -> None:
        try:
            if self.witnesses.fans_on_supply != self._stored_fans:
                stored.save_fans(self._gpio, self.witnesses.fans_on_supply)
                self._stored_fans = self.witnesses.fans_on_supply
        except OSError:
            pass  # they count until the next reset, and the next verdict tries again

    def _converge(self) -> None:
        if self._is_held() or self._pause_ms is not None:
            self._open()
        else:
            self._close()
        self._publish()

    def _publish(self) -> None:
        """Works out what the other layers and the host are shown, after any change."""
        self._unsaved = self._is_held() and self._stored != (self._gpio, self._off)
        is_live = not self.relay_open or self.witnesses.still_on
        self.supply = None if is_live else False
        for part in self._parts:
            part.may_be_on = part.supplied = part.runs = is_live
        if self.is_switching():
            self.state = "stopping"
        elif self._off and not is_live:
            self.state = "off"
        else:
            self.state = "fault" if self.relay_open or self.latches.unreadable else "on"
        shown = self.state, is_live, len(self.latches.causes)
        if shown != self._shown:
            self._shown = shown
            self.revision += 1

    def is_switching(self) -> bool:
        """`power off` has finished only once the witnesses have had their time."""
        if self._pause_ms is not None:
            return True
        return self._awaits_verdict and self.witnesses.verdict is None

    def cut(self, part: str, kind: int, reason: "Reason | None", supply: bool) -> None:
        if kind == kinds.COOLING_LOST and self._presence.was_never_seen(part):
            return
        if part not in self.latches.causes:
            self.latches.add(part, kind, reason, True)
            if not self.relay_open:
                self._stalled = [fan for fan in self.cooling.fans if fan.stalled]
            self._pause_ms = None
            self._converge()

    def switch_may_be_on(self) -> bool:
        return self.supply is not False

    def control_state(self) -> object:
        steps = [(_STEP, self.supply is not False)]
        relay = "open" if self.relay_open else "closed"
        return _POLICY, None, self.is_switching(), steps, sorted(self.latches.causes), relay

    # The user's commands

    def turn_on(self, until: str | None, only: str | None) -> None:
        if only is not None:
            raise RefusalError(reasons.NOT_SWITCHED_ALONE, only)
        if until not in (None, _STEP):
            raise RefusalError(reasons.NO_SUCH_STEP, until)
        self._refuse_if_latched()
        self._end_off()
        self._converge()

    def turn_off(self, force: bool) -> None:
        self._refuse_under_host(force)
        self._off = self._awaits_verdict = True
        self._pause_ms, self._retry_ms = None, 0
        self._converge()
        if self._unsaved:
            self._store_cut(0)  # before the reply, which promises that it lasts

    def cycle(self, force: bool) -> None:
        self._refuse_if_latched()
        self._refuse_under_host(force)
        self._end_off()
        self._pause_ms = CYCLE_OFF_MS
        self._converge()

    def begin_proof(self) -> None:
        """Opens the relay until the witnesses have concluded. No reset can leave it open."""
        self._refuse_if_latched()
        if self.relay_open:
            raise RefusalError(reasons.RELAY_ALREADY_OPEN)
        self._pause_ms, self._awaits_verdict = 0, True
        self._converge()
        self.witnesses.relearn_fans()

    def _end_off(self) -> None:
        """If the stored cut stayed, a later reset would drop running GPUs. So a failure refuses."""
        if self._stored:
            stored.remove_cut()
        self._stored, self._off = None, False

    def clear(self, budget: "WriteBudget") -> None:
        """Closes the relay, unless the user has turned the power off."""
        no_fan_may_work = self._no_fan_may_work or self._was_cut_for_every_fan()
        try:
            super().clear(budget)
            self._no_fan_may_work = no_fan_may_work
            self._cause_lost, self._doubt, self._stalled = False, None, []
        finally:
            self._converge()

    def _release_cut(self) -> None:
        """The stored cut goes before the latches, so that a power loss between leaves a cause."""
        if self._stored and not self._off:
            stored.remove_cut()
            self._stored = None

    def check_policy(self, policy: str) -> None:
        if policy != _POLICY:
            raise RefusalError(reasons.RELAY_FOLLOWS_HOST)

    def _refuse_if_latched(self) -> None:
        latches = self.latches
        if latches.causes or (latches.unreadable and self.relay_open):
            causes = [(reasons.CAUSE, part, kind) for part, (kind, _) in latches.causes.items()]
            unknown = [(reasons.CAUSE, BOARD, kinds.LATCHES_INVALID)]
            raise RefusalError(reasons.LATCHED_OFF, causes[:CAUSES_SHOWN] or unknown)

    def _refuse_under_host(self, force: bool) -> None:
        if not (self._is_held() or force):
            raise RefusalError(reasons.HOST_RUNNING, (reasons.HOST_MAY_BE_UP,))
