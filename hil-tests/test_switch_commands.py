"""`sxmctl switch`: through the daemon, on a host's own bus, and on files."""

import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import i2c_adapter
from sxmtest.harness import Daemon, Lab, Sim, eventually

FRESH = "5a000600c00091000000"
WIRED = {"0": 16, "8": 8, "9": 8, "16": 8, "17": 8}


@pytest.fixture
def sim(lab, runtime):
    return Sim.start(lab, runtime, "--speed", 2, "--state", "flash")


def status(lab, *options):
    return json.loads(lab.run("switch", "status", "--json", *options))


def test_status_and_metrics_show_each_link_and_a_narrow_one_is_a_fault(lab, sim, daemon):
    found = status(lab)
    assert (found["chip"], found["upstream"], found["last_change"]) == ("PEX8749", 0, None)
    assert found["ports"][1] == {"port": 8, "max_width": 8, "width": 8, "generation": 3}
    assert lab.run("switch", "scan") == "PEX8749 at 0x38\n"
    sim.inject("link-narrow", "gpu1")
    (fault,) = daemon.board(lambda board: board["faults"])["faults"]
    assert (fault["part"], "port 9 is x4, wired as x8" in fault["message"]) == ("gpu1", True)
    assert daemon.metric("sxmctl_pcie_link_lanes") == [16, 8, 4, 8, 8]
    assert daemon.metric("sxmctl_pcie_link_generation", port="9") == [3]
    sim.http.put("/host", json={"up": False})
    eventually(lambda: not daemon.metric("sxmctl_pcie_link_lanes"))
    assert "in reset" in lab.run("switch", "backup", "old.bin", expect=1)


def test_widths_are_planned_written_and_verified_and_a_backup_undoes_them(lab, sim, daemon):
    words = ("switch", "set-widths", "keep", "X8x8", "x8x4x4")
    lab.run("switch", "backup", "old.bin")
    assert (lab.folder / "old.bin").read_bytes().hex() == FRESH
    plan = lab.run(*words, "--dry-run")
    assert all(each in plan for each in ("+ port 0 0x300 = 0x000000d1", "unconfirmed", "--force"))
    assert "wires port 17 as x8" in lab.run(*words, "--yes", expect=1)
    assert "running host" in lab.run(*words, "--now", "--yes", expect=1)
    assert "has that already" in lab.run("switch", "set-widths", "x16", "x8x8", "x8x8")
    assert sim.truth()["switch"] == {"widths": WIRED, "eeprom": FRESH}
    assert "pending" in lab.run(*words, "--force", "--yes")
    (backup,) = (lab.folder / "state" / "switch-backups").iterdir()
    assert (backup.read_bytes().hex(), sim.truth()["switch"]["widths"]) == (FRESH, WIRED)
    lab.run("power", "cycle", "--force", "--yes")
    eventually(lambda: status(lab)["last_change"] == "verified")
    assert sim.truth()["switch"]["widths"] == WIRED | {"17": 4, "18": 4}
    assert "verified" in lab.run("switch", "restore", backup, "--now", "--force", "--yes")
    assert sim.truth()["switch"] == {"widths": WIRED, "eeprom": FRESH}


def test_a_wrong_table_is_rolled_back_and_a_blank_part_is_revived(lab, sim, daemon):
    sim.inject("wrong-lane-table")
    command = lab.start(
        "switch", "set-widths", "keep", "keep", "x8x4x4", "--now", "--force", "--yes"
    )
    assert (command.wait(90), "rolled-back: port 16 came up as x4" in command.log()) == (1, True)
    assert sim.truth()["switch"]["eeprom"] == FRESH
    sim.inject("blank-eeprom")
    lab.run("power", "cycle", "--force", "--yes")
    assert "blank" in lab.run("switch", "backup", "old.bin", expect=1)
    lab.run("switch", "set-widths", "x16", "x8x8", "x8x8", "--yes")
    lab.close()
    sim = Sim.start(lab, "cpython", "--state", "flash")
    assert sim.truth()["switch"] == {"widths": WIRED, "eeprom": FRESH}
    daemon = Daemon.start(lab, sim.link)
    daemon.board(lambda board: (board["switch"] or {}).get("last_change") == "verified")


def test_two_writers_get_one_winner_and_bad_bodies_change_nothing(sim, daemon):
    path = daemon.path("switch/widths")
    for body in [
        {"widths": ["x16"]},
        {"widths": ["keep"] * 3, "upstream": 99},
        {"widths": [1, 2, 3]},
    ]:
        assert daemon.http.put(path, json=body).status_code == 422
    for image in ("zz", "5a0006", "ff"):
        assert (
            daemon.http.put(daemon.path("switch/eeprom"), json={"image": image}).status_code == 422
        )
    bodies = [{"widths": ["keep", split, "keep"], "force": True} for split in ("x16", "x8x4x4")]
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda body: daemon.http.put(path, json=body), bodies))
    assert sorted(reply.status_code for reply in replies) == [200, 409]


