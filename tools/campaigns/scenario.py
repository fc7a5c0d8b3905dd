"""What every scenario shares: a host, random mishaps, and the limits that hold on any board."""

import collections
import contextlib
import math

from campaigns.fan_limit import LAPSES_S, FanLimit
from sxmctl.boardfile.compiler import plan_files
from sxmctl.link.channel import LinkError
from sxmctl.reasons import RefusedError
from sxmsim import damage
from sxmsim.errors import SimulatorError
from sxmsim.glitch import Effect, Glitch
from sxmtest.rig import Rig, install

LIES = ("sensor-frozen", "sensor-detached", "fan-reversed", "fans-crossed", "bindings")
RESETS = ("mcu-reset", "mcu-hang", "power-cut")
FAN_TEST_S = 12  # a fan that has been in trouble may be tried at the opposite level this long after
FIRST_TEST_S, UNTESTED_RPM = 2.7, 8000  # once in a boot, a slower fan is tried at no duty this long
FEED_LASTS_S = 4.5
WILD_C, POWER_DOWN_C = 120, 88

# Corrosion takes minutes to show, and a lost cable is a lost feed. Own supplies are no fault.
_LEFT_OUT = ("unplug", "corroded-lugs", "fans-own-supply")
FAULTS = (*damage.PART_FAULTS, *(kind for kind in damage.BOARD_FAULTS if kind not in _LEFT_OUT))


def _has_no_duty(fan):
    return fan.duty < 0.01  # a fan controller is never given quite 0


