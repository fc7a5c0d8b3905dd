"""`service install` on a folder that stands for the machine, with stand-ins for its programs."""

import errno
import json
import os
import pwd
import shutil
import socket
import sys
from importlib import metadata, util
from pathlib import Path

import pytest
from smbus2 import smbus2

from sxmctl import tokens
from sxmctl.cli import serve
from sxmctl.errors import SxmError
from sxmctl.link.port import _MICROPYTHON_PICO
from sxmctl.service import code_copy, for_daemon, machine, units
from sxmctl.service.code_copy import _installed_files
from sxmctl.tokens import Scope, Tokens
from sxmtest.service_rig import boardless_daemon, certify, command_line, copy_no_packages

UNIT, FEED_UNIT = "etc/systemd/system/sxmctl.service", "etc/systemd/system/sxmctl-feed.service"
RULE, STATE = "etc/udev/rules.d/70-sxmctl.rules", "var/lib/sxmctl"
CODE, COPIED = "opt/sxmctl-service", "etc/sxmctl/copied"
STAND_IN = """#!/bin/sh
[ "$1" = is-active ] && { [ -e "$MACHINE/active" ]; exit; }
echo "${0##*/} $*" >> "$MACHINE/calls"
[ "$1" = "$FAILING" ] && { echo "Access denied" >&2; exit 1; }
[ "$1" = restart ] && [ -z "$CRASHING" ] && : > "$MACHINE/active"
exit 0
"""


sxmctl = pytest.fixture(command_line, name="sxmctl")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    root = tmp_path / "machine"
    for folder in ("run/systemd/system", "run/udev/control", "etc/systemd/system", "bin"):
        (root / folder).mkdir(parents=True)
    for name in ("systemctl", "udevadm"):
        (root / "bin" / name).write_text(STAND_IN)
        (root / "bin" / name).chmod(0o755)
    (root / "calls").touch()
    monkeypatch.setenv("PATH", str(root / "bin"))
    monkeypatch.setenv("MACHINE", str(root))
    monkeypatch.setattr(machine, "SYSTEM_ROOT", root)
    monkeypatch.setattr(tokens, "SERVICE_STATE", root / STATE)
    copy_no_packages(monkeypatch)
    return root


@pytest.fixture
def install(sxmctl, root):
    return lambda *more, **expect: sxmctl("service", "install", "--root", root, *more, **expect)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def contents(root):
    """Without root's copy of the code, which is in a new folder after each installation."""
    files = (path for path in root.rglob("*") if not path.is_relative_to(root / CODE))
    return {path: path.read_bytes() for path in files if path.is_file()}


def open_to_others(path):
    """Gives it to another user or, where the tests may not, lets everyone write to it."""
    if os.geteuid() == 0:
        os.chown(path, pwd.getpwnam("nobody").pw_uid, -1)
    else:
        path.chmod(0o777)
    return path


def test_install_starts_it_and_uninstall_keeps_its_data(sxmctl, root, port):
    (root / "active").touch()
    assert f"Serving on http://127.0.0.1:{port}" in sxmctl("service", "install", "--port", port)
    data = contents(root / STATE)
    modes = {path.name: path.stat().st_mode & 0o777 for path in [root / STATE, root / UNIT, *data]}
    assert modes == {"sxmctl": 0o711, "sxmctl.service": 0o644, "local-port": 0o644} | dict.fromkeys(
        tokens.FILES.values(), 0o600
    )
    assert "disable --now" in sxmctl("service", "uninstall", "--dry-run")
    assert f"{root / STATE} is kept" in sxmctl("service", "uninstall")
    assert (contents(root / "etc"), contents(root / STATE)) == ({}, data)
    assert not (root / CODE).exists()
    assert "No service" in sxmctl("service", "uninstall")
    assert (root / "calls").read_text().splitlines() == [
        "systemctl daemon-reload",
        "udevadm control --reload",
        "udevadm trigger --subsystem-match=tty",
        "systemctl enable sxmctl.service",
        "systemctl restart sxmctl.service",
        "systemctl disable --now sxmctl.service",
        "systemctl daemon-reload",
        "udevadm control --reload",
    ]


