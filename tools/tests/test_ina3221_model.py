"""One simulated INA3221 that several parts share."""

import copy

import pytest

from sxmsim.board import Board
from sxmsim.chips.base import NackError
from sxmtest.rig import edited


def test_the_inputs_of_one_chip_measure_different_parts():
    document = copy.deepcopy(edited("pex8749"))
    del document["power"]
    document["parts"]["input"] = {"fitted": True, "chips": []}
    chip = {"chip": "ina3221", "bus": "i2c0", "address": 0x43, "shunt_mohm": 1}
    for name, number in (("gpu0", 1), ("input", 3)):
        document["parts"][name]["chips"].append(chip | {"input": number})
    board, bus = Board(document), document["buses"]["i2c0"]

    def amps(register):
        reply = board.transfer((bus["sda"], bus["scl"]), 0x43, bytes([register]), 2)
        return int.from_bytes(reply) / 200

    expected = [board.parts["gpu0"].amps, 0, board.parts["input"].amps]
    assert expected[2] > expected[0] > 1
    assert [amps(1), amps(3), amps(5)] == pytest.approx(expected, abs=0.02)
    board.parts["input"].damage.add("sensor-lost")
    with pytest.raises(NackError):
        amps(1)
