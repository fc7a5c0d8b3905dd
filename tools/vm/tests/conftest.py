"""The tests of `make test-vm`. They share one guest, and each leaves it as it found it."""

import contextlib
import tempfile
from pathlib import Path

import pytest

from sxmtest import harness
from sxmtest.harness import Lab, Sim
from vm import payload, usb
from vm.guest import Guest, build_image
from vm.service import Service


def pytest_collection_modifyitems(items):
    harness.forking = False
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.timeout(0))  # each wait has a limit of its own


@pytest.fixture(scope="session")
def guest(program):
    """Debian 13, with sxmctl in a virtual environment as the README has it."""
    program("qemu-system-x86_64")
    image = build_image()
    # Not pytest's own folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="sxmctl-vm-") as folder:
        disks = {
            "checkout": payload.pack_checkout(Path(folder, "checkout.tar")),
            "wheels": payload.pack_wheels(image.parent),
        }
        with Guest(Path(folder)).running(image, disks) as started:
            started.unpack_payload()
            usb.prepare(started)
            started.as_user(payload.readme_line("pip install ."))
            # pip has compiled nothing here, and an emulator could outlast the installer's patience.
            started.as_user("python -c 'import sxmctl.cli.serve, sxmctl.cli.gpu, sxmctl.daemon'")
            yield started


@pytest.fixture
def service(guest):
    """The installed service, with no options and no config file. It may not be running."""
    made = Service(guest)
    made.ensure_installed()
    yield made
    made.journal()  # for the log of a failed test
    made.restore()


@pytest.fixture
def lab(tmp_path):
    with contextlib.closing(Lab(tmp_path)) as made:
        yield made


@pytest.fixture
def sim(lab):
    """A Pico that is not plugged in yet. Its board has no relay, so only a shutdown cuts power."""
    return Sim.start(lab, "cpython", "--profile", "retrofit")
