"""Where the firmware's files are, and the child process that runs them."""

import json
import select
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sxmsim.errors import SimulatorError

# Twice the chip's heap, for this interpreter's 64-bit words.
_MICROPYTHON_HEAP = "heapsize=460k"


def package_folder(name: str) -> Path:
    spec = find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


def launcher_folder() -> Path:
    beside = package_folder("sxmfw").parent
    in_wheel = beside / "sxmfw-launcher"
    return in_wheel if in_wheel.is_dir() else beside


def launch_command(runtime: str, code: Path) -> list[str]:
    """Links the code into `code`, so that the firmware can import nothing else of the host's."""
    if runtime == "cpython":
        interpreter = [sys.executable, "-I", "-S"]
    elif found := shutil.which("micropython"):
        interpreter = [str(Path(found).absolute()), "-X", _MICROPYTHON_HEAP]
    else:
        raise SimulatorError("micropython is not on PATH; install it, or use --runtime cpython")
    code.mkdir(exist_ok=True)
    for package in ("sxmfw", "sxmproto", "sxmsim"):
        (code / package).unlink(missing_ok=True)
        (code / package).symlink_to(package_folder(package))
    start = code / "sxmsim" / "standins" / "start.py"
    return [*interpreter, str(start), str(code), str(launcher_folder())]


class FirmwareProcess:
    """One boot of the firmware. The process also ends by itself once its pipes close."""

    def __init__(self, command: list[str], flash: Path) -> None:
        self._process = subprocess.Popen(
            command,
            cwd=flash,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the simulator, which then ends this
        )
        assert self._process.stdin and self._process.stdout
        self._replies, self._calls = self._process.stdin, self._process.stdout

    def next_call(self, timeout_s: float) -> tuple[str, list[Any]] | None:
        """None if the firmware has hung."""
        if not select.select([self._calls], [], [], timeout_s)[0]:
            return None
        line = self._calls.readline()
        if not line:
            raise SimulatorError("the firmware's interpreter exited")
        name, *arguments = json.loads(line)
        return name, arguments

    def reply(self, result: list[Any]) -> None:
        self._replies.write(json.dumps(result).encode() + b"\n")
        self._replies.flush()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