def test_a_dry_run_prints_what_is_then_written(sxmctl, install, root):
    before = contents(root)
    printed = sxmctl("service", "install", "--dry-run")
    assert contents(root) == before
    files = json.loads(install("--json"))["files"]
    assert [file["path"] for file in files] == [str(root / UNIT), str(root / RULE)]
    assert all(Path(file["path"]).read_text() in printed for file in files)
    assert (root / "calls").read_text() == ""


def test_the_service_keeps_a_proxys_names(install, root):
    install("--allow-host", "Rig.Example", "--allow-host", "gpus")
    assert " serve --allow-host rig.example --allow-host gpus\n" in (root / UNIT).read_text()
    assert "has --allow-host" in install(expect=1)
    assert "not a host name" in install("--allow-host", "https://rig.example", expect=2)


def test_a_second_run_loses_no_token_option_or_edit(sxmctl, install, root):
    install("--host", "::1")
    before = contents(root)
    assert install("--host", "::1").count("Unchanged") == 2
    assert "has --host" in install(expect=1)
    assert contents(root) == before
    edited = (root / UNIT).read_text().replace("Nice=-5", "Nice=0")
    (root / UNIT).write_text(edited)
    assert "has been edited" in install("--host", "::1", expect=1)
    install("--force")
    assert "Nice=-5" in (root / UNIT).read_text()
    (root / UNIT).write_text("mine")
    sxmctl("service", "uninstall", "--root", root)
    assert sorted(contents(root / "etc").values()) == [edited.encode(), b"mine"]


def test_a_second_run_loses_neither_of_two_boards(install):
    install("--device", "/dev/ttyACM0", "--device", "/dev/ttyACM1")
    assert "has --device 2 times" in install("--device", "/dev/ttyACM0", expect=1)
    install("--device", "/dev/ttyACM0", "--device", "/dev/ttyACM2")


@pytest.mark.parametrize("newest", ["root", "user", "service"])
def test_the_newest_journal_of_a_switch_is_taken_over(install, root, tmp_path, monkeypatch, newest):
    monkeypatch.setenv("SXMCTL_STATE", str(tmp_path / "roots"))
    monkeypatch.setattr(for_daemon, "users_home", lambda: tmp_path / "home")
    states = {
        "root": tmp_path / "roots",
        "user": tmp_path / "home/.local/state/sxmctl",
        "service": root / STATE,
    }
    for owner, state in states.items():
        (record := state / "switch-journals/i2c-1-38/switch.json").parent.mkdir(parents=True)
        record.write_text(owner)
        os.utime(record, (0, 2 if owner == newest else 1))
    said = install("--i2c", "/dev/i2c-1")
    assert record.read_text() == newest
    assert ("taken over the last change" in said) == (newest != "service")


def test_what_would_not_start_is_refused_or_reported(sxmctl, root, port, monkeypatch):
    def failure():
        return sxmctl("service", "install", "--port", port, expect=1)

    assert "port is in use" in failure()
    assert contents(root / "etc") == {}
    monkeypatch.setattr(for_daemon, "is_active", lambda unit: True)
    monkeypatch.setenv("CRASHING", "1")
    assert "journalctl -u sxmctl.service" in failure()
    monkeypatch.setenv("FAILING", "enable")
    assert "`systemctl enable sxmctl.service` failed: Access denied" in failure()
    monkeypatch.setattr(code_copy, "require_importable", machine.require_importable)
    assert "No module named 'sxmctl'" in failure()
    monkeypatch.setattr(sys, "executable", "/bin/false")
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert f"sudo /bin/false -m sxmctl service install --port {port}" in failure()
    (root / "run/systemd/system").rmdir()
    assert "systemd is not running" in failure()


def test_a_taken_port_leaves_a_running_service_as_it_is(sxmctl, root, port):
    (root / "active").touch()
    for _ in range(2):  # its own port is no obstacle
        sxmctl("service", "install", "--port", port)
    before = contents(root)
    with socket.create_server(("127.0.0.1", 0)) as other:
        complaint = sxmctl("service", "install", "--port", other.getsockname()[1], expect=1)
    assert ("port is in use" in complaint, contents(root)) == (True, before)


