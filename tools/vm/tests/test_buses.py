"""`doctor`, `--pci` and `--i2c` on the kernel's own PCI and I2C."""

import contextlib
import json

import pytest

from vm.guest import DOWNSTREAM_PORT, ENDPOINT, UPSTREAM_PORT

SYSFS = f"/sys/bus/pci/devices/{ENDPOINT}"
V100 = {"vendor": "0x10de", "device": "0x1db5", "class": "0x030200"}
PEX8749 = {"vendor": "0x10b5", "device": "0x8749", "class": "0x060400"}


@contextlib.contextmanager
def disguised(guest, identity):
    """Covers the ids of the device behind the switch. All else about it stays the kernel's."""
    for name, value in identity.items():
        guest.run(f"echo {value} >/run/{name}; mount --bind /run/{name} {SYSFS}/{name}")
    try:
        yield
    finally:
        guest.run("umount " + " ".join(f"{SYSFS}/{name}" for name in identity))


@pytest.fixture
def stub(guest):
    """The number of a bus that does only SMBus, with a chip at the switch's usual address."""
    guest.run("modprobe i2c-dev; modprobe i2c-stub chip_addr=0x38; udevadm settle")
    yield int(guest.run("i2cdetect -l | grep stub").split()[0].removeprefix("i2c-"))
    guest.run("systemctl stop sxmctl || true; modprobe -r i2c-stub")


def test_doctor_finds_an_error_that_the_kernel_has_counted(guest):
    def errors():
        said = guest.as_user("sudo .venv/bin/sxmctl doctor --json 2>/dev/null", expect=1)
        findings = json.loads(said)["findings"]
        return [each for each in findings if each["subject"] == DOWNSTREAM_PORT]

    counts = f"/sys/bus/pci/devices/{DOWNSTREAM_PORT}/aer_dev_nonfatal"
    with disguised(guest, V100):
        assert errors() == []
        for count in (1, 2, 3):
            # QEMU 7.2 passes only uncorrectable errors on to the root port.
            line = {"command-line": "pcie_aer_inject_error down COMP_TIME"}
            assert guest.monitor("human-monitor-command", **line).startswith("OK")
            guest.until(lambda: f"CmpltTO {count}" in guest.run(f"cat {counts}"))  # noqa: B023
        (found,) = errors()
    assert (found["check"], found["severity"]) == ("aer", "critical")
    assert "CmpltTO x3" in found["message"]  # the log and the counter tell of the same three


def test_a_bus_that_does_only_smbus_is_refused_and_nothing_is_written(guest, stub):
    before = guest.run(f"i2cset -y {stub} 0x38 4 0x5a; i2cdump -y {stub} 0x38 b")
    scan = f"sxmctl switch scan --i2c /dev/i2c-{stub}"
    assert "usermod -aG i2c" in guest.as_user(scan, expect=1)
    assert "only SMBus" in guest.as_user(f"sudo .venv/bin/{scan}", expect=1)
    assert guest.run(f"i2cdump -y {stub} 0x38 b") == before


def test_the_sandbox_reaches_both_buses_and_refuses_what_is_no_switch(guest, service, stub):
    refusal = guest.as_user(
        f"sudo .venv/bin/sxmctl service install --pci {UPSTREAM_PORT}", expect=1
    )
    assert "its id is 104c:8232" in refusal

    def await_problem(device, words):
        service.port(lambda port: device in port["device"] and words in (port["problem"] or ""))

    with disguised(guest, PEX8749):
        unit = service.unit_for(f"--pci auto --i2c /dev/i2c-{stub}")
    service.start(unit=unit)
    await_problem("i2c", "only SMBus")  # so the sandbox let it open the bus
    await_problem("pci", "this is a virtual machine")
    with disguised(guest, PEX8749):
        await_problem("pci", "its BAR0 gives the id 0x00000000")
        # With the id in place, the daemon maps the BAR for writing too, and takes it for a switch.
        guest.run(
            f"""python3 -c 'import mmap, os
mmap.mmap(os.open("{SYSFS}/resource0", os.O_RDWR), 4096)[:4] = bytes.fromhex("b5104987")'"""
        )
        service.board()
        processes = "$(cat /sys/fs/cgroup/system.slice/sxmctl.service/cgroup.procs)"
        maps = guest.run(f"for each in {processes}; do cat /proc/$each/maps; done | grep resource0")
        assert " rw-s " in maps
    assert service.property("NRestarts") == "0"
