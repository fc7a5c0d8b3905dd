"""Random rigs of fans and idle GPUs for `setup`'s experiments, with no firmware in between.

The physics has the form of the simulator's, which is not the lag model that `setup` fits.
"""

import math
import random
from dataclasses import dataclass

from sxmctl.errors import ConflictError
from sxmctl.setup.evidence import judge
from sxmctl.setup.rig import Heat, Sample, Subject, Tach, Wire
from sxmctl.setup.survey import Surveyor
from sxmsim.physics import Rotor

BOARD = "b" * 16
WIRES = [Wire(BOARD, f"GP{pin}") for pin in range(6, 10)]
TACHS = [Tach(BOARD, f"GP{pin}") for pin in (10, 11, 12, 13, 17, 18, 19, 20)]
# For each GPU, the fans that blow on it.
LAYOUTS = {
    "a fan each": [[0], [1], [2], [3]],
    "two GPUs": [[0], [1]],
    "shared blowers": [[0], [0], [1], [1]],
    "one blower": [[0], [0]],
    "two fans each": [[0, 1], [2, 3]],
}


@dataclass
class Fan:
    wire: Wire
    tach: Tach
    is_reversed: bool
    rotor: Rotor


@dataclass
class Gpu:
    fans: list[int]
    stray: dict[int, float]  # the share that it gets of each neighbour's air
    watts: float
    full_air_w_per_k: float
    j_per_k: float
    heatsink_c: float = 0.0
    wakes_at: float = math.inf  # a context then adds 12 W


class RandomRig:
    """With `dead`, one fan does not turn. `lag_s` bounds the heatsinks' time constant."""

    def __init__(self, seed, layout=None, dead=False, lag_s=(20, 240)):
        chance = self._chance = random.Random(seed)
        self.layout = layout or chance.choice(list(LAYOUTS))
        blowing = LAYOUTS[self.layout]
        count = 1 + max(map(max, blowing))
        pins = zip(chance.sample(WIRES, count), chance.sample(TACHS[:4], count), strict=True)
        self.fans = [Fan(*each, chance.random() < 0.2, self._rotor()) for each in pins]
        self.dead = chance.choice(self.fans) if dead else None
        if self.dead:
            self.dead.rotor.jammed = True
        self.time = 0.0
        self._room = chance.uniform(15, 28)
        self._drift = chance.uniform(-2, 2) / 600
        self._swing = chance.uniform(0, 0.4), chance.uniform(600, 1800), chance.uniform(0, 7)
        self._noise = chance.choice([0, 0.05, 0.15, 0.4])
        self.gpus = self._gpus(blowing, math.exp(chance.uniform(*map(math.log, lag_s))))
        self._drive = dict.fromkeys(WIRES, 0.5)

    def _rotor(self):
        rotor, chance = Rotor(), self._chance
        rotor.top_rpm, rotor.lag_s = chance.uniform(3000, 16000), chance.uniform(0.5, 2)
        rotor.stalls_below = chance.choice([0, chance.uniform(0.07, 0.2)])
        rotor.starts_at = rotor.stalls_below + chance.uniform(0.01, 0.06)
        rotor.rpm = rotor.top_rpm / 2
        return rotor

    def _gpus(self, blowing, lag_s):
        chance, gpus = self._chance, []
        conductance, stray = chance.uniform(6, 11), chance.uniform(0, 0.25)
        watts = chance.uniform(28, 62)
        for index, own in enumerate(blowing):
            beside = {fan for each in blowing[max(index - 1, 0) : index + 2] for fan in each}
            gpu = Gpu(
                own,
                {fan: stray * chance.uniform(0.6, 1) for fan in sorted(beside - set(own))},
                min(max(watts * chance.uniform(0.75, 1.3), 25), 70),
                conductance * chance.uniform(0.85, 1.15),
                conductance * lag_s * chance.uniform(0.85, 1.15),
            )
            if gpu.watts < 58 and chance.random() < 0.15:
                gpu.wakes_at = chance.uniform(0, 500)
            left_over = chance.choice([0, 0, chance.uniform(0, 8)])
            steady = gpu.watts / self._conductance(gpu, chance.choice([0.3, 1]))
            gpu.heatsink_c = self._room + steady + left_over
            gpus.append(gpu)
        return gpus

    def _conductance(self, gpu, air):
        return 0.6 + gpu.full_air_w_per_k * air**0.8

    def _advance(self, seconds):
        self.time += seconds
        for fan in self.fans:
            drive = self._drive[fan.wire]
            fan.rotor.advance(seconds, 1 - drive if fan.is_reversed else drive)
        size, period, phase = self._swing
        room = self._room + self._drift * self.time
        room += size * math.sin(2 * math.pi * self.time / period + phase)
        flows = [fan.rotor.rpm / fan.rotor.top_rpm for fan in self.fans]
        for gpu in self.gpus:
            if self.time > gpu.wakes_at:
                gpu.watts, gpu.wakes_at = gpu.watts + 12, math.inf
            air = sum(flows[fan] for fan in gpu.fans) / len(gpu.fans)
            air += sum(flows[fan] * share for fan, share in gpu.stray.items()) / len(gpu.fans)
            conductance = self._conductance(gpu, air)
            steady = room + gpu.watts / conductance
            decay = math.exp(-seconds * conductance / gpu.j_per_k)
            gpu.heatsink_c = steady + (gpu.heatsink_c - steady) * decay

    def hold(self, duties, reversed_wires):
        chance = self._chance
        self._advance(chance.uniform(0.9, 1.2))
        heat = {
            Subject(f"gpu-{index}"): Heat(
                round(chance.gauss(gpu.heatsink_c + 0.055 * gpu.watts, self._noise)),
                chance.gauss(gpu.watts, 0.5),
            )
            for index, gpu in enumerate(self.gpus)
        }
        headroom = 60 - max(each.celsius for each in heat.values())
        if headroom <= 0:
            raise ConflictError("too warm")
        for wire, duty in duties.items():
            self._drive[wire] = 1 - duty / 100 if wire in reversed_wires else duty / 100
        turning = {fan.tach: fan.rotor.rpm // 30 * 30 for fan in self.fans}
        return Sample(self.time, dict.fromkeys(TACHS, 0.0) | turning, heat, headroom)

    def own_wires(self, index):
        return {self.fans[fan].wire for fan in self.gpus[index].fans}


def outcome(rig):
    """Returns what `setup --yes` would store for the rig, in a word, and its survey."""
    try:
        survey = Surveyor(rig, WIRES, lambda *progress: None).run(True)
    except ConflictError:
        return "stopped", None
    evidence = judge(survey.trace, survey.tachs)
    found = list(evidence.cooled_by.values())
    true = [rig.own_wires(index) for index in range(len(found))]
    if (
        evidence.starved
        or evidence.suspects
        or any(own - survey.tachs.keys() for own in found if own)
    ):
        return "asks", survey
    if any(all(rig.fans[fan] is rig.dead for fan in gpu.fans) for gpu in rig.gpus):
        return "wrong", survey
    if None in found:
        return "weak", survey
    live = [own - {rig.dead and rig.dead.wire} for own in true]
    if found == live:
        return "right", survey
    return "spare" if all(map(set.issuperset, found, live)) else "wrong", survey
