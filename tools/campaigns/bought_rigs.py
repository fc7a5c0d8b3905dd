"""Scenarios on the bought rigs: `retrofit-relay`, `water` and `openfan`, and variants of them.

A storm is many mishaps in half a minute; some begin with a cut, or with lost cooling. The other
plots last for minutes, with one fault or none.
"""

import math
import random

from campaigns import bought_variants
from campaigns.bought_actions import BoughtActions
from campaigns.scenario import FAULTS
from sxmsim import flash
from sxmsim.chips.hp_common_slot import HpCommonSlot
from sxmtest.rig import edited

PLOTS = ("storm", "cut", "lost cooling", "one fault", "healthy")
PLOTS += ("storm", "cut", "host off", "one fault", "silent host")
STORM_S, LOST_COOLING_S, HOST_OFF_S = 32, 50, 50
HEALTHY_S, ONE_FAULT_S, SILENT_HOST_S = 70, 130, 100

# Any one of these can take a GPU's cooling away. After any other, no GPU may be cut.
_LOSE_COOLING = ("fan-stall", "fan-slow", "loop-blocked", "leak", "overtemperature")
_OFTEN = ("fan-stall", "fan-stall", "sensor-lost", "feed-lost", "relay-stuck", "mcu-reset", "leak")
_AROUND_A_CUT = ("mcu-reset", "mcu-reset", "mcu-hang", "power-cut", "relay-stuck", "feed-lost")
_AROUND_A_CUT += ("tach-noise",)
_BLINDING = ("feed-lost", "feed-lost", "sensor-lost", "sensor-frozen", "mcu-reset", "bus-stuck")
_OF_SENSORS = ("tach-noise", "tach-noise", "sensor-lost", "flow-meter-dead", "bus-stuck")
_OF_SENSORS += ("supply-zeros", "fan-controller-lost", "fan-controller-reset")


