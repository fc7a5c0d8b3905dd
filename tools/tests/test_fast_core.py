"""The C core against rp2040py's own, which it stands in for."""

import ast
import random

import pytest

from sxmctl.boardfile.compiled import to_document
from sxmctl.boardfile.sources import load_source
from sxmctl.flashing import bundle
from sxmctl.flashing.image import bake
from sxmctl.flashing.linker.program import RUNTIME_NAMES
from sxmctl.flashing.linker.short_names import names_in
from sxmctl.flashing.runtime import load_runtime
from sxmsim.board import Board
from sxmsim.rp2040.chip import Chip
from sxmsim.rp2040.interpreter import Interpreter


def state(chip):
    core = chip.mcu.core
    return list(core.registers), core.apsr, core.cycles, chip.time_ns, bytes(chip.mcu.sram)


@pytest.fixture
def chips(program, micropython_uf2):
    program("cc")
    document = to_document(load_source("retrofit"))
    uf2 = bake(load_runtime(micropython_uf2), bundle.installed_files(compiled=True))
    fast, plain = (Chip(Board(document), "00" * 8, uf2) for _ in range(2))
    assert fast.fast_core
    plain.fast_core = None
    return fast, plain


def test_micropython_boots_cycle_for_cycle_the_same(chips):
    for millisecond in range(200):
        for chip in chips:
            random.seed(millisecond)  # for the ring oscillator
            chip.run_slice()
        assert state(chips[0]) == state(chips[1])
    assert chips[0].mcu.core.cycles > 5_000_000


def test_the_linker_knows_the_names_of_the_runtimes_own_code(chips):
    chip = chips[0]
    for _ in range(50):
        chip.run_slice()
    names = {name for name in Interpreter(chip.mcu).rom_qstrs.values() if name.isidentifier()}
    used = set().union(
        *(names_in(ast.parse(text)) for text in bundle.linked_sources(False).values())
    )
    assert len(names & used) > 50
    assert names & used <= RUNTIME_NAMES
