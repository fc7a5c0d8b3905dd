"""A host's view of Picos, in a folder: sysfs, mounts, mounting programs and serial ports."""

import functools
import json
import os
import select
import sys
import threading
import tty

from sxmproto import framing, messages
from sxmtest import uf2_reader

BOARD_ID = "e66038b7134f2a29"
_BOOTLOADERS = {"RP2040": ("0003", "RPI-RP2"), "RP2350": ("000f", "RP2350")}

_MOUNTER = """#!{python} -S
import os, sys
name, root = os.path.basename(sys.argv[0]), {root!r}
print(name, *sys.argv[1:], file=open(root + "/commands", "a"))
if os.path.exists(root + "/refuse"):
    lines = ["Not authorized", "and more"]  # udisksctl gives its reason last, and mount first
    sys.exit("\\n".join(lines if name == "mount" else reversed(lines)))
if name == "mount":
    device, folder = sys.argv[-2:]
    os.rmdir(folder)
    os.symlink(root + "/disks/" + os.path.basename(device), folder)
elif sys.argv[1] == "mount":
    device = sys.argv[3]
    folder = root + "/disks/" + os.path.basename(device)
else:
    if name == "umount":
        os.remove(sys.argv[-1])
        os.mkdir(sys.argv[-1])
    sys.exit(open(root + "/mounts", "w").close())
print(device, folder, "vfat rw 0 0", file=open(root + "/mounts", "a"))
"""


class Host:
    def __init__(self, root):
        self.root = root
        for folder in ("block", "dev", "bin", "disks", "tmp"):
            (root / folder).mkdir(parents=True)
        (root / "mounts").write_text("proc /proc proc rw 0 0\n")
        (root / "commands").touch()

    def install(self, *programs):
        for name in programs:
            path = self.root / "bin" / name
            path.write_text(_MOUNTER.format(python=sys.executable, root=str(self.root)))
            path.chmod(0o755)

    def commands(self):
        return [line.split() for line in (self.root / "commands").read_text().splitlines()]

    def plug_disk(self, disk, vendor, product):
        """Returns its partition's device."""
        hub = self.root / "usb" / f"hub-{disk}"
        partition = hub / "1-1/1-1:1.0/host0/block" / disk / f"{disk}1"
        partition.mkdir(parents=True)
        for folder, ids in ((hub, ("1d6b", "0002")), (hub / "1-1", (vendor, product))):
            (folder / "idVendor").write_text(f"{ids[0]}\n")
            (folder / "idProduct").write_text(f"{ids[1]}\n")
        (partition / "partition").write_text("1\n")
        for each in (partition.parent, partition):
            (self.root / "dev" / each.name).touch()
            (self.root / "block" / each.name).symlink_to(each)
        return self.root / "dev" / partition.name

    def mount(self, device, folder, kind="vfat"):
        escaped = str(folder).replace(" ", "\\040")
        with (self.root / "mounts").open("a") as table:
            table.write(f"{device} {escaped} {kind} rw 0 0\n")

    def plug_bootloader(self, disk="sdb", chip="RP2040", mounted=True):
        """Returns the folder that holds its files."""
        product, board_id = _BOOTLOADERS[chip]
        folder = self.root / "disks" / f"{disk}1"
        folder.mkdir()
        (folder / "INFO_UF2.TXT").write_text(f"UF2 Bootloader v3.0\nBoard-ID: {board_id}\n")
        if mounted:
            self.mount(self.root / "dev" / folder.name, folder)
        self.plug_disk(disk, "2e8a", product)
        return folder

    def copied(self):
        return sorted(self.root.glob("disks/*/*.uf2"))


class SerialDevice:
    """A pty at `path`. `program` turns what it hears into what it says."""

    def __init__(self, path, program):
        self.path, self.program, self.heard = path, program, b""
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        path.symlink_to(os.ttyname(self._slave))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        while not self._stopping.is_set():
            if select.select([self._master], [], [], 0.01)[0]:
                data = os.read(self._master, 4096)
                self.heard += data
                os.write(self._master, self.program(data))

    def close(self):
        self._stopping.set()
        self._thread.join()
        os.close(self._master)
        os.close(self._slave)


class Firmware:
    """Answers as sxmctl would with the files that `read_files` gives."""

    def __init__(self, read_files=dict, protocol=messages.PROTOCOL_VERSION):
        self._read_files, self._protocol = functools.cache(read_files), protocol
        self._splitter = framing.LineSplitter(framing.MAX_REQUEST_LINE)

    @classmethod
    def flashed_to(cls, host):
        return cls(lambda: uf2_reader.files_in(host.copied()[0].read_bytes()))

    def _document(self, operation):
        if operation == messages.HELLO:
            greeting = {"product": "sxmctl", "protocol": self._protocol, "version": "9.9.9"}
            return greeting | {"implementation": "micropython", "id": BOARD_ID, "boot_id": "0" * 8}
        board = json.loads(self._read_files().get("board.json", "null"))
        faults = [] if board else [[0, "mcu", "board-file-missing", "warning", ""]]
        return {
            messages.DESCRIBE: {"profile": board and board["name"], "channels": []},
            messages.READ_BOARD: board,
            messages.STATE: {"uptime_ms": 0, "power": "unmanaged", "faults": faults}
            | {"zones": {}, "fans": {}, "fuses": {}},
        }[operation]

    def __call__(self, data):
        replies = b""
        for line in self._splitter.feed(data):
            operation, request_id, *_ = messages.unpack_request(framing.decode(line))
            body = messages.pack_json(self._document(operation))
            replies += framing.encode(messages.pack_reply(operation, request_id, messages.OK, body))
        return replies


class MicroPython:
    """The REPL's modes, after shared/runtime/pyexec.c. `mode` "program" runs someone's main.py."""

    def __init__(self, files=(), machine="Raspberry Pi Pico with RP2040", mode="friendly"):
        self.files, self.machine, self.mode = list(files), machine, mode
        self.on_bootloader = lambda: None
        self._line = b""

    def _execute(self, code):
        if b"machine.bootloader()" in code:
            self.mode = "bootloader"
            self.on_bootloader()
            return b"OK"
        return b"OK" + json.dumps([self.machine, self.files]).encode() + b"\r\n\x04\x04>"

    def _key(self, key):
        line, self._line = self._line, b""
        match self.mode, key, line:
            case ("program" | "friendly", b"\x03", _) | ("raw", b"\x02", _):
                self.mode = "friendly"
                return b"\r\n>>> "
            case ("friendly", b"\x01", b"") | ("raw", b"\x01", _):
                self.mode = "raw"
                return b"raw REPL; CTRL-B to exit\r\n>"
            case "friendly", b"\x04", b"":
                self.mode = "program" if "main.py" in self.files else "friendly"
                return b"MPY: soft reboot\r\n"
            case "raw", b"\x04", _:
                return self._execute(line)
            case ("friendly" | "raw", _, _) if key != b"\x15":
                self._line = line + key
                return key if self.mode == "friendly" else b""
        return b""

    def __call__(self, data):
        return b"".join(self._key(bytes([byte])) for byte in data)
