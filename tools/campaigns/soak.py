"""Simulated hours of the firmware and the daemon, in which nothing may grow or wear out.

    make soak-day ARGS="[HOURS [cpython|micropython]]"

docs/performance.md says what it does, and states the limits.
"""

import contextlib
import gc
import os
import random
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from campaigns.soak_boards import InterpretedRig, Wear
from sxmctl.flashing.bundle import installed_files
from sxmctl.state import events, recordings
from sxmsim import flash
from sxmtest.rig import Rig, edited, install
from sxmtest.whole_daemon import WholeDaemon

ROUND_S = 1800
ROUNDS_BETWEEN_RESETS = 8
ENDURANCE = 100_000  # erases of a sector
TEN_YEARS_S = 3653 * 86400
# The kind, the part to break, and the part that must show it. A lost board shows nothing.
TROUBLES = [
    ("fan-stall", "fan0", "fan0"),
    ("sensor-lost", "gpu1", "gpu1"),
    ("rail-sag", None, "input"),
    ("bus-stuck", None, "board"),
    ("overcurrent", "gpu2", "gpu2"),
    ("unplug", None, None),
]
RESETS = [("mcu-reset", None, None), ("mcu-hang", None, None), ("power-cut", None, None)]


class Sample(NamedTuple):
    objects: int
    resident_kb: int
    threads: int
    descriptors: int
    firmware_heap: int


MOST_GROWTH = Sample(objects=1500, resident_kb=3000, threads=0, descriptors=0, firmware_heap=1024)


class Soak:
    def __init__(self, daemon):
        self.daemon, self.rig, self.chance = daemon, daemon.rig, random.Random(0)
        self.broken = []

    def _expect(self, holds, what):
        if not holds:
            self.broken.append(f"{self.rig.board.time:.0f} s: {what}; {self.daemon.faults()}")

    def _command(self, name, *arguments):
        with self.daemon._supervisor.connection(self.daemon.board).command() as client:
            getattr(client, name)(*arguments)

    def _run(self, seconds):
        """All day a sensor flaps, and so does a GPU, which is critical and so is recorded."""
        inlet = self.rig.board.parts["inlet"].damage
        for _ in range(seconds):
            now = self.daemon.seconds
            (inlet.add if now % 3 == 0 else inlet.discard)("sensor-lost")
            self.daemon.driver.changes = {"lost": True} if now % 8 == 0 else {}
            self.daemon.run(1)

    def _suffer(self, kind, part, shown):
        self.rig.inject(kind, part)
        self._run(4)
        if shown:
            self._expect((shown, kind) in self.daemon.faults(), f"no {kind}")
        self.rig.repair()
        self._run(5)
        if kind == "overcurrent":
            self._command("power", "clear")
            self._command("power", "cycle", True)
            self._run(15)

    def play_round(self, seconds, resets):
        troubles, began = TROUBLES + RESETS * resets, self.daemon.seconds
        self._command(
            "set_curve", "gpu3", [[40_000, self.chance.randint(25, 60) * 1000], [80_000, 100_000]]
        )
        for done, trouble in enumerate(troubles, 1):
            for gpu in self.rig.board.gpus:
                self.rig.load(self.chance.choice([42, 150, 250, 300]), gpu)
            self._suffer(*trouble)
            self._run(max(0, began + seconds * done // len(troubles) - self.daemon.seconds))
        view = self.daemon.board.view()
        self._expect(view.connected and all(self.rig.gpus("powered")), "it did not recover")

    def look(self):
        path = f"/api/v1/boards/{self.daemon.board.id}"
        pages = ("", "/events", "/history?sensor=gpu0.temperature&since=1h")
        self.daemon.get("/metrics", *(path + page for page in pages))

    def sample(self):
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return Sample(
            sys.getallocatedblocks(),
            pages * os.sysconf("SC_PAGE_SIZE") // 1024,
            threading.active_count(),
            len(list(Path("/proc/self/fd").iterdir())),
            min(getattr(self.rig, "heap", [0])),
        )


def growth(samples):
    """Of the least in each half, which a leak raises and a passing peak does not."""
    half = len(samples) // 2
    columns = zip(*samples, strict=True)
    return Sample(*(min(column[half:]) - min(column[:half]) for column in columns))


@contextlib.contextmanager
def running(interpreted, folder):
    document = edited("pex8749")
    flash.write_board_file(folder / "flash", document)
    if interpreted:
        flash.write_files(folder / "flash", installed_files(compiled=True))
    else:
        install(folder / "flash")
    rig = (InterpretedRig if interpreted else Rig)(document, folder / "flash")
    with (
        contextlib.closing(rig),
        # So that these are full from the first round on, and any growth is a leak.
        mock.patch.object(events, "EVENTS_KEPT", 10),
        mock.patch.object(recordings, "RECORDINGS_KEPT", 1),
    ):
        rig.run(4)
        with WholeDaemon(rig, folder) as daemon:
            yield Soak(daemon)


def play(rounds, round_s=ROUND_S, interpreted=False, tell=lambda line: None):
    """What was broken. The first quarter of the rounds is a warm-up."""
    with tempfile.TemporaryDirectory() as folder, running(interpreted, Path(folder)) as soak:
        daemon, rig, samples = soak.daemon, soak.rig, []
        wear = Wear(rig, installed_files(compiled=True))
        for number in range(rounds):
            # A reset would hide a leak in the firmware's heap.
            resets = number == 0 if interpreted else number % ROUNDS_BETWEEN_RESETS == 0
            soak.play_round(round_s, resets)
            samples.append(soak.sample())
            soak.look()
            tell(f"{daemon.seconds / 3600:4.1f} h: {samples[-1]}, {wear.erases.total()} erases")
        grown = growth(samples[max(1, rounds // 4) :])
        tell(f"growth: {grown}")
        last_event = daemon.board.timeline.log.last_id
        tell(f"{rig.mcu.boots} boots, {last_event} events, {daemon.log.lines} lines of log")
        limits = zip(Sample._fields, grown, MOST_GROWTH, strict=True)
        broken = [f"{name} grew by {more}" for name, more, most in limits if more > most]
        # Another process's writes are not seen, and a short run is all in the budget's burst.
        if not interpreted and daemon.seconds >= ROUND_S * ROUNDS_BETWEEN_RESETS:
            broken += judge_wear(wear, daemon.seconds, tell)
        return broken + soak.broken + sorted(daemon.log.unexpected)


def judge_wear(wear, seconds, tell):
    erases = wear.erases.total()
    cycles = erases * TEN_YEARS_S / seconds / wear.free_sectors
    most = max(wear.erases.values())
    tell(f"flash: {wear.writes} writes, {erases} erases, at most {most} of one sector")
    tell(f"in ten years: {cycles:.0f} erases of each of {wear.free_sectors} free sectors")
    return [f"the flash wears out: {cycles:.0f} erases a sector"] * (cycles > ENDURANCE)


def main(hours="24", runtime="cpython"):
    rounds = round(float(hours) * 3600 / ROUND_S)
    if runtime not in ("cpython", "micropython") or rounds < 4:
        return "give 2 hours or more, and cpython or micropython"
    broken = play(
        rounds, ROUND_S, runtime == "micropython", lambda line: sys.stdout.write(f"{line}\n")
    )
    sys.stdout.write("".join(f"{line}\n" for line in broken or ["nothing broken"]))
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
