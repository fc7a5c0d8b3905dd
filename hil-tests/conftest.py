"""End-to-end tests: the same ones for every --target."""

import pytest

from harness import Daemon, Lab, Sim

RUNTIMES = ["cpython", "micropython"]


def pytest_generate_tests(metafunc):
    if "target" in metafunc.fixturenames:
        metafunc.parametrize("target", metafunc.config.getoption("target") or RUNTIMES)


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    yield made
    made.close()


@pytest.fixture
def runtime(target, program):
    if target not in RUNTIMES:
        pytest.skip("needs the simulator")
    if target == "micropython":
        program("micropython")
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