class Scenario(Rig):
    """A subclass writes the board file to the folder first, and gives `play` and `_judge`."""

    has_feed = True
    is_governed = False  # whether the host that limits the fans also slows the GPUs
    faults_to_pick = (*FAULTS, "fan-stall", "sensor-lost")
    glitched_addresses = (None,)

    def __init__(self, seed, chance, document, folder):
        install(folder)
        self.fan_limit = FanLimit(seed)
        self.chance = chance
        self.history, self.broken, self.seen = [], [], set()
        self._checked = None
        super().__init__(document, folder)
        self.mcu.erase_s = chance.choice([0.045, 0.045, 0.4])
        self._resets = self._erases = 0
        self._timers = collections.Counter()
        self._fed = {}  # by part: when it was last fed, and with what temperature
        self._energy = None
        self._wild_sample = self._was_refused = self._may_print = False
        self._fan_trouble_at = dict.fromkeys(self.board.fans, -FAN_TEST_S)
        self._first_test_s = collections.Counter()  # by boot and fan
        self._slow_until = -math.inf  # the host has asked for slow fans until then
        zones = document["zones"].values()
        self._cooling = {
            gpu: [
                fan
                for zone in zones
                if any(source["sensor"].startswith(f"{gpu}.") for source in zone["sources"])
                for fan in zone["fans"]
                if fan in self.board.fans
            ]
            for gpu in self.board.gpus
        }

    # Judging

    def exchange(self, usb):
        """Called whenever the firmware waits, so no moment of a command goes unchecked."""
        super().exchange(usb)
        if self._checked is not None and self.board.time - self._checked >= 0.04:
            self._check(self.board.time - self._checked)
            self._checked = self.board.time

    def _check(self, seconds):
        """A hang has a limit of its own, and an erase may add its length to any other."""
        mcu = self.mcu
        erasing, self._erases = mcu.erases != self._erases or mcu.erasing, mcu.erases
        for name, fan in self.board.fans.items():
            if (
                _has_no_duty(fan)
                and not self._is_in_trouble(name)
                and self.board.time > self._slow_until
            ):
                self._first_test_s[mcu.boots, name] += 0 if mcu.hung or erasing else seconds
        self._judge(seconds, 0 if mcu.hung or erasing else seconds)

    def _judge(self, seconds, running):
        """`running` is the part of `seconds` in which the firmware could act."""
        raise NotImplementedError

    def _fail(self, what):
        self.broken.append(f"{self.board.time:.2f} s: {what}")

    def _limit(self, what, holds, seconds, limit):
        self._timers[what] = self._timers[what] + seconds if holds else 0
        if self._timers[what] > limit:
            self._fail(f"{what} for over {limit} s")

    def _slow_fans(self, may_lack_power):
        """Those that are sound, and under full duty."""
        board = self.board
        for name, fan in board.fans.items():
            damaged = fan.rotor.jammed or fan.rotor.slowed or fan.reversed or fan.stray_hertz
            if damaged or may_lack_power:
                self._fan_trouble_at[name] = board.time
        slow = (name for name, fan in board.fans.items() if fan.duty < 0.999)
        return {name for name in slow if not (self._is_in_trouble(name) or self._is_on_test(name))}

    def _is_in_trouble(self, name):
        return self.board.time - self._fan_trouble_at[name] <= FAN_TEST_S

    def _is_on_test(self, name):
        fan = self.board.fans[name]
        is_first = self._first_test_s[self.mcu.boots, name] <= FIRST_TEST_S
        return (
            _has_no_duty(fan)
            and fan.rotor.top_rpm < UNTESTED_RPM
            and is_first
            and not self.mcu.hung
        )

    def _fed_celsius(self, name):
        """Returns None if the part's fed temperature has lapsed."""
        when, celsius = self._fed.get(name, (0, 0))
        return celsius if self.board.time - when <= FEED_LASTS_S else None

    def _require_no_crash(self):
        if self.mcu.boots > 1 + self._resets or (self.noise and not self._may_print):
            self._fail(f"the firmware crashed: {self.noise}")

    # The host

    def _send(self, name, *arguments, **options):
        """As the daemon would: it says hello again after a reset. Returns None on any failure."""
        self._was_refused = False
        try:
            if self._boots != self.mcu.boots:
                self.connect()
                self._boots, self._energy = self.mcu.boots, None
            return getattr(self.client, name)(*arguments, **options) or True
        except RefusedError:
            self._was_refused = True
        except LinkError:
            pass
        return None

    def _can_talk(self):
        return self.board.switching.standby and not self.mcu.hung

    def _play_host(self):
        """Feeds and polls once, and returns the sensors' values if there was a reply."""
        if not self._can_talk():
            return None
        if self.has_feed:
            self._feed_once()
        if self.fan_limit.is_used:
            self._limit_fans()
        if not (reply := self._send("telemetry", len(self.channels), len(self.board.gpus))):
            return None
        energy = [value or 0 for value in reply.values[len(self.channels) :]]
        if self._energy and any(now < then for now, then in zip(energy, self._energy, strict=True)):
            self._fail("energy ran backwards")
        self._energy = energy
        return reply.values[: len(self.channels)]

    def _limit_fans(self):
        """It is renewed even with no feed, which the daemon would not do: the MCU must cope."""
        limit, order = self.fan_limit, self.fan_limit.next_order()
        if self.is_governed:
            limit.govern(self.board, self.board.host_readings())
        if order != "silent":
            self._send("limit_fans", order)
            limit.sent_at = self.board.time
        elif self.board.time > limit.sent_at + LAPSES_S:
            state = self._send("state")
            if state and state.fan_limit is not None:
                self._fail("the fans' limit has not lapsed")

    def _feed_once(self):
        readings = self.board.host_readings()
        for each in readings:
            each["part"] = self.bindings.get(each["part"], each["part"])
        if readings and self._wild_sample:
            readings[0]["temperature"], self._wild_sample = WILD_C, False
        values = {
            g["part"]: [g["temperature"] * 1000, None, int(g["power"] * 1000)] for g in readings
        }
        before = dict(self._fed)
        self._fed |= {g["part"]: (self.board.time, 0) for g in readings}
        if self._send("feed", values):
            self._fed |= {g["part"]: (self.board.time, g["temperature"]) for g in readings}
        else:  # it may have arrived or not
            self._fed = before | dict.fromkeys(values, (self.board.time, 0))

    # Actions. Each returns what it did, for the history.

    def _fault(self, kinds=None):
        """Injects one of those that this board can have."""
        chance, kinds = self.chance, kinds or self.faults_to_pick
        for kind in chance.sample(kinds, len(kinds)):
            parts = damage.able_parts(self.board, kind) if kind in damage.PART_FAULTS else [None]
            # It is often the same part, so that faults meet.
            part = chance.choice(parts[: chance.choice([1, 9])] or [None])
            with contextlib.suppress(SimulatorError):
                self.inject(kind, part)
                self._resets += kind in RESETS
                return kind, part
        return None, None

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

    def _glitch(self):
        chance = self.chance
        effect, address = chance.choice(list(Effect)), chance.choice(self.glitched_addresses)
        self.board.glitch = Glitch(effect, chance.randrange(40), chance.randrange(24), address)
        return (str(self.board.glitch),)

    def _send_a_wild_sample(self):
        """After another that calls for a cut, it would be a reading that lasts."""
        self._wild_sample = all(celsius < POWER_DOWN_C for _, celsius in self._fed.values())
        return (f"a fed {WILD_C} C",)

    def _reset(self):
        return self._fault(["mcu-reset"])

    def _fan_commands(self):
        chance = self.chance
        zone = chance.choice([*self.board.document["zones"]])
        fan = chance.choice([*self.board.fans])
        return [
            ("set_override", fan, chance.choice([0, 5000, 30_000]), 600_000),
            ("set_curve", zone, [[0, 0], [150_000, chance.choice([1000, 100_000])]]),
            ("set_target", zone, chance.randint(40, 78) * 1000),
            ("start_job", chance.choice(["calibrate", "scan", "selftest"])),
        ]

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

    def _apply(self, force=False):
        self._resets += 1
        source = (self.flash / "board.json").read_bytes()
        self._send("store_board", source, *plan_files(source).values(), force=force)
        return ("board apply" + " --force" * force,)

    def _repair(self):
        self.repair()
        return ("repair",)

    # The course of a scenario

    def _do(self, action):
        self.history.append((round(self.board.time, 2), action()))

    def _begin_judging(self):
        self._boots, self._checked = self.mcu.boots, self.board.time
        for gpu in self.board.gpus.values():
            gpu.noise_c = 0.5

    def _play_second(self, second, actions, rate, planned):
        """`planned` has actions by their second. Random ones come more often at the start."""
        chance = self.chance
        self._play_host()
        pause = chance.random()
        self.run(pause)
        if chance.random() < rate / 2 and self.board.buses:
            self._do(self._glitch)
        if second in planned or chance.random() < rate * (2 if second < 8 else 0.5):
            self._do(planned.get(second) or chance.choice(actions))
        self.run(1 - pause)

    def _repair_everything(self):
        self._repair()
        self.load(42)
        for gpu in self.board.gpus.values():
            gpu.module.heatsink_c = 40
        self.bindings = {}
        return ("repair everything",)

    def _is_well(self, state):
        return state.power in ("on", "unmanaged") and all(self.gpus("powered"))

    def _power(self, action):
        self._send("power", action)

    def _recover(self, limit_s):
        """Once all is repaired, the user's commands bring back every GPU."""
        self._do(self._repair_everything)
        for _ in range(2 * limit_s):
            self.run(0.5)
            self._play_host()
            state = self._send("state")
            if state and self._is_well(state):
                break
            is_up = state and Scenario._is_well(self, state)
            if state and not (is_up or (state.power_control and state.power_control.busy)):
                self._power("clear")
                self._power("on")
        else:
            self._fail(f"it did not recover: {state and (state.power, state.faults)}")
        self._require_no_crash()