def test_a_wrong_host_leaves_a_running_service_as_it_is(sxmctl, root, monkeypatch):
    (root / "active").touch()
    monkeypatch.setattr(for_daemon, "await_listener", lambda *address: None)
    assert "check --host" in sxmctl("service", "install", "--host", "192.0.2.1", expect=1)
    assert contents(root / "etc") == {}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--host", "a\nExecStartPre=/bin/id"], "unprintable"),
        (["--config", "bad.yaml"], "bad.yaml"),
        (["--tls-key", "bad.yaml"], "give both"),
        (["--i2c", "/dev/i2c-1", "--address", "x"], "7-bit"),
        (["--ca", "bad.yaml"], "go with --feed"),
        (["--feed", "rig", "--port", "9000"], "--port is for the daemon"),
        (["--feed", "rig", "--config", "bad.yaml"], "--config is for the daemon"),
        (["--feed", "rig"], "--token-file"),
        (["--feed", "rig", "--token-file", "bad.yaml"], "does not hold a token"),
        (["--feed", "https://rig", "--ca", "bad.yaml"], "no certificate"),
        *((["--feed", url], "address") for url in ("", "ftp://a", "http://u:secret@a", "a:99999")),
    ],
)
def test_bad_input_writes_nothing(install, root, arguments, cause):
    Path("bad.yaml").write_text("nvml: perhaps not\n")
    before = contents(root)
    assert cause in install(*arguments, expect=2)
    assert contents(root) == before


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("mqtt: {host: b, username: u, password_file: ~/login}", "~root/login"),
        ("mqtt: {host: b, tls: true, ca_file: gone.pem}", "gone.pem"),
        ("guards: {command: {run: [./hook]}}", "./hook; give its full path"),
        ("guards: {command: {run: [hook]}}", "hook; give its full path"),
    ],
)
def test_a_config_that_works_only_for_this_user_is_refused(sxmctl, root, config, cause):
    Path.home().mkdir()
    (Path.home() / "login").write_text("secret\n")
    for folder in (Path.cwd(), root / "bin"):
        (folder / "hook").touch(0o755)
    Path("config.yaml").write_text(config)
    refusal = sxmctl("service", "install", "--config", "config.yaml", expect=2)
    assert str(Path(cause).expanduser()) in refusal
    assert not (root / UNIT).exists()


def test_an_upgrade_replaces_roots_copy_and_a_failed_one_leaves_it(install, root, monkeypatch):
    def copies():
        return sorted(path.resolve() for path in (root / CODE).iterdir())

    earlier = os.umask(0)
    try:
        install()
    finally:
        os.umask(earlier)
    made = [root / "opt", *(root / "opt").rglob("*"), *(root / "etc").rglob("*.d")]
    assert not [path for path in made if not path.is_symlink() and path.stat().st_mode & 0o022]
    first = copies()
    install()
    linked, only = second = copies()
    assert linked == only not in first

    def full_disk(source, copy):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(copy))

    monkeypatch.setattr(shutil, "copyfile", full_disk)
    before = contents(root)
    assert "No space left" in install("--port", 9000, expect=1)
    assert (copies(), contents(root)) == (second, before)


@pytest.mark.parametrize("folder", ["opt", CODE, "etc/sxmctl"])
def test_a_folder_of_the_service_that_another_user_can_change_is_refused(install, root, folder):
    (root / folder).mkdir(parents=True)
    expect = 2 if "etc" in folder else 1
    assert f"can change {open_to_others(root / folder)}\n" in install(expect=expect)
    assert not (root / UNIT).exists()


def test_a_users_own_python_is_never_roots(install, root, monkeypatch):
    name = "python{}.{}".format(*sys.version_info)
    for folder in ("pyenv/bin", "usr/bin"):
        (root / folder).mkdir(parents=True)
    (root / "pyenv/bin" / name).touch(0o755)
    monkeypatch.setattr(sys, "base_prefix", str(open_to_others(root / "pyenv")))
    monkeypatch.setattr(units, "SYSTEMD_PATH", str(root / "usr/bin"))
    assert f"install your distribution's {name}" in install(expect=1)
    (system := root / "usr/bin" / name).symlink_to(root / "pyenv/bin" / name)
    assert f"install your distribution's {name}" in install(expect=1)
    system.unlink()
    system.touch(0o755)
    install()
    assert (root / CODE / "sxmctl/bin/python").resolve() == system


