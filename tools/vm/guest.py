"""Starts the guest, and runs commands in it through QEMU's guest agent.

The two sockets speak QMP, as QEMU's docs/interop/qmp-spec and qemu-ga-ref describe it.
"""

import base64
import contextlib
import itertools
import json
import logging
import shlex
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from io import BufferedRWPair
from pathlib import Path
from typing import Any, Self, TypeVar

from sxmtest.harness import eventually

log = logging.getLogger(__name__)
log.setLevel(logging.INFO)  # pytest shows a failed test's commands

T = TypeVar("T")

USER = "owner"
PICOS = 2
UPSTREAM_PORT, DOWNSTREAM_PORT, ENDPOINT = "0000:01:00.0", "0000:02:00.0", "0000:03:00.0"

# The second line makes emulation cheaper. With fine timers, the virtual USB host ticks at 8 kHz.
_KERNEL_OPTIONS = (
    "root=/dev/vda rw console=ttyS0 quiet systemd.getty_auto=no "
    "highres=off mitigations=off norandmaps init_on_alloc=0 cryptomgr.notests "
    "systemd.default_timeout_start_sec=600 systemd.default_device_timeout_sec=600"
)
_PATIENCE_S = 900  # it only ends a test that has failed
# Compiling every module of every wheel would take the emulator minutes.
_PIP_SETTINGS = "[global]\nno-index = true\nfind-links = /srv/wheels\ncompile = false\n"
_MOST_LOGGED = 6000
_DRIVE_SIZE = 16 << 20


def build_image() -> Path:
    script = Path(__file__).with_name("build_image.sh")
    return Path(subprocess.check_output([script], text=True).strip())


def _connect(path: Path, timeout_s: float) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(timeout_s)
    connection.connect(str(path))
    return connection


def _ask(stream: BufferedRWPair, command: str, **arguments: object) -> Any:
    stream.write(json.dumps({"execute": command, "arguments": arguments}).encode() + b"\n")
    stream.flush()
    while not {"return", "error"} & (reply := json.loads(stream.readline())).keys():
        pass  # a greeting, or an event
    assert "return" in reply, reply
    return reply["return"]


def _in_the_clone(script: str) -> str:
    lines = f"cd ~/sxmctl; export COLUMNS=200 PATH=$PWD/.venv/bin:$PATH; set -e\n{script}"
    return f"bash -lc {shlex.quote(lines)}"


