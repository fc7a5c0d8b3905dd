"""End-to-end tests: the same ones for every --target."""

import shutil
import signal

import pytest

from sxmtest import harness
from sxmtest.harness import Daemon, Lab, Sim

RUNTIMES = ["cpython", "micropython", "rp2040"]


def pytest_generate_tests(metafunc):
    if "target" in metafunc.fixturenames:
        asked, thorough = map(metafunc.config.getoption, ("target", "thorough"))
        targets = asked or RUNTIMES[:2]
        if only := metafunc.definition.get_closest_marker("only_on"):
            targets = [each for each in targets if each in only.args]
        elif not (asked or thorough or metafunc.definition.get_closest_marker("both_runtimes")):
            targets = ["micropython" if shutil.which("micropython") else "cpython"]
        metafunc.parametrize("target", targets)


def pytest_collection_modifyitems(config, items):
    # Run as a background job, pytest ignores Ctrl-C, and so would the commands that it starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The same goes for SIGHUP under nohup. A handler still spares pytest, and is not inherited.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    harness.forking = not config.getoption("thorough")
    for item in items:
        if item.name.endswith("rp2040]") or "[rp2040" in item.name:
            item.add_marker(pytest.mark.timeout(0))


@pytest.fixture
def patience(monkeypatch):
    monkeypatch.setattr(harness, "slowdown", 30)


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    yield made
    made.close()


@pytest.fixture
def runtime(request, target, program):
    if target not in RUNTIMES:
        pytest.skip("needs the simulator")
    if target == "micropython":
        program("micropython")
    if target == "rp2040":
        request.getfixturevalue("micropython_uf2")
        request.getfixturevalue("patience")
    return target


@pytest.fixture
def sim(lab, runtime):
    return Sim.start(lab, runtime)


@pytest.fixture
def device(request, target):
    return request.getfixturevalue("sim").link if target in RUNTIMES else target


@pytest.fixture
def daemon(lab, device):
    started = Daemon.start(lab, device)
    started.board()
    return started


@pytest.fixture
def destructive(request, target):
    if target not in RUNTIMES and not request.config.getoption("destructive"):
        pytest.skip("changes a real board's fans or flash; allow it with --destructive")
