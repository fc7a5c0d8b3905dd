"""The commands in the `sh` fences of the README and the guides, typed in order at a demo."""

import re
import shlex
import subprocess
import sys

import pytest

from sxmtest.harness import Daemon, Sim, eventually
from sxmtest.manual import ROOT, commands_to_run

DEMOS = {
    "README.md": ("--profile", "pex8749"),
    "docs/no-pico.md": ("--profile", "host"),
    "docs/getting-started.md": ("--profile", "retrofit-relay", "--unbound"),
    "docs/own-board.md": ("--profile", "pex8749"),
}
TYPING_S = 4  # simulated seconds between two commands
ADDRESS = re.compile(r"(?:http://)?(?:localhost|127\.0\.0\.1):(\d+)")


@pytest.mark.parametrize("page", DEMOS)
def test_each_command_does_as_the_page_says(lab, page):
    places = ("--port", 0, "--sim-port", 0, "--state", lab.folder / "state")
    process = lab.start("demo", *DEMOS[page], *places, "--speed", 20)
    daemon, sim = Daemon(lab, process), Sim(process)
    eventually(lambda: daemon.http.get("/api/v1/gpus").json())
    urls = {"8749": daemon.url, "8750": str(sim.http.base_url)}
    prelude = f'set -o pipefail; sxmctl() {{ {shlex.quote(sys.executable)} -m sxmctl "$@"; }}\n'
    prelude += 'curl() { command curl --noproxy "*" --fail-with-body "$@"; }\n'
    commands = commands_to_run(ROOT / page)
    assert len(commands) > 5
    for command in commands:
        typed = sim.truth()["time"] + TYPING_S
        eventually(lambda typed=typed: sim.truth()["time"] >= typed)
        assert not command.startswith("curl") or ADDRESS.search(command)
        ran = subprocess.run(
            ["bash", "-c", prelude + ADDRESS.sub(lambda found: urls[found[1]], command)],
            cwd=lab.folder,
            env=lab.environment,
            input="y\n" + "\n" * 9,  # yes, and then each default
            capture_output=True,
            text=True,
            check=False,
        )
        expected = int(command.endswith("# exits 1"))
        assert ran.returncode == expected, f"{command}\n{ran.stdout}{ran.stderr}"