def test_a_users_config_is_copied_with_the_files_beside_it(sxmctl, install, root):
    (own := root / "home").mkdir()
    (own / "login").write_text("secret\n")
    text = "mqtt: {host: b, username: u, password_file: login}\n"
    (config := open_to_others(own) / "rig.yaml").write_text(text)
    assert f"root's copy of {config}" in install("--config", config)
    assert f"--config /{COPIED}/config.yaml\n" in (root / UNIT).read_text()
    config.write_text(changed := "nvml: false\n")
    copied = {path.name: data.decode() for path, data in contents(root / COPIED).items()}
    assert copied == {"config.yaml": text, "login": "secret\n"}
    assert {path.stat().st_mode & 0o777 for path in contents(root / COPIED)} == {0o600}
    assert "has --config" in install(expect=1)
    install("--config", config)
    assert (root / COPIED / "config.yaml").read_text() == changed
    assert (root / COPIED / "config.yaml.1.bak").read_text() == text
    assert f"{root / COPIED}/config.yaml is kept" in sxmctl("service", "uninstall", "--root", root)


def test_roots_own_config_is_read_in_place(install, root):
    (config := root / "etc/rig.yaml").write_text("guards: {command: {run: [/bin/sh, -c, date]}}")
    install("--config", config)
    assert f"--config {config}\n" in (root / UNIT).read_text()


@pytest.mark.parametrize("place", ["etc/sxmctl/config.yaml", "home/elsewhere/config.yaml"])
@pytest.mark.parametrize(
    "config",
    [
        "guards: {command: {run: [FILE]}}",
        "guards: {command: {run: [/bin/sh, FILE]}}",
        "guards: {command: {run: [/bin/sh, -c, 'date; FILE now']}}",
        "mqtt: {host: b, username: u, password_file: FILE}",
    ],
)
def test_a_config_that_names_a_users_file_is_refused(install, root, config, place):
    (root / place).parent.mkdir(parents=True)
    (root / "home").mkdir(exist_ok=True)
    (file := open_to_others(root / "home") / "hook").touch(0o755)
    (root / place).write_text(config.replace("FILE", str(file)))
    options = ["--config", root / place] * place.startswith("home")
    assert f"would use {file} as root" in install(*options, expect=2)
    assert not (root / UNIT).exists()


def test_what_an_earlier_serve_used_is_not_left_behind_unsaid(install, root):
    config, state = Path.home() / ".config/sxmctl", Path.home() / ".local/state/sxmctl"
    config.mkdir(parents=True)
    (config / "config.yaml").write_text("guards: {caps: {watts: 150}}\n")
    Tokens(state)
    (state / "names.json").write_text("{}")
    assert f"sudo cp -rT {config} {root}/etc/sxmctl" in install(expect=2)
    printed = install("--config", config / "config.yaml", "--device", "/tmp/pico")
    assert f"sudo cp -rT {state} {root / STATE}" in printed
    assert "will not find /tmp/pico" in printed


def test_the_bindings_of_an_earlier_setup_come_along_unless_the_services_are_newer(install, root):
    own, services = (
        Path.home() / ".local/state/sxmctl/bindings.json",
        root / STATE / "bindings.json",
    )
    own.parent.mkdir(parents=True)
    own.write_text('{"version": 1, "boards": {"a": [{"uuid": "gpu-1", "part": "gpu0"}]}}')
    assert "taken over" in install() and "gpu-1" in services.read_text()
    services.write_text('{"version": 1}')
    assert "taken over" not in install() and "gpu-1" not in services.read_text()


def test_whoever_ran_sudo_gets_the_token(install, root, monkeypatch):
    owners = {}
    monkeypatch.setenv("SUDO_USER", "nobody")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(os, "chown", lambda path, user, group, **more: owners.update({path: user}))
    install()
    assert owners == {root / STATE / "token": pwd.getpwnam("nobody").pw_uid}


def test_the_services_token_is_found_and_goes_only_to_the_service(
    sxmctl, install, root, port, monkeypatch
):
    with boardless_daemon(root / STATE) as url:
        write, own_port = ("gpu", "limit", "--watts", 200, "--url", url), url.rpartition(":")[2]
        install("--port", own_port)
        assert "stored" in sxmctl(*write)
        Tokens(Path(os.environ["SXMCTL_STATE"]))  # as a demo leaves
        assert "stored" in sxmctl(*write)
        for host in ("rig.example", "192.0.2.7", "localhost.example", "127.0.0.1.example"):
            assert tokens.service_folder_at(host, int(own_port)) is None
        with monkeypatch.context() as another_user:
            another_user.setattr(os, "access", lambda path, mode: "home" in path.parts)
            assert f"SXMCTL_TOKEN=$(sudo cat {root / STATE}/token)" in sxmctl(*write, expect=1)
        for elsewhere in (["--port", port], ["--port", own_port, "--host", "192.0.2.7"]):
            install(*elsewhere)
            assert "wrong token" in sxmctl(*write, expect=1)


