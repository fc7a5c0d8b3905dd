"""Plugs simulated Picos into the guest. gadget.sh is the other end."""

import contextlib
import os
import select
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from vm.guest import Guest

_UNIT = """\
[Service]
ExecStart=/srv/checkout/tools/vm/gadget.sh %i
[Install]
WantedBy=multi-user.target
"""
_SECTOR = 512
_FAT16 = 0x0E
_UF2_START = struct.pack("<2I", 0x0A324655, 0x9E5D5157)
_POLL_S = 0.1


def prepare(guest: Guest) -> None:
    guest.write("/etc/systemd/system/pico@.service", _UNIT)


class Cable(threading.Thread):
    """Joins a pty to a USB port. The Pico is plugged in, also at a boot, while the pty exists."""

    def __init__(self, guest: Guest, link: Path, number: int = 0) -> None:
        super().__init__(name=f"cable {number}", daemon=True)
        self._guest, self._link, self._number = guest, link, number
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        with socket.socket(socket.AF_UNIX) as wire:
            wire.connect(str(self._guest.folder / f"pico{self._number}"))
            while not self._stopping.wait(_POLL_S):
                with contextlib.suppress(OSError), self._plugged() as pty:
                    self._carry(wire, pty)

    @contextlib.contextmanager
    def _plugged(self) -> Iterator[int]:
        unit = f"pico@serial-{self._number}"
        pty = os.open(self._link, os.O_RDWR | os.O_NOCTTY)
        try:
            self._guest.run(f"systemctl enable --now --no-reload {unit}")
            yield pty
        finally:
            os.close(pty)
            self._guest.run(f"systemctl disable --now --no-reload {unit}")

    def _carry(self, wire: socket.socket, pty: int) -> None:
        while not self._stopping.is_set():
            ready = select.select([wire.fileno(), pty], [], [], _POLL_S)[0]
            if wire.fileno() in ready:
                os.write(pty, wire.recv(4096))
            if pty in ready:
                if not (data := os.read(pty, 4096)):
                    return
                wire.sendall(data)


class BootRom(threading.Thread):
    """Shows a drive until its sectors hold every block of a UF2, and then hands that to `boot`.

    Like the chip's own, it knows nothing of files, and leaves without waiting for an unmount.
    """

    def __init__(self, guest: Guest, boot: Callable[[bytes], None]) -> None:
        super().__init__(name="boot ROM", daemon=True)
        self._guest, self._boot = guest, boot
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        disk, size = "/dev/disk/by-id/virtio-pico", self._guest.pico_drive.stat().st_size
        partition = struct.pack("<4xB3x2I", _FAT16, 1, size // _SECTOR - 1)
        table = bytes(446) + partition.ljust(64, b"\0") + b"\x55\xaa"
        self._guest.pico_drive.write_bytes(table.ljust(size, b"\0"))
        self._guest.run(
            f"""blockdev --flushbufs {disk}
            mkfs.vfat -I -F 16 -n RPI-RP2 --offset 1 {disk}
            printf 'UF2 Bootloader v3.0\\nModel: Raspberry Pi RP2\\nBoard-ID: RPI-RP2\\n' |
                mcopy -i {disk}@@{_SECTOR} - ::INFO_UF2.TXT
            sync {disk}
            systemctl start pico@drive-0"""
        )
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.join()
        self._guest.run("systemctl stop pico@drive-0")

    def run(self) -> None:
        while not self._stopping.wait(_POLL_S):
            if image := self._whole_image():
                self._guest.run("systemctl stop pico@drive-0")
                self._boot(image)
                return

    def _whole_image(self) -> bytes | None:
        disk, blocks, total = self._guest.pico_drive.read_bytes(), {}, 0
        for at in range(0, len(disk), _SECTOR):
            if disk.startswith(_UF2_START, at):
                number, total = struct.unpack_from("<2I", disk, at + 20)
                blocks[number] = disk[at : at + _SECTOR]
        return b"".join(blocks[n] for n in range(total)) if len(blocks) == total else None
