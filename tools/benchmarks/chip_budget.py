"""The firmware's time and memory on the emulated chip, against their limits.

The firmware is the released bytecode, with a probe that reports through a watchdog scratch
register. The probe's own time and memory count against the firmware.
"""

import argparse
import contextlib
import hashlib
import itertools
import json
import random
import statistics
import sys
from dataclasses import dataclass

from benchmarks.report import row
from sxmctl.boardfile.compiled import to_document
from sxmctl.boardfile.compiler import plan_files
from sxmctl.boardfile.sources import load_source
from sxmctl.flashing import archive, bundle
from sxmctl.flashing.download import find_runtime
from sxmctl.flashing.image import bake
from sxmctl.link.channel import Channel, LinkError
from sxmctl.link.client import Client
from sxmctl.reasons import RefusedError
from sxmproto.catalogue.reasons import BUSY
from sxmproto.messages import MAX_UPLOAD_CHUNK
from sxmsim.rp2040.bench import EmulatedBench

_TICK, _TICK_END, _COLLECT, _COLLECT_END, _ASIDE, _ASIDE_END = range(6)
_SCRATCH_0 = 0x0C
_CYCLE_NS = 8
_PROBE = b"""
import gc, machine
def mark(code):
    machine.mem32[0x4005800C] = code
def wrap_tick(inner):
    def tick(self, elapsed_ms, hurried):
        mark(0)
        inner(self, elapsed_ms, hurried)
        mark(1)
    return tick
def wrap_work(inner):
    def work(switch, maintenance):
        mark(4)
        worked = inner(switch, maintenance)
        mark(5)
        return worked
    return work
class Collector:
    threshold = gc.threshold
    count = 0
    def collect():
        mark(2)
        gc.collect()
        mark(3)
        Collector.count += 1
        if Collector.count % 4 == 0:
            mark(4)
            mark(gc.mem_free())
            mark(5)
def run(launcher):
    from sxmfw import hal, loop, startup
    hal.gc = Collector
    loop.do_work = wrap_work(loop.do_work)
    control = startup.start_control
    def first_control(*arguments):
        controller = control(*arguments)
        mark(1)
        type(controller).tick = wrap_tick(type(controller).tick)
        return controller
    startup.start_control = first_control
    startup.run(launcher)
"""


@dataclass
class Period:
    """In milliseconds of a busy core or a busy bus."""

    began_s: float
    control: float = 0
    collection: float = 0
    link: float = 0  # with all else that the loop does between ticks
    aside: float = 0  # work that takes only the time left, such as reading the switch

    @property
    def total(self) -> float:
        return self.control + self.collection + self.link


class Run(EmulatedBench):
    def __init__(self, profile: str) -> None:
        document = to_document(load_source(profile))
        if "power" in document:
            document["power"]["policy"] = "on"
        self.slot = dict(bundle.slot_files(compiled=True))
        self.slot |= bundle.compile_files({"sxmfw/entry.py": _PROBE})
        files = bundle.installed_files(compiled=True)
        # Both slots are full, so that the update has to clear one.
        files |= {f"{slot}/{name}": data for slot in "ab" for name, data in self.slot.items()}
        files["board.json"] = json.dumps(document, separators=(",", ":")).encode()
        files |= plan_files(files["board.json"], "a/")
        super().__init__(document, bake(find_runtime(None, "pico"), files))
        self.periods: list[Period] = []
        self.free: list[int] = []
        self.first_tick_s = 0.0
        self._doing, self._busy_ms = "link", 0.0
        self._write_register = self.mcu.mcu.watchdog.write_uint32
        vars(self.mcu.mcu.watchdog)["write_uint32"] = self._on_register
        self.client = Client(Channel(self, lambda line: print(line), lambda: self.board.time))
        self._channels, self._revision = (0, 0), -1

    def _on_register(self, offset: int, value: int) -> None:
        self._write_register(offset, value)
        if offset != _SCRATCH_0:
            return
        wire_ns = sum(bus.wire_ns for bus in self.mcu.buses)
        busy_ms = (self.mcu.mcu.core.cycles * _CYCLE_NS + wire_ns) / 1e6
        if self.periods:
            vars(self.periods[-1])[self._doing] += busy_ms - self._busy_ms
        self._busy_ms = busy_ms
        if value == _TICK:
            self.periods.append(Period(self.mcu.time_ns / 1e9))
        elif value == _TICK_END:
            self.first_tick_s = self.first_tick_s or self.mcu.time_ns / 1e9
        if value > _ASIDE_END:
            self.free.append(value)
        else:
            doing = {_TICK: "control", _COLLECT: "collection", _ASIDE: "aside"}
            self._doing = doing.get(value, "link")

    def connect(self) -> None:
        self.client.hello()
        description = self.client.describe()
        self._channels, self._revision = (len(description.channels), len(description.meters)), -1

    def poll(self) -> None:
        """As the daemon does."""
        revision = self.client.telemetry(*self._channels)[0]
        if revision != self._revision:
            self._revision = revision
            self.client.state()

    def watch(self, seconds: float) -> None:
        until = self.board.time + seconds
        while self.board.time < until:
            self.poll()
            self.run(0.1)

    def upload(self, stream: bytes) -> None:
        """As the daemon does, with a poll after every few pieces. Ends once it is verified."""
        self.client.begin_update(len(stream), hashlib.sha256(stream).hexdigest())
        sent = 0
        while True:
            try:
                if sent == len(stream):
                    return self.client.restart("update")
                for _ in range(4):
                    if piece := stream[sent : sent + MAX_UPLOAD_CHUNK]:
                        self.client.send_update_piece(sent, piece)
                        sent += len(piece)
            except RefusedError as refusal:
                if refusal.status != BUSY:
                    raise
                self.run(0.1)
            self.poll()
            self.run(0.01)

    def take(self) -> tuple[list[Period], list[int]]:
        """The whole periods and the heap's readings since the last call."""
        taken = self.periods[:-1], self.free
        self.periods, self.free = self.periods[-1:], []
        return taken


