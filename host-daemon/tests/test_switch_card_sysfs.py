"""`--pci` as a user meets it: the real mapping, of a made-up sysfs with ordinary files."""

import contextlib
import errno
import json
import mmap
import os
import shutil
import struct
import time
from pathlib import Path

import pytest

from sxmctl.link.client import Client
from sxmctl.link.port import PortError
from sxmctl.storage import state_folder, write_private
from sxmctl.switch import bar0
from sxmctl.switch.adapter import card_id, opened_card
from sxmctl.switch.bar0 import Bar0, Mapping
from sxmctl.switch.sysfs import find_card
from sxmsim.chips.pex87xx import FRESH_IMAGE
from sxmsim.pcie import Card
from sxmtest.card_rig import PEX8749, ROOT_PORT, V100, Clock, Sysfs
from sxmtest.service_rig import copy_no_packages

CARD = "0000:01:00.0"


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.setenv("SXMCTL_SYSFS", str(tmp_path / "sys"))
    return Sysfs(tmp_path / "sys")


@pytest.fixture(scope="module")
def registers():
    return Sysfs.dump(Card(time.monotonic))


@pytest.fixture
def sysfs(empty, registers):
    (empty.folder(empty.add_card()) / "resource0").write_bytes(registers)
    return empty


def refusal(sxmctl, address="auto", expect=1):
    return sxmctl("switch", "status", "--pci", address, expect=expect)


@pytest.mark.parametrize("address", ["auto", "AUTO", CARD, "01:00.0", " 01:00.0\r\n"])
def test_status_reads_the_ports_from_a_read_only_map(sxmctl, sysfs, monkeypatch, address):
    accesses, real = [], mmap.mmap

    def recording(*arguments, access):
        accesses.append(access)
        return real(*arguments, access=access)

    monkeypatch.setattr(bar0.mmap, "mmap", recording)
    status = json.loads(sxmctl("switch", "status", "--pci", address, "--json"))
    assert (status["chip"], status["widths"]) == ("PEX8749", ["x16", "x8x8", "x8x8"])
    assert [port["port"] for port in status["ports"]] == [0, 8, 9, 16, 17]
    assert accesses == [mmap.ACCESS_READ]


def test_a_write_is_one_little_endian_word_of_the_eeprom_controller(sysfs, registers):
    mapping = Mapping(find_card(CARD))
    bar = Bar0(mapping, PEX8749)
    bar.write(0x264, 0x11223344)
    for offset, port in ((0x360, 0), (0x300, 0), (0x264, 8)):
        with pytest.raises(OSError, match="never written"):
            bar.write(offset, 0, port)
    with pytest.raises(OSError, match="not a named one"):
        bar.read(0x56C, 8)
    with pytest.raises(OSError, match="another chip"):
        Bar0(mapping, 0x874810B5).write(0x264, 0)
    mapping.close()
    expected = registers[:0x264] + bytes.fromhex("44332211") + registers[0x268:]
    assert (sysfs.folder(CARD) / "resource0").read_bytes() == expected


def test_a_card_that_goes_between_the_check_and_an_access_ends_no_process(sysfs, tmp_path):
    """A map of a file that was cut short gives SIGBUS, as that of a removed device does."""
    with opened_card(CARD, tmp_path) as adapter:
        client = Client(adapter)
        adapter.catch_up()
        os.truncate(sysfs.folder(CARD) / "resource0", 0)
        client.start_switch_task({"task": "read", "start": 0, "least": 0, "width": 1}, b"")
        with pytest.raises(PortError, match="has gone from the PCI bus"):
            for _ in range(100):
                client.telemetry(0)


def test_a_stop_of_the_service_leaves_the_card_in_reach_for_the_rest_of_a_write(sysfs):
    with contextlib.closing(Mapping(find_card(CARD))) as mapping:
        mapping.write(0x264, 1)
        mapping._worker.terminate()
        mapping.write(0x264, 2)
        assert (mapping.read(0x264), mapping.is_present()) == (2, True)


