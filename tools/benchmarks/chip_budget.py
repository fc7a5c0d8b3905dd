"""The firmware's time and memory on the emulated chip, against their limits.

The firmware is the released bytecode, with no probe in it: chip_trace.py watches from outside.
"""

import argparse
import contextlib
import hashlib
import itertools
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from benchmarks.chip_run import ChipRun
from benchmarks.chip_trace import Period, Record
from benchmarks.report import at_least, at_most, row
from sxmctl.boardfile.chips import Link
from sxmctl.boardfile.compiler import plan_files
from sxmctl.client.api import JobName
from sxmctl.flashing import archive, bundle
from sxmctl.reasons import RefusedError
from sxmctl.switch.messages import SetWidths
from sxmctl.switch.operations import Operations
from sxmproto.catalogue.reasons import BUSY
from sxmproto.messages import MAX_UPLOAD_CHUNK

_MEAN_MS, _WORST_MS, _WORST_WITH_COLLECTION_MS = 25, 30, 55
_FREE_KB, _FREE_AFTER_TASKS_KB = 100, 85
_FIRST_TICK_S, _UPDATE_S = 2, 60
_SETTLING_S = 3
_UNLOADED_AFTER_S = 6
_QUICK_FAN_S = 0.05  # a fan that settles at once shortens the jobs
_PIECES_A_POLL = 4
_FAN_LIMIT = 70_000  # it holds the fans back, and no level is reached while it lasts
_DRIVE_TEST = "sxmfw.cooling.drive_test.DriveTest.step"
_LONGEST_TESTS_S = 60

Rows = Iterator[bool]  # whether each holds