class BoughtScenario(BoughtActions):
    faults_to_pick = (*FAULTS, *_OFTEN)

    def __init__(self, seed, folder):
        chance = random.Random(seed)
        turn, index = divmod(seed, len(bought_variants.PROFILES))
        self.profile, self.plot = bought_variants.PROFILES[index], PLOTS[turn % len(PLOTS)]
        variants = bought_variants.choose(self.profile, chance, self.plot == "silent host")
        document = edited(self.profile, sum(variants.values(), ()))
        flash.write_board_file(folder, document)
        super().__init__(seed, chance, document, folder)
        self.traits = list(variants)
        self.is_governed = self.plot not in ("storm", "cut", "lost cooling")
        if self._relay and chance.random() < 0.4:
            self.inject("fans-own-supply")
            self.traits.append("fans-own-supply")
        self._vary_supplies()

    def describe(self):
        return self.profile, self.plot, self.traits

    def _vary_supplies(self):
        chance = self.chance
        for name, unit in self.board.supplies.items():
            unit.shares_standby, unit.sees_the_feed = chance.random() < 0.5, chance.random() < 0.5
            for chip in self.board.chips[name]:
                if isinstance(chip, HpCommonSlot):
                    chip.counts_a_watt = chance.choice([1, 2])
                    chip.answers_on_standby = chance.random() < 0.7

    def _play_for(self, seconds, actions, rate, planned):
        for second in range(seconds):
            self._play_second(second, actions, rate, planned)
            is_over = seconds > STORM_S and self._debt.latched and second > max(planned)
            self._timers["over"] = self._timers["over"] + 1 if is_over else 0
            if self.broken or self._timers["over"] > 8:
                return

    def _play_storm(self):
        chance = self.chance
        actions = [self._fault] * 10 + [self._power_command] * 5 + [self._fan_command] * 3
        actions += [self._load, self._age, self._repair, self._switch_the_host] * 2
        actions += [self._apply_as_asked, self._send_a_wild_sample, self._spoil_the_flash]
        actions += [self._prove_the_relay, self._lease_the_fans, self._lie]
        actions += [self._stop_the_firmware] * (chance.random() < 0.3)
        if chance.random() < 0.5:
            self._do(self._load)
        self._play_for(STORM_S, actions, chance.choice([0.2, 0.4, 0.7]), {})

    def _play_cut(self):
        """All that could undo a cut, or hide that it failed."""
        chance = self.chance
        actions = [lambda: self._fault(_AROUND_A_CUT)] * 6 + [self._power_command] * 4
        actions += [self._spoil_the_flash, self._repair, self._switch_the_host] * 2
        actions += [self._apply_as_asked, self._prove_the_relay, self._fault]
        causes = [lambda: self._fault(["overtemperature", "leak"])] * 2
        planned = {chance.randrange(5): chance.choice([*causes, lambda: self._power("off", True)])}
        if chance.random() < 0.3:
            self._do(lambda: self._fault(["relay-stuck"]))
        self._play_for(STORM_S, actions, chance.choice([0.15, 0.5, 0.9]), planned)

    def _play_lost_cooling(self):
        """The cooling fails under load, and so does something that should show it."""
        chance = self.chance
        self.load(300, *chance.sample([*self.board.gpus], chance.choice([1, 4, 4])))
        if self.board.plumbing:
            self.board.plumbing.loop.coolant_c = 43
        for gpu in self.board.gpus.values():  # as after minutes of that load
            gpu.module.heatsink_c = 50 if gpu.load_watts == 300 else gpu.module.heatsink_c
        first, second = chance.sample(range(3, 13), 2)
        planned = {first: self._stop_the_cooling, second: lambda: self._fault(_BLINDING)}
        if chance.random() < 0.3:
            self.load(300, "gpu0")
            planned = {min(planned): self._freeze_the_feed, max(planned): self._stop_the_cooling}
        actions = [self._fault, self._power_command, self._fan_command, self._reset, self._age]
        self._play_for(LOST_COOLING_S, actions, chance.choice([0, 0.1, 0.3]), planned)

    def _freeze_the_feed(self):
        for gpu in self.board.gpus:
            self.inject("sensor-frozen", gpu)
        return ("the whole feed freezes",)

    def _stop_the_cooling(self):
        if self._coolant and self.chance.random() < 0.4:
            return self._fault(["loop-blocked"])
        fans = ["pump"] if self._coolant else self._cooling["gpu0"]
        for fan in fans:
            self.inject("fan-stall", fan)
        return "fan-stall", fans

    def _play_host_off(self):
        """One fault while the host is down must not keep the GPUs from starting with it."""
        chance = self.chance
        self.may_cut = False
        planned = dict.fromkeys([3, HOST_OFF_S - 8], self._switch_the_host)
        planned[chance.choice([1, 2, *range(4, 12)])] = lambda: self._one_fault(_OF_SENSORS)
        planned.setdefault(chance.randrange(HOST_OFF_S), self._reset)
        self._play_for(HOST_OFF_S, [], 0, planned)

    def _play_healthy(self):
        """Nothing but the feed may be missed, while the host is down or the GPUs are off."""
        chance = self.chance
        self.hottest_allowed, self.may_cut, self._is_healthy = 83, False, True
        down = chance.randrange(HEALTHY_S - 20)
        planned = {chance.randrange(HEALTHY_S): self._reset}
        planned[chance.randrange(HEALTHY_S)] = chance.choice(
            [self._apply_as_asked, self._prove_the_relay, lambda: self._power("cycle", True)]
        )
        planned |= dict.fromkeys([down, down + chance.randint(1, 19)], self._switch_the_host)
        self._play_for(HEALTHY_S, [self._load_if_the_host_is_up], 0.2, planned)
        self._is_healthy = False

    def _load_if_the_host_is_up(self):
        return self._load() if self.board.switching.host_up else None

    def _one_fault(self, kinds=(*FAULTS, *_LOSE_COOLING[:3] * 2, *_OF_SENSORS[:4] * 2)):
        is_lie = self.chance.random() < 0.3
        kind, part = self._lie() if is_lie else self._fault(kinds)
        wire = self.board.pwm_pin(part) if kind == "fan-reversed" else None
        shares_its_wire = wire and [*map(self.board.pwm_pin, self.board.fans)].count(wire) > 1
        # A reversed pump stops at full duty, and both senses on one wire get half duty.
        if kind in _LOSE_COOLING or shares_its_wire or (wire and part == "pump"):
            can_be_cut_in_time = self._relay and kind != "overtemperature"
            # Until a fan has been found dead, as after a reset, the feed must read 88 C for 5 s.
            limit = 87 if self._coolant else 93
            self.may_cut, self.hottest_allowed = True, limit if can_be_cut_in_time else math.inf
        # While the pump runs and no GPU is heard, a dead meter cannot be told from a blocked loop.
        if kind == "flow-meter-dead" and self.plot == "host off":
            self.may_cut = self.board.switching.fans_on_own_supply
        return kind, part

    def _play_one_fault(self):
        chance = self.chance
        self.hottest_allowed, self.may_cut = 87, False
        planned = {chance.randrange(ONE_FAULT_S - 30): self._reset}
        planned[chance.randrange(50)] = self._one_fault
        self.load(300, *chance.sample([*self.board.gpus], chance.choice([1, 2, 4, 4])))
        self._play_for(ONE_FAULT_S, [self._load], chance.choice([0, 0.03, 0.15]), planned)

    def _play_silent_host(self):
        """The feed stops while the GPUs idle, as when their VM does, and then a load comes."""
        chance = self.chance
        self.hottest_allowed, self.may_cut = 87, False
        stops = chance.randint(5, 25)
        loads = stops + chance.randint(0, 25)
        planned = {loads: self._load, stops: lambda: self._fault(["feed-lost"])}
        if chance.random() < 0.6:
            kind = chance.choice(["sensor-detached", "sensor-lost"])
            part = chance.choice([*self.board.outlets])
            planned.setdefault(
                chance.randrange(loads + 5), lambda: self.inject(kind, part) or (kind, part)
            )
        self._play_for(SILENT_HOST_S, [], 0, planned)

    def play(self):
        self.run(1)
        self.connect()
        self.run_fed(3)
        self._fed = dict.fromkeys(self.board.gpus, (self.board.time - 1, 0))
        self._was_running = True
        self._note_wall_watts()
        self._begin_judging()
        plots = {
            "storm": self._play_storm,
            "cut": self._play_cut,
            "lost cooling": self._play_lost_cooling,
            "host off": self._play_host_off,
            "healthy": self._play_healthy,
            "one fault": self._play_one_fault,
            "silent host": self._play_silent_host,
        }
        plots[self.plot]()
        if not self.broken:
            self._recover(40)
