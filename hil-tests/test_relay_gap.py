"""How long a reset closes an open relay, on the emulated chip. `-s` shows the figures."""

import pytest

from sxmctl.boardfile.compiler import plan_files
from sxmctl.flashing import bundle
from sxmctl.flashing.download import find_runtime
from sxmctl.flashing.image import bake
from sxmsim import flash
from sxmsim.rp2040.bench import EmulatedBench
from sxmtest.rig import edited

STORED_CUT = {"relay-open.json": b'{"version":1,"gpio":15,"off":true}'}
# That of release 0.3.1 differs from today's only in its boot.py, which holds no code.
LAUNCHERS = {"today": ({}, 0.03), "0.3.1": ({"boot.py": b'"""Empty."""\n'}, 0.12)}


def seconds_until_driven(bench):
    began = bench.board.time
    while not bench.board.switching.relay.driven:
        assert bench.board.time - began < 3, "the cut was never restored"
        bench.run(0.001)
    return bench.board.time - began


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_reset_closes_the_relay_only_briefly(tmp_path, micropython_uf2, launcher):
    changes, limit_s = LAUNCHERS[launcher]
    document = edited("retrofit-relay")
    flash.write_board_file(tmp_path, document)
    flash.compile_stored_board(tmp_path, plan_files)
    files = flash.read_files(tmp_path) | bundle.installed_files(compiled=True) | STORED_CUT
    bench = EmulatedBench(document, bake(find_runtime(micropython_uf2, "pico"), files | changes))
    seconds_until_driven(bench)
    bench.run(0.05)
    bench.mcu.reset_requested = True
    bench.run(0.001)
    assert not bench.board.switching.relay.driven
    gap_s = 0.001 + seconds_until_driven(bench)
    print(f"\nthe gap with the launcher of {launcher}: {gap_s * 1000:.0f} ms")  # noqa: T201
    assert gap_s < limit_s
    for _ in range(130):  # through the rest of the boot, and its first ticks
        bench.run(0.01)
        assert bench.board.switching.relay.driven
    assert not bench.board.supply.up and bench.mcu.boots == 2