def test_image_files_are_made_edited_and_decoded_with_no_hardware(lab):
    lab.run("switch", "new", "a.bin", "x16", "x8x8", "x8x8")
    assert (lab.folder / "a.bin").read_bytes().hex() == FRESH
    assert "a.bin.1.bak" not in lab.run(
        "switch", "edit", "a.bin", "a.bin", "keep", "x16", "keep", "--upstream", 8
    )
    assert (lab.folder / "a.bin.1.bak").read_bytes().hex() == FRESH
    found = json.loads(lab.run("switch", "decode", "a.bin", "--json"))
    assert (found["crc"], found["widths"], found["tail"]) == (None, ["x16", "x16", "x8x8"], "")
    assert found["entries"][0] == {"port": 0, "offset": 768, "value": 0x89}
    assert "upstream port 8" in lab.run("switch", "decode", "a.bin")
    (lab.folder / "c.bin").write_bytes(bytes.fromhex("5a000000").ljust(32, b"\xff") + b"SERIAL")
    lab.run("switch", "edit", "c.bin", "c.bin", "x16", "x8x8", "x8x8")
    assert (lab.folder / "c.bin").read_bytes() == bytes.fromhex(FRESH).ljust(
        32, b"\xff"
    ) + b"SERIAL"
    assert lab.run("switch", "decode", "c.bin").endswith(f"data at 0x20: {b'SERIAL'.hex()}\n")
    assert "none to keep" in lab.run("switch", "new", "b.bin", "x16", "keep", "x16", expect=2)
    assert "No such file" in lab.run("switch", "decode", "b.bin", expect=2)
    assert "no such bus" in lab.run("switch", "status", "--i2c", "i2c-9", expect=1)
    assert "not an I2C bus" in lab.run("switch", "status", "--i2c", "a.bin", expect=1)


@pytest.fixture
def card(tmp_path):
    """A lab whose host has a switch on its own bus."""
    lab = Lab(tmp_path, (sys.executable, i2c_adapter.__file__))
    lab.device = tmp_path / "i2c-1"
    lab.environment["SWITCH_DEVICE"] = str(lab.device)
    i2c_adapter.store(lab.device, i2c_adapter.load(lab.device))
    yield lab
    lab.close()


def reset(card, **facts):
    chip = i2c_adapter.load(card.device)
    vars(chip).update(facts)
    chip.set_lines(True, True)
    chip.set_lines(True, False)
    i2c_adapter.store(card.device, chip)


def test_with_no_mcu_the_next_command_resumes_verifies_and_rolls_back(card):
    bus = ("--i2c", card.device)
    card.environment["SWITCH_DIES_AFTER"] = "2"
    assert card.start("switch", "set-widths", "keep", "x16", "keep", "--yes", *bus).wait(60) == 9
    del card.environment["SWITCH_DIES_AFTER"]
    reset(card)
    assert i2c_adapter.load(card.device).eeprom.memory[0] != 0x5A
    assert status(card, *bus)["last_change"] == "pending"
    reset(card, wrong_lane_table=True)
    assert status(card, *bus)["last_change"] == "verified"
    proven = i2c_adapter.load(card.device).eeprom.contents
    card.run("switch", "set-widths", "keep", "keep", "x4x4x4x4", "--yes", *bus)
    reset(card)
    assert status(card, *bus)["last_change"] == "rolled-back"
    assert i2c_adapter.load(card.device).eeprom.contents == proven


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
@pytest.mark.one_case_in(3)
def test_with_no_mcu_a_command_that_is_told_to_stop_finishes_its_write_first(card, number):
    card.environment |= {"SWITCH_DIES_AFTER": "1", "SWITCH_SIGNAL": str(int(number))}
    command = card.start(
        "switch", "set-widths", "keep", "x16", "keep", "--yes", "--i2c", card.device
    )
    assert (command.wait(60), "interrupted" in command.log()) == (1, True)
    assert i2c_adapter.load(card.device).eeprom.contents.hex() == FRESH.replace("91", "89")


def test_with_no_mcu_a_scan_writes_to_no_supply_even_at_the_usual_address(card):
    reset(card, address=0x5A, supplies=(supplies := {0x38: b"", 0x3C: b"", 0x58: b""}))
    assert card.run("switch", "scan", "--i2c", card.device) == "PEX8749 at 0x5a\n"
    assert i2c_adapter.load(card.device).supplies == supplies


def test_with_no_mcu_a_scan_spares_the_mux_and_the_daemon_shows_the_switch(card):
    reset(card, address=0x1A)
    bus = ("--i2c", card.device)
    assert "switch scan" in card.run("switch", "status", *bus, expect=1)
    assert card.run("switch", "scan", *bus) == "PEX8749 at 0x1a\n"
    assert max(i2c_adapter.load(card.device).probed) == 0x6F
    daemon = Daemon(card, card.start("serve", "--port", 0, *bus, "--address", "0x1a"))
    board = daemon.board(lambda board: board["switch"]["ports"])
    assert (board["power"], board["health"], board["sensors"]) == ("unmanaged", "ok", {})
    assert daemon.metric("sxmctl_pcie_link_lanes", port="0") == [16]
    assert "PEX8749 links 0:x16" in card.run("status")
    assert "in use" in card.run("switch", "status", *bus, expect=1)
    assert "only a switch" in card.run("power", "on", expect=1)
    assert "pending" in card.run("switch", "set-widths", "keep", "x16", "keep", "--yes")
