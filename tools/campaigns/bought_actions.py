"""What a scenario can do to a bought rig, and the host that it plays meanwhile."""

import errno
import math

from campaigns.bought_rules import BoughtRules
from sxmproto.messages import LEASE_MS
from sxmsim import flash

FAN_CHECK_S = 60  # a forced self-test may slow the fans of GPUs that have no temperature
CONTROLLER_STARTS_S = 0.5  # after its own reset, an EMC2305 starts each fan at 60%
_TRIAL_S = 4  # from a `board apply` until the new file is kept
_WRITES = ("wb", "rename", "remove")


class BoughtActions(BoughtRules):
    def __init__(self, seed, chance, document, folder):
        super().__init__(seed, chance, document, folder)
        self._failing_writes = self._host_boots_until = 0
        self._is_healthy, self._last_event = False, (0, 0)
        self._expected_kinds, self._trial_ends_at = {"feed-lost"}, 0
        self.on_flash = self._fail_a_write

    def _fail_a_write(self, action, name):
        if action in _WRITES and self._failing_writes:
            self._failing_writes -= 1
            if self._has_failed_before:  # one failure must change nothing
                self._debt.note_failed_write()
            self._has_failed_before = True
            if flash.on_trial(self.flash):  # which then ends in a reset, and goes back
                self._resets, self._may_print = self._resets + 1, True
            raise OSError(errno.EIO, name)

    def _check(self, seconds):
        if self._was_running and not self.mcu.uptime:
            self._note_reset()
        self._was_running = bool(self.mcu.uptime)
        super()._check(seconds)

    # The host

    def _can_talk(self):
        has_booted = self.board.switching.host_up and self.board.time >= self._host_boots_until
        return super()._can_talk() and has_booted and not self.mcu.in_bootloader

    def _play_host(self):
        if values := super()._play_host():
            self._judge_wall_watts(values)
        state = values and self._send("state")
        self._shown = {fault.kind for fault in state.faults} if state else None
        if state:
            self.seen |= {fault.kind for fault in state.faults if fault.latched}
            self._job_may_run = bool(state.job) and state.job.state == "running"
            if self._is_healthy:
                self._require_no_alarm()

    def _send(self, name, *arguments, **options):
        self._job_may_run |= name in ("start_job", "start_lease")
        return super()._send(name, *arguments, **options)

    def _require_no_alarm(self):
        """The events also have what began and ended while the host was down."""
        boots, last = self._last_event
        reply = self._send("events", last if boots == self._boots else 0)
        for event in reply.events if reply else ():
            self._last_event = self._boots, event.number
            if event.active and event.kind not in self._expected_kinds:
                self._fail(f"a healthy rig raised {event}")

    def _power(self, action, force=False):
        if not self._relay:
            self._send("power", action, force)
        elif self._can_talk():
            was = self._debt.before(action)
            is_done = self._send("power", action, force)
            self._debt.after(action, was, is_done, self._was_refused)
        return "power", action, force, "refused" * self._was_refused

    # Actions

    def _fault(self, kinds=None):
        kind, part = super()._fault(kinds)
        if kind in ("mcu-reset", "power-cut"):
            self._note_reset()
            if self.board.time < self._trial_ends_at:  # the MCU cannot tell this from a hang
                self._expected_kinds.add("rolled-back")
        if kind in ("fan-controller-reset", "power-cut"):
            self._excuse_slow_fans(CONTROLLER_STARTS_S)
            self._note_controller_reset()
        return kind, part

    def _apply(self, force=False):
        self._trial_ends_at = self.board.time + _TRIAL_S
        return super()._apply(force)

    def _power_command(self):
        action = self.chance.choice(["on", "on", "off", "cycle", "clear", "clear"])
        return self._power(action, self.chance.random() < 0.7)

    def _fan_command(self):
        name, *arguments = self.chance.choice(self._fan_commands())
        if self._can_talk():
            self._send(name, *arguments)
        return name, *arguments

    def _prove_the_relay(self):
        force = self.chance.random() < 0.3
        if self._can_talk():
            self._debt.allow_a_pause(1)
            if (
                self._send("start_job", "selftest", force=force, relay=True)
                or not self._was_refused
            ):
                self._debt.allow_a_pause(FAN_CHECK_S)
                self._excuse_slow_fans(FAN_CHECK_S * force)
        return ("selftest --relay" + " --force" * force,)

    def _lease_the_fans(self):
        """As `setup` does, with a host that then dies: it stops every fan, and never renews."""
        readings = self.board.host_readings()
        if self._can_talk() and readings and self._send("start_lease", [], [], []):
            hottest, busiest = (max(g[key] for g in readings) for key in ("temperature", "power"))
            duties = [0] * len(self.board.fans)
            self._excuse_slow_fans(LEASE_MS / 1000 + 0.2)  # the host vouches for the GPUs
            self._send("renew_lease", duties, [], LEASE_MS, hottest * 1000, int(busiest * 1000))
        return ("lease",)

    def _apply_as_asked(self):
        return self._apply(self.chance.random() < 0.5) if self._can_talk() else None

    def _switch_the_host(self):
        """A host that is down runs no load."""
        is_up = not self.board.switching.host_up
        self.set_host(is_up)
        self._host_boots_until = self.board.time + self.chance.uniform(1.5, 6)
        self.load(42)
        return ("host up" if is_up else "host down",)

    def _spoil_the_flash(self):
        self._failing_writes = self.chance.choice([1, 1, 2, 4, math.inf])
        self._has_failed_before = False
        return "writes fail", self._failing_writes

    def _stop_the_firmware(self):
        """Nothing runs in the bootloader, until a repair resets the MCU."""
        if self._can_talk() and self._send("restart", "bootloader", True):
            self._resets += 2  # into it, and out of it
            self.run(0.5)
            if not self.mcu.in_bootloader:  # a repair must not come just before it starts
                self.run(1)
        return ("bootloader",)

    def _age(self):
        if not self.board.plumbing:
            return super()._age()
        loop = self.board.plumbing.loop
        loop.coolant_c = self.chance.uniform(40, 62)
        return "coolant", round(loop.coolant_c, 1)

    def _repair(self):
        self._failing_writes = 0
        if self.mcu.in_bootloader:
            self.inject("mcu-reset")
        return super()._repair()

    def _repair_everything(self):
        self.set_host(True)
        if self.board.plumbing:
            self.board.plumbing.loop.coolant_c = 32
        return super()._repair_everything()

    def _is_well(self, state):
        is_critical = any(fault.severity == "critical" for fault in state.faults)
        return super()._is_well(state) and not is_critical
