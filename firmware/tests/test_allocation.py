"""A steady control tick allocates nothing, under heap_lock on the real interpreter.

The unix port runs long enough for every periodic rule. Its small integers have 63 bits, so the
emulated chip, whose have 31, runs a short time too. heap_probe.py is the part that runs in them.
To find what allocates: `python -m benchmarks.chip_profile sxm`.
"""

import contextlib
import json
import re
from pathlib import Path

import pytest

from sxmctl.boardfile.compiler import plan_files
from sxmctl.flashing import bundle
from sxmctl.flashing.image import bake
from sxmctl.flashing.runtime import load_runtime
from sxmctl.link.channel import Channel, LinkError
from sxmctl.link.client import Client
from sxmsim import flash
from sxmsim.firmware import FirmwareProcess, launch_command
from sxmsim.rp2040.bench import EmulatedBench
from sxmtest import pcb_rig
from sxmtest.rig import Rig, edited
from sxmtest.supply_rig import HP, PMBUS, with_supplies

# When the heap is locked, the board aged, and the end. Slow fans have had their test by the first.
LONG, SHORT = (25, 90, 110), (9, 10, 15)
BOOT = b"import sys\nsys.path.insert(0, 'a')\nimport heap_probe"
BOOT_S = 10  # at most; the probe takes seconds to find the objects on the emulated chip
NOTHING = r"(\d+) ticks allocated nothing"


class UnixRig(Rig):
    def _run_one_boot(self):
        command = launch_command("micropython", self.flash.parent / "stand-ins")
        command[-2:-2] = "-X", "heapsize=1m"  # room for the probe, and the names that it needs
        with contextlib.closing(FirmwareProcess(command, self.flash)) as firmware:
            while call := firmware.next_call(60):
                firmware.reply(self.mcu.call(*call))


class ChipRig(EmulatedBench):
    load, feed, run_fed = Rig.load, Rig.feed, Rig.run_fed

    def __init__(self, document, uf2):
        super().__init__(document, uf2)
        self.noise, self.bindings = [], {}
        self.client = Client(Channel(self, self.noise.append, lambda: self.board.time))


@pytest.fixture(scope="module")
def bytecode():
    """With its names kept, for the probe."""
    return bundle.compile_files(bundle.linked_sources(short_names=False))


def prepare(folder, profile, slot, times, edits=()):
    flash.write_board_file(folder, edited(profile, edits))
    probe = Path(__file__).with_name("heap_probe.py").read_bytes()
    files = bundle.with_launcher(slot) | bundle.compile_files({"a/heap_probe.py": probe})
    files |= {"boot.py": BOOT, "probe.json": json.dumps(times).encode()}
    flash.write_files(folder, files)
    flash.compile_stored_board(folder, plan_files)


def verdict(board, times, pid_zones=slice(0)):
    """Loads and feeds the board, limits its fans, and returns what the probe says."""
    board.run(6)
    board.client.hello()
    assert [fault for fault in board.client.state().faults if fault.part == "board"] == []
    for zone in list(board.board.document["zones"])[pid_zones]:
        board.client.set_target(zone, 50_000)
    board.load(300)
    with contextlib.suppress(LinkError):  # the firmware has crashed, and said why
        while not board.noise and board.board.time < times[-1] + BOOT_S:
            if board.board.time % 20 < 12:  # the limit is renewed, and lapses, in turns
                board.client.limit_fans(90_000)
            board.run_fed(1)
    said = b" ".join(board.noise).decode()
    assert all(gpu["powered"] for gpu in board.board.truth()["gpus"].values()), said
    return said


@pytest.fixture
def on_unix(tmp_path, program):
    program("micropython")

    def run(profile, slot, times, edits=(), **options):
        prepare(tmp_path / "flash", profile, slot, times, edits)
        with contextlib.closing(UnixRig(edited(profile, edits), tmp_path / "flash")) as board:
            return verdict(board, times, **options)

    return run


@pytest.fixture
def on_chip(tmp_path, micropython_uf2):
    def run(slot):
        prepare(tmp_path, "pex8749", slot, SHORT)
        uf2 = bake(load_runtime(micropython_uf2), flash.read_files(tmp_path))
        return verdict(ChipRig(edited("pex8749"), uf2), SHORT, pid_zones=slice(2))

    return run


def ticks_without_allocation(said):
    found = re.search(NOTHING, said)
    assert found, said
    return int(found[1])


def planted(bytecode, statements):
    """The firmware, with more for each tick to do."""
    source = bundle.linked_sources(short_names=False)["sxmfw/resident.py"].decode()
    source += f"""
Controller = sxmfw__controller__Controller
_tick, Controller.counter = Controller.tick, 0
def _more(self, elapsed_ms):
    {statements}
def _planted(self, elapsed_ms, gc_due):
    _more(self, elapsed_ms)
    _tick(self, elapsed_ms, gc_due)
Controller.tick = _planted
"""
    return bytecode | bundle.compile_files({"sxmfw/resident.py": source.encode()})


@pytest.mark.parametrize(
    "profile", ["pex8749", "passive", "retrofit", "retrofit-relay", "openfan", "water"]
)
@pytest.mark.parametrize("pid_zones", [slice(0), slice(None)], ids=["curve", "pid"])
def test_a_steady_tick_allocates_nothing(on_unix, bytecode, profile, pid_zones):
    assert ticks_without_allocation(on_unix(profile, bytecode, LONG, pid_zones=pid_zones)) > 800


def test_nor_does_it_with_two_supplies(on_unix, bytecode):
    said = on_unix("retrofit", bytecode, (9, 20, 25), edits=with_supplies(HP, PMBUS))
    assert ticks_without_allocation(said) > 140


def test_nor_does_it_with_all_that_a_pcb_may_add(on_unix, bytecode):
    said = on_unix("passive", bytecode, (9, 20, 25), edits=pcb_rig.everything("passive"))
    assert ticks_without_allocation(said) > 140


def test_nor_does_it_with_the_chips_31_bit_integers(on_chip, bytecode):
    assert ticks_without_allocation(on_chip(bytecode)) > 40


@pytest.mark.parametrize(
    ("statements", "complaint"),
    [
        ("self.counter = [elapsed_ms]", "MemoryError"),
        ("try: self.counter = [elapsed_ms]\n    except Exception: pass", "were asked for"),
        ("a = b = c = d = e = f = g = h = i = j = elapsed_ms", "were asked for"),
    ],
    ids=["a list", "a swallowed error", "a large frame"],
)
def test_the_probe_notices(on_unix, bytecode, statements, complaint):
    assert complaint in on_unix("retrofit", planted(bytecode, statements), SHORT)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "statements", ["self.counter += elapsed_ms", "self.counter = self.faults.uptime.total_ms() % 2"]
)
def test_the_probe_notices_an_integer_that_outgrows_the_chips(on_chip, bytecode, statements):
    assert re.search(r"MemoryError at 1[23]\d{3} ms", on_chip(planted(bytecode, statements)))
