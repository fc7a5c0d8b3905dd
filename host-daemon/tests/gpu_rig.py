"""The daemon's GPU side over the NVML stand-in and the whole firmware, on one simulated clock."""

import contextlib
import threading

import pynvml
import pytest

from sxmctl.config import load_config
from sxmctl.errors import BoardAwayError
from sxmctl.gpus import nvml
from sxmctl.gpus.agent import Agent
from sxmctl.gpus.listing import list_gpus
from sxmctl.gpus.service import GpuService
from sxmctl.gpus.watch import Watch
from sxmctl.sessions.connection import Connection
from sxmctl.state.fleet import Fleet
from sxmctl.state.known_boards import KnownBoards
from sxmctl.state.names import NameStore
from sxmctl.state.snapshot import to_known
from sxmsim import physics
from sxmtest.nvml_standin import Library, idle_v100s
from sxmtest.rig import make_rig

DISPLAY = {
    "name": "NVIDIA GeForce GT 1030",
    "uuid": "GPU-" + "1" * 8 + "-1111" * 3 + "-" + "1" * 12,
}
DISPLAY |= {"pci": "00000000:41:00.0", "temperature": 30, "power": 8, "default": 30, "least": 25}
DISPLAY |= {"most": 30, "clock": 139, "reasons": 1, "corrected": 0, "uncorrected": 0}


class Host:
    """With `follows`, the stand-in's GPUs are the simulated ones, and their caps act on them."""

    def __init__(self, rig, library, folder, config, follows):
        self.rig, self.library, self.folder, self.follows = rig, library, folder, follows
        self.plugged, self.driver_runs = True, True
        (folder / "config.yaml").write_text(config)
        self.restart()

    def restart(self):
        rig, self.fleet = self.rig, Fleet(NameStore(self.folder))
        self.connection = Connection(rig.client, rig.client.hello(), "pico", self.fleet)
        self.board = self.connection.board
        self._start()

    def restart_without_the_board(self, remembered=False):
        self.fleet, known = Fleet(NameStore(self.folder)), KnownBoards(self.folder)
        if remembered:
            known.note(to_known(self.board.snapshot, self.board.name))
        self.fleet.remember(known)
        self._start()

    def _start(self):
        config = load_config(self.folder / "config.yaml")
        self.gpu_service = GpuService(
            self.fleet, self._connect, config, self.folder, lambda: self.rig.board.time
        )
        self.watch = Watch(self.gpu_service, self.folder)
        self.restart_sender()

    def restart_sender(self):
        clock, self.library.opened = self.gpu_service.clock, 0
        self.agent = Agent(
            nvml.Nvml(clock), lambda each: self.gpu_service.accept(each, "here"), clock
        )

    def _connect(self, board):
        if not self.plugged:
            raise BoardAwayError("unplugged")
        return self.connection

    def run(self, seconds):
        for _ in range(seconds):
            until = self.rig.board.time + 1
            simulated_gpus = self.rig.board.gpus.values()
            for gpu, simulated in zip(
                self.library.gpus * self.follows, simulated_gpus, strict=False
            ):
                simulated.power_cap = self.library.cap(gpu)["watts"]
                simulated.clock_cap = self.library.cap(gpu)["clock"] or 0
                gpu["clock"] = physics.TOP_MHZ
                if not gpu.get("frozen"):
                    gpu["temperature"] = simulated.die_reading
                    gpu["memory_temperature"] = simulated.memory_reading
                gpu["power"] = simulated.watts
            if self.driver_runs:
                self.agent.step()
            self.rig.run(0.2)
            self.connection.poll()
            self.board.linked = self.plugged
            self.watch.step()
            for thread in threading.enumerate():
                if thread.name == "guard command":
                    thread.join()
            self.rig.run(max(0, until - self.rig.board.time))
        assert "unexpected" not in str(self.agent.problem)

    def fed(self, quantity="temperature"):
        sensors = self.board.view().sensors
        return [sensors[f"gpu{number}.{quantity}"].value for number in range(4)]

    def failing_safe(self):
        return [zone.failsafe for zone in self.board.view().zones.values()]

    def faults(self):
        return {(fault.part, fault.kind) for fault in self.board.view().faults}

    def message(self, kind):
        (found,) = [fault.message for fault in self.board.view().faults if fault.kind == kind]
        return found

    def criticals(self):
        """The kinds of all the critical faults that have ever begun."""
        events = self.board.timeline.log.after(0)
        return [event.kind for event in events if event.active and event.severity == "critical"]

    def events(self, kind):
        return [event for event in self.board.timeline.log.after(0) if event.kind == kind]

    def listed(self):
        return list_gpus(self.gpu_service)

    def caps(self, which):
        return [self.library.cap(gpu)[which] for gpu in self.library.gpus]


def bindings(gpus, key="uuid"):
    entries = [f'  - {{{key}: "{gpu[key]}", part: gpu{n}}}\n' for n, gpu in enumerate(gpus)]
    return "gpus:\n" + "".join(entries)


@pytest.fixture
def v100s():
    return idle_v100s()


@pytest.fixture
def library(v100s, monkeypatch, tmp_path):
    made = Library(v100s[:4])
    monkeypatch.setattr(nvml, "KERNEL_GPUS", tmp_path / "kernel")
    monkeypatch.setattr(pynvml, "nvmlLib", made)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    return made


@pytest.fixture
def host(library, tmp_path):
    with contextlib.ExitStack() as stack:

        def make(config="", profile="retrofit", follows=False, **options):
            rig = make_rig(tmp_path / "flash", profile, **options)
            stack.callback(rig.close)
            return Host(rig, library, tmp_path, config, follows)

        yield make
