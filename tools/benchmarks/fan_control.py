"""Our fan control beside a plain curve and a host script, on one simulated load trace.

The simulated GPUs share no air, so each contender cools one of a board's four, under one load.
docs/performance.md has the method.
"""

import argparse
import contextlib
import itertools
import random
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sxmctl.boardfile.compiled import Document, to_document
from sxmctl.boardfile.compiler import plan_files
from sxmctl.boardfile.loading import load
from sxmctl.boardfile.sources import read_source
from sxmctl.flashing.bundle import installed_files
from sxmctl.link.channel import Channel
from sxmctl.link.client import Client
from sxmproto.messages import FEED_QUANTITIES
from sxmproto.telemetry import to_milli
from sxmsim import flash, physics
from sxmsim.bench import Bench

DEFAULT, TARGET, PLAIN, SCRIPT = CONTENDERS = range(4)  # each is its GPU's number
NAMES = ("default", "PID target", "plain curve", "host script")
_TRACE_S, _IDLE_S, _STEP_S = 1800, 60, 90
_LOADS_W = (physics.IDLE_WATTS, 150, 200, 250, physics.FULL_WATTS)
_NOISE_C = 0.5
_SCRIPT_POLL_S = 8
_SAMPLES_A_SECOND = 5
_FIRST_TARGET_C = 65
_EQUAL_DUTY, _MOST_TRIES = 0.1, 10
_DUTY_PER_DEGREE = 1.2  # a first guess at what shifting a curve does to the mean
_PEAK_SLACK_C, _MOST_TIME_RATIO, _STEP_DUTY = 0.5, 0.5, 60


class Run(NamedTuple):
    duties: list[float]
    temperatures: list[float]

    @property
    def mean_duty(self) -> float:
        return statistics.fmean(self.duties)

    @property
    def travel(self) -> float:
        return sum(abs(after - before) for before, after in itertools.pairwise(self.duties))


def load_trace(seed: int) -> list[float]:
    """Watts for each second: jobs and pauses of 15 s to 4 min, the jobs wavering by up to 5%."""
    chance = random.Random(seed)
    trace: list[float] = []
    while len(trace) < _TRACE_S:
        watts = chance.choice(_LOADS_W)
        waver = 0 if watts == physics.IDLE_WATTS else 0.05
        trace += [watts * (1 - chance.uniform(0, waver)) for _ in range(chance.randint(15, 240))]
    return trace[:_TRACE_S]


def _board_file(profile: str, shifts: list[float]) -> Document:
    """Each contender has the profile's curve, moved by its shift in °C; the PID's target moves."""
    document = to_document(load(read_source(profile)))
    zones = [document["zones"][f"gpu{each}"] for each in CONTENDERS]
    for each in (PLAIN, SCRIPT):
        zones[each]["curve"] = [[round(x + shifts[each], 3), y] for x, y in zones[each]["curve"]]
    zones[PLAIN]["feed_forward"] = 0
    zones[TARGET]["target"] = round(_FIRST_TARGET_C + shifts[TARGET], 3)
    return document


def _script_duty(curve: list[list[float]], celsius: float) -> int:
    (cool, least), (hot, most) = curve
    return to_milli(least + (most - least) * min(max((celsius - cool) / (hot - cool), 0), 1))


@contextlib.contextmanager
def _running(document: Document) -> Iterator[tuple[Bench, Client]]:
    with tempfile.TemporaryDirectory() as folder:
        flash.write_board_file(Path(folder), document)
        flash.write_files(Path(folder), installed_files(compiled=False))
        flash.compile_stored_board(Path(folder), plan_files)
        with contextlib.closing(Bench(document, Path(folder))) as rig:
            rig.run(4)
            client = Client(Channel(rig, print, lambda: rig.board.time))
            client.hello()
            yield rig, client