def test_ctrl_c_within_an_access_gives_its_reply_to_no_later_one(sysfs):
    """The command goes on to finish the EEPROM write, which must not read stale words."""

    def interrupted(size):
        del pipe.read
        raise KeyboardInterrupt

    with contextlib.closing(Mapping(find_card(CARD))) as mapping:
        mapping.write(0x264, 1)
        pipe = mapping._worker.stdout
        pipe.read = interrupted
        with pytest.raises(KeyboardInterrupt):
            mapping.write(0x264, 2)
        assert (mapping.read(0), mapping.read(0x264), mapping.is_present()) == (PEX8749, 2, True)


def test_a_change_is_written_and_rolled_back_through_the_mapping(sxmctl, sysfs, monkeypatch):
    """The simulated controller serves the file whenever the command waits."""
    clock = Clock()
    card = Card(clock.monotonic, address_width=1)
    card.chip.wrong_lane_table = True
    with (sysfs.folder(CARD) / "resource0").open("r+b") as file:
        memory = mmap.mmap(file.fileno(), 0)

    def serve(seconds):
        control, data = struct.unpack_from("<II", memory, 0x260)
        if not control & 3 << 16:  # the result of the load, which no command has
            card.write(0x264, data)
            card.write(0x260, control)
            clock.sleep(0.001)
            struct.pack_into("<II", memory, 0x260, card.read(0x260), card.read(0x264))

    monkeypatch.setattr(time, "sleep", serve)
    memory[:] = before = Sysfs.dump(card)
    sxmctl("switch", "set-widths", "keep", "keep", "x8x4x4", "--yes", "--pci", "auto")
    assert card.chip.eeprom.contents.hex() == "5a000600c000d1000000"
    assert (memory[:0x260], memory[0x268:]) == (before[:0x260], before[0x268:])
    card.set_host(False)
    card.set_host(True)
    memory[:] = Sysfs.dump(card)
    assert "rolled-back" in sxmctl("switch", "status", "--pci", "auto")
    assert card.chip.eeprom.contents == FRESH_IMAGE


def test_auto_never_chooses_between_two_cards(sxmctl, sysfs):
    sysfs.add_card(bus=0x41, slot=2, identity=0x860810B5)
    assert "0000:41:00.0 (PEX8608)" in refusal(sxmctl, expect=2)
    sysfs.add_card(bus=0x11, above="0000:02:08.0", bar_size=0)
    assert f"{CARD} (PEX8749), 0000:11:00.0 (PEX8749)" in refusal(sxmctl, expect=2)
    sxmctl("switch", "status", "--pci", CARD)


@pytest.mark.parametrize("is_root", [True, False])
@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("02:08.0", "a downstream port, which has no registers to map; use the upstream port"),
        ("03:00.0", f"its id is 10de:1db1; use the upstream port above it, --pci {CARD}"),
        ("00:01.0", f"its id is 8086:1901; --pci takes a switch's upstream port: {CARD}"),
        ("01:00.1", "no switch port: its id is 10b5:87d0"),
        ("77:00.0", "there is no PCI device at 0000:77:00.0"),
        ("41:00.0", "is a PEX8608, whose registers sxmctl does not know"),
    ],
)
def test_another_device_is_never_mapped(sxmctl, sysfs, monkeypatch, address, cause, is_root):
    sysfs.add("0000:01:00.1", 0x87D010B5, "0000:00:01.0", kind=0, bar_size=0x40000)
    sysfs.add_card(bus=0x41, slot=2, identity=0x860810B5)
    for config in () if is_root else sysfs.root.glob("bus/pci/devices/*/config"):
        os.truncate(config, 64)
    monkeypatch.delattr(bar0.mmap, "mmap")
    arguments = "switch", "set-widths", "keep", "x16", "x16", "--force", "--yes", "--pci", address
    assert cause in sxmctl(*arguments, expect=1)


@pytest.mark.parametrize("address", ["", "3", "../../x", "01:00.8", "01:20.0", "01:00.0/.."])
def test_what_is_no_address_is_bad_input(sxmctl, sysfs, address):
    assert "not a PCI address" in refusal(sxmctl, address, expect=2)


