"""The package, installed into a new environment and run outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from sxmtest.harness import Daemon, Lab, value

CHECKOUT = Path(__file__).parent.parent


@pytest.mark.timeout(600)
def test_an_install_from_a_wheel_or_from_git_runs(request, tmp_path):
    if not request.config.getoption("install"):
        pytest.skip("downloads the dependencies again; ask for it with --install")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, CHECKOUT], check=True)
    pip += ["--python", tmp_path / "venv/bin/python"]
    install = [*pip, "install", "--no-compile", "-c", CHECKOUT / "constraints.txt"]
    from_git = [f"git+{CHECKOUT.as_uri()}"] * request.config.getoption("thorough")
    for package in (*tmp_path.glob("*.whl"), *from_git):
        subprocess.run([*install, package], check=True)
        lab = Lab(tmp_path, [tmp_path / "venv/bin/sxmctl"])
        try:
            use(lab)
        finally:
            lab.close()
        subprocess.run([*pip, "uninstall", "--yes", "sxmctl"], check=True)


def use(lab):
    """What needs files of the package other than its modules."""
    daemon = Daemon(lab, lab.start("demo", "--port", 0, "--sim-port", 0))
    assert value(daemon.board(), "gpu0.power") == pytest.approx(42, rel=0.02)
    for page in ("/", "/dashboard/main.js"):
        daemon.http.get(page).raise_for_status()
    assert "health ok" in lab.run("status")
    assert "gpu0.power" in lab.run("history", "gpu0")
    assert "passive-x8" in lab.run("plan")
