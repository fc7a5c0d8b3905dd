"""Each built-in definition, run by the whole firmware against the simulator's model of its chip."""

import pytest
from pytest import approx

from sxmctl.boardfile.chips import built_in, built_in_names
from sxmctl.errors import BadInputError

INA226_OF_GPU0 = "{chip: ina226, bus: i2c1, address: 0x40, shunt_mohm: 1}"
TMP1075_OF_GPU0 = "{chip: tmp1075, bus: i2c1, address: 0x48,"
CORE_CONVERTER = "{chip: tps546,"


def with_chip(rig, name):
    """A running board on which the chip has replaced one that does its job; and the chip's part."""
    options = built_in(name).model_fields
    if "measures" in options:
        return rig(
            "passive", edits=[(TMP1075_OF_GPU0, TMP1075_OF_GPU0.replace("tmp1075", name))]
        ), "gpu0"
    if "shunt_mohm" in options:
        shunt = "shunt_mohm: 0.5" + ", limit_mv: 25" * ("limit_mv" in options)
        entry = f"{{chip: {name}, bus: i2c1, address: 0x40, {shunt}}}"
        return rig("passive", edits=[(INA226_OF_GPU0, entry)]), "gpu0"
    return rig("pex8749", edits=[(CORE_CONVERTER, f"{{chip: {name},")]), "switch_core"


@pytest.mark.parametrize("name", built_in_names())
def test_a_definition_reads_what_its_model_measures(rig, name):
    board, owner = with_chip(rig, name)
    board.load(250, "gpu0")
    board.run(1)
    part, values = board.board.parts[owner], board.client.telemetry(len(board.channels))[2]
    truth = {
        f"{owner}.voltage": approx(part.volts, abs=0.02),
        f"{owner}.current": approx(part.amps, abs=0.1),
        f"{owner}.power": approx(part.watts, rel=0.01),
        f"{owner}.input_power": approx(part.watts * 1.1, rel=0.1),
        f"{owner}.temperature": approx(part.surface_c, abs=0.6),
        f"{owner}.heatsink_temperature": approx(part.surface_c, abs=0.6),
    }
    read = {
        sensor: value / 1000
        for (sensor, source), value in zip(board.channels, values, strict=True)
        if source == name and sensor.startswith(owner)
    }
    assert read and read == {sensor: truth[sensor] for sensor in read}
    assert (board.events(), board.board.buses["i2c1"].overclocked) == ([], set())


def test_a_pca9555_and_a_pca9548a_stand_in_for_their_twins(rig):
    board = rig(edits=[("tca9535", "pca9555"), ("tca9548a", "pca9548a")])
    assert (board.state().power, board.events(), board.duties()) == ("on", [], [25] * 4)
    assert None not in board.sensors().values()


def test_three_parts_share_one_ina3221_but_not_one_of_its_inputs(rig):
    edits = [
        (
            f"ina226, bus: i2c1, address: 0x4{n},",
            f"ina3221, bus: i2c1, address: 0x40, input: {n + 1},",
        )
        for n in range(3)
    ]
    board = rig("passive", edits=edits)
    for number, watts in enumerate((100, 200, 300)):
        board.load(watts, f"gpu{number}")
    board.run(1)
    assert [board.sensors()[f"gpu{n}.power"] for n in range(3)] == approx([100, 200, 300], abs=1)
    with pytest.raises(BadInputError, match="address clash at 0x40"):
        rig("passive", edits=[*edits, ("input: 3", "input: 1")])


ADM1278S = [("chip: lm25066", "chip: adm1278"), (", limit_mv: 25", "")]


def test_an_adm1278_that_loses_its_setup_unseen_is_set_up_again_and_shows_no_blown_fuse(rig):
    board = rig(edits=ADM1278S)
    board.load(10, "gpu0")  # so little that a dead output would pass for a blown fuse
    board.board.chips["gpu0"][0].power_up()
    board.run(2)
    assert (board.events(), board.sensors()["gpu0.voltage"] > 11) == ([], True)


def test_an_adm1278s_trip_is_latched_and_undone(rig):
    board = rig(edits=ADM1278S)
    board.inject("overcurrent", "gpu1")
    board.run(1)
    assert ("gpu1", "overcurrent") in board.faults()
    board.repair()
    board.client.power("clear")
    board.client.power("on", force=True)
    board.run(4)
    assert (board.faults(), board.gpus("powered")) == (set(), [True] * 4)


def test_a_generic_converter_is_asked_only_for_what_it_has_and_its_trip_is_named(rig):
    board = rig(edits=[(CORE_CONVERTER, "{chip: pmbus, has_input_power: no, has_temperature: no,")])
    converter, asked = board.board.chips["switch_core"][0], set()
    read = converter.read
    converter.read = lambda written: (asked.add(written[0]), read(written))[1]
    board.inject("overcurrent", "switch_core")
    board.run(1)
    assert ("switch_core", "overcurrent") in board.faults()
    assert {0x79, 0x7B} <= asked <= {0x20, 0x79, 0x7B, 0x8B, 0x8C}
