"""The commands and the daemon on a card. A file is no EEPROM controller, so the simulated BAR0
answers in place of the words of the real mapping.
"""

import contextlib
import io
import json
import mmap
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from sxmctl import daemon, webserver
from sxmctl.cli import serve
from sxmctl.cli.switch_access import _board_with_the_switch, reach
from sxmctl.config import Config
from sxmctl.errors import SxmError
from sxmctl.link.client import Client
from sxmctl.sessions import supervisor
from sxmctl.storage import state_folder
from sxmctl.switch import adapter
from sxmctl.switch.bar0 import Mapping
from sxmctl.tokens import Tokens
from sxmsim.chips.pex87xx import FRESH_IMAGE
from sxmsim.pcie import Card

WITHOUT_SPLITS = bytes.fromhex("5a000600 2620 02000000")  # so that a change adds an entry
CHANGE = "switch", "set-widths", "keep", "keep", "x8x4x4"
AUTO = "--pci", "auto"


@pytest.fixture
def card(sysfs, monkeypatch):
    sysfs.add_card()
    card = Card(time.monotonic, address_width=1)
    monkeypatch.setattr(Mapping, "read", lambda self, at: card.read(at))
    monkeypatch.setattr(Mapping, "write", lambda self, at, value: card.write(at, value))
    return card


def reboot(card):
    card.set_host(False)
    card.set_host(True)


def last_change(sxmctl, *where):
    return json.loads(sxmctl("switch", "status", "--json", *where))["last_change"]


def test_a_change_is_asked_for_verified_and_undone(sxmctl, card, monkeypatch, capsys):
    sxmctl("switch", "backup", "before.bin", *AUTO)
    assert "One word is written" in sxmctl(*CHANGE, "--dry-run", *AUTO)
    shown = []
    card.chip.eeprom.on_change = lambda: shown.append(capsys.readouterr())
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    assert "the change is pending" in sxmctl(*CHANGE, *AUTO)
    ((out, prompt),) = shown
    assert out.startswith("PEX8749 at 0000:01:00.0")
    assert "One word is written" in prompt
    assert Path(out.split("the old image is in ")[1].strip()).read_bytes() == FRESH_IMAGE
    reboot(card)
    assert last_change(sxmctl, *AUTO) == "verified"
    sxmctl("switch", "restore", "before.bin", "--yes", *AUTO)
    assert card.chip.eeprom.contents == FRESH_IMAGE


def test_a_backup_says_that_it_has_first_rolled_a_change_back(sxmctl, card, capsys):
    card.chip.wrong_lane_table = True
    assert "then run `sxmctl switch status` with --pci" in sxmctl(*CHANGE, "--yes", *AUTO)
    reboot(card)
    with reach("", None, None, None, "auto"):
        assert "the last change is now rolled-back" in capsys.readouterr().err


def test_sudo_and_the_service_see_the_same_change(sxmctl, card, tmp_path, monkeypatch):
    service = tmp_path / "service"
    monkeypatch.setattr(adapter, "SERVICE_STATE", service)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.delenv("SXMCTL_STATE")
    card.chip.wrong_lane_table = True
    assert f"{service}/switch-backups" in sxmctl(*CHANGE, "--yes", *AUTO)
    reboot(card)
    for state in (service, None):  # the service, and `sudo sxmctl serve`
        with serve._card("auto", state)["pci:auto"]() as opened:
            opened.catch_up()
            assert Client(opened).state().switch.phase == "rolled-back"


def test_status_says_that_the_journal_is_damaged(sxmctl, card):
    sxmctl(*CHANGE, "--yes", *AUTO)
    next(state_folder().glob("switch-journals/*/switch.json")).write_text("{")
    assert "the record of the last change is unreadable" in sxmctl("switch", "status", *AUTO)


def test_force_does_not_touch_the_uplink(sxmctl, card):
    arguments = "switch", "set-widths", "x8x8", "keep", "keep", "--force", "--yes"
    assert "even with --force" in sxmctl(*arguments, *AUTO, expect=1)


