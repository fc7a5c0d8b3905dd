"""The chips that are only read, image files that name no chip, and `switch report`."""

import binascii
import json
import struct
import time

import pytest

from sxmctl.errors import ConflictError
from sxmctl.switch import fit, report
from sxmctl.switch.bar0 import Mapping
from sxmctl.switch.image import Entry, Image
from sxmctl.switch.messages import Reading
from sxmsim.chips import pex8796
from sxmsim.chips.pex87xx import FRESH_IMAGE
from sxmsim.chips.switches import switch_for
from sxmtest.switch_rig import started

AUTO = "--pci", "auto"
SERIAL = 0x5EC12E75
WITH_SERIALS = Image(
    (Entry(0, 0x300, 0x91), Entry(0, 0x104, SERIAL), Entry(0x38, 0x074, SERIAL)),
    flags=0x80,
    stored_crc=0,
    tail=b"S/N 5ec12e75",
).with_bits(0x300, 0, 0)


@pytest.fixture
def card(sysfs, monkeypatch):
    """Puts a simulated chip behind the real mapping."""

    def plug_in(name, image=None, **settings):
        chip = switch_for({"chip": name, "address": 0x38, "address_width": 1}, time.monotonic)
        vars(chip).update(settings, trains_at=lambda first_lane: 16)
        if image is not None:
            chip.eeprom.load(image)
        chip.set_lines(True, False)
        sysfs.add_card(identity=chip.identity, bar_size=chip.bar_size)
        monkeypatch.setattr(Mapping, "read", lambda self, at: chip.bar0.read(at))
        monkeypatch.setattr(Mapping, "write", lambda self, at, value: chip.bar0.write(at, value))
        return chip

    return plug_in


def ports_in(status):
    return {each["port"]: each["max_width"] for each in status["ports"]}


@pytest.mark.parametrize(
    ("name", "settings", "widths"),
    [
        ("pex8749", {}, "x16 x8x8 x8x8"),
        ("pex8796", {}, "x16 x16 x16 x16 x16 x8x8"),
        ("pex8796", {"has_virtual_switches": True}, "x16 x16 x16 x16 x16 x8x8"),
        ("pex8750", {}, "x16 x16 x16"),
        ("pex88096", {"codes": [0, 7, 1, 0, 1, 7]}, "x16 x8x8 x4x4x4x4 x16 x4x4x4x4 x8x8"),
    ],
)
def test_status_has_one_shape_and_each_chips_own_ports(sxmctl, card, name, settings, widths):
    chip = card(name, **settings)
    last = max(chip.widths)
    chip.link_errors.damage(last, {0xFB0: 1e9})
    status = json.loads(sxmctl("switch", "status", *AUTO, "--json"))
    assert set(status) == {
        *("chip", "upstream", "last_change", "ports", "widths", "eeprom", "errors", "problem"),
        *("reason", "writing", "stuck", "link_health", "read_only"),
    }
    assert (status["chip"], status["widths"]) == (name.upper(), widths.split())
    assert (ports_in(status), bool(status["read_only"])) == (chip.widths, name != "pex8749")
    assert [each["port"] for each in status["link_health"] if each["bad_dllps"]] == [last]
    assert "sibling chips" in sxmctl("switch", "status", *AUTO)
    assert json.loads(sxmctl("switch", "report", *AUTO, "--json"))["predicted"] is True


def test_a_real_pex88096s_registers_are_read_from_a_plain_file(sxmctl, sysfs):
    """Its splits and enables are those that snailbrainx/pex88096-x16 gives for its x4 boot."""
    address = sysfs.add_card(identity=0xC0101000, bar_size=16 << 20)
    ports = {0: 16} | dict.fromkeys(range(16, 96, 4), 4)
    words = {0: 0xC0101000, 0x300: 0x02490000, 0x304: 0x02490249, 0x308: 0x02490249}
    words |= {0x30C: 0x11110001, 0x310: 0x11111111, 0x314: 0x11111111}
    words |= {port * 0x1000 + 0x74: port << 24 | lanes << 4 | 4 for port, lanes in ports.items()}
    with (sysfs.folder(address) / "resource0").open("r+b") as file:
        for at, word in words.items():
            file.seek(0x800000 + at)
            file.write(struct.pack("<I", word))
    status = json.loads(sxmctl("switch", "status", *AUTO, "--json"))
    assert (status["widths"], ports_in(status)) == (["x16", *["x4x4x4x4"] * 5], ports)