def _heap_row(name: str, free: list[int]) -> bool:
    half = len(free) // 2 or None
    row(
        "  change from the first half to the second, kB",
        (min(free[half:]) - min(free[:half])) / 1e3,
    )
    return row(name, min(free) / 1e3, "at least 64", min(free) >= 64_000)


def _measure_running(run: Run, seconds: float) -> list[bool]:
    run.run(1.8)
    run.connect()
    run.watch(3)  # the power comes up, and the host hears of each step
    for gpu in run.board.gpus.values():
        gpu.load_watts = 300
    run.take()
    run.watch(seconds)
    periods, free = run.take()
    worst = max(periods, key=lambda period: period.total)
    holds = [
        row("first tick done after reset, s", run.first_tick_s, "at most 2", run.first_tick_s <= 2)
    ]
    holds.append(
        row(f"worst of {len(periods)} ticks, ms", worst.total, "at most 70", worst.total <= 70)
    )
    for part in ("control", "collection", "link"):
        row(f"  its {part}", getattr(worst, part))
    row("mean tick, ms", statistics.mean(period.total for period in periods))
    return [*holds, _heap_row("least heap free after a collection, kB", free)]


def _measure_update(run: Run, size: int) -> list[bool]:
    padding = max(0, size - len(archive.to_stream(run.slot)))
    stream = archive.to_stream(run.slot | {"sxmfw/pad.mpy": random.Random(0).randbytes(padding)})
    began, slot = run.board.time, run.client.hello().slot
    run.upload(stream)
    seconds = run.board.time - began
    periods, free = run.take()
    worst = max(period.control + period.collection for period in periods)
    gap = max(b.began_s - a.began_s for a, b in itertools.pairwise(periods))
    holds = [
        row(f"{len(stream)} bytes uploaded and verified, s", seconds, "at most 60", seconds <= 60),
        row("worst control and collection meanwhile, ms", worst, "at most 70", worst <= 70),
        _heap_row("least heap free meanwhile, kB", free),
    ]
    row("longest time between ticks, erases included, ms", gap * 1000)
    run.run(2.5)
    with contextlib.suppress(LinkError):
        run.connect()
        run.watch(4.5)
        run.client.confirm_trial()
        run.run(0.5)
    kept = run.client.hello().slot != slot and not run.client.state().boot.trial
    losses = sum(gpu.power_losses for gpu in run.board.gpus.values())
    return [*holds, row("power losses, with the update kept", losses, "none", kept and not losses)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="pex8749")
    parser.add_argument("--seconds", type=float, default=10, help="of chip time under load")
    parser.add_argument("--no-update", action="store_true")
    options = parser.parse_args()
    run = Run(options.profile)
    holds = _measure_running(run, options.seconds)
    if not options.no_update:
        holds += _measure_update(run, 100_000)
    sys.exit(not all(holds))


if __name__ == "__main__":
    main()
