"""A coolant loop: the pump, a leak, lost flow, and inputs that lie."""

import math

import pytest

from sxmctl.reasons import RefusedError

NO_RELAY = [("power: {cut: GP15}", "")]
NO_METER = [("      - {chip: flow", "      # ")]


def idle(rig, edits=()):
    board = rig("water", edits=edits, seconds=1)
    board.run_fed(8)
    return board


def loaded(rig, edits=()):
    """At the steady state of a full load, which a small mass of coolant reaches sooner."""
    board = idle(rig, edits)
    loop = board.board.plumbing.loop
    mass, loop.j_per_k = loop.j_per_k, 300
    board.load(300)
    board.run_fed(25)
    loop.j_per_k = mass
    assert (min(board.gpus("temperature")) > 63, board.faults()) == (True, set())
    return board


def hottest_until_the_cut(board, seconds, fed=True):
    hottest = 0
    for _ in range(seconds):
        (board.run_fed if fed else board.run)(1)
        hottest = max(hottest, *board.gpus("temperature"))
        if not any(board.gpus("powered")):
            return hottest
    raise AssertionError("nothing was cut")


def latched(board):
    return {fault.kind for fault in board.state().faults if fault.latched}


def finish(board):
    """Returns the job, and the pump's lowest duty."""
    lowest = 100
    while (job := board.state().job).state == "running":
        board.run_fed(1)
        lowest = min(lowest, board.duties()[2])
    return job, lowest


def test_nothing_takes_the_pump_under_its_minimum(rig):
    board = idle(rig)
    for zone in ("coolant", "gpus"):
        board.client.set_curve(zone, [[0, 0], [150_000, 0]])
    board.client.set_override("pump", 0, 60_000)
    board.run_fed(2)
    assert board.duties() == [20, 20, 50]
    with pytest.raises(RefusedError, match="pump is a pump"):
        board.client.start_job("calibrate", ["pump"])
    for name in ("selftest", "calibrate"):
        board.client.start_job(name)
        job, lowest = finish(board)
        assert (job.state, lowest) == ("done", 50)
    assert sorted(job.result) == ["fan0", "fan1"]


def test_a_stalled_pump_gets_no_drive_test(rig):
    board = idle(rig, NO_RELAY)
    board.inject("fan-stall", "pump")
    for _ in range(10):
        board.run_fed(1)
        assert board.duties()[2] >= 50
    assert ("gpu0", "cannot-cut-power") in board.faults()


def test_a_leak_cuts_at_once_and_cannot_be_cleared_while_it_is_wet(rig):
    board = idle(rig)
    board.inject("leak", "coolant")
    assert board.time_until(lambda: not any(board.gpus("powered"))) < 0.45
    for _ in range(2):
        assert (latched(board), board.state().leaks) == ({"leak"}, {"coolant": "wet"})
        with pytest.raises(RefusedError, match="still wet"):
            board.client.power("clear")
        board.reset()
    board.repair()
    board.run(3)
    assert (any(board.gpus("powered")), board.state().leaks) == (False, {"coolant": "dry"})
    board.client.power("clear")
    board.run_fed(10)
    assert (all(board.gpus("powered")), board.faults()) == (True, set())


def test_with_no_relay_a_leak_says_that_it_cannot_cut(rig):
    board = idle(rig, NO_RELAY)
    board.inject("leak", "coolant")
    board.run(0.5)
    assert board.faults() == {("coolant", "leak"), ("coolant", "cannot-cut-power")}


def test_hum_and_spikes_on_the_leak_wire_are_no_leak(rig):
    board = idle(rig)
    clock = board.board
    for phase in range(6):
        start = clock.time + phase / 300
        clock.read_pin = lambda _, start=start: math.sin((clock.time - start) * math.tau * 50) > 0.5
        board.run_fed(1)
    start = clock.time + 0.5
    clock.read_pin = lambda _: (clock.time - start) % 1 > 0.15
    board.run_fed(3)
    assert (all(board.gpus("powered")), board.events()) == (True, [])


@pytest.mark.parametrize(
    ("fault", "part", "edits", "limit"),
    [
        ("fan-stall", "pump", (), 73),
        ("fan-stall", "pump", NO_METER, 79),
        ("loop-blocked", "coolant", (), 79),
        ("loop-blocked", "coolant", NO_METER, 87),
    ],
)
def test_a_loop_that_stands_still_is_cut_in_time(rig, fault, part, edits, limit):
    board = loaded(rig, edits)
    board.inject(fault, part)
    assert hottest_until_the_cut(board, 25) < limit
    assert latched(board) == {"cooling-lost"}


def test_no_flow_under_a_silent_host_is_cut(rig):
    board = loaded(rig)
    board.run(5)
    board.inject("loop-blocked", "coolant")
    assert hottest_until_the_cut(board, 20, fed=False) < 83


@pytest.mark.parametrize(
    ("fault", "part", "edits", "under_load"),
    [
        ("loop-blocked", "coolant", (), True),
        ("loop-blocked", "coolant", (), False),
        pytest.param("fan-stall", "pump", NO_METER, True, marks=pytest.mark.thorough),
    ],
)
def test_a_loop_that_stands_still_under_a_frozen_feed_is_cut(rig, fault, part, edits, under_load):
    board = loaded(rig, edits) if under_load else idle(rig, edits)
    board.board.throttle = True
    for gpu in board.board.gpus:
        board.inject("sensor-frozen", gpu)
    board.inject(fault, part)
    board.run_fed(7)
    board.load(300)
    assert hottest_until_the_cut(board, 30) < (85 if under_load else 70)
    assert latched(board) == {"cooling-lost"}


