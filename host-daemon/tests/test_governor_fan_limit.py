"""`fan limit`, judged by the simulated fans' true duties and the GPUs' true temperatures."""

from datetime import time

import pytest

from sxmctl.gpus import governing, governor_inputs
from sxmctl.gpus.agent import DriverError
from sxmproto.messages import PROTOCOL_VERSION
from sxmtest.governed import Governed

LIMIT = 45


@pytest.fixture
def start(tmp_path):
    made = []

    def make(profile="retrofit", seconds=0, duty=LIMIT, idle_s=3, **options):
        """Four GPUs at 300 W, under the limit."""
        machine = Governed(tmp_path, profile, **options)
        made.append(machine)
        machine.run(2)
        machine.set_fan_limit(duty)
        machine.run(idle_s)
        machine.load(300, 300, 300, 300)
        machine.run(seconds)
        return machine

    yield make
    for machine in made:
        machine.close()


def extremes(machine, seconds):
    """Returns the highest duty and the highest die and memory temperatures in that time."""
    seen = []
    for _ in range(seconds):
        machine.run(1)
        gpus = [max(machine.rig.gpus(key)) for key in ("temperature", "memory_temperature")]
        seen.append((max(machine.rig.duties()), *gpus))
    return [max(column) for column in zip(*seen, strict=True)]


def state(machine):
    return machine.view().fan_limits[0].state


@pytest.mark.parametrize(("profile", "bound"), [("retrofit", False), ("passive", True)])
def test_the_fans_stay_under_it_and_the_gpus_under_their_warning_levels(start, profile, bound):
    machine = start(profile, bound=bound)
    machine.vary(1, 0.5, 0.055)
    duty, die, memory = extremes(machine, 200)
    assert duty == LIMIT and die < 80 and memory < 82 and not machine.raised()
    assert state(machine) == "in-force" and min(machine.rig.gpus("power")) > 170
    assert machine.listed()[0].held_reason == "the fan limit of 45%"
    machine.set_fan_limit(None)
    machine.run(3)
    assert min(machine.rig.duties()) > LIMIT
    assert extremes(machine, 30)[1] < 80 and machine.power_caps() == [300] * 4


def test_memory_that_runs_hotter_than_the_die_sets_the_pace(start):
    machine = start()
    gpu = machine.gpus[0]
    for _ in range(150):
        machine.driver.changes[0] = {"memory_temperature": gpu.die_reading + 15}
        machine.run(1)
        assert gpu.die_c + 15 < 82
    assert not machine.raised() and max(machine.rig.duties()) == LIMIT


def test_a_low_limit_that_begins_under_full_load_is_held_with_clocks(start, monkeypatch):
    machine = start()
    monkeypatch.setattr(governing, "local_time", lambda: time(21, 59))
    machine.set_fan_limit(20, "22:00-07:00")
    machine.run(100)
    assert state(machine) == "outside-hours" and machine.power_caps() == [300] * 4
    monkeypatch.setattr(governing, "local_time", lambda: time(22, 0))
    machine.run(2)
    duty, die, _ = extremes(machine, 120)
    assert duty == 20 and die < 80 and all(machine.clock_caps()) and not machine.raised()


@pytest.mark.parametrize("ends_by", ["morning", "restart"])
def test_full_speed_waits_for_a_warm_heatsink_to_cool(start, monkeypatch, ends_by):
    machine = start()
    machine.vary(1, 0.3, 0.055)
    monkeypatch.setattr(governing, "local_time", lambda: time(6, 59))
    machine.set_fan_limit(15, "22:00-07:00")
    machine.run(130)
    if ends_by == "restart":
        machine.restart()
        assert extremes(machine, 10)[1] < 80
        return
    monkeypatch.setattr(governing, "local_time", lambda: time(7, 0))
    machine.run(2)
    assert "still warm" in machine.listed()[0].held_reason
    assert extremes(machine, 62)[1] < 80 and not machine.raised()
    assert machine.power_caps() == [300] * 4 and machine.clock_caps() == [0] * 4


def test_a_late_sender_noisy_watts_and_a_failed_call_bring_no_surge(start):
    machine = start()
    machine.vary(1, 0.5, 0.055)
    machine.driver.late_s, machine.driver.noise = 2, 0.25
    duty, die, _ = extremes(machine, 90)
    assert duty == LIMIT and die < 80 and min(machine.rig.gpus("power")) > 170
    machine.driver.changes[0] = {"power": None}
    assert extremes(machine, 2)[0] == LIMIT
    assert extremes(machine, 4)[0] > LIMIT


def test_one_fan_that_is_held_at_full_speed_slows_no_other_gpu(start):
    machine = start()
    machine.rig.client.set_override("fan0", 100_000, 600_000)
    machine.run(110)
    assert min(machine.rig.gpus("power")) > 200 and machine.rig.duties()[1:] == [LIMIT] * 3


def test_no_gpu_is_slowed_for_firmware_that_cannot_limit_its_fans(start, monkeypatch):
    monkeypatch.setattr(governor_inputs, "PROTOCOL_VERSION", PROTOCOL_VERSION + 1)
    machine = start(seconds=10)
    assert "sxmctl flash" in machine.faults()["fan-limit-suspended"]


