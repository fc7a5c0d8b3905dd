"""Runs the firmware in a child process against the board, paced to the wall clock."""

import contextlib
import os
import select
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sxmsim import damage, flash
from sxmsim.board import Board
from sxmsim.errors import SimulatorError
from sxmsim.firmware import FirmwareProcess, launch_command
from sxmsim.mcu import Mcu, ResetError
from sxmsim.parts import Spec
from sxmsim.pty_port import PtyPort
from sxmsim.usb import UsbBuffers

_WARM_UP_S = 4.0  # simulated and not paced, so that a fresh board is already running
_HUNG_AFTER_WALL_S = 5.0
_LONGEST_WATCHDOG_S = 8.4
_LONGEST_NAP_WALL_S = 0.05
_MOST_BEHIND_WALL_S = 0.25


class Simulator:
    def __init__(
        self, document: Spec, *, link: Path, state: Path, board_id: str, runtime: str, speed: float
    ) -> None:
        self.failure: Exception | None = None
        self._board = Board(document)
        self._mcu = Mcu(self._board, board_id, self)
        self._flash = flash.prepare(state, document)
        if self._board.pcie_switch:
            flash.keep_eeprom(state, self._board.pcie_switch.eeprom)
        self._command = launch_command(runtime, state.absolute() / "mcu-code")
        self._port = PtyPort(link)
        self._speed = speed
        self._wall_at_zero = 0.0
        self._usb_up = False
        self._stopping = False
        self._warm = threading.Event()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="simulator")
        thread.start()
        try:
            self._warm.wait()
            if self.failure:
                raise self.failure
            yield
        finally:
            self._stopping = True
            thread.join()

    def _run(self) -> None:
        if self._speed > 1 and sys.platform == "linux":
            # This thread and its child take turns, up to three times faster on one core.
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(0, [cores[os.getpid() % len(cores)]])
        try:
            while not self._stopping:
                with contextlib.suppress(ResetError):
                    self._run_one_boot()
                with self._lock:
                    self._usb_up = False
                    self._mcu.reboot(lambda: self._stopping)
        except (SimulatorError, OSError) as error:
            self.failure = error
        finally:
            self._port.close()
            self._warm.set()

    def _run_one_boot(self) -> None:
        with contextlib.closing(FirmwareProcess(self._command, self._flash)) as firmware:
            self._usb_up = True
            while not self._stopping:
                call = firmware.next_call(_HUNG_AFTER_WALL_S)
                with self._lock:
                    if call:
                        firmware.reply(self._mcu.call(*call))
                    else:
                        self._mcu.idle(_LONGEST_WATCHDOG_S)

    def exchange(self, usb: UsbBuffers) -> None:
        if self._mcu.cable_in and self._usb_up:
            self._port.plug()
        else:
            self._port.unplug()
        self._port.exchange(usb)

    def wait(self, now: float, until: float, usb: UsbBuffers) -> float:
        if self._stopping:
            raise ResetError
        if now < _WARM_UP_S:
            return until
        self._warm.set()
        wall = time.monotonic()
        # A machine too slow for the speed runs flat out, and does not save up a sprint.
        self._wall_at_zero = max(self._wall_at_zero, wall - now / self._speed - _MOST_BEHIND_WALL_S)
        nap = self._wall_at_zero + until / self._speed - wall
        if nap <= 0:
            return until
        port = [] if self._port.fileno is None else [self._port.fileno]
        readers, writers = port if usb.inbound_room else [], port if usb.has_output else []
        self._lock.release()
        try:
            select.select(readers, writers, [], min(nap, _LONGEST_NAP_WALL_S))
        finally:
            self._lock.acquire()
        return max(now, min(until, (time.monotonic() - self._wall_at_zero) * self._speed))

    def truth(self) -> dict[str, Any]:
        with self._lock:
            return self._board.truth() | {"mcu": {"boots": self._mcu.boots}}

    def host_readings(self) -> list[dict[str, Any]]:
        with self._lock:
            return self._board.host_readings()

    def set_host(self, up: bool) -> None:
        with self._lock:
            self._board.switching.host_up = up
            self._board.propagate()

    def set_loads(self, watts: dict[str, float]) -> None:
        gpus = self._board.gpus
        if strangers := [name for name in watts if name not in gpus]:
            raise SimulatorError(f"no GPU named {strangers[0]!r}; there are {', '.join(gpus)}")
        with self._lock:
            self._board.settle()
            for name, load in watts.items():
                gpus[name].load_watts = load

    def inject(self, kind: str, part: str | None) -> None:
        with self._lock:
            damage.inject(self._board, self._mcu, kind, part)

    def repair(self) -> None:
        with self._lock:
            damage.repair(self._board, self._mcu)
