"""The host's limit on the fans' duty: what it holds, what beats it, and what it must not upset."""

import pytest

from sxmctl.reasons import RefusedError

TARGET = (("curve: [[40, 25], [80, 100]]", "target: 60"),)
QUIET_WITHOUT_A_FEED = (
    (
        "[fan0]\n",
        "[fan0]\n    feed_lost: {sensor: gpu0.heatsink_temperature, below: 60, duty: 40}\n",
    ),
)


def run_limited(board, seconds, percent=45, each_second=lambda: None):
    """Feeds the board and renews the limit, and returns the highest duty of each fan."""
    duties = []
    for _ in range(seconds):
        each_second()
        board.feed()
        board.client.limit_fans(percent * 1000)
        board.run(1)
        duties.append(board.duties())
    return [max(column) for column in zip(*duties, strict=True)]


def warm(board, watts=200, heatsink_c=50):
    """Makes the curve ask for well over 45%, with no level near."""
    board.load(watts)
    for gpu in board.board.gpus.values():
        gpu.module.heatsink_c = heatsink_c
    board.run_fed(13)  # a limit waits until the heating checks know the air
    assert min(board.duties()) > 55
    return board


def hold_dies_at(board, celsius):
    """Returns a perfect governor's step, which leaves the checks no movement to see."""

    def step():
        for gpu in board.board.gpus.values():
            gpu.power_cap = (celsius - gpu.module.heatsink_c) / gpu.module.die_k_per_w

    return step


def test_it_holds_for_five_seconds_after_each_call_and_the_curve_then_returns_at_once(rig):
    board = warm(rig("retrofit"))
    assert board.state().fan_limit is None
    assert run_limited(board, 8) == [45] * 4
    board.run_fed(3)
    board.run(0.7)
    assert (board.duties(), board.state().fan_limit) == ([45] * 4, 45_000)
    board.feed()
    board.run(0.4)
    assert min(board.duties()) > 55
    assert (board.state().fan_limit, board.faults()) == (None, set())


def test_none_ends_it_at_once_and_so_does_a_reset(rig):
    board = warm(rig("retrofit"))
    written = []
    board.on_flash = lambda action, name: written.append(name)
    run_limited(board, 2)
    board.client.limit_fans(None)
    board.run(0.15)
    assert (min(board.duties()) > 55, written) == (True, [])
    run_limited(board, 1)
    board.reset()
    assert board.state().fan_limit is None


def test_the_host_is_told_of_a_change_and_not_of_a_renewal(rig):
    board = warm(rig("retrofit"))

    def revision():
        return board.client.telemetry(0).revision

    before = revision()
    run_limited(board, 1)
    begun = revision()
    run_limited(board, 3)
    renewed = revision()
    board.run_fed(5)
    assert before != begun == renewed != revision()


@pytest.mark.parametrize("duty", [-1, 100_001, 45.5, "45", True, [45_000]])
def test_a_bad_limit_is_refused(rig, duty):
    board = rig("retrofit", seconds=1)
    with pytest.raises(RefusedError):
        board.client.limit_fans(duty)
    assert board.state().fan_limit is None


@pytest.mark.parametrize(
    ("profile", "kind", "part", "at_full_speed"),
    [
        ("retrofit", "overtemperature", "gpu1", [0, 1, 2, 3]),
        ("retrofit", "fan-stall", "fan1", [0, 2, 3]),
        ("retrofit", "fan-slow", "fan1", [0, 2, 3]),
        ("retrofit", "sensor-lost", "gpu1", [1]),
        ("retrofit", "feed-lost", None, [0, 1, 2, 3]),
        ("pex8749", "bus-stuck", None, [0, 1, 2, 3]),
    ],
)
def test_a_failsafe_beats_it(rig, profile, kind, part, at_full_speed):
    board = warm(rig(profile))
    run_limited(board, 3)
    board.inject(kind, part)
    run_limited(board, 14 if kind == "fan-slow" else 7)
    assert [board.duties()[index] for index in at_full_speed] == [100] * len(at_full_speed)
    assert board.faults()


def test_a_load_that_no_governor_slows_gets_full_air_at_the_critical_level(rig):
    board = warm(rig("retrofit-relay"), 300, 60)
    temperatures = []
    highest = run_limited(board, 40, 20, lambda: temperatures.extend(board.gpus("temperature")))
    assert (highest, all(board.gpus("powered"))) == ([100] * 4, True)
    assert 82 < max(temperatures) < 85


