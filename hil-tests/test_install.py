"""The package, installed into a new environment and run outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import Daemon, Lab, value

CHECKOUT = Path(__file__).parent.parent


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_demo_runs(request, tmp_path, source):
    if not request.config.getoption("install"):
        pytest.skip("downloads the dependencies again; ask for it with --install")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    pip = [tmp_path / "venv/bin/pip", "--quiet"]
    package = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, CHECKOUT], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "-c", CHECKOUT / "constraints.txt", package], check=True)
    lab = Lab(tmp_path, [tmp_path / "venv/bin/sxmctl"])
    try:
        daemon = Daemon(lab, lab.start("demo", "--port", 0, "--sim-port", 0))
        assert value(daemon.board(), "gpu0.power") == pytest.approx(42, rel=0.02)
        assert "health ok" in lab.run("status")
    finally:
        lab.close()
