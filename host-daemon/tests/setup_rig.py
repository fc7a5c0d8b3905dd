"""`setup` over the whole firmware of one or more boards, on their simulated clocks."""

import contextlib
import math
from types import SimpleNamespace

import pytest

from sxmctl.boardfile.compiled import compile_board
from sxmctl.boardfile.loading import load
from sxmctl.boardfile.sources import read_source
from sxmctl.config import Config
from sxmctl.errors import BoardAwayError
from sxmctl.gpus.listing import list_gpus
from sxmctl.gpus.messages import GpuReading
from sxmctl.gpus.service import GpuService
from sxmctl.gpus.watch import Watch
from sxmctl.link.channel import LinkError
from sxmctl.sessions import restart
from sxmctl.sessions.connection import Connection
from sxmctl.sessions.operation_lock import OperationLock
from sxmctl.setup.findings import Search
from sxmctl.setup.proposal import propose
from sxmctl.setup.store import store
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmsim import gpu_driver
from sxmtest.rig import make_rig


def flashed(profile):
    """The `files` of a Pico that stores that profile, whatever its hardware; None for no file."""
    return {"board.json": profile and compile_board(load(read_source(profile)))}


class Host:
    def __init__(self, rigs, folder, config):
        self.rigs, self.rig, self.folder = rigs, rigs[0], folder
        self.config = Config.model_validate(config)
        self.edit = lambda readings: readings  # what the driver reports
        self.each_second = lambda: None
        for number, rig in enumerate(rigs):
            rig.mcu._id = f"{number + 1:016x}"
        self.restart_daemon()

    def restart_daemon(self):
        self.fleet, self._connections = Fleet(NameStore(self.folder)), {}
        self.gpus = GpuService(
            self.fleet, self._connect, self.config, self.folder, lambda: self.rig.board.time
        )
        self._watch = Watch(self.gpus, self.folder)
        self.run(2)

    def _connect(self, board):
        connection = self._connections[self.rigs[int(board.id, 16) - 1]]
        if not connection:
            raise BoardAwayError("unplugged")
        return connection

    def _poll(self, rig):
        try:
            if not self._connections.get(rig):
                self._connections[rig] = Connection(rig.client, rig.client.hello(), "", self.fleet)
            self._connections[rig].poll()
        except LinkError:
            self._connections[rig] = None

    def _readings(self):
        found = []
        for number, rig in enumerate(self.rigs):
            for index, each in enumerate(gpu_driver.report(rig.board) or ()):
                # The boards take turns in PCI order, so that it tells nothing.
                slot = index * len(self.rigs) + number
                found.append(
                    each | {"uuid": gpu_driver.uuid_of(slot), "pci": f"{slot + 3:02x}:00.0"}
                )
        return [GpuReading.model_validate(each) for each in self.edit(found)]

    def step(self, _=None):
        until = self.rig.board.time + 1
        self.each_second()
        if readings := self._readings():
            self.gpus.accept(readings, "here")
        for rig in self.rigs:
            rig.run(max(0, until - rig.board.time))

    def run(self, seconds):
        for _ in range(seconds):
            for rig in self.rigs:
                self._poll(rig)
            self.step()
            self._watch.step()

    def search(self):
        return Search(self.gpus, self.step).run(lambda *progress: None)

    def store(self, findings, answers=()):
        proposals, result = propose(findings, dict(answers))
        assert not result.obstacle
        for each in proposals:
            assert store(each, self.gpus, OperationLock()) is None
        self.run(8)
        return result

    def bound(self):
        return [gpu.part for gpu in list_gpus(self.gpus)]

    def faults(self):
        return {(f.part, f.kind) for board in self.fleet.boards() for f in board.view().faults}

    def stored(self):
        files = [self.folder / "bindings.json", *self.rig.flash.glob("*.json")]
        return {path.name: path.read_bytes() for path in files if path.exists()}

    def duties_under_load(self, gpu, rig=None):
        """Returns the fans that speed up for a load on that GPU, and lets it cool again."""
        rig = rig or self.rig
        before = rig.board.truth()["fans"]
        rig.load(300, gpu)
        self.run(8)
        after = rig.board.truth()["fans"]
        rig.load(42, gpu)
        return [fan for fan in after if after[fan]["duty"] > before[fan]["duty"] + 15]


@pytest.fixture
def setting_up(tmp_path, monkeypatch):
    monkeypatch.setattr("sxmctl.state.fleet.STALE_AFTER_S", math.inf)
    with contextlib.ExitStack() as stack:

        def make(profile="retrofit-relay", config=(), boards=1, in_full=False, **options):
            if not in_full:  # the simulated heatsinks answer clearly enough in half the time
                monkeypatch.setattr("sxmctl.setup.survey._WHOLE_S", 350)
            rigs = [make_rig(tmp_path / f"flash{n}", profile, **options) for n in range(boards)]
            for rig in rigs:
                stack.callback(rig.close)
            made = Host(rigs, tmp_path, dict(config))
            clock = SimpleNamespace(monotonic=restart.time.monotonic, sleep=lambda _: made.run(1))
            monkeypatch.setattr(restart, "time", clock)
            return made

        yield make
