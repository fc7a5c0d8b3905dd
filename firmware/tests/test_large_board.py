"""A board near every limit, which leaves the chip's heap little room and no large gap."""

import copy
import json
import sys
import tracemalloc

import pytest

from sxmctl.boardfile.compiled import compile_board, to_document
from sxmctl.boardfile.compiler import compile_plan, plan_files
from sxmctl.boardfile.loading import load
from sxmctl.flashing import bundle
from sxmctl.flashing.image import bake
from sxmctl.flashing.runtime import load_runtime
from sxmctl.link.channel import Channel
from sxmctl.link.client import Client
from sxmfw.common.readings import Reading
from sxmfw.faults.recorder import Recorder
from sxmproto.recording import MAX_CHANNELS
from sxmsim import flash
from sxmsim.rp2040.bench import EmulatedBench
from sxmtest.rig import edited


def large_board(description):
    """`pex8749` with 16 parts, 8 GPUs, 8 fans and 119 channels."""
    document = copy.deepcopy(edited("pex8749")) | {"description": description}
    parts, zones = document["parts"], document["zones"]
    pins = ["GP21", "GP22", "GP26", "GP27", "GP28"]
    pins += [parts[f"gpu{n}"].pop("overt") for n in range(4)]
    for n in range(4, 8):
        hot_swap, heatsink, die = chips = copy.deepcopy(parts["gpu0"]["chips"])
        hot_swap["address"] += n
        for chip in (heatsink, die):
            chip.update(channel=n - 4, address=chip["address"] + (n + 1) % 4)
        parts[f"gpu{n}"] = {"fuse": True, "chips": chips}
        document["fans"][f"fan{n}"] = {"pwm": pins.pop(0), "tach": pins.pop(0)}
        zone = json.dumps(zones["gpu0"]).replace("gpu0", f"gpu{n}").replace("fan0", f"fan{n}")
        zones[f"gpu{n}"] = json.loads(zone)
    for n in range(6):
        meter = {"chip": "ina226", "bus": "i2c1", "channel": 6, "shunt_mohm": 1}
        parts[f"rail{n}"] = {"chips": [meter | {"address": 0x40 + n}]}
    return load(json.dumps(document).encode())


def test_the_recorder_needs_no_large_gap_in_the_heap():
    tracemalloc.start()
    try:
        recorder = Recorder([Reading()] * MAX_CHANNELS, [1] * MAX_CHANNELS, "")
        where = tracemalloc.Filter(True, sys.modules[Recorder.__module__].__file__)
        sizes = [each.size for each in tracemalloc.take_snapshot().filter_traces([where]).traces]
    finally:
        tracemalloc.stop()
    assert (recorder.is_busy(), sum(sizes) > 30_000, max(sizes) < 4096) == (False, True, True)


@pytest.mark.thorough
def test_the_chip_boots_it_and_takes_another_as_large(tmp_path, micropython_uf2):
    document, new = to_document(large_board("old")), large_board("new")
    flash.write_board_file(tmp_path, document)
    flash.compile_stored_board(tmp_path, plan_files)
    files = flash.read_files(tmp_path) | bundle.installed_files(compiled=True)
    board, noise = EmulatedBench(document, bake(load_runtime(micropython_uf2), files)), []
    client = Client(Channel(board, noise.append, lambda: board.board.time))
    board.run(3)
    client.hello()
    assert client.state().faults == []
    client.store_board(compile_board(new), compile_plan(new))
    board.run(7)
    client.hello()
    state = client.state()
    assert (state.faults, state.boot.trial, noise) == ([], None, [])
    assert client.read_board()["description"] == "new"
