"""Runs rp2040py's core through fast_core.c, on the same registers and memory."""

import ctypes
import functools
import math
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rp2040py.simulator import Simulator

CYCLE_NS = 8
_SPENT, _NEEDS_HELP, _AT_BREAKPOINT = range(3)
_BREAKPOINT_SLOTS = 1 << 20


class _State(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("registers", "rom", "flash", "ram", "breakpoints")),
        *((name, ctypes.c_uint32) for name in ("apsr", "primask", "interrupt_waits")),
        *((name, ctypes.c_uint32) for name in ("cycles", "divider_cycles", "spinlocks")),
        ("divider", ctypes.c_uint32 * 5),
    )


@functools.cache
def _library() -> ctypes.CDLL | None:
    if not (compiler := shutil.which("cc")) or sys.byteorder != "little":
        return None
    with tempfile.TemporaryDirectory(prefix="sxmsim-") as folder:
        source, library = Path(__file__).with_suffix(".c"), Path(folder, "fast_core.so")
        command = [compiler, "-O2", "-shared", "-fPIC", "-o", str(library), str(source)]
        try:
            subprocess.run(command, check=True, capture_output=True)
            return ctypes.CDLL(str(library))
        except (OSError, subprocess.CalledProcessError):  # no headers, or a noexec mount
            return None


def _address(buffer: Any) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


class FastCore:
    """It keeps the divider and the spinlocks itself, so it must run the chip from its reset."""

    @staticmethod
    def is_available() -> bool:
        """False without a C compiler."""
        return _library() is not None

    def __init__(self, engine: Simulator) -> None:
        library, mcu = _library(), engine.rp2040
        assert library
        self._run = library.run
        self._engine = engine
        self._marks = bytearray(_BREAKPOINT_SLOTS)
        self._actions: dict[int, list[Callable[[], None]]] = {}
        memories = (mcu.core.registers, mcu.bootrom, mcu.flash, mcu.sram, self._marks)
        self._state = _State(*map(_address, memories))

    def reset(self) -> None:
        self._state.spinlocks = 0

    def watch(self, address: int, action: Callable[[], None]) -> None:
        """Calls `action` each time that a plain instruction leads to this address."""
        self._actions.setdefault(address & ~1, []).append(action)
        self._marks[address // 2 % _BREAKPOINT_SLOTS] = 1

    def run(self) -> None:
        """Until the engine is stopped. Some alarm must always be set."""
        engine, state, run = self._engine, self._state, self._run
        core, clock, blocks = engine.rp2040.core, engine.clock, engine.rp2040.pio
        pointer = ctypes.byref(state)
        while not engine.stopped:
            if core.waiting:
                cycles = int(clock.nanos_to_next_alarm / CYCLE_NS) or 1
                clock.tick(clock.nanos_to_next_alarm)
            else:
                if core.interrupts_updated:
                    core.check_for_interrupts()
                state.apsr, state.primask = core.apsr, core.pm
                state.interrupt_waits = bool(
                    core.pending_interrupts & core.enabled_interrupts
                    or core.pending_pend_sv
                    or core.pending_systick
                )
                why = run(pointer, max(1, math.ceil(clock.nanos_to_next_alarm / CYCLE_NS)))
                core.apsr, core.pm, cycles = state.apsr, state.primask, state.cycles
                core.cycles += cycles + state.divider_cycles
                if why == _AT_BREAKPOINT:
                    for action in self._actions.get(core.pc, ()):
                        action()
                clock.tick(cycles * CYCLE_NS)
                if why == _NEEDS_HELP:
                    more = core.execute_instruction()
                    clock.tick(more * CYCLE_NS)
                    cycles += more
            for block in blocks:
                if not block.stopped:
                    block.advance(cycles)