def test_a_zone_that_is_quiet_without_its_feed_follows_its_own_curve(rig):
    edits = (*QUIET_WITHOUT_A_FEED, (".temperature, required: false", ".temperature"))
    board = warm(rig("passive", edits=edits))
    board.inject("feed-lost")
    run_limited(board, 8, 20)
    assert 55 < board.duties()[0] < 100


def test_fans_that_seem_crossed_are_not_limited(rig):
    board = rig("retrofit")
    board.inject("fans-crossed", "fan0")
    board.load(300, "gpu0")
    board.board.gpus["gpu0"].module.heatsink_c = 58
    board.run_fed(50)
    assert ("gpu0", "cooling-crossed") in board.faults()
    board.load(200, "gpu0")
    run_limited(board, 20, 30)
    assert 55 < min(board.duties()) < 100


def test_an_override_and_a_job_beat_it(rig):
    board = rig("retrofit")
    board.run_fed(3)
    board.client.set_override("fan0", 80_000, 60_000)
    assert run_limited(board, 2, 15) == [80, 15, 15, 15]
    board.client.start_job("calibrate", ["fan1"])
    assert run_limited(board, 3, 15)[1] == 100


@pytest.mark.parametrize(("min_duty", "expected"), [(0, 10), (10, 10), (20, 20)])
def test_it_stalls_no_fan(rig, min_duty, expected):
    board = rig("retrofit", edits=[("{pwm: GP6,", f"{{min_duty: {min_duty}, pwm: GP6,")])
    board.run_fed(3)
    assert run_limited(board, 15, 0)[0] == expected
    assert board.faults() == set()


def test_a_fan_at_rest_gets_its_kick(rig):
    board = rig("retrofit", edits=[("{pwm: GP6,", "{min_duty: 0, pwm: GP6,")])
    board.board.fans["fan0"].rotor.starts_at = 0.5
    board.client.set_override("fan0", 0, 9000)
    assert run_limited(board, 15, 20)[0] == 100
    assert (board.duties()[0], board.faults()) == (20, set())


def test_it_never_slows_a_pump(rig):
    board = rig("water")
    board.board.plumbing.loop.coolant_c = 50
    board.run_fed(20)
    assert board.duties() == [100] * 3
    assert run_limited(board, 5, 30) == [30, 30, 100]


def test_a_pid_does_not_wind_up_under_it(rig):
    board = rig("retrofit", edits=TARGET)
    board.load(180)
    run_limited(board, 150)
    error = board.gpus("temperature")[0] - 60
    board.client.limit_fans(None)
    board.run(0.2)
    assert error > 7
    assert 45 < board.duties()[0] < 45 + 3 * error


def settled(rig, profile, die_k_per_w=0.055):
    """Returns a board that has run at 300 W and full duty for a while, and its dies' degrees."""
    board = rig(profile, seconds=1)
    board.load(300)
    for name, zone in board.state().zones.items():
        board.client.set_curve(name, [[0, 100_000], [zone.points[-1][0], 100_000]])
    for gpu in board.board.gpus.values():
        gpu.module.heatsink_c, gpu.module.die_k_per_w = 58.3, die_k_per_w
    board.run_fed(70)
    return board, board.gpus("temperature")[0]


@pytest.mark.parametrize("die_k_per_w", [0.055, 0.015])
@pytest.mark.parametrize("percent", [45, 30, 60])
@pytest.mark.one_case_in(6)
def test_fans_and_power_that_fall_together_raise_no_alarm(rig, percent, die_k_per_w):
    board, celsius = settled(rig, "retrofit", die_k_per_w)
    assert run_limited(board, 150, percent, hold_dies_at(board, celsius)) == [percent] * 4
    assert board.gpus("temperature")[0] == pytest.approx(celsius, abs=0.1)
    assert board.events() == []


@pytest.mark.parametrize(("percent", "watts"), [(25, 190), (45, 300), (45, 250)])
@pytest.mark.one_case_in(3)
def test_a_frozen_sensor_is_found_if_the_power_falls_by_too_little(rig, percent, watts):
    board, _ = settled(rig, "retrofit")
    board.inject("sensor-frozen", "gpu0")
    board.load(120)
    board.load(watts, "gpu0")
    seen = []
    run_limited(board, 170, percent, lambda: seen.append(board.gpus("temperature")[0]))
    assert ("gpu0", "sensor-implausible") in board.faults()
    assert (board.duties()[0], max(seen) < 87) == (100, True), max(seen)
