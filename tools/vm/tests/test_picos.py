"""Picos on the kernel's USB stack, under udev and beside ModemManager."""

import contextlib
import re

import pytest

from fake_pico import MicroPython, SerialDevice
from sxmsim import flash
from sxmtest import fake_runtime, uf2_reader
from sxmtest.harness import Sim
from vm.usb import BootRom, Cable

FLASH = "sxmctl flash --profile retrofit-relay --micropython /srv/runtime.uf2 --yes"


def is_away(board):
    return not board["connected"]


def test_a_replug_is_followed_and_a_foreign_pico_is_left_unharmed(guest, service, sim, tmp_path):
    service.start()
    with Cable(guest, sim.link):
        first = service.board()
        assert first["device"] == "/dev/ttyACM0"
        assert guest.run("stat -c '%G %a' /dev/ttyACM0") == "dialout 660\n"
        assert "ID_MM_PORT_IGNORE=1" in guest.run("udevadm info /dev/ttyACM0")
        sim.inject("unplug")
        service.board(is_away)

        # The other Pico takes the first one's name, while that is unplugged.
        foreign = SerialDevice(tmp_path / "foreign", MicroPython(["main.py"], mode="program"))
        with contextlib.closing(foreign), Cable(guest, foreign.path, 1):
            ignored = service.port(lambda port: port["problem"] and not port["awaited"])
            heard = foreign.heard
            sim.repair()
            again = service.board()
            assert (ignored["device"], again["device"]) == ("/dev/ttyACM0", "/dev/ttyACM1")
            assert again["id"] == first["id"]
            assert re.fullmatch(rb"[ -~\n]+", heard)  # a control character could stop its program
            assert (foreign.heard, foreign.program.mode) == (heard, "program")
            held = guest.run(f"readlink /proc/{service.property('MainPID')}/fd/*", expect=None)
            assert re.findall(r"ttyACM\d", held) == ["ttyACM1"]
    assert (service.property("NRestarts"), sim.truth()["mcu"]["boots"]) == ("0", 1)


@pytest.fixture
def new_pico(guest, lab):
    """A Pico in its bootloader, which becomes a simulated board once it has been given a UF2."""
    guest.write("/srv/runtime.uf2", fake_runtime.runtime())
    options = ("--profile", "retrofit-relay", "--flashed", "none", "--state", "flash")
    sim = Sim.start(lab, "cpython", *options)
    sim.inject("unplug")

    def boot(image):
        """CPython cannot run the image's bytecode, so the simulator takes only the rest."""
        files = uf2_reader.files_in(image).items()
        data = {name: content for name, content in files if re.search("board.json|plan-", name)}
        flash.write_files(lab.folder / "flash/mcu", data)
        sim.inject("mcu-reset")
        sim.repair()

    with Cable(guest, sim.link), BootRom(guest, boot):
        guest.until(lambda: "RPI-RP2" in guest.run("lsblk --output label /dev/sd?", expect=None))
        yield
    guest.run("umount --quiet /mnt/pico", expect=None)


def test_a_first_flash_at_the_console_needs_no_sudo_and_no_group(guest, service, new_pico):
    guest.run("systemctl stop sxmctl")
    said = guest.at_console(FLASH)
    assert "on /dev/ttyACM0 runs sxmctl" in said
    assert "with retrofit-relay; start `sxmctl serve`" in said
    assert "vfat" not in guest.run("cat /proc/mounts")


def test_a_first_flash_over_ssh_is_told_how_to_mount(guest, service, new_pico):
    service.start()
    reason, advice = guest.as_user(FLASH, expect=1).splitlines()
    assert "Not authorized" in reason
    guest.as_user(re.search("`(.*)`", advice)[1])
    said = guest.as_user(FLASH)
    board = service.board()
    assert f"board {board['id']} on /dev/ttyACM0 runs sxmctl" in said
    assert (board["profile"], "sxmctl serve" in said) == ("retrofit-relay", False)
