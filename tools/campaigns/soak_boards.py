"""What the soak measures on the board: the wear of its flash, and the real interpreter's heap."""

import collections
import contextlib

from littlefs import LittleFS
from littlefs.context import UserContext

from sxmctl.flashing.models import MODELS
from sxmctl.flashing.uf2 import PAGE, SECTOR
from sxmsim import flash
from sxmsim.firmware import FirmwareProcess, launch_command
from sxmtest.rig import Rig

SECTORS = len(MODELS["pico"].filesystem) // SECTOR
# Starts the firmware as the simulator does, and weighs its heap in every tenth tick.
WEIGHING_START = """
import gc, sys
sys.path.insert(0, sys.argv[1])
from sxmsim.standins import start
call, ticks = start._call, 0
def weighing(name, arguments):
    global ticks
    if name == "watchdog":
        ticks += 1
        if ticks % 10 == 0:
            gc.collect()
            call("heap", [gc.mem_alloc()])
    return call(name, arguments)
start._call = weighing
start._boot(sys.argv[1])
"""


class Wear(UserContext):
    """Repeats the firmware's writes on a real littlefs, set up as MicroPython does it."""

    def __init__(self, rig, firmware):
        super().__init__(buffer=bytearray(b"\xff") * SECTORS * SECTOR)
        self.erases, self.writes, self._folder = collections.Counter(), 0, rig.flash
        sizes = {"block_size": SECTOR, "block_count": SECTORS, "read_size": 32, "prog_size": PAGE}
        self._files = LittleFS(self, block_cycles=100, lookahead_size=32, **sizes)
        stored = {
            name: data for name, data in flash.read_files(rig.flash).items() if "/" not in name
        }
        for slot in "ab":  # both are in use after an update
            stored |= {slot + name[1:]: data for name, data in firmware.items() if "/" in name}
        for name, data in stored.items():
            if folder := name.rpartition("/")[0]:
                self._files.makedirs(folder, exist_ok=True)
            self._store(name, data)
        self.erases.clear()
        rig.on_flash = self._repeat

    @property
    def free_sectors(self):
        return SECTORS - self._files.used_block_count

    def erase(self, cfg, block):
        self.erases[block] += 1
        return super().erase(cfg, block)

    def _store(self, name, data):
        with self._files.open(name, "wb") as file:
            file.write(data)

    def _repeat(self, action, name):
        """Each write is a draft that is then renamed."""
        if action == "wb":
            self.writes += 1
        elif action == "rename" and (draft := self._folder / f"{name}.new").exists():
            self._store(draft.name, draft.read_bytes())
            self._files.rename(draft.name, name)
        elif action == "remove" and name in self._files.listdir():
            self._files.remove(name)


class InterpretedRig(Rig):
    """`heap` has the bytes in use at the last few weighings."""

    def __init__(self, document, folder):
        code = folder.parent / "code"
        *interpreter, _, _ = launch_command("micropython", code)
        (code / "weighing.py").write_text(WEIGHING_START)
        self._command = [*interpreter, str(code / "weighing.py"), str(code)]
        self.heap = collections.deque(maxlen=60)
        super().__init__(document, folder)

    def _run_one_boot(self):
        with contextlib.closing(FirmwareProcess(self._command, self.flash)) as firmware:
            while True:
                name, arguments = firmware.next_call(60)
                if name == "heap":
                    self.heap += arguments
                    firmware.reply([])
                else:
                    firmware.reply(self.mcu.call(name, arguments))