def test_a_guests_token_is_tried_and_kept_private(sxmctl, root, tmp_path):
    tls, ca = certify(tmp_path / "tls")
    with boardless_daemon(tmp_path / "host", tls) as url:
        install = ("service", "install", "--feed", url, "--json")
        token = Tokens(tmp_path / "host").by_scope[Scope.FEED]
        Path("copy").write_text(f"\ufeff{token}\r\n\r\n")
        assert "certificate" in sxmctl(*install, "--token-file", "copy", expect=1)
        assert "may not" in sxmctl(
            *install, "--ca", ca, "--token-file", "host/token-read", expect=1
        )
        assert contents(root / "etc") == {}
        printed = sxmctl(*install, "--ca", ca, "--token-file", "copy")
    stored = root / "var/lib/sxmctl-feed/token-feed"
    assert [path for path, data in contents(root).items() if token.encode() in data] == [stored]
    assert (stored.stat().st_mode & 0o777, token in printed) == (0o600, False)
    assert list(contents(root / "etc")) == [root / FEED_UNIT]
    again = json.loads(sxmctl(*install))
    assert (again["files"][0]["change"], "untried" in again["notes"][0]) == ("same", True)


@pytest.fixture
def smbus_only(tmp_path, monkeypatch):
    """A mainboard's bus, as the kernel describes it. Any other request fails the test."""

    def ioctl(fd, request, argument):
        assert request == smbus2.I2C_FUNCS
        argument.value = smbus2.I2cFunc.SMBUS_EMUL

    monkeypatch.setattr(smbus2, "ioctl", ioctl)
    (bus := tmp_path / "i2c-0").touch()
    return bus


def test_a_bus_that_does_only_smbus_is_refused_and_a_missing_one_is_noted(
    sxmctl, root, port, smbus_only
):
    assert "only SMBus" in sxmctl("switch", "scan", "--i2c", smbus_only, expect=1)
    (root / "active").touch()
    before, command = contents(root), ("service", "install", "--port", port, "--i2c")
    assert "only SMBus" in sxmctl(*command, smbus_only, expect=1)
    assert contents(root) == before
    assert "i2c-9 is not there yet" in sxmctl(*command, smbus_only.with_name("i2c-9"))


def test_only_the_service_starts_without_its_bus(tmp_path, monkeypatch):
    """It would otherwise restart for ever, with no feed for the fans and no guards."""
    bus = str(tmp_path / "i2c-9")
    with pytest.raises(SxmError, match="no such bus"):
        serve._adapter(bus, 0x38, tmp_path)
    monkeypatch.setattr(serve, "SERVICE_STATE", tmp_path)
    assert serve._adapter(bus, 0x38, tmp_path)


@pytest.mark.parametrize("is_recorded", [True, False])
def test_compiled_files_are_copied_once_whoever_made_them(tmp_path, monkeypatch, is_recorded):
    compiled = Path(util.cache_from_source("peer/a.py"))
    (info := tmp_path / "peer-1.dist-info").mkdir()
    (info / "RECORD").write_text("peer/a.py,,\n" + f"{compiled},,\n" * is_recorded)
    (tmp_path / compiled).parent.mkdir(parents=True)
    for name in ("peer/a.py", compiled):
        (tmp_path / name).touch()
    monkeypatch.setattr(code_copy, "_distributions", lambda: [metadata.Distribution.at(info)])
    assert list(_installed_files()) == [(tmp_path / at, at) for at in (Path("peer/a.py"), compiled)]


def test_the_udev_rule_names_the_device_that_the_daemon_looks_for(install, root):
    install()
    match = 'ATTRS{{idVendor}}=="{:04x}", ATTRS{{idProduct}}=="{:04x}"'.format(*_MICROPYTHON_PICO)
    rules = (root / RULE).read_text().replace("\\\n", "").splitlines()
    ignoring, access = (rule for rule in rules if match in rule)
    assert 'ENV{ID_MM_DEVICE_IGNORE}="1"' in ignoring
    assert 'MODE="0660"' in access
