"""The machine that is installed on, or a folder that stands for it."""

import os
import pwd
import shlex
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from sxmctl.errors import SxmError
from sxmctl.service.files import under
from sxmctl.service.ownership import Ownership

SYSTEM_ROOT = Path("/")
_COMMAND_S = 120


@dataclass
class Machine:
    root: Path
    is_live: bool  # else no program is run, and nothing is asked of the network

    @classmethod
    def at(cls, folder: Path | None) -> "Machine":
        return cls(folder.absolute(), False) if folder else cls(SYSTEM_ROOT, True)

    @property
    def ownership(self) -> Ownership:
        return Ownership(self.root)

    def path(self, path: Path) -> Path:
        return under(self.root, path)

    def require_control(self) -> None:
        if not self.is_live:
            return
        if not self.path(Path("/run/systemd/system")).is_dir():
            raise SxmError("systemd is not running here; --dry-run prints the files")
        if not os.access(self.path(Path("/etc/systemd/system")), os.W_OK):
            # In full, since sudo does not search a virtual environment.
            again = shlex.join(["sudo", sys.executable, "-m", "sxmctl", *sys.argv[1:]])
            raise SxmError(f"this needs root; run:\n{again}")


def _execute(command: list[str]) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_COMMAND_S
        )
    except subprocess.TimeoutExpired:
        raise SxmError(f"`{shlex.join(command)}` did not finish; try it by hand") from None


def run(command: list[str]) -> None:
    if (result := _execute(command)).returncode:
        cause = result.stderr.strip().partition("\n")[0] or f"exit status {result.returncode}"
        raise SxmError(f"`{shlex.join(command)}` failed: {cause}\nfix that, and run this again")


def is_active(unit: str) -> bool:
    return _execute(["systemctl", "is-active", "--quiet", unit]).returncode == 0


def require_importable(python: Path) -> None:
    """Tries a copy of sxmctl as the service will run it: with no PYTHONPATH or user's packages."""
    imports = "import sxmctl.cli.main, sxmctl.cli.serve, sxmctl.cli.gpu, sxmctl.daemon"
    if (result := _execute([str(python), "-I", "-c", imports])).returncode:
        cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
        raise SxmError(
            f"root's copy of sxmctl does not run, so nothing was changed: {cause}\n"
            "install sxmctl with pip in a new virtual environment, and run that one's sxmctl"
        )


def await_listener(unit: str, host: str, port: int) -> None:
    deadline = time.monotonic() + _COMMAND_S
    while is_active(unit) and time.monotonic() < deadline:
        try:
            socket.create_connection((host, port), timeout=1).close()
            return
        except OSError:
            time.sleep(0.2)
    raise SxmError(f"{unit} is installed, but does not answer; `journalctl -u {unit}` says why")


def sudo_user() -> pwd.struct_passwd | None:
    try:
        user = pwd.getpwnam(os.environ["SUDO_USER"])
    except KeyError:
        return None
    return user if os.geteuid() == 0 else None


def users_home() -> Path:
    user = sudo_user()
    return Path(user.pw_dir) if user else Path.home()
