"""Sensors, tachs and wires that give a wrong answer, judged by the truth and what a user sees."""

import random

import pytest

from sxmsim.glitch import Effect, Glitch
from sxmtest.rig import ONLY_FED, SHARED_BLOWERS

PROFILES = ["pex8749", "passive", "retrofit"]
NO_OVERT = (("    overt:", "    #"),)
TARGET = (("curve: [[40, 25], [80, 100]]", "target: 70"),)
LEARNED = b'{"top":12400000,"start":10000,"stall":6000}'
CALIBRATED = {"settings.json": b'{"version":1,"curves":{},"fans":{"fan1":%s}}' % LEARNED}


def running(rig, profile, seconds=8, **options):
    board = rig(profile, **options)
    board.run_fed(seconds)
    return board


def peak_over(board, seconds, fed=True):
    peak = 0
    for _ in range(seconds):
        board.run_fed(1) if fed else board.run(1)
        peak = max(peak, *board.gpus("temperature"))
    return peak


def seconds_until(board, condition, limit):
    start = board.board.time
    while not condition():
        assert board.board.time - start <= limit, board.faults()
        board.run_fed(1)
    return board.board.time - start


def kinds(board):
    return {kind for _, kind in board.faults()}


def cross_bindings(board):
    board.bindings = {"gpu1": "gpu2", "gpu2": "gpu1"}


LIES = {
    "frozen": (lambda board: board.inject("sensor-frozen", "gpu1"), "sensor-implausible"),
    "detached": (lambda board: board.inject("sensor-detached", "gpu1"), "sensor-implausible"),
    "reversed": (lambda board: board.inject("fan-reversed", "fan1"), "fan-reversed"),
    "fans": (lambda board: board.inject("fans-crossed", "fan1"), "cooling-crossed"),
    "bindings": (cross_bindings, "feed-mismatch"),
}
CASES = [
    (profile, lie, fed)
    for profile in PROFILES
    for lie in LIES
    for fed in (True, False)
    if (fed or (profile != "retrofit" and lie != "bindings"))
    and (profile, lie) != ("retrofit", "detached")
]


@pytest.mark.parametrize("lie_after", [-10, 0, 5, 120])
@pytest.mark.parametrize(("profile", "lie", "fed"), CASES)
@pytest.mark.one_case_in(5)
def test_one_lie_and_a_step_to_300_w_cook_nothing_and_drop_nothing(
    rig, profile, lie, fed, lie_after
):
    board, (tell, fault) = running(rig, profile), LIES[lie]
    steps = [lambda: tell(board), lambda: board.load(300, "gpu1")]
    first, second = steps if lie_after < 0 else steps[::-1]
    first()
    peak = peak_over(board, abs(lie_after), fed)
    second()
    peak = max(peak, peak_over(board, 100, fed))
    print(f"{peak:.1f} C")  # noqa: T201
    assert (peak < 87, board.gpus("power_losses")) == (True, [0] * 4), peak
    if (lie, profile) == ("bindings", "retrofit"):  # it has no meter to tell by
        fault = "cooling-crossed"
    settled_before_it_froze = (lie, lie_after) == ("frozen", 120)  # so its reading is still right
    assert kinds(board) - {"temperature-high"} == (set() if settled_before_it_froze else {fault})


@pytest.mark.parametrize("edits", [(), TARGET])
@pytest.mark.parametrize(("before", "after"), [(42, 192), (150, 300)])
@pytest.mark.parametrize(
    ("profile", "kind"),
    [(profile, "sensor-frozen") for profile in PROFILES] + [("passive", "sensor-detached")],
)
@pytest.mark.one_case_in(3)
def test_a_dead_reading_gives_full_fans_within_30_s_of_a_step(
    rig, profile, kind, before, after, edits
):
    board = rig(profile, edits=edits)
    board.load(before, "gpu1")
    board.run_fed(10 if before == 42 else 150)
    board.inject(kind, "gpu1")
    board.load(after, "gpu1")
    waited = seconds_until(board, lambda: board.duties()[1] == 100, 30)
    print(f"{waited:.0f} s")  # noqa: T201
    seconds_until(board, lambda: board.faults() == {("gpu1", "sensor-implausible")}, 30 - waited)
    assert board.duties() == [pytest.approx(25, abs=1), 100] + [pytest.approx(25, abs=1)] * 2
    board.run_fed(3)
    lying = "gpu1.temperature" if kind == "sensor-frozen" else "gpu1.heatsink_temperature"
    assert board.sensors()[lying] is None
    board.load(42)
    board.run_fed(40)
    assert board.duties()[1] == 100  # the end of the load proves nothing
    board.repair()
    seconds_until(board, lambda: not board.faults(), 30)
    assert board.sensors()[lying] is not None


