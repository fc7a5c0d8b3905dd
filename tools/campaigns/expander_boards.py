"""Scenarios on the boards with an expander, and on `retrofit`, which has no outputs at all."""

import json
import random

from campaigns.scenario import Scenario
from sxmsim import flash
from sxmtest.rig import ONLY_FED, SHARED_BLOWERS, edited

SECONDS = 24
ONE_LIE_EVERY, ONE_LIE_SECONDS = 10, 80
PROFILES = ("pex8749", "passive", "retrofit")
NO_LATCH = (("  latch:", "  #"),)
VARIANTS = [(), (), (), NO_LATCH, ((" good: P10,", ""),), (("    - {name: ready", "    #"),)]
CUTS_ONE_GPU = ("fuse-blown", "overcurrent", "converter-off")


class ExpanderScenario(Scenario):
    glitched_addresses = (None, 0x20)
    profiles = PROFILES

    def __init__(self, seed, folder):
        chance = random.Random(seed)
        self.profile = self.profiles[seed % len(self.profiles)]
        variants = VARIANTS if self.profile != "retrofit" else [()]
        self.edits = chance.choice(variants)
        self.only_fed = self.profile == "retrofit" or (
            self.profile == "passive" and chance.random() < 0.4
        )
        self.shares_blowers = chance.random() < 0.3
        self.has_feed = self.only_fed or chance.random() < 0.5
        edits = self.edits + SHARED_BLOWERS * self.shares_blowers + self._more_edits()
        document = edited(
            self.profile, edits + ONLY_FED * self.only_fed * (self.profile == "passive")
        )
        flash.write_board_file(folder, document)
        self.policy = chance.choice(["on", "off"])
        if self.policy == "off":  # as it is shipped
            (folder / "board.json").write_text(json.dumps(document, separators=(",", ":")))
        super().__init__(seed, chance, document, folder)
        if chance.random() < 0.15:
            self.inject("fans-own-supply")
        self.managed = "power" in document
        self._excused = set()
        self._losses = dict.fromkeys(self.board.gpus, 0)
        self._must_stay_off = False
        self._latched = set()
        self.is_governed = self._one_lie = seed % ONE_LIE_EVERY == 0

    def _more_edits(self):
        return ()

    def describe(self):
        traits = [key for key in ("only_fed", "shares_blowers", "has_feed") if getattr(self, key)]
        own_supply = ["fans-own-supply"] * self.board.switching.fans_on_own_supply
        return self.profile, self.edits, traits + own_supply

    def _judge(self, seconds, running):
        board, mcu = self.board, self.mcu
        slow_fans = self._slow_fans(not (self.managed or board.supply.up))
        self._limit("a hang with slow fans", mcu.hung and slow_fans, seconds, 2.5)
        self._watch_mains(running)
        for name, gpu in board.gpus.items():
            self._excuse(name, gpu)
            unwatched, hot = self._exposure(name, gpu)
            unwatched = unwatched and gpu.powered and slow_fans & set(self._cooling[name])
            self._limit(f"{name} unwatched with a slow fan", unwatched, running, 0.5)
            self._limit(
                f"{name} hot with a slow fan", hot and gpu.powered and slow_fans, running, 2
            )
            self._limit(f"{name} at 87 C", self._one_lie and gpu.die_c >= 87, seconds, 0)
            cooking = self.managed and gpu.powered and gpu.die_c >= 90
            if self.edits == NO_LATCH:  # only the firmware can cut, once it has run for a moment
                sees_12v = board.switching.power_ok_wired or not board.buses["i2c1"].held_low
                self._limit(f"{name} at 90 C", cooking and sees_12v and mcu.uptime > 1, running, 1)
            else:
                self._limit(f"{name} at 90 C", cooking, seconds, 0.2)
            self._limit(f"{name} on unasked", self._must_stay_off and gpu.powered, running, 2)
            if gpu.power_losses > self._losses[name] and name not in self._excused:
                self._fail(f"{name} lost power with no cause")
            if gpu.powered and name in self._latched:
                self._fail(f"{name} is on, though it is latched")

    def _watch_mains(self, running):
        """With policy off, a loss of mains that the firmware can see keeps the board off."""
        board = self.board
        seen = self.managed and not board.supply.mains and self.mcu.uptime > 1
        seen = seen and not any(fan.stray_hertz for fan in board.fans.values())
        self._timers["no mains"] = self._timers["no mains"] + running if seen else 0
        if self.policy == "off" and self._timers["no mains"] > 7:
            self._must_stay_off = True

    def _end_excuses(self):
        """A cause that is repaired, on a board that has been whole for a while, excuses no more."""
        board = self.board
        whole = all(gpu.powered for gpu in board.gpus.values()) and not self._must_stay_off
        repaired = not any(part.damage for part in board.parts.values())
        repaired = repaired and board.time - max(self._fan_trouble_at.values()) > 4
        self._timers["whole"] = self._timers["whole"] + 1 if whole and repaired else 0
        if self._timers["whole"] > 4:
            self._excused = set()
            self._losses = {name: gpu.power_losses for name, gpu in board.gpus.items()}

    def _exposure(self, name, gpu):
        """Whether no required sensor can see it, and whether one shows it as critical."""
        if self.only_fed:
            celsius = self._fed_celsius(name)
            return celsius is None, (celsius or 0) >= 83
        unseen = "sensor-lost" in gpu.damage or self.board.buses["i2c1"].held_low
        return unseen, not unseen and gpu.sensed_c >= 65.1

    def _excuse(self, name, gpu):
        if self._one_lie:
            return
        fans = [self.board.fans[fan] for fan in self._cooling[name]]
        no_air = all(
            f.rotor.jammed or f.rotor.slowed or (f.reversed and f.stray_hertz) for f in fans
        )
        lies = gpu.frozen or "sensor-detached" in gpu.damage
        if (
            max(gpu.die_c, gpu.frozen.get("die", 0)) >= 86
            or max(gpu.surface_c, gpu.sensed_c) >= 71.5
        ):
            self._excuse_cut(None)
        elif self.managed and no_air and (lies or self._exposure(name, gpu)[0]):
            self._excuse_cut(name)

    def _excuse_cut(self, part):
        """With None, or a part that cannot be cut alone, every GPU is excused."""
        self._timers["whole"] = 0
        alone = part in self.board.gpus and self.profile != "passive"
        self._excused |= {part} if alone else self.board.gpus.keys()

    def _fault(self, kinds=None):
        kind, part = super()._fault(kinds)
        if kind in CUTS_ONE_GPU:
            self._excuse_cut(part)
        elif kind in ("overtemperature", "mains-lost", "power-cut"):
            self._excuse_cut(None)
        if kind == "power-cut":
            self._must_stay_off = self.managed and self.policy == "off"
        return kind, part

    def _command(self):
        chance = self.chance
        gpu = chance.choice([*self.board.gpus])
        name, *arguments = chance.choice(
            [
                *self._fan_commands(),
                ("set_policy", chance.choice(["on", "off", "follow-host"])),
                ("power", chance.choice(["on", "off", "cycle", "clear"]), chance.random() < 0.5),
                ("power", "on", False, chance.choice(["supply", "clocks", None]), gpu),
            ]
        )
        if arguments[:2] in (["off", True], ["cycle", True]):
            self._excuse_cut(None)
        elif arguments[0] == "clear":
            self._latched = set()
        if name == "set_policy" or arguments[0] in ("on", "cycle"):
            self._must_stay_off, self._timers["no mains"] = False, 0
        if name == "set_policy":
            self.policy = None  # until it is known to be stored
        if self._send(name, *arguments):
            self.policy = arguments[0] if name == "set_policy" else self.policy
            self._must_stay_off |= (name, arguments[0]) == ("power", "off")
        return name, *arguments

    def _break_power_ok(self):
        self.board.switching.power_ok_wired = False
        if not all(self.gpus("powered")):  # a start that is under way will fail
            self._excuse_cut(None)
        return ("PWR_OK's wire breaks",)

    def _read_latches(self):
        if stored := self.stored("latches.json"):
            everything = self.board.gpus.keys() if stored["supply"] else set()
            self._latched = stored["causes"].keys() | everything
            self.seen |= {kind for kind, _ in stored["causes"].values()}

    def play(self):
        chance = self.chance
        self.run(0.5)
        self.connect()
        if self.managed and self.policy == "off":
            self.client.power("on")
        self.run(2.5)
        self._begin_judging()
        actions = [self._fault] * 5 + [self._command] * 3 + [self._load, self._age, self._repair]
        actions = actions * 2 + [self._break_power_ok, self._apply, self._send_a_wild_sample]
        rate, seconds, planned = chance.choice([0.1, 0.25, 0.6]), SECONDS, {}
        if self._one_lie:
            actions, seconds = [self._load] * 3 + [self._send_a_wild_sample], ONE_LIE_SECONDS
            planned = {chance.randrange(seconds): self._reset, chance.randrange(30): self._lie}
            self.load(300, *chance.sample([*self.board.gpus], 2))
        for second in range(seconds):
            self._play_second(second, actions, rate, planned)
            self._end_excuses()
            self._read_latches()
        self._latched, self._must_stay_off = set(), False
        self._recover(15)
