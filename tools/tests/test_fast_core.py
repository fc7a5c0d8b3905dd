"""The C core against rp2040py's own, which it stands in for."""

import random

import pytest

from sxmctl.boardfile.compiled import to_document
from sxmctl.boardfile.sources import load_source
from sxmsim.board import Board
from sxmsim.rp2040.chip import Chip


def state(chip):
    core = chip.mcu.core
    return list(core.registers), core.apsr, core.cycles, chip.time_ns, bytes(chip.mcu.sram)


@pytest.fixture
def chips(program, micropython_uf2):
    program("cc")
    document, runtime = to_document(load_source("retrofit")), micropython_uf2.read_bytes()
    fast, plain = (Chip(Board(document), "00" * 8, runtime) for _ in range(2))
    assert fast.fast_core
    plain.fast_core = None
    return fast, plain


def test_micropython_boots_cycle_for_cycle_the_same(chips):
    for millisecond in range(150):
        for chip in chips:
            random.seed(millisecond)  # for the ring oscillator
            chip.run_slice()
        assert state(chips[0]) == state(chips[1])
    assert chips[0].mcu.core.cycles > 2_000_000
