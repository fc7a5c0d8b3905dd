"""Options and fixtures for every test folder."""

import itertools
import json
import os
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--target",
        action="append",
        help="for hil-tests: micropython (the default), cpython, rp2040, or a serial device",
    )
    parser.addoption(
        "--destructive", action="store_true", help="let hil-tests change what a real board stores"
    )
    parser.addoption("--install", action="store_true", help="also test installing the package")
    parser.addoption(
        "--thorough", action="store_true", help="also the slowest cases, and both runtimes"
    )
    parser.addoption(
        "--linked", action="store_true", help="run the firmware's tests on the linker's output"
    )


def pytest_configure(config):
    if config.getoption("linked"):
        os.environ["SXMTEST_LINKED"] = "1"


def pytest_collection_modifyitems(config, items):
    if config.getoption("thorough"):
        return
    counts, kept, dropped = defaultdict(itertools.count), [], []
    for item in items:
        sample = item.get_closest_marker("one_case_in")
        left_out = sample and next(counts[item.function]) % sample.args[0]
        (dropped if left_out or item.get_closest_marker("thorough") else kept).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    if set(config.getoption("target") or ()) - {"cpython", "micropython", "rp2040"}:
        config.option.numprocesses = 0  # a real board has one port


def _unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def program():
    """The path of an outside program. Without it a test is skipped, or fails under CI."""
    return lambda name: shutil.which(name) or _unavailable(f"{name} is not on PATH")


@pytest.fixture(scope="session")
def old_release(tmp_path_factory):
    """Release 0.3.1, which boards in use are upgraded from."""
    from sxmtest.old_release import COMMIT, OldRelease, export

    folder = tmp_path_factory.mktemp("old-release")
    if not export(folder):
        _unavailable(f"commit {COMMIT} is missing; run the tests in a full git clone")
    return OldRelease(folder)


@pytest.fixture(scope="session")
def reference_path():
    """The path of a third party's file: a real machine's output, or the Redfish schemas."""
    folder = Path(os.environ.get("SXMCTL_REFERENCE_DATA", Path(__file__).parent.parent / "shared"))

    def find(name):
        if not (folder / name).exists():
            _unavailable(f"{name} is missing; set SXMCTL_REFERENCE_DATA")
        return folder / name

    return find


@pytest.fixture(scope="session")
def reference(reference_path):
    return lambda name: reference_path(name).read_text()


@pytest.fixture(scope="session")
def vector_files():
    """Each file of test vectors, by the name of its chip or number format."""
    paths = (Path(__file__).parent / "firmware/tests/vectors").rglob("*.json")
    return {path.stem: json.loads(path.read_text()) for path in paths}


@pytest.fixture(scope="session")
def vectors(vector_files):
    """The rows of each file of test vectors."""
    return {name: file["vectors"] for name, file in vector_files.items()}


@pytest.fixture(scope="session")
def micropython_uf2():
    """A real runtime for the Pico."""
    if not (path := os.environ.get("SXMCTL_MICROPYTHON_UF2")):
        _unavailable("set SXMCTL_MICROPYTHON_UF2 to what tools/build_runtime.sh prints")
    return Path(path)
