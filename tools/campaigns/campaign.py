"""Seeded random faults, loads, resets and commands, judged by what is physically so.

    python -m campaigns.campaign COUNT [FIRST_SEED]

docs/safety.md states the invariants. A broken one prints its seed and all that was done.
"""

import collections
import contextlib
import json
import multiprocessing
import random
import sys
import tempfile
from pathlib import Path

from sxmctl.boardfile.compiler import plan_files
from sxmctl.link.channel import LinkError
from sxmctl.reasons import RefusedError
from sxmsim import damage, flash
from sxmsim.errors import SimulatorError
from sxmsim.glitch import Effect, Glitch
from sxmtest.rig import ONLY_FED, SHARED_BLOWERS, Rig, edited, install

SECONDS = 24
ONE_LIE_EVERY, ONE_LIE_SECONDS = 10, 80
LIES = ("sensor-frozen", "sensor-detached", "fan-reversed", "fans-crossed", "bindings")
FAN_TEST_S = 12  # a fan that has been in trouble may be tried at the opposite level this long after
PROFILES = ("pex8749", "passive", "retrofit")
NO_LATCH = (("  latch:", "  #"),)
VARIANTS = [(), (), (), NO_LATCH, ((" good: P10,", ""),), (("    - {name: ready", "    #"),)]
CUTS_ONE_GPU = ("fuse-blown", "overcurrent", "converter-off")
BOARD_FAULTS = [kind for kind in damage.BOARD_FAULTS if kind not in ("unplug", "corroded-lugs")]