@pytest.mark.parametrize("jitter", [0, 1000])
def test_a_feed_that_repeats_40_c_at_300_w_is_not_believed(rig, jitter):
    board = rig("retrofit")
    if jitter:
        board.run_fed(5)
    for second in range(125 if jitter else 28):
        board.client.feed({"gpu1": [40_000 + second % 2 * jitter, None, 300_000]})
        board.run(1)
        assert second < 20 or board.duties()[1] == 100
    assert ("gpu1", "sensor-implausible") in board.faults()


def test_a_frozen_reading_is_found_under_a_load_that_creeps_up(rig):
    board, peak = running(rig, "retrofit"), 0
    board.inject("sensor-frozen", "gpu1")
    for watts in range(42, 301, 2):
        board.load(watts, "gpu1")
        peak = max(peak, peak_over(board, 2))
    assert (peak < 80, kinds(board)) == (True, {"sensor-implausible"})


def test_a_feed_that_drops_to_40_c_under_a_steady_load_is_not_believed(rig):
    board = running(rig, "retrofit")
    board.load(300, "gpu1")
    board.run_fed(90)
    board.board.gpus["gpu1"].frozen = {"die": 40, "memory": 40, "heatsink": 40}
    assert (peak_over(board, 60) < 80, kinds(board)) == (True, {"sensor-implausible"})


def test_a_reading_that_freezes_just_under_a_target_does_not_wind_its_fan_down(rig):
    board = running(rig, "retrofit", edits=TARGET)
    board.load(220, "gpu1")
    board.run_fed(200)
    board.board.gpus["gpu1"].frozen = {"die": 68, "memory": 65, "heatsink": 58}
    assert (peak_over(board, 300) < 83, kinds(board)) == (True, {"sensor-implausible"})


def test_a_real_v100_that_holds_one_degree_under_a_wobbling_load_raises_nothing(rig):
    board = rig("retrofit")
    for second in range(90):
        watts = (110, 167, 150, 125, 167, 118)[second % 6]
        board.client.feed({f"gpu{n}": [56_000, None, watts * 1000] for n in range(4)})
        board.run(1)
        assert second < 3 or max(board.duties()) < 70
    assert {event.kind for event in board.events()} <= {"feed-lost"}


def test_crossed_fans_share_the_air_until_the_load_is_long_gone(rig):
    board = running(rig, "retrofit")
    board.inject("fans-crossed", "fan0")
    board.load(300, "gpu0")
    board.run_fed(150)
    assert (board.gpus("temperature")[0] < 79, min(board.duties()) > 85) == (True, True)
    board.client.power("clear")
    board.run_fed(2)
    assert (board.faults(), board.duties()[3] < 30) == (set(), True)
    board.run_fed(40)
    board.load(42)
    board.run_fed(660)
    assert board.faults() == set()


def test_a_critical_temperature_gives_every_fan_full_speed_and_blames_no_crossing(rig):
    board = running(rig, "retrofit")
    board.client.set_override("fan1", 25_000, 600_000)
    board.load(300, "gpu1")
    seconds_until(board, lambda: board.duties() == [100] * 4, 60)
    board.run_fed(2)
    assert "cooling-crossed" not in kinds(board)


def test_a_crossed_feed_does_not_cut_the_healthy_gpu_that_it_is_bound_to(rig):
    board = rig("pex8749")
    for _ in range(8):
        board.client.feed({"gpu1": [89_000, None, 300_000]})
        board.run(1)
    assert (board.gpus("power_losses"), "feed-mismatch" in kinds(board)) == ([0] * 4, True)


def stray_edges(hertz):
    def break_it(board):
        board.inject("fan-stall", "fan1")
        board.board.fans["fan1"].stray_hertz = hertz

    return break_it