def play(document: Document, trace: list[float], phase: int = 0) -> list[Run]:
    """From idle. The daemon's feed comes each second, and the script's duty as an override."""
    runs = [Run([], []) for _ in CONTENDERS]
    is_fed = {"chip": "host"} in document["parts"]["gpu0"]["chips"]
    script_zone = document["zones"][f"gpu{SCRIPT}"]
    with _running(document) as (rig, client):
        board, began = rig.board, rig.board.time
        for second, watts in enumerate([physics.IDLE_WATTS] * _IDLE_S + trace):
            readings = board.host_readings()
            for gpu in board.gpus.values():
                gpu.load_watts, gpu.noise_c = watts, _NOISE_C
            if is_fed:
                client.feed(
                    {gpu["part"]: [to_milli(gpu[q]) for q in FEED_QUANTITIES] for gpu in readings}
                )
            if second % _SCRIPT_POLL_S == phase:
                duty = _script_duty(script_zone["curve"], readings[SCRIPT]["temperature"])
                client.set_override(script_zone["fans"][0], duty, 60_000)
            for sample in range(1, _SAMPLES_A_SECOND + 1):
                rig.run(max(0, began + second + sample / _SAMPLES_A_SECOND - board.time))
                for each in CONTENDERS if second >= _IDLE_S else ():
                    runs[each].duties.append(board.fans[f"fan{each}"].duty * 100)
                    runs[each].temperatures.append(board.gpus[f"gpu{each}"].die_c)
    return runs


def at_equal_duty(profile: str, trace: list[float]) -> tuple[list[float], list[Run]]:
    """The shifts that give each contender the default's mean duty, by the secant method."""
    shifts, slopes = [0.0] * len(CONTENDERS), [_DUTY_PER_DEGREE] * len(CONTENDERS)
    last: dict[int, tuple[float, float]] = {}
    for _ in range(_MOST_TRIES):
        runs = play(_board_file(profile, shifts), trace)
        excess = [run.mean_duty - runs[DEFAULT].mean_duty for run in runs]
        unequal = [each for each in CONTENDERS if abs(excess[each]) > _EQUAL_DUTY]
        if not unequal:
            return shifts, runs
        for each in unequal:
            if each in last:
                shift, earlier_excess = last[each]
                slopes[each] = max(0.3, (earlier_excess - excess[each]) / (shifts[each] - shift))
            last[each] = shifts[each], excess[each]
            shifts[each] += excess[each] / slopes[each]
    raise SystemExit(f"{profile}: the mean duties do not come to agree")


def step_times(document: Document) -> list[float]:
    """From idle to full load: the mean over the phases of the script's polling."""

    def seconds(run: Run) -> float:
        reached = (index for index, duty in enumerate(run.duties, 1) if duty >= _STEP_DUTY)
        return next(reached, float("inf")) / _SAMPLES_A_SECOND

    step = [physics.FULL_WATTS] * _STEP_S
    phases = [play(document, step, phase) for phase in range(_SCRIPT_POLL_S)]
    return [statistics.fmean(seconds(runs[each]) for runs in phases) for each in CONTENDERS]


def compare(profile: str, seed: int) -> bool:
    """Prints the figures, and tells whether the default meets both targets."""
    shifts, runs = at_equal_duty(profile, load_trace(seed))
    times = step_times(_board_file(profile, shifts))
    peaks = [max(run.temperatures) for run in runs]
    print(f"{profile + ', simulated':22}   shift     peak  mean duty  travel  to {_STEP_DUTY}%")
    for name, shift, peak, run, took in zip(NAMES, shifts, peaks, runs, times, strict=True):
        print(
            f"  {name:20} {shift:+4.1f} °C  {peak:4.1f} °C  {run.mean_duty:8.1f}%  "
            f"{run.travel:6.0f}  {took:4.1f} s"
        )
    print(f"  the PID's target is {_FIRST_TARGET_C + shifts[TARGET]:.1f} °C")
    over = peaks[DEFAULT] - min(peaks[PLAIN], peaks[SCRIPT])
    checks = [("peak over the better peer's, in °C", over, _PEAK_SLACK_C)]
    checks += [
        (f"time over the {NAMES[peer]}'s", times[DEFAULT] / times[peer], _MOST_TIME_RATIO)
        for peer in (PLAIN, SCRIPT)
    ]
    for what, value, most in checks:
        print(f"  {what}: {value:.2f}, at most {most}: {'met' if value <= most else 'MISSED'}")
    return all(value <= most for _, value, most in checks)


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare fan controls on the simulated board.")
    parser.add_argument("profiles", nargs="*", default=["pex8749", "retrofit"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    verdicts = [compare(profile, arguments.seed) for profile in arguments.profiles]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