def test_a_probe_is_written_once_while_clock_caps_fail(start):
    machine = start()

    def refuse(*_):
        raise DriverError("NVML: Not Supported")

    machine.driver.set_clock = refuse
    machine.service.set_limits([], {"clock": 1005})
    machine.run(5)
    writes = len(machine.driver.writes)
    machine.run(5)
    assert state(machine) == "suspended" and len(machine.driver.writes) == writes


def test_without_root_the_fans_are_never_limited(tmp_path):
    with Governed(tmp_path) as machine:
        machine.driver.is_root = False
        machine.set_fan_limit(10)
        for _ in range(13):
            machine.run(1)
            assert min(machine.rig.duties()) > 10
        assert "needs root" in machine.faults()["fan-limit-suspended"]


def test_caps_that_are_taken_and_ignored_end_the_limit_for_minutes(start):
    machine = start()
    machine.driver.obeys = False
    assert extremes(machine, 90)[1] < 83
    assert "cannot be slowed" in machine.faults()["fan-limit-suspended"]
    for _ in range(30):
        machine.run(1)
        assert min(machine.rig.duties()) > LIMIT


def test_one_gpu_that_no_driver_reports_ends_the_limit(start):
    machine = start("pex8749", 30)
    machine.driver.changes[2] = {"lost": True}
    machine.run(3)
    assert state(machine) == "suspended" and machine.rig.duties()[0] > LIMIT


def test_the_limit_lapses_when_the_daemon_dies(start):
    machine = start("pex8749", 30)
    assert max(machine.rig.duties()) == LIMIT
    machine.rig.run(5.5)
    assert min(machine.rig.duties()) > LIMIT


@pytest.mark.parametrize("frozen_at", [0, 10, 25, 50, 120])
def test_a_frozen_sensor_cannot_talk_the_governor_into_cooking_a_gpu(start, frozen_at):
    machine = start(seconds=frozen_at)
    machine.rig.inject("sensor-frozen", "gpu0")
    assert extremes(machine, 200)[1] < 87
    assert "bad-mount" not in machine.raised()
    is_much_slower = machine.gpus[0].watts < machine.gpus[1].watts - 40
    told = machine.faults().keys() & {"sensor-unresponsive", "sensor-implausible"}
    assert told or not is_much_slower


@pytest.mark.parametrize(("idle_s", "frozen_at"), [(0, 3), (0, 45), (20, 45), (20, 90)])
def test_a_reading_that_freezes_as_it_climbs_is_safe_under_the_lowest_limit(
    start, idle_s, frozen_at
):
    """With so little air, a heatsink goes on warming for minutes."""
    machine = start(seconds=frozen_at, duty=10, idle_s=idle_s)
    machine.rig.inject("sensor-frozen", "gpu0")
    assert extremes(machine, 260)[1] < 82
    assert "sensor-unresponsive" in machine.raised() and "bad-mount" not in machine.raised()


def test_a_frozen_reading_is_safe_when_the_limit_is_then_lowered(start):
    machine = start(seconds=40)
    machine.rig.inject("sensor-frozen", "gpu0")
    machine.run(15)
    machine.set_fan_limit(10)
    assert extremes(machine, 200)[1] < 82
    assert "sensor-unresponsive" in machine.raised()


def test_a_frozen_reading_earns_no_watts_when_the_limit_ends(start):
    machine = start(seconds=90, duty=10, idle_s=20)
    machine.rig.inject("sensor-frozen", "gpu0")
    machine.gpus[0].frozen["die"] = 70
    machine.run(2)
    machine.set_fan_limit(None)
    assert extremes(machine, 70)[1] < 83
    assert machine.power_caps() == [300] * 4


@pytest.mark.parametrize(
    ("under", "seconds"), [(1, 200), pytest.param(0, 420, marks=pytest.mark.thorough)]
)
def test_a_reading_that_freezes_near_the_target_is_found_and_its_gpu_kept_cool(
    start, under, seconds
):
    machine = start(seconds=150)
    machine.rig.inject("sensor-frozen", "gpu0")
    frozen = machine.gpus[0].frozen
    frozen |= {name: celsius - under for name, celsius in frozen.items()}
    assert extremes(machine, seconds)[1] < 81
    assert machine.raised() == {"sensor-unresponsive"}
    assert "03:00.0" in machine.faults()["sensor-unresponsive"]
    machine.rig.repair()
    machine.run(10)
    assert (machine.faults(), state(machine)) == ({}, "in-force")


def test_a_water_cooled_die_that_settles_at_once_after_its_work_is_not_taken_for_frozen(start):
    machine = start("water", 200)
    machine.gpus[0].load_watts, machine.gpus[1].load_watts = 40, 120
    machine.run(110)
    assert (machine.raised(), state(machine)) == (set(), "in-force")


@pytest.mark.thorough
def test_calibration_finds_the_same_under_the_limit(tmp_path):
    found = []
    for duty in (None, 25):
        with Governed(
            tmp_path / str(duty), "passive", edits=[("policy: off", "policy: on")]
        ) as machine:
            machine.run(4)
            machine.set_fan_limit(duty)
            machine.run(6)
            machine.rig.client.start_job("calibrate", ["fan0"])
            while (job := machine.rig.state().job).state == "running":
                machine.run(2)
            assert (job.state, machine.raised() - {"feed-lost"}) == ("done", set())
            assert not duty or state(machine) == "in-force"
            found.append(job.result["fan0"])
    assert found[1] == pytest.approx(found[0], rel=0.01)
