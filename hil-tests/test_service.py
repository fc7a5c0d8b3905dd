"""The installed units, as systemd reads them and as it would run them; and shell completion."""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from sxmtest.harness import Lab, eventually
from sxmtest.service_rig import command_line, copy_no_packages

sxmctl = pytest.fixture(command_line, name="sxmctl")

AWKWARD = 'it\'s 100%h ${HOME} "é"'
SELF_SIGNED = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=rig"


def analyze(program, *arguments, **environment):
    result = subprocess.run(
        [program("systemd-analyze"), *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def as_systemd_would_run(program, root, name):
    """From systemd's own reading of the unit, with its folders moved under `root`."""
    unit = root / "etc/systemd/system" / name
    assert analyze(program, "verify", unit) == ""
    assert "Overall exposure" in analyze(program, "security", "--offline=1", "--threshold=35", unit)
    dump = analyze(program, "verify", unit, SYSTEMD_LOG_LEVEL="debug")
    words = shlex.split(re.search("Command Line: (.*)", dump)[1].replace("\\$", "$"))
    assert not any("$" in word.replace("$$", "") for word in words)  # it would be substituted
    env, python, *module = words[:4]
    lab = Lab(root, [env, f"{root}{python}", *module])
    lab.environment.pop("PYTHONPATH", None)
    settings = re.findall(r"Environment: (\w+)=(.*)", dump)
    lab.environment |= {key: f"{root}{path}" for key, path in settings}
    return lab, [word.replace("$$", "$") for word in words[4:]]


def foreign_code(process, root):
    """The libraries that it has loaded from the environment that installed it."""
    mapped = re.findall(r" (/.*)", Path(f"/proc/{process.pid}/maps").read_text())
    assert any(path.startswith(f"{root}/opt/") for path in mapped)
    return [path for path in mapped if path.startswith(sysconfig.get_path("platlib"))]


def test_a_host_and_its_guest_run_from_their_units(sxmctl, program, tmp_path):
    host, guest, home = tmp_path / "host", tmp_path / "guest", tmp_path / AWKWARD
    home.mkdir()
    cert, key = f"{AWKWARD}/cert.pem", f"{AWKWARD}/key.pem"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([program("openssl"), *SELF_SIGNED.split(), *files], check=True)
    (host / "etc/sxmctl").mkdir(parents=True)
    (host / "etc/sxmctl/config.yaml").write_text("nvml: false\nguards: {caps: {watts: 150}}\n")
    options = ("--device", "no-port", "--tls-cert", cert, "--tls-key", key)
    sxmctl("service", "install", "--root", host, *options)

    lab, arguments = as_systemd_would_run(program, host, "sxmctl.service")
    try:
        daemon = lab.start(*arguments, "--port", 0)
        eventually(lambda: "guards: caps" in daemon.log() or daemon.poll())
        url = re.search(r"Serving on (https://[\d.:]+)", daemon.log())[1]
        token = host / "var/lib/sxmctl/token-feed"
        options = ("--feed", url, "--ca", cert, "--token-file", token)
        sxmctl("service", "install", "--root", guest, *options)
        guests_lab, arguments = as_systemd_would_run(program, guest, "sxmctl-feed.service")
        try:
            feed = guests_lab.start(*arguments)
            eventually(lambda: "Feeding" in feed.log() or feed.poll())
            assert feed.log().startswith(f"Feeding {url}")  # its first request was accepted
            assert foreign_code(daemon, host) == foreign_code(feed, guest) == []
            listing = [lab.command[1], "-I", "-c", r"import sys; print(*sys.path, sep='\n')"]
            for path in subprocess.check_output(listing, text=True).splitlines():
                assert path.startswith((f"{host}/opt/", f"{sys.base_prefix}/lib", "/usr/lib"))
        finally:
            guests_lab.close()
    finally:
        lab.close()


def test_the_sandbox_lets_in_the_devices_that_are_named(sxmctl, program, tmp_path, monkeypatch):
    copy_no_packages(monkeypatch)

    def allowed(*options):
        printed = sxmctl("service", "install", "--root", tmp_path, "--json", *options)
        unit = json.loads(printed)["files"][0]["path"]
        assert analyze(program, "verify", unit) == ""
        dump = analyze(program, "verify", unit, SYSTEMD_LOG_LEVEL="debug")
        return set(re.findall(r"DeviceAllow: (\S+) rw", dump))

    usual = allowed()
    assert usual >= {"char-166", "char-195"}
    more = allowed("--i2c", "/dev/i2c-1", "--device", "/dev/ttyAMA0", "--device", "/dev/ttyACM3")
    assert more - usual == {"char-89", "/dev/ttyAMA0"}


def test_bash_completes_commands_and_options(program, tmp_path):
    script = """
        sxmctl --install-completion >&2 && . ~/.bashrc
        complete_last() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _sxmctl_completion sxmctl; }
        complete_last sxmctl ser; echo "${COMPREPLY[@]}"
        complete_last sxmctl service install --tls; echo "${COMPREPLY[@]}"
    """
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    result = subprocess.run(
        [program("bash"), "-c", script],
        env=os.environ | {"HOME": str(tmp_path), "PATH": path},
        capture_output=True,
        text=True,
    )
    assert result.stdout.splitlines() == ["serve service", "--tls-cert --tls-key"], result.stderr