def test_a_dead_flow_meter_and_wild_watts_drop_no_gpu_whose_temperatures_are_steady(rig):
    board = loaded(rig)
    steady = {gpu: [68_000, 70_000, 300_000] for gpu in board.board.gpus}
    board.client.feed(steady)
    board.inject("flow-meter-dead", "coolant")
    for second in range(20):
        wild = {"gpu0": [68_000, 70_000, 0], "gpu1": [68_000, 70_000, 900_000]}
        board.client.feed(steady | wild if second % 5 in (2, 3) else steady)
        board.run(1)
    assert (all(board.gpus("powered")), board.faults()) == (True, {("coolant", "flow-lost")})


def test_another_gpus_steady_temperature_is_not_taken_for_a_frozen_feed(rig):
    meter = "{chip: ina226, bus: i2c0, address: 0x40, shunt_mohm: 1}"
    bus = ("\nparts:\n", "\nbuses: {i2c0: {sda: GP0, scl: GP1}}\nparts:\n")
    board = rig(
        "water", edits=[bus, ("  gpu0:\n    chips:\n", f"  gpu0:\n    chips:\n      - {meter}\n")]
    )
    board.load(300, "gpu1")
    board.inject("flow-meter-dead", "coolant")
    for second in range(25):
        board.load(42 if second < 14 else 200, "gpu0")
        board.client.feed_unbound({gpu: [60_000, 58_000, None] for gpu in board.board.gpus})
        board.run(1)
    assert (all(board.gpus("powered")), board.faults()) == (True, {("coolant", "flow-lost")})


def test_a_dead_flow_meter_drops_no_gpu_even_through_a_step_of_load(rig):
    board = idle(rig)
    board.inject("flow-meter-dead", "coolant")
    board.run_fed(5)
    board.board.plumbing.loop.j_per_k = 300
    board.load(300)
    board.run_fed(30)
    assert (all(board.gpus("powered")), board.faults()) == (True, {("coolant", "flow-lost")})
    assert board.duties() == [100] * 3


def test_a_pumps_broken_tach_wire_drops_no_gpu_while_the_coolant_flows(rig):
    board = loaded(rig)
    fan, count = board.board.fans["pump"], board.board.count_pulses
    last = count(fan.tach_pin)
    board.board.count_pulses = lambda pin: last if pin == fan.tach_pin else count(pin)
    board.run_fed(10)
    assert board.faults() == {("pump", "fan-stall")}
    board.run(20)
    assert all(board.gpus("powered"))


def test_a_radiator_with_no_air_is_cut_by_the_coolants_own_levels(rig):
    board = loaded(rig)
    board.board.plumbing.loop.j_per_k = 2500
    board.inject("fan-stall", "fan0")
    board.inject("fan-stall", "fan1")
    assert hottest_until_the_cut(board, 120) < 85
    assert ("coolant", "overtemperature") in board.faults()


def test_a_healthy_loop_raises_no_alarm_under_stepped_loads(rig):
    """Its coolant changes fast, its pump ignores PWM, and the MCU is reset under load."""
    board = rig("water", seconds=0)
    board.board.fans["pump"].ignores_pwm = True
    board.board.plumbing.loop.j_per_k = 1500
    board.run(1)
    board.connect()
    steps = [(300, 300, 70), (300, 42, 70), (42, 42, 15), (300, 42, 30), (300, 42, 20)]
    for step in steps:
        first, others, seconds = step
        if step is steps[-1]:
            assert board.events() == []
            board.reset()
        board.load(others)
        board.load(first, "gpu0")
        board.run_fed(2)
        for _ in range(seconds // 2):
            board.run_fed(2)
            assert not any(zone.failsafe for zone in board.state().zones.values()), step
    assert board.events() == []


def test_a_reset_under_load_is_no_alarm_on_a_very_cool_loop(rig):
    board = idle(rig)
    board.board.fans["pump"].ignores_pwm = True
    board.board.plumbing.loop.j_per_k = 1e9
    board.board.gpus["gpu0"].module.die_k_per_w = 0.015
    board.load(300, "gpu0")
    board.run_fed(30)
    board.reset()
    board.run_fed(30)
    assert (board.gpus("temperature")[0] < 44, board.events()) == (True, [])


def test_a_loss_of_mains_is_no_lost_cooling(rig):
    board = idle(rig)
    board.inject("mains-lost")
    board.run_fed(8)
    board.repair()
    board.run_fed(10)
    assert {event.kind for event in board.events()} == {"feed-lost"}


@pytest.mark.parametrize("seconds", [1.3, 2, 6])
def test_a_host_that_drops_the_supply_stalls_no_fan_and_no_pump(rig, seconds):
    """The pump stops while the last feed is new, and turns again while the fans still stand."""
    board = idle(rig)
    board.run_fed(6)
    board.feed()
    board.set_host(False)
    board.run(seconds)
    board.set_host(True)
    board.run(0.3)
    board.run_fed(3)
    assert {event.kind for event in board.events()} <= {"feed-lost"}
