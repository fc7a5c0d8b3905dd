"""The service under a real systemd: its sandbox, a shutdown, a boot, and its removal."""

import json
import re

from sxmtest.nvml_standin import idle_v100s
from vm.payload import CHECKOUT
from vm.service import PYTHON
from vm.usb import Cable

STANDIN = "/var/lib/sxmctl/gpus.json"

# NVIDIA's major number has no driver here, so an open that the sandbox allows finds no device.
PROBE = """
import errno, json, os, stat

def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"

found = {"mknod": attempt(os.mknod, "/dev/nvidiactl", stat.S_IFCHR | 0o600, os.makedev(195, 255))}
for path in ("/dev/nvidiactl", "/dev/vda"):
    found[path] = attempt(os.open, path, os.O_RDWR)
for folder in ("/var/lib/sxmctl", "/etc", "/home/owner", "/opt/sxmctl-service"):
    found[folder] = attempt(os.mkdir, f"{folder}/probe")
json.dump(found, open("/var/lib/sxmctl/probe.json", "w"))
"""


def test_the_readmes_install_serves_a_host_that_has_no_driver(guest, service):
    service.start()
    assert service.property("UnitFileState") == "enabled"
    assert "no board yet" in guest.as_user("sxmctl status")
    assert "NVIDIA's driver is not installed" in service.journal()
    assert "Permission denied" in guest.as_user("ls /var/lib/sxmctl", expect=2)
    assert service.property("NRestarts") == "0"


def test_systemd_accepts_both_units_and_rates_them_ok(guest, service):
    guest.write("/run/units/sxmctl-feed.service", service.unit_for("--feed 127.0.0.1:8749"))
    for unit in ("/etc/systemd/system/sxmctl.service", "/run/units/sxmctl-feed.service"):
        assert guest.run(f"systemd-analyze verify --man=no {unit}") == ""
        guest.run(f"systemd-analyze security --offline=true --threshold=35 {unit} >/dev/null")
    assert "OK" in guest.run("systemd-analyze security sxmctl | tail -1")
    guest.run("udevadm verify /etc/udev/rules.d/70-sxmctl.rules")


def test_with_no_pico_the_sandbox_lets_it_cap_gpus_and_a_user_can_report(guest, service):
    guest.write(STANDIN, json.dumps({"gpus": idle_v100s()[:4]}))
    guest.write("/srv/probe.py", PROBE)
    service.start(
        config="# notify: [ntfys://example.org/a-private-topic]\n",
        settings=f"""Environment=NVML_STANDIN={STANDIN}
        ExecStartPre={PYTHON} /srv/probe.py
        ExecStart=
        ExecStart={PYTHON} -P /srv/checkout/tools/sxmtest/nvml_standin.py serve""",
    )
    assert json.loads(guest.run("rm /dev/nvidiactl; cat /var/lib/sxmctl/probe.json")) == {
        "mknod": "done",
        "/dev/nvidiactl": "ENXIO",
        "/dev/vda": "EPERM",
        "/var/lib/sxmctl": "done",
        "/etc": "EROFS",
        "/home/owner": "EROFS",
        "/opt/sxmctl-service": "EROFS",
    }
    assert service.board()["id"] == "host"
    assert "gpu3" in guest.as_user("sxmctl status")
    guest.as_user("sxmctl gpu limit --watts 200")  # with no sudo: the token is the user's
    guest.until(lambda: guest.run(f"cat {STANDIN}.caps").count('"watts": 200') == 4)

    guest.as_user("sxmctl report --force /tmp/report.zip")
    names = guest.run(
        """rm -rf /tmp/report; python3 -m zipfile -e /tmp/report.zip /tmp/report
        cd /tmp/report; find * -type f"""
    ).split()
    assert {"versions.json", "doctor.txt", "daemon/daemon.log"} <= set(names)
    private = "-e owner -e a-private-topic -e $(cat /var/lib/sxmctl/token)"
    assert guest.run(f"grep -rF {private} /tmp/report", expect=1) == ""


def test_the_guard_powers_off_past_an_inhibitor_and_a_boot_brings_all_back(guest, service, sim):
    documented = re.search(r"run: (\[systemctl.*?])", (CHECKOUT / "docs/gpus.md").read_text())[1]
    service.start(config=f"guards: {{command: {{run: {documented}, after_s: 5}}}}")
    guest.run("systemd-run systemd-inhibit --what=shutdown --who=backup sleep infinity")
    guest.until(lambda: "backup" in guest.run("systemd-inhibit --list"))
    guest.run("systemctl poweroff", expect=1)  # the lock holds, even for root

    with Cable(guest, sim.link):
        before = service.board()
        sim.inject("fan-stall", "fan0")
        guest.until(lambda: guest.is_off)
        sim.repair()
        guest.power_on()
        assert service.board()["id"] == before["id"]
        assert before["name"] in guest.as_user("sxmctl status")
        events = guest.get(f"boards/{before['id']}/events")
    assert "fan-stall" in {each["kind"] for each in events}  # it was stored before the end
    last_boot = guest.run("journalctl --boot -1 --unit sxmctl --output cat")
    assert "Deactivated successfully" in last_boot.rpartition("Stopping")[2]
    assert (service.property("NRestarts"), sim.truth()["mcu"]["boots"]) == ("0", 1)


def test_uninstall_leaves_only_the_data(guest, service):
    service.start()
    guest.as_user("sudo .venv/bin/sxmctl service uninstall")
    assert (service.property("LoadState"), guest.get("boards")) == ("not-found", None)
    assert guest.run("find /etc /opt -iname '*sxmctl*' ! -path /etc/sxmctl") == ""
    assert "sxmctl" not in guest.run("systemctl list-units --all")
    guest.run("test -s /var/lib/sxmctl/token")