def _settle(run: ChipRun) -> None:
    """Also waits out the test that each slow fan gets once a boot, which is no steady state."""
    for _ in range(_LONGEST_TESTS_S // _SETTLING_S):
        run.trace.take()
        run.watch(_SETTLING_S)
        if _DRIVE_TEST not in run.trace.take().costs:
            return
    raise TimeoutError(f"the fans were still being tested after {_LONGEST_TESTS_S} s")


def _watch_ticks(run: ChipRun, seconds: float) -> Record:
    """Longer if need be, so that a collection is among them."""
    run.trace.take()
    run.watch(seconds)
    run.watch_until(lambda: any(period.collection for period in run.trace.record.periods))
    return run.trace.take()


def _tick_rows(periods: list[Period], label: str) -> Rows:
    def mean(part: str) -> float:
        return statistics.fmean(getattr(period, part) for period in periods)

    plain = [period.total for period in periods if not period.collection]
    collecting = [period.total for period in periods if period.collection]
    yield at_most(f"{label}mean tick, ms", mean("total"), _MEAN_MS)
    row("  its control", mean("control"))
    row("  its collections", mean("collection"))
    row("  its link and loop", mean("total") - mean("control") - mean("collection"))
    row("  not in it: work in spare time", mean("spare_time_work"))
    yield at_most(f"{label}worst of {len(plain)} ticks, ms", max(plain), _WORST_MS)
    name = f"{label}worst of {len(collecting)} with a collection, ms"
    yield at_most(name, max(collecting), _WORST_WITH_COLLECTION_MS)


def _allocated(record: Record) -> int:
    return max(period.control_bytes for period in record.periods)


def _measure_running(run: ChipRun, seconds: float) -> Rows:
    yield at_most("first tick done after reset, s", run.trace.first_tick_s, _FIRST_TICK_S)
    run.watch(_SETTLING_S)
    polled = _watch_ticks(run, seconds)
    yield from _tick_rows(polled.periods, "")
    if {fault.kind for fault in run.state.faults} == {"feed-lost"}:  # this board needs its feed
        row("allocated for the fault of having no feed, B", _allocated(polled))
    else:
        yield at_most("allocated by a control tick, B", _allocated(polled), 0)
    yield at_least("heap free after boot, kB", polled.free_bytes[0] / 1000, _FREE_KB)
    run.feeds = True
    _settle(run)
    fed = _watch_ticks(run, seconds)
    yield from _tick_rows(fed.periods, "fed: ")
    yield at_most("fed: allocated by a control tick, B", _allocated(fed), 0)
    run.fan_limit = _FAN_LIMIT
    run.watch(_SETTLING_S)
    limited = _watch_ticks(run, seconds)
    run.fan_limit = None
    yield from _tick_rows(limited.periods, "limited: ")
    yield at_most("limited: allocated by a control tick, B", _allocated(limited), 0)
    least = min(polled.free_bytes + fed.free_bytes + limited.free_bytes) / 1000
    yield at_least("least heap free after a collection, kB", least, _FREE_KB)


def _measure_silent_chip(run: ChipRun, seconds: float) -> Rows:
    run.trace.take()
    run.board.parts[next(iter(run.board.gpus))].damage.add("sensor-lost")
    run.watch_until(lambda: run.state.faults)
    run.watch(_SETTLING_S)
    run.watch_until(lambda: not run.state.recording)
    onset = run.trace.take()
    row("silent chip: worst tick as its fault begins, ms", max(p.total for p in onset.periods))
    yield from _tick_rows(_watch_ticks(run, seconds).periods, "silent chip: ")
    run.board.parts[next(iter(run.board.gpus))].damage.clear()
    run.watch_until(lambda: not run.state.faults)


def _measure_off(run: ChipRun, seconds: float) -> Rows:
    run.feeds = False
    run.client.power("off", force=True)
    run.watch_until(lambda: not run.board.supply.up)
    run.watch(_SETTLING_S)
    record = _watch_ticks(run, seconds)
    yield from _tick_rows(record.periods, "off: ")
    row("off: allocated for chips that cannot answer, B", _allocated(record))


def _upload(run: ChipRun, stream: bytes) -> None:
    """As the daemon does, with a poll after every few pieces. Ends once it is verified."""
    run.client.begin_update(len(stream), hashlib.sha256(stream).hexdigest())
    sent = 0
    while True:
        try:
            if sent == len(stream):
                return run.client.restart("update")
            for _ in range(_PIECES_A_POLL):
                if piece := stream[sent : sent + MAX_UPLOAD_CHUNK]:
                    run.client.send_update_piece(sent, piece)
                    sent += len(piece)
        except RefusedError as refusal:
            if refusal.status != BUSY:
                raise
            run.run(0.1)
        run.poll()
        run.run(0.01)


def _measure_update(run: ChipRun) -> Rows:
    files = bundle.slot_files(compiled=True) | plan_files(run.client.read_board_source())
    stream, slot, began = archive.to_stream(files), run.client.hello().slot, run.board.time
    run.trace.take()
    _upload(run, stream)
    seconds, record = run.board.time - began, run.trace.take()
    yield at_most(f"{len(stream)} bytes uploaded and verified, s", seconds, _UPDATE_S)
    gap_s = max(b.began_s - a.began_s for a, b in itertools.pairwise(record.periods))
    row("  longest time between ticks, with erases, ms", gap_s * 1000)
    row("  heap free meanwhile, at its lowest, kB", min(record.free_bytes) / 1000)
    boots = run.mcu.boots
    while run.mcu.boots == boots and run.board.time < began + seconds + _SETTLING_S:
        run.run(0.1)
    run.connect()
    run.watch_until(lambda: not run.state.boot.trial)
    losses = sum(gpu.power_losses for gpu in run.board.gpus.values())
    is_kept = run.client.hello().slot != slot
    yield row("power losses, with the update kept", losses, "none", is_kept and not losses)


def _change_switch(run: ChipRun) -> None:
    links = [Link(**link) for link in run.board.document["switch"]["links"]]
    with tempfile.TemporaryDirectory(prefix="sxmctl-") as folder:
        backup = Path(folder, "backup")
        operations = Operations(
            lambda: contextlib.nullcontext(run.client), links, backup, run.watch
        )
        operations.set_widths(SetWidths(widths=["x8x8", "keep", "keep"], force=True, upstream=None))

    def has_come_to(phase: str) -> bool:
        return bool(run.state.switch and run.state.switch.phase == phase)

    run.watch_until(lambda: has_come_to("pending"), limit_s=120)
    for is_up in (False, True):  # the host restarts, and the switch loads the change
        run.board.switching.host_up = is_up
        run.board.propagate()
        run.watch(0.3)
    run.watch_until(lambda: has_come_to("verified"))


def _run_jobs(run: ChipRun) -> None:
    for fan in run.board.fans.values():
        fan.rotor.lag_s = _QUICK_FAN_S
    for name in get_args(JobName):
        run.client.start_job(name, list(run.board.fans)[:1] if name == "calibrate" else [])
        run.watch(0.3)
        run.watch_until(lambda: run.state.job and run.state.job.state != "running", limit_s=300)
        if not (job := run.state.job) or (job.name, job.state) != (name, "done"):
            raise RuntimeError(f"the job {name} did not finish: {job}")


def _measure_tasks(run: ChipRun) -> Rows:
    """After the update, and so in the boot that was its trial."""
    run.set_load(0)
    run.trace.take()
    if "switch" in run.board.document:
        _change_switch(run)
    _run_jobs(run)
    lowest = min(run.trace.take().free_bytes)
    run.watch(_UNLOADED_AFTER_S)
    free = _watch_ticks(run, 0).free_bytes[-1] / 1000
    yield at_least("heap free after a switch change and every job, kB", free, _FREE_AFTER_TASKS_KB)
    row("  meanwhile, at its lowest, kB", lowest / 1000)


def main() -> None:
    parts = ("running", "silent", "update", "tasks", "off")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="the default is all")
    parser.add_argument("--profile", default="pex8749")
    parser.add_argument("--seconds", type=float, default=10, help="of chip time for each part")
    options = parser.parse_args()
    wanted = options.only or parts
    holds: list[bool] = []
    # Both slots are full, so that the update has to clear one.
    other_slot = {f"b/{name}": data for name, data in bundle.slot_files(compiled=True).items()}
    run = ChipRun(options.profile, other_slot)
    run.start_under_load()
    if "running" in wanted:
        holds += _measure_running(run, options.seconds)
    if "silent" in wanted:
        holds += _measure_silent_chip(run, options.seconds)
    if "update" in wanted:
        holds += _measure_update(run)
    if "tasks" in wanted:
        holds += _measure_tasks(run)
    if "off" in wanted and "power" in run.board.document:
        holds += _measure_off(run, options.seconds)
    sys.exit(not all(holds))


if __name__ == "__main__":
    main()
