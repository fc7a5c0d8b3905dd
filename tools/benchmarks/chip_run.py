"""This release's bytecode on the emulated chip, with a trace, and a host like the daemon."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.chip_trace import Trace
from sxmctl.boardfile.compiled import to_document
from sxmctl.boardfile.compiler import plan_files
from sxmctl.boardfile.sources import load_source
from sxmctl.flashing import bundle
from sxmctl.flashing.download import find_runtime
from sxmctl.flashing.image import bake
from sxmctl.link.channel import Channel
from sxmctl.link.client import Client
from sxmctl.link.replies import State
from sxmproto.messages import FEED_QUANTITIES
from sxmproto.telemetry import to_milli
from sxmsim import flash
from sxmsim.rp2040.bench import EmulatedBench

_POLL_S, _FEED_S = 0.1, 1.0
_FULL_LOAD_W = 300
_LAUNCHER_RUNS_S, _LONGEST_BOOT_S = 0.25, 5


class ChipRun(EmulatedBench):
    state: State  # as of the last poll

    def __init__(self, profile: str, more_files: bundle.Files | None = None) -> None:
        document = to_document(load_source(profile))
        with tempfile.TemporaryDirectory(prefix="sxmctl-") as folder:
            flash.write_board_file(Path(folder), document)
            flash.compile_stored_board(Path(folder), plan_files)
            files = flash.read_files(Path(folder)) | bundle.installed_files(compiled=True)
        super().__init__(document, bake(find_runtime(None, "pico"), files | (more_files or {})))
        self.client = Client(Channel(self, print, lambda: self.board.time))
        self.feeds = False
        self.fan_limit: int | None = None  # sent with each feed
        self._sizes, self._revision, self._last_event = (0, 0), -1, 0
        self._fed_s = 0.0
        self.run(_LAUNCHER_RUNS_S)
        self.trace = Trace(self.mcu)

    def connect(self) -> None:
        """Waits for the control loop first."""
        self.trace.take()
        until = self.board.time + _LONGEST_BOOT_S
        while len(self.trace.record.periods) < 2 and self.board.time < until:
            self.run(_POLL_S)
        self.client.hello()
        description = self.client.describe()
        self._sizes = len(description.channels), len(description.meters)
        self._revision, self._last_event = -1, 0
        self.poll()

    def poll(self) -> None:
        telemetry = self.client.telemetry(*self._sizes)
        while self._last_event < telemetry.last_event:
            self._last_event = self.client.events(self._last_event).events[-1].number
        if telemetry.revision != self._revision:
            self._revision, self.state = telemetry.revision, self.client.state()
        if self.state.boot.trial:
            self.client.confirm_trial()
        if self.feeds and self.board.time >= self._fed_s + _FEED_S:
            self._fed_s = self.board.time
            gpus = self.board.host_readings()
            self.client.feed(
                {gpu["part"]: [to_milli(gpu[key]) for key in FEED_QUANTITIES] for gpu in gpus}
            )
            if self.fan_limit is not None:
                self.client.limit_fans(self.fan_limit)

    def watch(self, seconds: float) -> None:
        """Polls ten times a second."""
        until = self.board.time + seconds
        while self.board.time < until:
            next_s = self.board.time + _POLL_S
            self.poll()
            self.run(next_s - self.board.time)

    def watch_until(self, condition: Callable[[], object], limit_s: float = 30) -> None:
        until = self.board.time + limit_s
        while not condition():
            if self.board.time > until:
                raise TimeoutError(f"it did not happen within {limit_s} s of the chip's time")
            self.watch(_POLL_S)

    def start_under_load(self) -> None:
        self.connect()
        self.watch_until(lambda: all(gpu["powered"] for gpu in self.board.truth()["gpus"].values()))
        self.set_load(_FULL_LOAD_W)

    def set_load(self, watts: float) -> None:
        self.board.settle()
        for gpu in self.board.gpus.values():
            gpu.load_watts = watts
