"""Copies a UF2 to a bootloader drive, mounting it first if nothing else has."""

import contextlib
import errno
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from sxmctl.errors import SxmError
from sxmctl.flashing import uf2
from sxmctl.flashing.drives import BOOTSEL, Drive, chip_in_folder, fat_mounts

_COMMAND_S = 20
_MOUNT_ATTEMPTS = 4  # a drive that has just appeared is not yet known to udisks
_RETRY_S = 0.5
_CHUNK = 64 * uf2.BLOCK
_GONE = (errno.EIO, errno.ENODEV, errno.ENXIO, errno.ENOENT)


def _run(*command: str | Path, line: int = 0) -> str | None:
    """Returns why it failed, if it did, from that line of its errors."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_S
        )
    except OSError:
        return f"{command[0]} is not installed"
    except subprocess.TimeoutExpired:
        return f"{command[0]} did not finish"
    complaint = done.stderr.decode(errors="replace").strip().split("\n")[line]
    return (complaint or f"{command[0]} failed") if done.returncode else None


def _udisks(verb: str, device: Path) -> str | None:
    """With no terminal, udisksctl first complains that it cannot ask for a password."""
    return _run("udisksctl", verb, "--block-device", device, "--no-user-interaction", line=-1)


def _remove_mount_point(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _try_mounting(device: Path, cleanup: contextlib.ExitStack) -> str | None:
    if os.geteuid() != 0:
        if not (problem := _udisks("mount", device)):
            cleanup.callback(_udisks, "unmount", device)
        return problem
    folder = Path(tempfile.mkdtemp(prefix="sxmctl-pico-"))
    cleanup.callback(_remove_mount_point, folder)
    if not (problem := _run("mount", "-t", "vfat", device, folder)):
        cleanup.callback(_run, "umount", "--lazy", folder)
    return problem


def _mount(device: Path, cleanup: contextlib.ExitStack) -> Path:
    problem = None
    for attempt in range(_MOUNT_ATTEMPTS):
        time.sleep(_RETRY_S if attempt else 0)
        if device not in fat_mounts():  # a desktop may be quicker
            problem = _try_mounting(device, cleanup)
        if folder := fat_mounts().get(device):
            return folder
    options = f"uid={os.getuid()},X-mount.mkdir"
    command = shlex.join(["sudo", "mount", "-o", options, str(device), "/mnt/pico"])
    raise SxmError(
        f"cannot mount the Pico's drive: {problem or 'it went away'}\n"
        f"run `{command}`, then flash again"
    )


@contextlib.contextmanager
def mounted(drive: Drive) -> Iterator[Path]:
    """The drive's folder. What is mounted here is unmounted afterwards."""
    with contextlib.ExitStack() as cleanup:
        folder = drive.folder
        if folder is None:
            assert drive.block_device
            folder = _mount(drive.block_device, cleanup)
        if not os.access(folder, os.W_OK) and os.access(folder, os.F_OK):
            command = shlex.join(["sudo", "umount", str(folder)])
            raise SxmError(f"you may not write to {folder}; run `{command}`, then flash again")
        # The user may have swapped boards during a question or a download.
        if chip_in_folder(folder) != drive.chip:
            raise SxmError(f"{folder} is no longer that Pico's drive; {BOOTSEL}, then flash again")
        yield folder


def _write_through(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
    os.fsync(descriptor)


def copy(image: bytes, folder: Path) -> Iterator[int]:
    """Yields percents. The Pico restarts on the last block, so only then may the drive vanish."""
    body, last_block = image[: -uf2.BLOCK], image[-uf2.BLOCK :]
    percent = 0
    try:
        descriptor = os.open(folder / "sxmctl.uf2", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
        try:
            for start in range(0, len(body), _CHUNK):
                yield (percent := 100 * start // len(image))
                _write_through(descriptor, body[start : start + _CHUNK])
            percent = 100
            _write_through(descriptor, last_block)
        finally:
            with contextlib.suppress(OSError):
                os.close(descriptor)
    except OSError as error:
        if percent < 100 or error.errno not in _GONE:
            raise SxmError(
                f"copying to {folder} failed at {min(percent, 99)}%: {error.strerror}\n"
                f"check the cable, {BOOTSEL}, and flash again"
            ) from None
    yield 100
