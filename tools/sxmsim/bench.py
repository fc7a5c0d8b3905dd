"""The same firmware and board in this process, on the simulated clock alone. For tests.

Every boot imports the firmware afresh, so a reset still loses its memory. It runs in a thread
that takes turns with the caller, and so is deterministic.
"""

import builtins
import contextlib
import functools
import importlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from sxmsim.board import Board
from sxmsim.mcu import Mcu, ResetError
from sxmsim.parts import Spec
from sxmsim.standins.modules import build_modules
from sxmsim.usb import UsbBuffers

_ALSO_ON_THE_CHIP = {"array", "binascii", "errno", "hashlib", "io", "json", "math", "struct"}
_HOST_BUFFER = 4096
_LONGEST_OVERRUN_S = 0.5


@functools.cache
def _compiled(source: bytes, name: str) -> CodeType:
    return compile(source, name, "exec")


class _Interpreter:
    """A module table of its own, in which files are those of the flash folder."""

    def __init__(self, mcu: Mcu, flash: Path, file: Callable[[str, str], Path]) -> None:
        self._flash = flash
        self._path: list[str] = []
        self._modules: dict[str, Any] = {}
        self._modules |= build_modules(
            mcu.call, lambda name, mode: file(mode, name).open(mode), self._path, self._modules
        )
        self._modules["os"] = SimpleNamespace(
            urandom=os.urandom,
            listdir=lambda name="": sorted(path.name for path in file("stat", name).iterdir()),
            mkdir=lambda name: file("mkdir", name).mkdir(),
            rmdir=lambda name: file("remove", name).rmdir(),
            remove=lambda name: file("remove", name).unlink(),
            stat=lambda name: file("stat", name).stat(),
            rename=lambda old, new: file("stat", old).replace(file("rename", new)),
        )
        self._builtins = vars(builtins) | {
            "__import__": self._import,
            "open": self._modules.pop("open"),
        }

    def run(self, path: Path, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        exec(_compiled(path.read_bytes(), str(path.relative_to(self._flash))), vars(module))

    def _import(self, name: str, _: Any = None, __: Any = None, wanted: Any = (), *___: Any) -> Any:
        module = self._load(name)
        for attribute in wanted or ():
            if not hasattr(module, attribute):
                setattr(module, attribute, self._load(f"{name}.{attribute}"))
        return module

    def _load(self, name: str) -> Any:
        if name in _ALSO_ON_THE_CHIP:
            return importlib.import_module(name)
        if name not in self._modules:
            path = self._flash.joinpath(self._path[0], *name.split("."))
            source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
            if not source.exists():
                raise ImportError(f"no module named {name!r} on the chip")
            package, _, last = name.rpartition(".")
            if package:
                self._load(package)
            self._modules[name] = ModuleType(name)
            self.run(source, self._modules[name])
            if package:
                setattr(self._modules[package], last, self._modules[name])
        return self._modules[name]


class Bench:
    """It is also the wire that a host's client needs."""

    def __init__(self, document: Spec, flash: Path, board_id: str = "e66038b7134f2a29") -> None:
        self.board = Board(document)
        self.mcu = Mcu(self.board, board_id, self)
        self.flash = flash
        self.to_mcu = bytearray()
        self.from_mcu = bytearray()
        # Called before each use of a file but an import, with the action or its open mode.
        self.on_flash: Callable[[str, str], None] = lambda action, name: None
        self._until = 0.0
        self._closed = False
        self._firmware_turn = threading.Semaphore(0)
        self._caller_turn = threading.Semaphore(0)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def run(self, seconds: float) -> None:
        self._until = self.board.time + seconds
        self._firmware_turn.release()
        self._caller_turn.acquire()
        if self._closed:
            raise RuntimeError("the bench has stopped")
        self.board.settle()

    def write(self, data: bytes) -> None:
        self.to_mcu += data

    def read(self, timeout_s: float) -> bytes:
        self.run(min(timeout_s, 0.005))
        data = bytes(self.from_mcu)
        self.from_mcu.clear()
        return data

    def close(self) -> None:
        self._closed = True
        self._firmware_turn.release()
        self._thread.join()

    def _file(self, action: str, name: str) -> Path:
        self.on_flash(action, name)
        return self.flash / name

    def _run_one_boot(self) -> None:
        interpreter = _Interpreter(self.mcu, self.flash, self._file)
        for script in ("boot.py", "main.py"):
            interpreter.run(self.flash / script, ModuleType("__main__"))
        self.mcu.call("repl", [])

    def _run(self) -> None:
        self._firmware_turn.acquire()
        try:
            while not self._closed:
                with contextlib.suppress(ResetError):
                    self._run_one_boot()
                self.mcu.reboot(lambda: self._closed)
        finally:
            self._closed = True
            self._caller_turn.release()

    def exchange(self, usb: UsbBuffers) -> None:
        if self.board.time > self._until + _LONGEST_OVERRUN_S:  # firmware that never waits
            self.wait(self.board.time, self.board.time, usb)
        room = usb.inbound_room
        usb.inbound += self.to_mcu[:room]
        del self.to_mcu[:room]
        usb.drain(self._accept)

    def _accept(self, data: bytes) -> int:
        taken = data[: max(0, _HOST_BUFFER - len(self.from_mcu))]
        self.from_mcu += taken
        return len(taken)

    def wait(self, now: float, until: float, usb: UsbBuffers) -> float:
        if now < self._until and not self._closed:
            return min(until, self._until)
        if not self._closed:
            self._caller_turn.release()
            self._firmware_turn.acquire()
        if self._closed:
            raise ResetError
        return now