@pytest.mark.parametrize(("name", "why"), [("pex8796", "a guess"), ("pex88096", "SPI flash")])
def test_a_card_of_a_read_only_chip_is_sent_no_write(sxmctl, card, tmp_path, name, why):
    chip, written = card(name), []
    chip._store = lambda *write: written.append(write)
    (tmp_path / "a.bin").write_bytes(pex8796.FRESH_IMAGE)
    for words in (
        ["set-widths", *["x8x8"] * 6],
        ["set-widths", *["x16"] * 3],
        ["restore", "a.bin"],
    ):
        assert why in sxmctl("switch", *words, *AUTO, "--force", "--yes", expect=1)
    assert written == []


def test_a_pex8796_is_backed_up(sxmctl, card, tmp_path):
    card("pex8796")
    found = json.loads(sxmctl("switch", "backup", "a.bin", *AUTO, "--json"))
    assert (found["chip"], found["widths"]) == ("PEX8796", [*["x16"] * 5, "x8x8"])
    assert (tmp_path / "a.bin").read_bytes() == pex8796.FRESH_IMAGE


def test_a_pex88096_has_nothing_to_back_up(sxmctl, card):
    card("pex88096")
    assert "no EEPROM" in sxmctl("switch", "backup", "a.bin", *AUTO, expect=1)


def test_the_mcu_reads_a_pex8796_and_itself_refuses_to_write_it():
    links = [{"port": 0, "lanes": 16, "to": "host"}, {"port": 21, "lanes": 8, "to": "gpu0"}]
    links.append({"port": 20, "lanes": 8, "to": "host"})
    with started(1, pex8796.FRESH_IMAGE, chip="pex8796", links=links) as switch:
        switch.board.run(7)
        trained = {port.port: port.width for port in switch.status().ports}
        assert trained == {0: 16, 4: 0, 8: 0, 12: 0, 16: 0, 20: 8, 21: 8}
        assert switch.board.faults() == set()
        assert switch.operations.read(Reading()).image == pex8796.FRESH_IMAGE.hex()
        task = {
            "task": "write",
            "base_size": 12,
            "base_crc32": binascii.crc32(bytes(switch.eeprom.memory[:12])),
            "expected": {"splits": None, "upstream": None, "widths": []},
        }
        with pytest.raises(ConflictError, match="PEX8796, which sxmctl cannot program"):
            switch.operations._run(task, FRESH_IMAGE + b"\xff\xff")
        switch.board.run(5)
        assert (switch.eeprom.contents, switch.status().last_change) == (pex8796.FRESH_IMAGE, None)


def test_i2c_shows_every_split_of_a_pex88096_and_writes_nothing():
    with started(1, chip="pex88096", links=[{"port": 80, "lanes": 16, "to": "gpu0"}]) as switch:
        written = []
        switch.chip.codes, switch.chip.write = [0, 7, 0, 0, 7, 0], written.append
        switch.warm_reset(seconds=8)
        status = switch.status()
        assert status.widths == ["x16", "x8x8", "x16", "x16", "x8x8", "x16"]
        assert ([port.port for port in status.ports], status.eeprom) == ([0, 16, 24, 32, 48], None)
        with pytest.raises(ConflictError, match="cannot program"):
            switch.operations._run({"task": "read"})
        assert (written, switch.board.faults()) == ([], set())


@pytest.mark.parametrize(
    ("entry", "sign"),
    [
        (Entry(0, 0x300, 0o211111), "more than 3 stations"),
        (Entry(0x18, 0x098, 2), "port code 0x18"),
        (Entry(0, 0x360, 0x1A1A16), "uplink is port 22"),
        (Entry(0, 0x000, 0x879610B5), "id of a PEX8796"),
        (Entry(8, 0x074, 0x04000103), "port 8 as 4"),
    ],
)
def test_edit_refuses_a_pex8796s_image(sxmctl, tmp_path, entry, sign):
    (tmp_path / "a.bin").write_bytes(Image((entry,)).encode())
    said = sxmctl("switch", "edit", "a.bin", "b.bin", "x16", "x16", "x16", "--force", expect=2)
    assert (sign in said, "could be a PEX8796's" in said) == (True, True)
    assert not (tmp_path / "b.bin").exists()
    assert "cannot be a PEX8749's" in sxmctl("switch", "decode", "a.bin")
    assert "cannot be" not in sxmctl("switch", "decode", "a.bin", "--chip", "PEX8796")


