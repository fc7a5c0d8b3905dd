"""The chip models against the same vectors as the drivers, and the physics against its targets."""

import copy
from collections import defaultdict
from types import SimpleNamespace

import pytest
from pytest import approx

from sxmctl.boardfile.chips import CODED
from sxmsim import physics
from sxmsim.board import Board
from sxmsim.chips import MODELS, pmbus
from sxmsim.chips.base import NackError
from sxmsim.chips.tca9535 import Tca9535
from sxmsim.chips.tca9548a import Tca9548a
from sxmsim.parts import Gpu, Supply
from sxmsim.wiring import I2cWires
from sxmtest.rig import edited

OPTIONS = {"address": 0x59, "shunt_mohm": 0.5, "limit_mv": 25, "input": 1}
REGISTER_CHIPS = sorted(MODELS.keys() - CODED.keys())


def model(chip, quantity=None, value=0, **options):
    """A chip on a running part, whose other quantities are zero."""
    values = defaultdict(int, {quantity: value})
    part = SimpleNamespace(
        volts=values["voltage"],
        amps=values["current"],
        watts=values["power"],
        surface_c=values["temperature"],
        sensed_c=values["temperature"],
        commanded_on=True,
        supply=SimpleNamespace(up=True, volts=values["input.voltage"], starts=0),
        tripped=False,
        damage=set(),
        enabled=True,
        switched_on=True,
    )
    return MODELS[chip](part, OPTIONS | options)


def read(chip, register):
    return chip.read(bytes([int(register, 16)]))


def select(rows, test):
    chosen = [row for row in rows if test(row)]
    assert chosen
    return chosen


def test_lm25066_answers_as_the_dumped_chip_did(vectors):
    chip = model("lm25066")
    for row in select(vectors["pec"], lambda row: row["raw"][:5] in ("B2 01", "B2 19", "B2 7C")):
        _, command, _, value = bytes.fromhex(row["raw"])
        assert chip.read(bytes([command])) == bytes([value, row["value"]])
    with pytest.raises(NackError):
        chip.read(b"\x8c")
    assert chip.read(b"\x79")[:2] == b"\x02\x00"


def test_pec(vectors):
    assert all(pmbus.crc8(bytes.fromhex(row["raw"])) == row["value"] for row in vectors["pec"])


@pytest.mark.parametrize("name", REGISTER_CHIPS)
def test_a_model_gives_the_raw_value_of_each_vector(vector_files, name):
    file = vector_files[name]
    for row in select(file["vectors"], lambda row: "quantity" in row):
        chip = model(name, row["quantity"], row["value"], **row.get("options", {}))
        for data in file.get("setup", []):
            chip.write(bytes.fromhex(data))
        raw = int.from_bytes(read(chip, row["reg"])[:2], file["byte_order"])
        assert raw == int(row["raw"], 16), row


@pytest.mark.parametrize("name", REGISTER_CHIPS)
def test_a_model_powers_up_as_its_chip_does(vector_files, name):
    for register, data in vector_files[name]["power_up"].items():
        assert read(model(name), register).startswith(bytes.fromhex(data)), register


def test_every_vector_names_its_sources(vector_files):
    for file in vector_files.values():
        for row in file["vectors"]:
            assert row["sources"] and set(row["sources"]) <= file["sources"].keys(), row
            assert row["kind"] in ("published", "observed", "calculated"), row


def test_a_block_reads_pec_covers_its_count():
    assert model("tps546", address=0x24).read(b"\xad") == bytes.fromhex("06 5449546B2441 BE")


def test_ntc(vectors):
    for row in select(vectors["ntc"], bool):
        chip = model("ntc", "temperature", row["value"], **row["options"])
        assert chip.level() * 65535 == approx(row["raw"], abs=0.1)


def test_smbpbi(vectors):
    wire = {row["value"]: bytes.fromhex(row["raw"]) for row in vectors["smbpbi"]}
    gpu = Gpu(Supply())
    gpu.module = SimpleNamespace(die_c=37.2, memory_c=36)
    chip = MODELS["smbpbi"](gpu, OPTIONS)
    for status in ("READY", "SUCCESS"):
        chip.write(wire["get GPU temperature"])
        assert chip.read(b"\x5c") == wire[status]
    assert chip.read(b"\x5d") == wire[37.0]


def test_the_expander_pulses_its_outputs_if_directions_are_written_first():
    expander = Tca9535(0x20)
    assert not expander.drives_high("P00")
    expander.write(b"\x06\xfe\xff")
    assert expander.drives_high("P00")


def test_a_board_may_have_the_twins_of_the_expander_and_the_mux():
    document = copy.deepcopy(edited("pex8749"))
    document["power"]["expander"]["chip"] = "pca9555"
    (bus,) = (bus for bus in document["buses"].values() if "mux" in bus)
    bus["mux"]["chip"] = "pca9548a"
    board, pins = Board(document), (bus["sda"], bus["scl"])
    board.transfer(pins, 0x70, b"\x08", 0)
    assert board.transfer(pins, 0x70, b"", 1) == b"\x08"
    assert board.expander.read(b"\x06") == b"\xff\xff"


def test_a_chip_behind_the_mux_answers_only_on_its_channel():
    wires = I2cWires()
    wires.mux = Tca9548a(0x70)
    wires.attach(wires.mux, None)
    wires.attach(model("tmp1075", "temperature", 20), 3)
    with pytest.raises(NackError):
        wires.transfer(0x59, b"\0", reads=True)
    wires.transfer(0x70, b"\x08", reads=False)
    assert wires.transfer(0x59, b"\0", reads=True) == b"\x14\x00"


@pytest.mark.parametrize(
    ("watts", "airflow", "lowest", "highest"),
    [(42, 0.25, 39, 41), (300, 1, 74, 76), (300, 0.25, 90, 150)],
)
def test_steady_temperatures_are_the_documented_ones(watts, airflow, lowest, highest):
    module = physics.Module()
    module.advance(3600, watts, airflow)
    assert lowest < module.die_c < highest