class Scenario(Rig):
    def __init__(self, seed, folder):
        self.chance = chance = random.Random(seed)
        self.profile = PROFILES[seed % len(PROFILES)]
        variants = VARIANTS if self.profile != "retrofit" else [()]
        self.edits = chance.choice(variants)
        self.only_fed = self.profile == "retrofit" or (
            self.profile == "passive" and chance.random() < 0.4
        )
        self.shares_blowers = chance.random() < 0.3
        self.has_feed = self.only_fed or chance.random() < 0.5
        edits = self.edits + SHARED_BLOWERS * self.shares_blowers
        document = edited(
            self.profile, edits + ONLY_FED * self.only_fed * (self.profile == "passive")
        )
        flash.write_board_file(folder, document)
        self.policy = chance.choice(["on", "off"])
        if self.policy == "off":  # as it is shipped
            (folder / "board.json").write_text(json.dumps(document, separators=(",", ":")))
        install(folder)
        self.history, self.broken, self.seen = [], [], set()
        self._checked = None
        super().__init__(document, folder)
        self.managed = "power" in document
        self.mcu.erase_s = chance.choice([0.045, 0.045, 0.4])
        self._resets = self._erases = 0
        self._timers = collections.Counter()
        self._excused = set()
        self._losses = dict.fromkeys(self.board.gpus, 0)
        self._must_stay_off = False
        self._fed = {}
        self._latched = set()
        self._energy = None
        self._wild_sample = False
        self._one_lie = seed % ONE_LIE_EVERY == 0
        self._fan_trouble_at = dict.fromkeys(self.board.fans, -FAN_TEST_S)
        self._cooling = {gpu: document["zones"][gpu]["fans"] for gpu in self.board.gpus}

    def exchange(self, usb):
        """Called whenever the firmware waits, so no moment of a command goes unchecked."""
        super().exchange(usb)
        if self._checked is not None and self.board.time - self._checked >= 0.04:
            self._check(self.board.time - self._checked)
            self._checked = self.board.time

    def _limit(self, what, holds, seconds, limit):
        self._timers[what] = self._timers[what] + seconds if holds else 0
        if self._timers[what] > limit:
            self.broken.append(f"{self.board.time:.2f} s: {what} for over {limit} s")

    def _check(self, seconds):
        board, mcu = self.board, self.mcu
        self._limit("a hang with slow fans", mcu.hung and self._slow_fans(), seconds, 2.5)
        # A hang has the limit above, and an erase may add its own length.
        erasing, self._erases = mcu.erases != self._erases or mcu.erasing, mcu.erases
        running = 0 if mcu.hung or erasing else seconds
        slow_fans = self._slow_fans()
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
                self.broken.append(f"{board.time:.2f} s: {name} lost power with no cause")
            if gpu.powered and name in self._latched:
                self.broken.append(f"{board.time:.2f} s: {name} is on, though it is latched")

    def _slow_fans(self):
        """Those that are sound, and under full duty."""
        board = self.board
        for name, fan in board.fans.items():
            damaged = fan.rotor.jammed or fan.rotor.slowed or fan.reversed or fan.stray_hertz
            if damaged or not (self.managed or board.supply.up):
                self._fan_trouble_at[name] = board.time
        sound = [name for name, at in self._fan_trouble_at.items() if board.time - at > FAN_TEST_S]
        return {name for name in sound if board.fans[name].duty < 0.999}

    def _watch_mains(self, running):
        """With policy off, a loss of mains that the firmware can see keeps the board off."""
        board = self.board
        seen = self.managed and not board.supply.mains and self.mcu.uptime > 1
        seen = seen and not any(fan.stray_hertz for fan in board.fans.values())
        self._timers["no mains"] = self._timers["no mains"] + running if seen else 0
        if self.policy == "off" and self._timers["no mains"] > 7:
            self._must_stay_off = True

    def _end_excuses(self):
        """A cause that is mended, on a board that has been whole for a while, excuses no more."""
        board = self.board
        whole = all(gpu.powered for gpu in board.gpus.values()) and not self._must_stay_off
        mended = not any(part.damage for part in board.parts.values())
        mended = mended and board.time - max(self._fan_trouble_at.values()) > 4
        self._timers["whole"] = self._timers["whole"] + 1 if whole and mended else 0
        if self._timers["whole"] > 4:
            self._excused = set()
            self._losses = {name: gpu.power_losses for name, gpu in board.gpus.items()}

    def _exposure(self, name, gpu):
        """Whether no required sensor can see it, and whether one shows it as critical."""
        when, celsius = self._fed.get(name, (0, 0))
        fed = self.board.time - when <= 4.5
        if self.only_fed:
            return not fed, fed and celsius >= 83
        blind = "sensor-lost" in gpu.damage or self.board.buses["i2c1"].held_low
        return blind, not blind and gpu.sensed_c >= 65.1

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

    def _send(self, name, *arguments, **options):
        """As the daemon would: it says hello again after a reset."""
        try:
            if self._boots != self.mcu.boots:
                self.connect()
                self._boots, self._energy = self.mcu.boots, None
            with contextlib.suppress(RefusedError):
                return getattr(self.client, name)(*arguments, **options) or True
        except LinkError:
            return None
        return None

    def _play_host(self):
        if self.mcu.hung or not self.board.switching.standby:
            return
        if self.has_feed:
            readings = self.board.host_readings()
            for each in readings:
                each["part"] = self.bindings.get(each["part"], each["part"])
            if readings and self._wild_sample:
                readings[0]["temperature"], self._wild_sample = 120, False
            values = {
                g["part"]: [g["temperature"] * 1000, None, int(g["power"] * 1000)] for g in readings
            }
            before = dict(self._fed)
            self._fed |= {g["part"]: (self.board.time, 0) for g in readings}
            if self._send("feed", values):
                self._fed |= {g["part"]: (self.board.time, g["temperature"]) for g in readings}
            else:  # it may have arrived or not
                self._fed = before | dict.fromkeys(values, (self.board.time, 0))
        if reply := self._send("telemetry", len(self.channels), len(self.board.gpus)):
            energy = [value or 0 for value in reply[2][len(self.channels) :]]
            if self._energy and any(
                now < then for now, then in zip(energy, self._energy, strict=True)
            ):
                self.broken.append("energy ran backwards")
            self._energy = energy

    def _fault(self):
        chance = self.chance
        kind = chance.choice([*damage.PART_FAULTS, *BOARD_FAULTS, "fan-stall", "sensor-lost"])
        parts = damage.able_parts(self.board, kind) if kind in damage.PART_FAULTS else [None]
        if not parts:
            return None
        part = chance.choice(parts[: chance.choice([1, 9])])  # often the same one, so faults meet
        try:
            self.inject(kind, part)
        except SimulatorError:  # this board cannot have it
            return None
        if kind in CUTS_ONE_GPU:
            self._excuse_cut(part)
        elif kind in ("overtemperature", "mains-lost", "power-cut"):
            self._excuse_cut(None)
        if kind == "power-cut":
            self._must_stay_off = self.managed and self.policy == "off"
        self._resets += kind in ("mcu-reset", "mcu-hang", "power-cut")
        return kind, part

    def _glitch(self):
        chance = self.chance
        effect, address = chance.choice(list(Effect)), chance.choice([None, 0x20])
        self.board.glitch = Glitch(effect, chance.randrange(40), chance.randrange(24), address)
        return (str(self.board.glitch),)

    def _send_a_wild_sample(self):
        """Two in a row would be a reading that lasts."""
        self._wild_sample = all(celsius < 120 for _, celsius in self._fed.values())
        return ("a fed 120 C",)

    def _lie(self):
        chance, board = self.chance, self.board
        able = {kind: damage.able_parts(board, kind) for kind in LIES[:-1]}
        able["bindings"] = list(board.gpus) if self.has_feed else []
        kind = chance.choice([kind for kind in LIES if able[kind]])
        part = chance.choice(able[kind])
        if kind == "bindings":
            other = chance.choice([gpu for gpu in board.gpus if gpu != part])
            self.bindings = {part: other, other: part}
        else:
            self.inject(kind, part)
        return kind, part

    def _reset(self):
        self._resets += 1
        self.inject("mcu-reset")
        return ("mcu-reset",)

    def _command(self):
        chance = self.chance
        gpu, fan = chance.choice([*self.board.gpus]), chance.choice([*self.board.fans])
        name, *arguments = chance.choice(
            [
                ("set_override", fan, chance.choice([0, 5000, 30_000]), 600_000),
                ("set_curve", gpu, [[0, 0], [150_000, chance.choice([1000, 100_000])]]),
                ("set_target", gpu, chance.randint(40, 78) * 1000),
                ("start_job", chance.choice(["calibrate", "scan", "selftest"])),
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

    def _load(self):
        gpus = self.chance.sample([*self.board.gpus], self.chance.randint(1, 4))
        watts = self.chance.choice([42, 200, 300, 300])
        self.load(watts, *gpus)
        return "load", watts, gpus

    def _age(self):
        """Skips the minutes that a heatsink takes to get hot."""
        name, celsius = self.chance.choice([*self.board.gpus]), self.chance.uniform(50, 72)
        self.board.gpus[name].module.heatsink_c = celsius
        return "heatsink", name, round(celsius, 1)

    def _break_power_ok(self):
        self.board.switching.power_ok_wired = False
        if not all(self.gpus("powered")):  # a start that is under way will fail
            self._excuse_cut(None)
        return ("PWR_OK's wire breaks",)

    def _apply(self):
        self._resets += 1
        source = (self.flash / "board.json").read_bytes()
        self._send("store_board", source, *plan_files(source).values())
        return ("board apply",)

    def _repair(self):
        self.repair()
        return ("repair",)

    def play(self):
        chance = self.chance
        self.run(0.5)
        self.connect()
        if self.managed and self.policy == "off":
            self.client.power("on")
        self.run(2.5)
        self._boots, self._checked = self.mcu.boots, self.board.time
        for gpu in self.board.gpus.values():
            gpu.noise_c = 0.5
        actions = [self._fault] * 5 + [self._command] * 3 + [self._load, self._age, self._repair]
        actions = actions * 2 + [self._break_power_ok, self._apply, self._send_a_wild_sample]
        rate, seconds, planned = chance.choice([0.1, 0.25, 0.6]), SECONDS, {}
        if self._one_lie:
            actions, seconds = [self._load] * 3 + [self._send_a_wild_sample], ONE_LIE_SECONDS
            planned = {chance.randrange(seconds): self._reset, chance.randrange(30): self._lie}
            self.load(300, *chance.sample([*self.board.gpus], 2))
        for second in range(seconds):
            self._play_host()
            pause = chance.random()
            self.run(pause)
            if chance.random() < rate / 2:
                self.history.append((round(self.board.time, 2), self._glitch()))
            if second in planned or chance.random() < rate * (2 if second < 8 else 0.5):
                action = planned.get(second) or chance.choice(actions)
                self.history.append((round(self.board.time, 2), action()))
            self.run(1 - pause)
            self._end_excuses()
            if stored := self.stored("latches.json"):
                everything = self.board.gpus.keys() if stored["supply"] else set()
                self._latched = stored["causes"].keys() | everything
                self.seen |= {kind for kind, _ in stored["causes"].values()}
        self._recover()

    def _recover(self):
        """Once all is mended, the user's commands bring back every GPU."""
        self.history.append((round(self.board.time, 2), "mend everything"))
        self.repair()
        self.load(42)
        for gpu in self.board.gpus.values():
            gpu.module.heatsink_c = 40
        self._latched, self._must_stay_off, self.bindings = set(), False, {}
        for _ in range(30):
            self.run(0.5)
            self._play_host()
            state = self._send("state")
            if state and state.power in ("on", "unmanaged") and all(self.gpus("powered")):
                break
            if state and not (state.power_control and state.power_control.busy):
                self._send("power", "clear")
                self._send("power", "on")
        else:
            self.broken.append(f"it did not recover: {state}")
        if self.mcu.boots > 1 + self._resets or self.noise:
            self.broken.append(f"the firmware crashed: {self.noise}")


def play(seed):
    """What was broken, if anything, and the kinds of fault that latched."""
    with tempfile.TemporaryDirectory() as folder:
        scenario = Scenario(seed, Path(folder))
        with contextlib.closing(scenario):
            scenario.play()
    traits = [key for key in ("only_fed", "shares_blowers", "has_feed") if getattr(scenario, key)]
    board = scenario.profile, scenario.edits, traits
    report = f"seed {seed} {board}: {scenario.broken[:1]} after {scenario.history}"
    return scenario.broken and report, scenario.seen


def main(count, first=0):
    failures, latched = 0, collections.Counter()
    with multiprocessing.Pool() as pool:
        results = pool.imap(play, range(first, first + count), 10)
        for done, (report, seen) in enumerate(results, 1):
            latched.update(seen)
            failures += bool(report)
            if report or done % 500 == 0:
                sys.stderr.write(f"{report or done}\n")
    sys.stdout.write(f"{count} scenarios, {failures} failed; latched: {dict(latched)}\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