@pytest.mark.parametrize(
    "entry",
    [
        Entry(0, 0x300, 0xABCD0091),
        Entry(8, 0x074, 0x00416D02),  # as a real PEX8733's image has it
        Entry(0, 0x000, 0x12345678),
        Entry(0x39, 0xBFC, 1),
        Entry(21, 0x074, 0x15000083),
    ],
)
def test_what_a_pex8749_may_have_rules_nothing_out(entry):
    assert fit.misfit("pex8749", Image((entry,))) is None


def test_restoring_another_chips_image_needs_force():
    with started(1) as switch, pytest.raises(ConflictError, match="cannot be a PEX8749's"):
        switch.restore(Image((Entry(0, 0x300, 0o111221),)).encode())


def test_the_file_commands_name_their_chip_and_keep_to_it(sxmctl, tmp_path):
    three = "x16", "x8x8", "x8x8"
    assert "assuming a PEX8749" in sxmctl("switch", "new", "a.bin", *three)
    assert "assuming a PEX8749" in sxmctl("switch", "edit", "a.bin", "b.bin", *three)
    assert "for a PEX8747" in sxmctl("switch", "decode", "a.bin", "--chip", "8747")
    assert "a guess" in sxmctl("switch", "new", "c.bin", *three * 2, "--chip", "pex8796", expect=2)
    assert "SPI flash" in sxmctl("switch", "decode", "a.bin", "--chip", "pex88096", expect=2)
    said = sxmctl("switch", "new", "c.bin", "x16", "x8x4x4", "x16", "--chip", "pex8747", expect=2)
    assert ("cannot split station 1" in said, (tmp_path / "c.bin").exists()) == (True, False)
    (tmp_path / "d.bin").write_bytes(Image((Entry(0x29, 0x098, 2), Entry(0x2D, 0, 0))).encode())
    rows = sxmctl("switch", "decode", "d.bin", "--chip", "pex8796")
    assert ("port 21" in rows, "A-LUT 1" in rows) == (True, True)


def test_a_report_has_the_evidence_and_no_serial_number(sxmctl, card):
    chip = card("pex8749", WITH_SERIALS.encode())
    text, as_json = sxmctl("switch", "report", *AUTO), sxmctl("switch", "report", *AUTO, "--json")
    for line in (
        "PEX8749, revision CA",
        "register: 0x00000091",
        "port 17: maximum x8",
        "ports: yes",
    ):
        assert line in text
    assert json.loads(as_json)["image"]["shown"] == FRESH_IMAGE.hex()
    for secret in (SERIAL, WITH_SERIALS.stored_crc):
        for form in (str(secret), f"{secret:x}", secret.to_bytes(4, "little").hex()):
            assert form not in text + as_json
    assert all(each not in text + as_json for each in (b"S/N".hex(), "01:00.0"))
    assert chip.eeprom.contents == WITH_SERIALS.encode()


@pytest.mark.parametrize(("code", "predicted"), [(3, False), (5, None)])
def test_a_report_says_when_the_table_is_wrong_or_lacks_a_code(sxmctl, card, code, predicted):
    card("pex8749", Image((Entry(0, 0x300, code << 6 | 0o21),)).encode(), wrong_lane_table=True)
    found = json.loads(sxmctl("switch", "report", *AUTO, "--json"))
    assert [each["agrees"] for each in found["stations"]] == [True, True, predicted]
    assert found["predicted"] is predicted


@pytest.mark.parametrize("held", [b"", b"S/N 5ec12e75"])
def test_a_report_does_without_an_image(sxmctl, card, held):
    card("pex8749", held)
    found = json.loads(sxmctl("switch", "report", *AUTO, "--json"))
    assert (found["image"], bool(found["image_problem"]), found["predicted"]) == (None, True, True)


def test_a_report_undoes_no_failed_change(sxmctl, card):
    chip = card("pex8749", wrong_lane_table=True)
    sxmctl("switch", "set-widths", "keep", "keep", "x8x4x4", *AUTO, "--yes")
    chip.set_lines(False, True)
    chip.set_lines(True, False)
    written = chip.eeprom.contents
    assert "DIFFERS" in sxmctl("switch", "report", *AUTO)
    assert chip.eeprom.contents == written != FRESH_IMAGE


def test_a_report_through_the_mcu():
    with started(1) as switch:
        found = report.gather(switch.operations, Reading())
        assert (found.revision, found.predicted, found.image.shown) == (
            0xCA,
            True,
            FRESH_IMAGE.hex(),
        )
        switch.board.set_host(False)
        switch.board.run(1)
        with pytest.raises(ConflictError, match="in reset"):
            report.gather(switch.operations, Reading())