class Guest:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pico_drive = folder / "pico-drive.img"
        self._agent_lock = threading.Lock()  # the agent takes one client at a time
        self._tokens = itertools.count(1)

    @contextlib.contextmanager
    def running(self, image: Path, disks: dict[str, Path]) -> Iterator[Self]:
        """Each of `disks` is /dev/disk/by-id/virtio-NAME in the guest. The image is not changed."""
        with self.pico_drive.open("wb") as file:
            file.truncate(_DRIVE_SIZE)
        options = [
            "-accel tcg -machine q35 -m 1536 -nodefaults -nic none -display none -no-shutdown",
            f"-append '{_KERNEL_OPTIONS}'",
            "-serial file:console.log -qmp unix:monitor,server=on,wait=off",
            "-device virtio-serial-pci",
            # A PCIe switch that is not PLX's, and behind it a device whose BAR0 is plain memory
            "-device pcie-root-port,id=root,chassis=1,addr=10",
            "-device x3130-upstream,id=up,bus=root",
            "-device xio3130-downstream,id=down,bus=up,chassis=2",
            "-device bochs-display,bus=down,romfile=",
        ]
        ports = {"agent": "org.qemu.guest_agent.0"} | {f"pico{n}": f"pico{n}" for n in range(PICOS)}
        for name, title in ports.items():
            options += [f"-chardev socket,id={name},path={name},server=on,wait=off"]
            options += [f"-device virtserialport,chardev={name},name={title}"]
        command: list[str | Path] = ["qemu-system-x86_64", *shlex.split(" ".join(options))]
        command += ["-kernel", image / "vmlinuz", "-initrd", image / "initrd.img"]
        for name, path in {"root": image / "disk.img", **disks, "pico": self.pico_drive}.items():
            snapshot = "off" if path == self.pico_drive else "on"
            command += [
                "-drive",
                f"id={name}-disk,if=none,format=raw,snapshot={snapshot},file={path}",
            ]
            command += ["-device", f"virtio-blk-pci,drive={name}-disk,serial={name}"]
        with subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL) as qemu:
            try:
                eventually(lambda: (self.folder / "agent").exists() or qemu.poll() is not None)
                assert qemu.poll() is None, "QEMU did not start"
                self._await_boot()
                yield self
            finally:
                qemu.kill()

    def monitor(self, command: str, **arguments: object) -> Any:
        with _connect(self.folder / "monitor", _PATIENCE_S) as link, link.makefile("rwb") as stream:
            _ask(stream, "qmp_capabilities")
            return _ask(stream, command, **arguments)

    def _agent(self, command: str, timeout_s: float = _PATIENCE_S, **arguments: object) -> Any:
        with (
            self._agent_lock,
            _connect(self.folder / "agent", timeout_s) as link,
            link.makefile("rwb") as stream,
        ):
            return _ask(stream, command, **arguments)

    def _await_boot(self) -> None:
        def answers() -> bool:
            with contextlib.suppress(TimeoutError):
                token = next(self._tokens)  # a late answer to an earlier try does not count
                return bool(self._agent("guest-sync", timeout_s=3, id=token) == token)
            return False

        eventually(answers, _PATIENCE_S)
        self.run("systemctl is-system-running --wait", expect=None)

    def run(self, script: str, expect: int | None = 0, stdin: bytes = b"") -> str:
        """Runs a bash script as root, and returns its output and errors together."""
        data: dict[str, Any] = {
            "input-data": base64.b64encode(stdin).decode(),
            "capture-output": True,
        }
        arguments = ["-c", f"exec 2>&1; set -e\n{script}"]
        pid = self._agent("guest-exec", path="/bin/bash", arg=arguments, **data)["pid"]
        deadline, pause = time.monotonic() + _PATIENCE_S, 0.1
        while not (status := self._agent("guest-exec-status", pid=pid))["exited"]:
            assert time.monotonic() < deadline, f"it never ended: {script}"
            time.sleep(pause := min(1, pause * 1.3))
        output = base64.b64decode(status.get("out-data", "")).decode(errors="replace")
        log.info("$ %s\n%s", script, output[-_MOST_LOGGED:])
        assert expect in (None, status.get("exitcode")), output
        return output

    def as_user(self, script: str, expect: int | None = 0) -> str:
        """Runs it as a user who has logged in remotely, without the rights of the console."""
        become = f"setpriv --reuid {USER} --regid {USER} --init-groups --reset-env"
        return self.run(f"{become} {_in_the_clone(script)}", expect)

    def at_console(self, script: str) -> str:
        """Runs it as a user whom logind sees at the machine's own keyboard."""
        session = f"--uid {USER} -p PAMName=login -E XDG_SEAT=seat0 -E XDG_VTNR=1"
        session += " -E XDG_SESSION_TYPE=tty -E XDG_SESSION_CLASS=user"
        return self.run(
            f"systemd-run --quiet --pipe --expand-environment=no {session} {_in_the_clone(script)}"
        )

    def get(self, route: str) -> Any:
        """Asks the daemon without starting a Python, which is slow here. None if it is not up."""
        request = f"GET /api/v1/{route} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n"
        script = f"exec 3<>/dev/tcp/127.0.0.1/8749; cat >&3; cat <&3  # {route}"
        reply = self.run(script, expect=None, stdin=request.encode())
        head, _, body = reply.partition("\r\n\r\n")
        return json.loads(body) if head.startswith("HTTP/1.1 200") else None

    def until(self, check: Callable[[], T | None]) -> T:
        """Returns the first true result. It asks seldom, since asking slows the guest."""
        deadline = time.monotonic() + _PATIENCE_S
        while not (result := check()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(3)
        return result

    def unpack_payload(self) -> None:
        """Gives the user a fresh clone in ~/sxmctl, and gives pip the wheels for an index."""
        self.write("/etc/pip.conf", _PIP_SETTINGS)
        self.run(
            f"""mkdir /srv/checkout /srv/wheels
            for each in checkout wheels; do tar -xf /dev/disk/by-id/virtio-$each -C /srv/$each; done
            chmod -R u=rwX,go=rX /srv
            cp -r /srv/checkout ~{USER}/sxmctl
            chown -R {USER}: ~{USER}/sxmctl"""
        )

    def write(self, path: str, content: str | bytes) -> None:
        data = content.encode() if isinstance(content, str) else content
        self.run(f"install -D -m 644 /dev/stdin {path}", stdin=data)

    @property
    def is_off(self) -> bool:
        return bool(self.monitor("query-status")["status"] == "shutdown")

    def power_on(self) -> None:
        eventually(lambda: self.is_off, _PATIENCE_S)
        self.monitor("system_reset")
        self.monitor("cont")
        self._await_boot()
