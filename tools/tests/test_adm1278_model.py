"""What the simulated ADM1278 does beyond its vectors."""

import pytest

from sxmsim.chips import MODELS
from sxmsim.parts import Gpu, Supply


@pytest.fixture
def chip():
    gpu = Gpu(Supply())
    gpu.supply.switch(True)
    return MODELS["adm1278"](gpu, {"address": 0x10, "shunt_mohm": 0.5})


def word(chip, command):
    return int.from_bytes(chip.read(bytes([command]))[:2], "little")


def test_the_output_is_measured_only_once_that_is_set_up_after_each_power_up(chip):
    for _ in range(2):
        assert word(chip, 0x8B) == 0
        chip.write(b"\xd4\x16\x07")
        assert word(chip, 0x8B) == word(chip, 0x88) > 0
        chip.part.supply.switch(False)
        chip.part.supply.switch(True)


def test_a_trip_lasts_until_it_is_turned_off_and_on(chip):
    chip.part.damage.add("short")
    chip.part.protect()
    chip.part.damage.clear()
    for futile in (b"\x03", b"\x01\x80"):
        chip.write(futile)
        assert word(chip, 0x79) == 0x5850
    chip.write(b"\x01\x00")
    chip.write(b"\x01\x80")
    assert (word(chip, 0x79), chip.part.powered) == (0, True)