def test_a_chip_that_is_only_read_is_sent_no_write_command(sxmctl, card, sysfs):
    card.chip.identity = 0x879610B5
    sysfs.write("bus/pci/devices/0000:01:00.0/device", "0x8796")
    Path("image.bin").write_bytes(WITHOUT_SPLITS)
    for arguments in (CHANGE, ("switch", "restore", "image.bin")):
        assert "cannot program" in sxmctl(*arguments, "--force", "--yes", *AUTO, expect=1)
    assert "--chip pex8796" in sxmctl("switch", "backup", "before.bin", *AUTO)
    assert card.chip.eeprom.writes == 0


def test_status_repairs_what_a_killed_command_left_unsigned(sxmctl, card):
    eeprom = card.chip.eeprom
    eeprom.memory = mmap.mmap(-1, len(eeprom.memory))  # shared with the child
    eeprom.load(WITHOUT_SPLITS)
    reboot(card)

    def command():
        eeprom.on_change = lambda: eeprom.writes == 2 and os.kill(os.getpid(), signal.SIGKILL)
        sxmctl(*CHANGE, "--yes", *AUTO)

    child = multiprocessing.get_context("fork").Process(target=command)
    child.start()
    child.join()
    assert (child.exitcode, eeprom.memory[0]) == (-signal.SIGKILL, 0xFF)
    assert last_change(sxmctl, *AUTO) == "pending"
    reboot(card)
    assert last_change(sxmctl, *AUTO) == "verified"


@contextlib.contextmanager
def serving(folder):
    """Gives the options that reach it, once it has the card."""
    listener, inputs = webserver.listen("127.0.0.1", 0), daemon.Inputs([])
    inputs.adapters = serve._card("auto", folder)
    with daemon.running(inputs, "127.0.0.1", listener, folder, Tokens(folder), Config()) as fleet:
        deadline = time.monotonic() + 60
        while not any(each.view().switch.ports for each in fleet.boards()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        yield "--url", webserver.url_of(listener)


def test_the_daemon_keeps_the_same_rules_and_rolls_back_after_a_boot(sxmctl, card, monkeypatch):
    searches = []
    monkeypatch.setattr(supervisor, "find_picos", lambda: searches.append(1) or [])
    card.chip.wrong_lane_table = True
    with serving(state_folder()) as url:
        arguments = "switch", "set-widths", "x8x8", "keep", "keep", "--force", "--yes"
        assert "even with --force" in sxmctl(*arguments, *url, expect=1)
        assert "no I2C bus" in sxmctl("switch", "scan", *url, expect=2)
        assert "One word is written" in sxmctl(*CHANGE, "--yes", *url)
    reboot(card)
    with serving(state_folder()) as url:
        deadline = time.monotonic() + 60
        while last_change(sxmctl, *url) != "rolled-back":
            assert time.monotonic() < deadline
    assert (card.chip.eeprom.contents, bool(searches)) == (FRESH_IMAGE, True)


def test_only_the_service_starts_without_its_card(sysfs, tmp_path, monkeypatch):
    with pytest.raises(SxmError, match="no PLX or Broadcom switch"):
        serve._card("auto", tmp_path)
    monkeypatch.setattr(serve, "SERVICE_STATE", tmp_path)
    assert list(serve._card("auto", tmp_path)) == ["pci:auto"]


def test_a_card_and_a_picos_switch_are_never_guessed_between():
    def chosen(*boards):
        return _board_with_the_switch(SimpleNamespace(boards=lambda: list(boards)), None)

    def board(name, switch, connected=True):
        return SimpleNamespace(
            name=name, switch=switch, connected=connected, has_mcu=name == "pico"
        )

    assert chosen(board("pico", None), board("card", True)).name == "card"
    for other in (board("card", True), board("card", None, connected=False)):
        with pytest.raises(SxmError, match="name one with --board: pico, card"):
            chosen(board("pico", True), other)