BAD_FANS = {
    "reversed": (lambda board: board.inject("fan-reversed", "fan1"), {"fan-reversed"}),
    "slow": (lambda board: board.inject("fan-slow", "fan1"), {"fan-slow"}),
    "seized, 8 edges": (stray_edges(8), {"fan-slow"}),
    "seized, 800 edges": (stray_edges(800), {"fan-stall", "tach-noise"}),
    "noisy": (lambda board: board.inject("tach-noise", "fan1"), {"tach-noise"}),
}


@pytest.mark.parametrize("files", [{}, CALIBRATED], ids=["uncalibrated", "calibrated"])
@pytest.mark.parametrize("watts", [42, 300])
@pytest.mark.parametrize("case", BAD_FANS)
def test_a_fan_that_goes_bad_is_named_within_10_s_and_recovers(rig, case, watts, files):
    board, (break_it, expected) = rig("passive", files=files), BAD_FANS[case]
    board.load(watts, "gpu1")
    board.run(8 if watts == 42 else 25)
    break_it(board)
    waited = board.time_until(lambda: expected <= kinds(board), step=0.25)
    print(f"{waited:.1f} s")  # noqa: T201
    board.run(4)
    assert {kind for part, kind in board.faults() if part != "gpu1"} == expected
    assert (board.sensors()["fan1.speed"] is None) == ("tach-noise" in expected)
    assert board.state().fans["fan1"].state != "ok" or case == "reversed"
    if case == "reversed":
        assert board.duties()[1] == pytest.approx(board.sensors()["fan1.duty"], abs=0.1)
    board.load(42)
    board.run(4 * (case == "reversed"))  # to a steady speed, from which the repair is a jump
    board.repair()
    board.run(15)
    assert board.faults() == set()


@pytest.mark.parametrize("case", BAD_FANS)
def test_a_calibrated_fan_that_is_bad_from_the_boot_is_named(rig, case):
    board, (break_it, expected) = rig("passive", files=CALIBRATED, seconds=0), BAD_FANS[case]
    break_it(board)
    board.run(1)
    board.connect()
    board.time_until(lambda: board.faults(), limit=9, step=0.25)
    board.run(10)
    assert expected <= kinds(board) <= expected | {"fan-stall"}


def test_an_uncalibrated_fan_that_is_reversed_from_the_boot_is_named(rig):
    board = rig("passive", seconds=0)
    board.inject("fan-reversed", "fan1")
    board.run(1)
    board.connect()
    board.time_until(lambda: ("fan1", "fan-reversed") in board.faults(), limit=9, step=0.25)


def test_reversed_fans_that_never_stop_are_found_when_the_load_comes(rig):
    board = rig("passive", seconds=0)
    rotor = board.board.fans["fan1"].rotor
    advance = rotor.advance
    rotor.advance = lambda seconds, drive: advance(seconds, max(drive, 0.35))
    board.inject("fan-reversed", "fan1")
    board.run(10)
    board.connect()
    board.load(300, "gpu1")
    assert (peak_over(board, 120) < 80, kinds(board)) == (True, {"fan-reversed"})


def test_four_reversed_fans_get_air_with_no_host_to_show_that_they_have_power(rig):
    board = rig("retrofit", seconds=0)
    for fan in board.board.fans:
        board.inject("fan-reversed", fan)
    board.run(15)
    board.connect()
    assert (board.duties(), "fan-reversed" in kinds(board)) == ([100] * 4, True)


@pytest.mark.parametrize("freed_after", [2, 3, 4, 5, 6, 7])
def test_a_jammed_fan_that_comes_free_is_not_taken_for_reversed(rig, freed_after):
    board = rig("passive", seconds=8)
    rotor = board.board.fans["fan1"].rotor
    advance = rotor.advance
    rotor.advance = lambda seconds, drive: advance(seconds, max(drive, 0.2))  # it never stops
    board.inject("fan-stall", "fan1")
    board.run(freed_after)
    board.repair()
    board.run(15)
    assert ({event.kind for event in board.events()}, board.faults()) == ({"fan-stall"}, set())


@pytest.mark.parametrize("hertz", [100, 800])
@pytest.mark.parametrize("after", [3.6, 4.4, 5.2])
def test_a_burst_of_noise_during_a_stall_does_not_reverse_the_fan(rig, after, hertz):
    board = rig("passive", seconds=8)
    board.inject("fan-stall", "fan1")
    board.run(after)
    board.board.fans["fan1"].stray_hertz = hertz
    board.run(1)
    board.board.fans["fan1"].stray_hertz = 0
    board.run(10)
    assert (board.faults(), board.duties()) == ({("fan1", "fan-stall")}, [100] * 4)


