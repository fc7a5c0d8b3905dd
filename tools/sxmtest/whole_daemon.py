"""The daemon's parts, put together as `serve` does, on the simulated board's clock.

Its sessions and its history have their real threads. The caller takes the GPUs' steps and
the scan for Picos, and lets each session poll once a simulated second.
"""

import asyncio
import contextlib
import logging
import os
import threading
import time
from types import SimpleNamespace
from unittest import mock

import httpx

from sxmctl import log_limit
from sxmctl.api.app import create_app
from sxmctl.api.context import Context
from sxmctl.config import Binding, Config
from sxmctl.gpus.agent import Agent, DriverError
from sxmctl.gpus.messages import GpuReading
from sxmctl.gpus.service import GpuService
from sxmctl.gpus.watch import Watch
from sxmctl.history import archive, records
from sxmctl.link.port import Port, PortMissingError
from sxmctl.sessions import connection, session, supervisor
from sxmctl.state import flapping, fleet, recordings
from sxmctl.state.names import NameStore
from sxmsim import gpu_driver

CLOCK_READERS = (archive, connection, flapping, fleet, log_limit, recordings, records, session)


class PacedStop(threading.Event):
    """A session's stop signal. Each of its pauses lasts until it is told to go on."""

    def __init__(self):
        super().__init__()
        self.go, self.paused = threading.Semaphore(0), threading.Semaphore(0)

    def wait(self, timeout=None):
        if not self.is_set():
            self.paused.release()
            self.go.acquire()
        return self.is_set()

    def set(self):
        super().set()
        self.go.release()


class PacedSession(session.Session):
    def start(self):
        self._stopping = PacedStop()
        super().start()
        self._stopping.paused.acquire()

    def step_once(self):
        if not self._ignored:
            self._stopping.go.release()
            self._stopping.paused.acquire()


class Cable(Port):
    """It opens and locks a real terminal, but the bytes go straight to the simulated board."""

    def __init__(self, path, daemon):
        super().__init__(path)
        self._daemon, self._plug = daemon, daemon.plugged_in()
        daemon.rig.to_mcu.clear()

    def read(self, timeout_s):
        if self._daemon.plugged_in() != self._plug:
            raise PortMissingError("the port went away")
        return self._daemon.rig.read(timeout_s)

    def write(self, data):
        self._daemon.rig.write(data)


class Driver:
    def __init__(self, board):
        self._board = board
        self.changes = {}  # to the first GPU's reading

    def prepare(self):
        pass

    def read(self):
        if (report := gpu_driver.report(self._board)) is None:
            raise DriverError("the simulated host is silent")
        report[0] |= self.changes
        return [GpuReading.model_validate(each) for each in report]

    def set_power(self, uuid, watts):
        gpu_driver.set_cap(self._board, uuid, "power_cap", watts)

    def set_clock(self, uuid, megahertz):
        gpu_driver.set_cap(self._board, uuid, "clock_cap", megahertz)


class LogTally(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines, self.unexpected = 0, set()
        self._limit = log_limit.LogLimit()

    def emit(self, record):
        self.lines += self._limit.filter(record)
        if record.levelno >= logging.ERROR or "unexpected" in record.getMessage():
            self.unexpected.add(record.getMessage())


class WholeDaemon(contextlib.ExitStack):
    def __init__(self, rig, folder):
        super().__init__()
        self.rig, self.seconds = rig, 0
        self._use_the_simulator()
        self.log, logger = LogTally(), logging.getLogger("sxmctl")
        self.enter_context(mock.patch.object(logger, "handlers", [self.log]))
        self.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.INFO)

        def clock():
            return rig.board.time

        self.archive = archive.Archive(folder)
        self.fleet = fleet.Fleet(NameStore(folder), self.archive)
        self._supervisor = supervisor.Supervisor(self.fleet, [], {})
        names = enumerate(rig.board.gpus)
        gpus = [Binding(uuid=gpu_driver.uuid_of(index).lower(), part=name) for index, name in names]
        config = Config.model_validate({"gpus": gpus, "guards": {"caps": {"watts": 150}}})
        gpu_service = GpuService(self.fleet, self._supervisor.connection, config, folder, clock)
        self.driver, self._watch = Driver(rig.board), Watch(gpu_service, folder)
        self._agent = Agent(
            self.driver, lambda readings: gpu_service.accept(readings, "here"), clock
        )
        self._context = Context(self.fleet, self._supervisor, folder, gpu_service, self.archive)
        self._app = None
        self.enter_context(self.archive.running())
        self.callback(self._supervisor._keep_sessions, set())
        self.run(3)
        (self.board,) = self.fleet.boards()

    def _use_the_simulator(self):
        board, began = self.rig.board, time.time()
        clock = SimpleNamespace(monotonic=lambda: board.time, time=lambda: began + board.time)
        for module in CLOCK_READERS:
            self.enter_context(mock.patch.object(module, "time", clock))
        self.enter_context(mock.patch.object(supervisor, "Session", PacedSession))
        self.enter_context(mock.patch.object(session, "Port", lambda path: Cable(path, self)))
        for end in os.openpty():
            self.callback(os.close, end)
        self._device = os.ttyname(end)

    def plugged_in(self):
        """As on the chip, USB goes and comes with each boot."""
        mcu = self.rig.mcu
        return {(self._device, mcu.boots)} if mcu.cable_in and mcu.uptime else set()

    def run(self, seconds):
        for _ in range(seconds):
            until = self.rig.board.time + 1
            self._supervisor._keep_sessions(self.plugged_in())
            for each in self._supervisor._sessions.values():
                each.step_once()
            self._agent.step()
            self._watch.step()
            self.seconds += 1
            if self.seconds % 10 == 0:
                self.archive.flush()
            self.rig.run(max(0, until - self.rig.board.time))

    def get(self, *paths):
        """Through the API's routes."""

        async def fetch():
            transport = httpx.ASGITransport(self._app)
            async with httpx.AsyncClient(transport=transport, base_url="http://daemon") as http:
                return [(await http.get(path)).raise_for_status() for path in paths]

        self._app = self._app or create_app(self._context)
        return asyncio.run(fetch())

    def faults(self):
        return {(fault.part, fault.kind) for fault in self.board.view().faults}
