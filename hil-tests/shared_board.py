"""One simulated board and its daemon, for a whole file of tests."""

import contextlib

from sxmctl.boardfile.sources import read_source
from sxmtest.harness import Daemon, Lab, Sim


@contextlib.contextmanager
def shared_board(folder, *sim_options):
    """A pex8749 whose GPUs also take the host's feed, so that every route has work to do."""
    profile = read_source("pex8749").replace(
        b"      - {chip: smbpbi", b"      - {chip: host}\n      - {chip: smbpbi"
    )
    (folder / "board.yaml").write_bytes(profile)
    with contextlib.closing(Lab(folder)) as lab:
        sim = Sim.start(lab, "cpython", "--profile", "board.yaml", *sim_options)
        daemon = Daemon.start(lab, sim.link)
        daemon.board()
        yield sim, daemon
