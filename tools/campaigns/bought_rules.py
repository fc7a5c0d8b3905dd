"""The invariants of a bought rig. docs/safety.md gives them in words."""

import collections
import math

from campaigns.bought_variants import PUMP_MIN_DUTY
from campaigns.relay_debt import PAUSE_S, RelayDebt
from campaigns.scenario import FAN_TEST_S, POWER_DOWN_C, WILD_C, Scenario

CAUSE_LASTS_S = 6  # as a fed value does, or the finding that a fan has failed
GAP_S = 0.45  # the simulated MCU takes 0.3 s to boot, and the checks are 0.1 s apart
WATTS_LAG_S = 3
_DEAD_MCU, _LOST_CONTROLLER = "a dead MCU with slow fans", "a lost fan controller with slow fans"


def _gives_no_air(fan):
    """A reversed fan stops at full duty, and is found out only if its tach tells the truth."""
    return fan.rotor.jammed or fan.rotor.slowed or (fan.reversed and fan.airflow < 0.15)


class BoughtRules(Scenario):
    hottest_allowed = math.inf
    may_cut = True

    def __init__(self, seed, chance, document, folder):
        super().__init__(seed, chance, document, folder)
        board = self.board
        self._relay = board.switching.relay
        self._debt = RelayDebt()
        self._coolant = board.parts.get("coolant")
        self._has_exhaust = "out" in board.parts
        self._cause_at = self._opened_at = -math.inf
        self._shown = None  # the kinds of fault in the last poll, if the host has one
        self._wall_watts = collections.deque()
        self._frozen_in_air = set()
        self._job_may_run = self._has_misled_the_witnesses = False

    def _judge(self, seconds, running):
        running = running if self.mcu.uptime else 0
        self._judge_fans(seconds, running)
        self._judge_pump()
        self._judge_cuts(running)
        if self._relay:
            self._judge_relay(seconds, running)
        for name, gpu in self.board.gpus.items():
            if gpu.powered and gpu.die_c >= self.hottest_allowed:
                self._fail(f"{name} reached {self.hottest_allowed} C")
        self._note_wall_watts()

    # Fans

    def _judge_fans(self, seconds, running):
        board, mcu = self.board, self.mcu
        slow = self._slow_sound_fans()
        is_dead = mcu.hung or mcu.in_bootloader
        dead_limit = 4.5 if board.controllers and mcu.in_bootloader else 2.5
        self._limit(_DEAD_MCU, is_dead and slow, seconds, dead_limit)
        is_lost = self._is_controller_lost()
        self._limit(_LOST_CONTROLLER, is_lost and slow, seconds, 4.5)
        running = 0 if is_lost else running
        coolant = self._coolant
        is_hot = coolant and "sensor-lost" not in coolant.damage and coolant.sensed_c >= 55.2
        self._limit("hot coolant with a slow fan", is_hot and slow, running, 2)
        for name, gpu in board.gpus.items():
            celsius = self._fed_celsius(name)
            is_hot = gpu.powered and (celsius or 0) >= 83
            self._limit(f"{name} hot with a slow fan", is_hot and slow, running, 2)
            is_exposed = gpu.powered and celsius is None and slow & {*self._cooling[name]}
            is_exposed = is_exposed and board.time >= self._slow_until
            if self._has_exhaust:
                is_exposed = is_exposed and gpu.die_c >= 87 and self._exhaust_can_help(name)
            self._limit(f"{name} unwatched with a slow fan", is_exposed, running, 0.5)

    def _is_controller_lost(self):
        controller = self.board.controllers.get("emc0")
        return controller and (controller.silent or self.board.buses["i2c1"].held_low)

    def _note_controller_reset(self):
        """The chip's watchdog starts anew."""
        self._timers[_DEAD_MCU] = self._timers[_LOST_CONTROLLER] = 0

    def _excuse_slow_fans(self, seconds):
        """Those of an unwatched GPU, that is. A hot one has no excuse."""
        self._slow_until = max(self._slow_until, self.board.time + seconds)

    def _slow_sound_fans(self):
        """A fan shares the trouble of any other on its wire, since a test takes them both."""
        board = self.board
        slow = self._slow_fans(not board.switching.fans_powered)
        troubled = [n for n, at in self._fan_trouble_at.items() if board.time - at <= FAN_TEST_S]
        wires = {board.pwm_pin(name) for name in troubled}
        return {name for name in slow if board.pwm_pin(name) not in wires}

    def _judge_pump(self):
        if (pump := self.board.fans.get("pump")) and self.board.pwm_pin("pump") in self.board.pwm:
            duty = 1 - pump.duty if pump.reversed else pump.duty
            if duty * 100 < PUMP_MIN_DUTY - 0.01:
                self._fail(f"the pump's wire is at {duty:.0%}")

    # Cuts

    def _loop_stands_still(self):
        loop, pump = self.board.plumbing.loop, self.board.fans["pump"]
        return loop.blocked or _gives_no_air(pump)

    def _seems_to_have_no_air(self, name):
        """A tach that gives only noise looks the same as a seized fan's."""
        fans = [self.board.fans[fan] for fan in self._cooling[name]]
        return all(_gives_no_air(fan) or fan.stray_hertz for fan in fans if not fan.is_pump)

    def _exhaust_can_help(self, name):
        """False if full duty would not cool the GPU either, or if nothing shows that it is hot."""
        gpu, board = self.board.gpus[name], self.board
        fans = [board.fans[board.crossed.get(fan, fan)] for fan in self._cooling[name]]
        no_air = all(_gives_no_air(fan) or fan.reversed for fan in fans)
        is_hidden = gpu.module.badly_mounted or "overtemperature" in gpu.damage
        return not (no_air or is_hidden or board.outlets["out"].frozen)

    def _has_cause_to_cut(self):
        """Heat, a leak or a loop at rest is a cause. Lost air needs a second mishap."""
        coolant = self._coolant
        if coolant and ("leak" in coolant.damage or coolant.sensed_c >= 59.5):
            return True
        if coolant and self._loop_stands_still():
            return True
        no_flow_shown = coolant and "flow-meter-dead" in coolant.damage
        # With nothing to show a flow, a die that heats is taken for a blocked loop.
        too_hot = 73 if no_flow_shown else 81 if coolant and not self.board.flow_meters else 86
        for name, gpu in self.board.gpus.items():
            celsius = self._fed_celsius(name)
            if max(gpu.die_c, gpu.frozen.get("die", 0)) >= too_hot:
                return True
            is_misread = celsius in (None, WILD_C) or gpu.frozen or name in self.bindings
            if is_misread and (no_flow_shown or self._seems_to_have_no_air(name)):
                return True
        return False

    def _judge_cuts(self, running):
        """Without a relay, the report that it cannot cut stands for the cut. A poll may be late."""
        board, coolant = self.board, self._coolant
        if self._relay:
            is_uncut, late = not self._relay.driven, 0
        else:
            is_uncut, late = self._shown is not None and "cannot-cut-power" not in self._shown, 1.5

        def require_cut(cause, holds, limit):
            self._limit(f"no cut for {cause}", holds and is_uncut, running, limit + late)

        if coolant:
            require_cut("a leak", "leak" in coolant.damage, 0.5)
            is_hot = "sensor-lost" not in coolant.damage and coolant.sensed_c >= 60.2
            require_cut("hot coolant", is_hot and board.supply.up, 1)
            is_seized = board.flow_meters and "pump" in self._fans_seen_to_stand()
            # A job holds the pump's duty, so its stall is not judged. Any load ends the job.
            is_in_a_job = self._job_may_run and all(g.watts < 80 for g in board.gpus.values())
            is_seized = is_seized and board.supply.up and not is_in_a_job
            require_cut("a seized pump and no flow", is_seized, 8)
        for name, gpu in board.gpus.items():
            celsius = self._fed_celsius(name)
            is_hot = gpu.powered and gpu.die_c >= POWER_DOWN_C and celsius is not None
            is_fed_now = board.time - self._fed.get(name, (0, 0))[0] < 1.5
            is_shown = is_hot and is_fed_now and (celsius >= POWER_DOWN_C or not celsius)
            require_cut(f"{name} at {POWER_DOWN_C} C", is_shown, 6.5)
            is_exposed = gpu.powered and celsius is None and self._shows_no_cooling(name)
            require_cut(f"{name} with no cooling and no temperature", is_exposed, 20)
            if self._relay and not coolant:
                require_cut(f"{name} with no air and a frozen feed", self._cooks_unseen(name), 22)

    def _cooks_unseen(self, name):
        """True under full load, if its feed had frozen before its fans stopped."""
        gpu = self.board.gpus[name]
        if not (gpu.frozen and gpu.watts == 300 and self.mcu.uptime > 4) or self.bindings:
            self._frozen_in_air.discard(name)
        elif all(self.board.fans[fan].airflow > 0.2 for fan in self._cooling[name]):
            self._frozen_in_air.add(name)
        return name in self._frozen_in_air and self._shows_no_cooling(name)

    def _shows_12v(self):
        """True if a fan is seen to run, so that one which stands still must have failed."""
        board = self.board
        is_running = any(fan.airflow > 0.9 and not fan.stray_hertz for fan in board.fans.values())
        return is_running and not self._is_controller_lost()

    def _fans_seen_to_stand(self):
        fans = self.board.fans.items() if self._shows_12v() else ()
        return {name for name, fan in fans if fan.rotor.jammed and not fan.stray_hertz}

    def _shows_no_cooling(self, name):
        stopped = self._fans_seen_to_stand()
        if self._coolant:
            is_blocked = self.board.plumbing.loop.blocked and self.board.flow_meters
            return "pump" in stopped or (is_blocked and self._shows_12v())
        return stopped >= {*self._cooling[name]}

    def _judge_relay(self, seconds, running):
        board, relay, debt = self.board, self._relay, self._debt
        if self._has_cause_to_cut():
            self._cause_at = board.time
        if not (relay.driven and self._timers["relay open"]):
            self._opened_at = board.time
        self._timers["relay open"] = relay.driven
        if debt.update(relay.driven, running):
            since = max(self._opened_at, board.time - 3 * PAUSE_S) - CAUSE_LASTS_S
            if self._cause_at < since or not self.may_cut:
                self._fail("the power was cut with no cause")
        can_hold = board.switching.standby and not self.mcu.in_bootloader
        has_lapsed = debt.must_be_open and not relay.driven and can_hold
        self._limit("a cut has lapsed", has_lapsed, seconds, GAP_S)
        if relay.driven and board.switching.fans_on_own_supply and not board.supply.mains:
            self._has_misled_the_witnesses = True  # it looks as if the relay had stopped the fans
        if self._shown is not None:
            is_reported = "cannot-cut-power" in self._shown
            is_heard = any(
                gpu.powered and board.time - self._fed.get(name, (0, 0))[0] < 1.5
                for name, gpu in board.gpus.items()
            )
            has_failed = debt.must_be_open and relay.driven and is_heard
            self._limit("a failed cut is not reported", has_failed and not is_reported, running, 6)
            is_false = is_reported and not (board.supply.up or self._has_misled_the_witnesses)
            self._limit("a cut that took is reported as failed", is_false, running, 10)

    def _note_reset(self):
        """The firmware starts afresh, and so does each of its limits."""
        self._debt.note_reset()
        self._timers.clear()
        self._shown = None

    # Wall watts

    def _note_wall_watts(self):
        now, recent = self.board.time, self._wall_watts
        if supplies := self.board.supplies:
            recent.append((now, {name: unit.input_watts for name, unit in supplies.items()}))
            while recent[0][0] < now - WATTS_LAG_S:
                recent.popleft()

    def _judge_wall_watts(self, values):
        self._note_wall_watts()
        for (sensor, _), value in zip(self.channels, values, strict=True):
            part, _, quantity = sensor.partition(".")
            if quantity == "input_power" and value is not None:
                true = {watts[part] for _, watts in self._wall_watts}
                if not any(math.isclose(value / 1000, w, rel_tol=0.01, abs_tol=1) for w in true):
                    self._fail(f"{sensor} is shown as {value / 1000} W, and was {sorted(true)}")
