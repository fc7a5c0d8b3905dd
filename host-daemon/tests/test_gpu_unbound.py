"""GPUs that no part is bound to: the daemon judges their temperatures."""

import random

import pytest

from gpu_rig import bindings


def heat(library, *temperatures):
    for gpu, temperature in zip(library.gpus, temperatures, strict=True):
        gpu["temperature"] = temperature


def test_one_hot_gpu_is_one_fault_that_names_it_and_no_part_shows_its_value(host, library):
    heat(library, 35, 36, 85, 37)
    machine = host()
    machine.run(10)
    assert (machine.criticals(), machine.fed()) == (["gpu-hot"], [None] * 4)
    assert "0000:00:06.0: 85 °C" in machine.message("gpu-hot")
    assert [gpu.temperature for gpu in machine.listed()] == [35, 36, 85, 37]
    assert (machine.rig.duties(), machine.caps("watts")) == ([100] * 4, [300, 300, 100, 300])
    for temperature in (40, 85, 81, 81, 84):  # neither a wild sample nor a dip ends it
        library.gpus[2]["temperature"] = temperature
        machine.run(1)
    library.gpus[0]["temperature"] = 84
    machine.run(3)
    assert (machine.criticals(), machine.message("gpu-hot").count("0000:")) == (["gpu-hot"], 2)
    heat(library, 35, 36, 60, 37)
    machine.run(4)
    assert machine.board.view().health != "critical"


@pytest.mark.parametrize(("level", "temperature", "is_hot"), [(70, 72, True), (87, 85, False)])
def test_the_board_files_critical_level_holds(host, library, level, temperature, is_hot):
    sensors = [f"gpu{number}.temperature" for number in range(4)]
    machine = host(edits=[(f"{each}}}", f"{each}, critical: {level}}}") for each in sensors])
    library.gpus[1]["temperature"] = temperature
    machine.run(4)
    assert machine.criticals() == ["gpu-hot"] * is_hot


def test_a_hot_gpu_gets_full_air_even_while_another_is_missing(host, library):
    del library.gpus[3]
    heat(library, 35, 85, 35)
    machine = host(profile="passive")
    machine.run(5)
    assert (machine.rig.duties(), machine.rig.gpus("power_losses")) == ([100] * 4, [0] * 4)


@pytest.mark.parametrize("watts", [192, 300])
def test_a_frozen_gpu_gives_full_fans_within_30_s_and_is_named(host, library, watts):
    machine = host(bindings(library.gpus[:1]), follows=True)
    machine.run(20)
    library.gpus[2]["frozen"] = True
    machine.rig.load(watts, "gpu2")
    machine.run(20)
    assert machine.rig.duties()[1:] == [100] * 3
    for _ in range(100):
        machine.run(1)
        assert machine.rig.gpus("temperature")[2] < 87
    assert machine.faults() == {("board", "sensor-implausible")}
    assert "0000:00:06.0" in machine.message("sensor-implausible")
    library.gpus[2]["frozen"] = False
    machine.run(15)
    assert (machine.faults(), machine.failing_safe()) == (set(), [False] * 4)


def test_healthy_gpus_under_changing_loads_raise_nothing(host):
    machine, chance = host(follows=True), random.Random(3)
    machine.run(3)
    known = machine.board.timeline.log.last_id
    for _ in range(12):
        for gpu in machine.rig.board.gpus.values():
            gpu.load_watts, gpu.noise_c = chance.choice([42, 110, 170, 300]), 0.3
        machine.run(chance.choice([3, 10, 70]))
    assert (machine.board.timeline.log.after(known), machine.caps("watts")) == ([], [300] * 4)