def test_only_one_way_to_the_switch_is_taken(sxmctl, sysfs):
    for other in (("--i2c", "no-bus"), ("--board", "rig")):
        assert "give one" in sxmctl("switch", "status", "--pci", "auto", *other, expect=2)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("kernel/security/lockdown", "none [integrity] confidentiality", "turn off Secure Boot"),
        (f"bus/pci/devices/{CARD}/resource", "0x0 0x0 0x0", "pci=realloc"),
        (f"bus/pci/devices/{CARD}/resource", "0x1000 0x40fff 0x20040200", "pci=realloc"),
        (f"bus/pci/devices/{CARD}/resource0", "short", "6 bytes, too few"),
        (f"bus/pci/devices/{CARD}/device", "0x8748", "gives the id 0x874910b5"),
    ],
)
def test_a_card_that_cannot_be_used_gets_its_cause(sxmctl, sysfs, name, text, cause):
    sysfs.write("kernel/security/lockdown", "[none] integrity confidentiality")
    sxmctl("switch", "status", "--pci", CARD)
    sysfs.write(name, text)
    assert cause in refusal(sxmctl, CARD)


def test_a_card_that_reads_all_ones_gets_its_cause(sxmctl, sysfs):
    (sysfs.folder(CARD) / "resource0").write_bytes(b"\xff" * 0x40000)
    assert "does not answer" in refusal(sxmctl)
    sysfs.write(f"bus/pci/devices/{CARD}/power/runtime_status", "suspended")
    assert "power/control" in refusal(sxmctl)


@pytest.mark.parametrize(
    ("step", "number", "user", "cause"),
    [
        ("open", errno.EACCES, 1000, "run this with sudo"),
        ("open", errno.EROFS, 0, "install the service again with --pci"),
        ("mmap", errno.EPERM, 0, "lockdown"),
        ("mmap", errno.EINVAL, 0, "leave pcieport"),
    ],
)
def test_a_refusal_by_the_kernel_gets_its_cause(
    sxmctl, sysfs, monkeypatch, step, number, user, cause
):
    real = Path.open

    def refuse(target, *arguments, **options):
        if step == "open" and target.name != "resource0":
            return real(target, *arguments, **options)
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(Path if step == "open" else bar0.mmap, step, refuse)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    assert cause in refusal(sxmctl)


def test_a_host_with_no_card_is_told_from_a_guest(sxmctl, empty):
    empty.add("0000:01:00.0", V100, empty.add("0000:00:01.0", ROOT_PORT), kind=0)
    assert "check that the card is seated" in refusal(sxmctl)
    empty.write("class/dmi/id/sys_vendor", "QEMU")
    for address in ("auto", "01:00.0", "05:00.0"):
        assert "run this on the host" in refusal(sxmctl, address)


def test_one_program_has_the_card_until_it_goes(sxmctl, sysfs, tmp_path):
    with opened_card(CARD, tmp_path) as adapter:
        assert "leave out --pci" in refusal(sxmctl)
        (sysfs.folder(CARD) / "resource0").unlink()
        with pytest.raises(PortError, match="has gone"):
            adapter.catch_up()


def test_the_journal_follows_the_slot_and_not_the_bus_number(empty):
    ids = []
    for bus, slot in ((1, 1), (9, 1), (1, 2)):
        shutil.rmtree(empty.root)
        Sysfs(empty.root).add_card(bus, slot)
        ids.append(card_id(find_card("auto")))
    assert ids[0] == ids[1] != ids[2]


def test_the_service_may_write_to_sysfs_only_with_a_card(sxmctl, sysfs, tmp_path):
    install = "service", "install", "--dry-run", "--root", tmp_path
    assert "ReadWritePaths" not in sxmctl(*install)
    unit = sxmctl(*install, "--pci", "01:00.0")
    assert f"serve --pci {CARD}\n" in unit
    assert "\nReadWritePaths=-/sys/devices\n" in unit
    unit = sxmctl("service", "install", "--dry-run", "--pci", "auto")
    assert "\nReadWritePaths=-/sys/devices/pci0000:00/0000:00:01.0\n" in unit


def test_the_service_takes_over_a_change_that_a_command_began(sxmctl, sysfs, tmp_path, monkeypatch):
    copy_no_packages(monkeypatch)
    record = Path("switch-journals/0123/switch.json")
    write_private(state_folder() / record, "pending")
    sxmctl("service", "install", "--root", tmp_path, "--pci", "auto")
    assert (tmp_path / "var/lib/sxmctl" / record).read_text() == "pending"
