"""Runs the firmware in a child process against the board, paced to the wall clock."""

import contextlib
import os
import select
import sys
import time

from sxmsim import flash
from sxmsim.firmware import FirmwareProcess, launch_command
from sxmsim.mcu import Mcu, ResetError
from sxmsim.simulator import Setup, Simulator
from sxmsim.usb import UsbBuffers

_WARM_UP_S = 4.0  # simulated and not paced, so that a fresh board is already running
_HUNG_AFTER_WALL_S = 5.0
_LONGEST_WATCHDOG_S = 8.4
_LONGEST_NAP_WALL_S = 0.05
_MOST_BEHIND_WALL_S = 0.25
_FASTEST_TRIAL = 2  # the daemon has to come back before the trial's time is up


class InterpretedSimulator(Simulator):
    _mcu: Mcu

    def __init__(self, setup: Setup, runtime: str) -> None:
        super().__init__(setup)
        self._mcu = Mcu(self._board, setup.board_id, self)
        self._command = launch_command(runtime, setup.state.absolute() / "mcu-code")
        self._speed = setup.speed
        self._wall_at_zero = 0.0
        self._usb_up = False

    def _run(self) -> None:
        if self._speed > 1 and sys.platform == "linux":
            # This thread and its child take turns, up to three times faster on one core.
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(0, [cores[os.getpid() % len(cores)]])
        while not self._stopping:
            with contextlib.suppress(ResetError):
                self._run_one_boot()
            with self._lock:
                self._usb_up = False
                self._mcu.reboot(lambda: self._stopping)

    def _choose_speed(self) -> None:
        speed = self._setup.speed
        if speed > _FASTEST_TRIAL and flash.on_trial(self._flash):
            speed = _FASTEST_TRIAL
        if self._feed_is_overdue():
            speed = min(speed, 1)
        if speed != self._speed:
            self._speed, self._wall_at_zero = speed, time.monotonic() - self._board.time / speed

    def _run_one_boot(self) -> None:
        with contextlib.closing(FirmwareProcess(self._command, self._flash)) as firmware:
            self._usb_up = True
            self._choose_speed()
            while not self._stopping:
                call = firmware.next_call(_HUNG_AFTER_WALL_S)
                self._hold_back()
                with self._lock:
                    if call:
                        firmware.reply(self._mcu.call(*call))
                    else:
                        self._mcu.idle(_LONGEST_WATCHDOG_S)

    def _hold_back(self) -> None:
        """Firmware that is never idle would run ahead, and its next erase last for seconds."""
        ahead = self._wall_at_zero + self._board.time / self._speed - time.monotonic()
        if ahead > _LONGEST_NAP_WALL_S:
            time.sleep(_LONGEST_NAP_WALL_S)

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
        if self._speed != self._setup.speed or self._feed_is_overdue():
            self._choose_speed()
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