def test_a_fan_that_is_faster_than_expected_is_not_tested_under_a_hot_gpu(rig):
    board = rig("passive", seconds=8)
    board.board.fans["fan1"].rotor.top_rpm = 19_500
    board.board.gpus["gpu1"].module.heatsink_c = 70
    board.load(300, "gpu1")
    for _ in range(40):
        board.run(0.2)
        assert board.duties()[1] == 100


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.one_case_in(5)
def test_a_tach_that_comes_and_goes_never_leaves_its_gpu_without_air(rig, seed):
    board, chance = rig("passive", seconds=8), random.Random(seed)
    fan, mean_s = board.board.fans["fan1"], 1 + seed % 3
    board.load(300, "gpu1")
    board.run(80)
    advance, is_bad, peak = fan.advance, False, 0

    def with_a_bad_wire(seconds, powered):
        revolutions = fan.rotor.revolutions
        advance(seconds, powered)
        if seed % 2:
            fan.stray_hertz = (300, 800)[seed // 2 % 2] * is_bad
        elif is_bad:
            fan.rotor.revolutions = revolutions

    fan.advance = with_a_bad_wire
    for _ in range(750):
        is_bad ^= chance.random() < 0.2 / mean_s
        board.run(0.2)
        peak = max(peak, board.gpus("temperature")[1])
    print(f"{peak:.1f} C")  # noqa: T201
    assert (peak < 85, board.gpus("power_losses")) == (True, [0] * 4)


def found_reversed(rig, floor):
    """A fan that was found reversed, and that keeps `floor` of its speed at no duty."""
    board = rig("passive", seconds=8)
    rotor, advance = board.board.fans["fan1"].rotor, board.board.fans["fan1"].rotor.advance
    board.inject("fan-reversed", "fan1")
    board.time_until(lambda: "fan-reversed" in kinds(board), step=0.25)
    board.client.set_override("fan1", 100_000, 600_000)
    board.run(8)
    rotor.advance = lambda seconds, drive: advance(seconds, max(drive, floor))
    return board


@pytest.mark.parametrize(("floor", "jammed"), [(0, True), (0.1, False)])
def test_a_reversed_fan_goes_back_to_its_own_sense_once_it_stalls_or_is_slow(rig, floor, jammed):
    board = found_reversed(rig, floor)
    board.repair()
    board.board.fans["fan1"].rotor.jammed = jammed
    board.time_until(lambda: board.duties()[1] == 0, limit=0.2)
    board.time_until(lambda: board.duties()[1] == 100, limit=3.8, step=0.1)
    board.run(1.5)
    assert (board.duties()[1], "fan-reversed" in kinds(board)) == (100, False)


def test_a_reversed_fan_goes_back_when_its_gpu_overheats_and_a_test_does_not_bear_it_out(rig):
    board = found_reversed(rig, 0)
    board.run(60)
    board.repair()
    fan = board.board.fans["fan1"]
    advance = fan.advance

    def with_noise_that_hides_it(seconds, powered):
        fan.stray_hertz = (12_400 - fan.rotor.rpm) / 30
        advance(seconds, powered)

    fan.advance = with_noise_that_hides_it
    board.board.gpus["gpu1"].module.heatsink_c = 68
    board.run(10)
    assert (board.duties()[1], "fan-reversed" in kinds(board)) == (100, False)


def test_impossible_speeds_in_step_with_a_test_do_not_reverse_a_seized_fan(rig):
    board = rig("passive", seconds=8)
    fan = board.board.fans["fan1"]
    board.inject("fan-stall", "fan1")
    for _ in range(100):
        fan.stray_hertz = 8000 * (fan.duty == 0)
        board.run(0.1)
    assert "fan-reversed" not in {event.kind for event in board.events()}


def test_noise_that_comes_only_while_the_pwm_switches_ends_in_a_fault_and_full_duty(rig):
    board = rig("passive", seconds=8)
    fan, advance = board.board.fans["fan1"], board.board.fans["fan1"].advance

    def with_crosstalk(seconds, powered):
        fan.stray_hertz = 800 * (0.01 < fan.duty < 0.99)
        advance(seconds, powered)

    fan.advance = with_crosstalk
    board.run(30)
    for _ in range(60):
        board.run(0.5)
        assert board.duties()[1] == 100
    assert board.faults() == {("fan1", "tach-noise")}


@pytest.mark.parametrize("duty", [35, 42, 58, 65])
def test_a_fan_that_reverses_at_a_middle_duty_is_named_within_10_s(rig, duty):
    board = rig("passive")
    board.client.set_override("fan1", duty * 1000, 600_000)
    board.run(8)
    board.inject("fan-reversed", "fan1")
    board.time_until(lambda: ("fan1", "fan-reversed") in board.faults(), step=0.25)


def test_a_seized_fan_with_steady_noise_from_the_boot_is_found_once_its_duty_rises(rig):
    board = rig("passive", seconds=0)
    stray_edges(100)(board)
    board.run(10)
    board.connect()
    board.load(300, "gpu1")
    board.time_until(lambda: ("fan1", "tach-noise") in board.faults(), limit=30, step=0.5)


def test_a_fan_that_stalls_while_another_is_under_test_waits_for_its_turn(rig):
    board = rig("passive", edits=ONLY_FED, seconds=15)
    board.inject("tach-noise", "fan0")
    board.run(1)
    board.inject("fan-reversed", "fan1")
    for _ in range(100):
        board.run(0.1)
        at_the_opposite_level = board.duties()[0] == 0, board.sensors()["fan1.duty"] == 100
        is_being_tried = board.duties()[1] == 100 and "fan-reversed" not in kinds(board)
        assert not (all(at_the_opposite_level) and is_being_tried)
    board.run(8)
    assert (board.gpus("power_losses"), "fan-reversed" in kinds(board)) == ([0] * 4, True)


def test_one_wild_sample_on_a_warm_gpu_blames_no_crossing(rig):
    board = rig("retrofit")
    for celsius in [81] * 10 + [120] + [81] * 3:
        cool = {gpu: [40_000, None, None] for gpu in board.board.gpus}
        board.client.feed(cool | {"gpu1": [celsius * 1000, None, None]})
        board.run(1)
    assert board.faults() == {("gpu1", "temperature-high")}


def test_a_dead_fan_under_warm_unbound_gpus_is_cannot_cut_power(rig):
    board = rig("retrofit")
    board.inject("fan-stall", "fan1")
    for _ in range(10):
        board.client.feed_unbound({gpu: [65_000, None, None] for gpu in board.board.gpus})
        board.run(1)
    assert ("gpu1", "cannot-cut-power") in board.faults()


def test_crossed_tach_wires_reverse_no_fan(rig):
    board = running(rig, "passive")
    fans = board.board.fans
    fans["fan0"].tach_pin, fans["fan1"].tach_pin = fans["fan1"].tach_pin, fans["fan0"].tach_pin
    board.reset()
    board.run(8)
    board.load(300, "gpu0")
    assert peak_over(board, 100) < 83
    found = {event.kind for event in board.events()}
    assert ("tach-noise" in found, "fan-reversed" in found) == (True, False)


def test_with_smbus_unwired_the_hosts_readings_are_used_and_the_chips_are_named(rig):
    board = rig("pex8749", seconds=0)
    board.inject("smbus-unwired")
    board.run(14)
    board.connect()
    assert board.faults() == {(gpu, "sensor-absent") for gpu in board.board.gpus}
    for _ in range(3):
        board.client.feed({"gpu0": [81_000, 86_000, None]})
        board.run(1)
    assert (board.sensors()["gpu0.memory_temperature"], board.duties()) == (86, [100] * 4)
    assert ("gpu0", "overtemperature") in board.faults()


def test_a_zone_that_lists_only_a_heatsink_follows_the_hosts_readings_too(rig):
    unlisted = [(f"      - {{sensor: gpu0.{name}", "      # ") for name in ("temp", "memory")]
    no_host = (
        "0x48, measures: heatsink_temperature}\n      - {chip: host}",
        "0x48, measures: heatsink_temperature}",
    )
    board = rig("passive", edits=[*unlisted, no_host])
    board.client.feed({"gpu0": [60_000, None, None]})
    board.run(0.5)
    assert board.duties()[0] == pytest.approx(62.5, abs=0.1)


def test_unbound_readings_steer_the_fans_and_are_neither_shown_nor_blamed(rig):
    board = rig("passive", edits=ONLY_FED)
    for celsius, duty in [(60, 62.5), (89, 100)]:
        for _ in range(12):
            board.client.feed_unbound(
                {gpu: [celsius * 1000, None, None] for gpu in board.board.gpus}
            )
            board.run(1)
        assert (board.duties(), board.faults()) == ([pytest.approx(duty, abs=0.1)] * 4, set())
    assert (board.sensors()["gpu0.temperature"], board.gpus("powered")) == (None, [True] * 4)
    board.inject("fan-stall", "fan2")  # the second witness
    for _ in range(10):
        board.client.feed_unbound({gpu: [89_000, None, None] for gpu in board.board.gpus})
        board.run(1)
    assert (("gpu2", "cooling-lost") in board.faults(), board.gpus("powered")[2]) == (True, False)


def test_a_fed_temperature_that_stays_at_power_down_for_5_s_cuts(rig):
    limit = (("gpu0.temperature}", "gpu0.temperature, power_down: 85}"),)
    board = running(rig, "passive", edits=ONLY_FED + SHARED_BLOWERS + NO_OVERT + limit)
    board.load(300, "gpu0")
    for fan in ("fan0", "fan1"):
        board.inject("fan-stall", fan)
    seconds_until(board, lambda: board.gpus("temperature")[0] >= 84.5, 60)
    assert seconds_until(board, lambda: not board.gpus("powered")[0], 7) > 4
    assert ("gpu0", "overtemperature") in board.faults()


def test_a_load_with_no_air_on_a_board_that_cannot_cut_is_cannot_cut_power(rig):
    board = running(rig, "retrofit")
    board.inject("fan-stall", "fan0")
    board.run_fed(15)
    assert board.faults() == {("fan0", "fan-stall")}
    board.load(150, "gpu0")
    seconds_until(board, lambda: ("gpu0", "cannot-cut-power") in board.faults(), 2)


def test_one_dead_blower_of_two_cuts_nothing_and_both_do(rig):
    board = rig("passive", edits=ONLY_FED + SHARED_BLOWERS)
    board.inject("fan-stall", "fan0")
    board.run(30)
    assert board.gpus("power_losses") == [0] * 4
    board.inject("fan-slow", "fan1")
    board.run(12)
    assert (board.gpus("powered"), "cooling-lost" in kinds(board)) == ([False] * 4, True)


def test_a_reversed_fan_is_not_taken_for_dead_under_a_gpu_with_no_temperature(rig):
    board = rig("passive", edits=ONLY_FED, seconds=15)
    board.inject("fan-reversed", "fan1")
    board.run(20)
    assert (board.gpus("power_losses"), board.duties()) == ([0] * 4, [100] * 4)


@pytest.mark.parametrize("watts", [42, 300])
@pytest.mark.parametrize("wild", ["fed", "heatsink"])
def test_one_wild_sample_gives_air_at_once_and_no_fault(rig, wild, watts):
    board = rig("passive")
    board.load(watts, "gpu1")
    board.run_fed(5 if watts == 42 else 150)
    if wild == "fed":
        board.client.feed({"gpu1": [120_000, 120_000, watts * 1000]})
    else:
        board.board.glitch = Glitch(Effect.FLIP_REPLY, bit=14, address=0x49)  # 64 degrees more
    board.time_until(lambda: board.duties() == [100] * 4, limit=0.2)
    board.run(0.8)
    board.run_fed(8)
    assert board.events() == []


def test_one_fed_120_c_and_then_silence_is_no_fault(rig):
    board = rig("passive")
    board.client.feed({"gpu1": [120_000, None, None]})
    board.run(10)
    assert (board.events(), board.duties()) == ([], [100] * 4)


@pytest.mark.parametrize(
    ("profile", "edits"), [("pex8749", ()), ("passive", ONLY_FED)], ids=["measured", "fed"]
)
@pytest.mark.parametrize(
    ("watts", "top_rpm"), [(150, 12_400), pytest.param(300, 18_000, marks=pytest.mark.thorough)]
)
def test_a_broken_tach_wire_is_not_taken_for_frozen_sensors(rig, profile, edits, watts, top_rpm):
    board = rig(profile, edits=edits, seconds=0)
    board.board.fans["fan1"].rotor.top_rpm = top_rpm
    board.run(4)
    board.connect()
    board.load(watts)
    board.run_fed(40)
    board.board.fans["fan1"].tach_pin = None
    board.run_fed(200)
    assert (board.gpus("power_losses"), board.faults()) == ([0] * 4, {("fan1", "fan-stall")})
