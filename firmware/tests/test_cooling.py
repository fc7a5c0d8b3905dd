import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from sxmctl.link.channel import SilentError
from sxmproto import curve
from sxmproto.curve import duty_at
from sxmsim.chips.base import NackError

IDLE = [25.0] * 4
FED = {f"gpu{n}": [40_000, 39_000, 42_000] for n in range(4)}


@st.composite
def curves(draw):
    temperatures = sorted(draw(st.sets(st.integers(-40_000, 150_000), min_size=2, max_size=16)))
    duties = sorted(draw(st.integers(0, 100_000)) for _ in temperatures)
    return [list(point) for point in zip(temperatures, duties, strict=True)]


@given(curves())
def test_duty_never_falls_as_temperature_rises(points):
    assert curve.find_flaw(points) is None
    near_points = [x + offset for x, _ in points for offset in (-1, 0, 1)]
    duties = [duty_at(points, x) for x in sorted([*range(-50_000, 160_000, 997), *near_points])]
    assert duties == sorted(duties)
    assert (duties[0], duties[-1]) == (points[0][1], points[-1][1])
    assert [duty_at(points, x) for x, _ in points] == [y for _, y in points]


def test_duty_between_points():
    assert duty_at([[40_000, 25_000], [80_000, 100_000]], 60_000) == 62_500


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
def test_a_loaded_gpu_gets_more_air_and_stays_cool(rig, profile):
    board = rig(profile)
    board.board.gpus["gpu1"].load_watts = 300
    peak = 0
    for _ in range(150):
        board.run(1)
        peak = max(peak, *board.gpus("temperature"))
    duties, sensors = board.duties(), board.sensors()
    assert peak < 80
    assert duties.pop(1) > 85
    assert duties == IDLE[1:]
    assert sensors["gpu1.power"] == approx(300, rel=0.01)
    assert sensors["fan1.speed"] == approx(board.board.fans["fan1"].rotor.rpm, rel=0.01)
    assert board.faults() == set()


def test_the_hottest_source_sets_the_duty(rig):
    board = rig("retrofit")
    board.client.feed(FED | {"gpu0": [60_000, 50_000, None], "gpu1": [50_000, 70_000, None]})
    board.run(1.2)
    assert board.duties() == approx([62.5, 81.25, 25, 25], abs=0.1)


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
def test_a_lost_sensor_means_full_speed_even_under_an_override(rig, profile):
    board = rig(profile)
    board.client.set_override("fan2", 10_000, 60_000)
    board.inject("sensor-lost", "gpu2")
    board.run(0.15)
    assert board.duties() == [25, 25, 100, 25]
    assert board.sensors()["gpu2.heatsink_temperature"] is None
    board.run(3.2)
    assert board.sensors()["gpu2.temperature"] is None
    assert board.faults() == {("gpu2", "sensor-lost")}
    board.repair()
    board.run(1.5)
    assert (board.duties(), board.faults()) == ([25, 25, 10, 25], set())


def test_losing_only_an_optional_source_changes_nothing(rig):
    board = rig()
    board.board.chips["gpu0"][2].read = lambda written: b""
    board.run(4)
    assert board.sensors()["gpu0.temperature"] is None
    assert (board.duties(), board.faults()) == (IDLE, set())


def test_a_zone_of_optional_sources_fails_safe_when_all_are_gone(rig):
    board = rig("retrofit", edits=[("gpu0.temperature}", "gpu0.temperature, required: no}")])
    assert board.duties()[0] == 100


def test_a_slow_gpu_with_no_driver_gives_its_die_temperature_alone(rig):
    board = rig()
    postbox = board.board.chips["gpu0"][2]
    postbox.driver_loaded, postbox.polls_needed = False, 3
    board.run(5)
    sensors = board.sensors()
    assert (sensors["gpu0.temperature"], sensors["gpu0.memory_temperature"]) == (
        approx(40, abs=1),
        None,
    )


def test_an_override_cannot_cook_a_gpu(rig):
    board = rig()
    board.client.set_override("fan0", 0, 3_600_000)
    board.board.gpus["gpu0"].load_watts = 300
    peak = 0
    for _ in range(300):
        board.run(0.5)
        peak = max(peak, board.gpus("temperature")[0])
    assert 80 < peak < 85
    assert "overtemperature" in [event.kind for event in board.client.events(0).events]


def test_an_override_expires(rig):
    board = rig()
    board.client.set_override("fan0", 60_000, 5000)
    board.run(4.8)
    assert board.duties()[0] == 60
    board.run(0.3)
    assert (board.duties(), board.client.state().fans["fan0"].override) == (IDLE, None)


def test_the_hosts_feed_expires(rig):
    board = rig("retrofit")
    board.client.feed(FED)
    board.run(3.8)
    assert (board.duties(), board.faults()) == (IDLE, set())
    board.run(0.7)
    assert board.duties() == [100] * 4
    assert board.faults() == {(gpu, "feed-lost") for gpu in FED}
    assert board.sensors()["gpu0.temperature"] is None


def test_an_open_thermistor_on_a_heatsink_means_full_speed(rig):
    ntc = "  gpu0:\n    chips:\n      - {chip: ntc, pin: GP27, measures: heatsink_temperature}\n"
    edits = [("  gpu0:\n    chips:\n", ntc), ("gpu0.temperature}", "gpu0.heatsink_temperature}")]
    board = rig("retrofit", edits=edits)
    assert board.duties()[0] == 25
    board.inject("sensor-lost", "gpu0")
    board.run(0.15)
    assert (board.duties()[0], board.sensors()["gpu0.heatsink_temperature"]) == (100, None)


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
@pytest.mark.parametrize("checks", ["", "check_id: false, "])
def test_all_ones_from_every_chip_is_missing_and_drops_no_gpu(rig, profile, checks):
    board = rig(profile, edits=[("bus: i2c1, ", "bus: i2c1, " + checks)])
    for chip in [board.board.expander, *(c for chips in board.board.chips.values() for c in chips)]:
        if hasattr(chip, "read"):
            chip.read = lambda written: b""
    board.run(4)
    known = {name for name, value in board.sensors().items() if value is not None}
    assert {name for name in known if not name.startswith("fan")} <= {"inlet.temperature"}
    assert board.duties() == [100] * 4
    assert {kind for _, kind in board.faults()} == {"sensor-lost", "power-control-lost"}
    assert set(board.client.state().fuses.values()) == {"unknown"}
    assert board.gpus("power_losses") == [0] * 4


def test_an_output_changed_behind_the_controllers_back_is_rewritten(rig):
    board = rig()
    board.board.pwm["GP6"] = (25_000, 1.0)
    assert board.duties()[0] == 0
    board.run(0.11)
    assert board.duties() == IDLE


def test_a_fan_wired_directly_and_without_a_tach(rig):
    board = rig(edits=[("{pwm: GP6, tach: GP10}", "{pwm: GP6, inverted: off}")])
    assert board.board.pwm["GP6"] == (25_000, approx(0.25, abs=0.001))
    assert board.board.pwm["GP7"] == (25_000, approx(0.75, abs=0.001))
    assert "fan0.speed" not in board.sensors()


def test_a_gpu_that_is_not_fitted_is_neither_powered_nor_missed(rig):
    board = rig(edits=[("  gpu3:\n    fuse", "  gpu3:\n    fitted: false\n    fuse")], seconds=5)
    assert (board.duties(), board.faults(), board.client.state().power) == (IDLE, set(), "on")
    assert not board.board.expander.drives_high("P07")
    assert not [name for name in board.sensors() if name.startswith("gpu3")]


@pytest.mark.parametrize(("profile", "key"), [("passive", "fuse"), ("retrofit", "chips")])
def test_the_fan_of_an_empty_socket_that_has_power_runs_at_full_speed(rig, profile, key):
    """Someone may put a GPU in, and nothing would watch it."""
    empty = (f"  gpu3:\n    {key}", f"  gpu3:\n    fitted: false\n    {key}")
    board = rig(profile, edits=[empty], seconds=5)
    assert (board.duties()[3], board.client.state().fans["fan3"].min_duty) == (100, 100_000)
    assert board.client.state().fans["fan2"].min_duty == 10_000
    assert not [fault for fault in board.faults() if fault[0] == "fan3"]
    shared = rig(profile, edits=[empty, ("fans: [fan2]", "fans: [fan2, fan3]")], seconds=5)
    assert shared.client.state().fans["fan3"].min_duty == 10_000


def test_a_flickering_sensor_is_one_fault(rig):
    board = rig()
    for _ in range(30):
        board.inject("sensor-lost", "inlet")
        board.run(0.1)
        board.repair()
        board.run(0.3)
    assert [(e.kind, e.active) for e in board.client.events(0).events] == [("sensor-lost", True)]


def test_a_hang_ends_in_full_speed_and_a_restart(rig):
    board = rig()
    board.on_flash = lambda action, name: board.mcu.boots == 1 and board.mcu.idle(60)
    with pytest.raises(SilentError):
        board.client.read_board()
    board.run(0.1)
    assert board.duties() == [100] * 4
    board.run(2)
    assert (board.mcu.boots, board.duties(), board.gpus("power_losses")) == (2, IDLE, [0] * 4)


def test_a_gpu_that_overheats_and_falls_silent_keeps_full_speed_for_a_minute(rig):
    board = rig("passive")
    board.client.set_override("fan0", 10_000, 600_000)
    for _ in range(2):
        board.client.feed({"gpu0": [89_000, None, None]})
        board.run(1)
    board.run(59)
    assert (board.duties()[0], board.faults()) == (100, {("gpu0", "overtemperature")})
    board.run(6)
    assert (board.duties()[0], board.faults()) == (10, set())


def test_a_lost_sensor_names_the_chips_that_are_lost_now(rig):
    board = rig()
    hot_swap, thermometer, _ = board.board.chips["gpu0"]
    hot_swap.read = lambda written: b""
    board.run(1)
    revision = board.client.telemetry(0)[0]
    del hot_swap.read
    thermometer.read = lambda written: b""
    board.run(1)
    (fault,) = board.client.state().faults
    assert fault.detail.startswith("tmp1075")
    assert board.client.telemetry(0)[0] != revision


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
def test_fans_move_before_the_temperature_does(rig, profile):
    quick = rig(profile)
    slow = rig(profile, edits=[("    curve:", "    feed_forward: 0\n    curve:")])
    for board in (quick, slow):
        board.load(300, "gpu0")
        board.run(1)
    assert quick.duties()[0] > 45 > 35 > slow.duties()[0]
    assert quick.duties()[1:] == IDLE[1:]


def test_a_target_is_held_stored_and_replaced_by_a_curve(rig):
    board = rig("retrofit")
    board.client.set_target("gpu0", 70_000)
    board.load(200)
    board.run_fed(400)
    assert board.gpus("temperature")[:2] == [approx(70, abs=0.6), approx(64.5, abs=0.6)]
    board.reset()
    board.run_fed(3)
    assert board.duties()[0] > 55  # no dip while the integral is learned again
    assert board.state().zones["gpu0"].target == 70_000
    board.client.set_curve("gpu0", [[0, 50_000], [1, 50_000]])
    board.run_fed(1)
    assert (board.state().zones["gpu0"].target, board.duties()[0]) == (None, 50)


def test_three_levels_of_a_fed_temperature_raise_fans_and_faults_and_cut_nothing_in_3_s(rig):
    board = rig("passive")
    board.client.set_override("fan0", 30_000, 600_000)
    for celsius, duty, kinds in [
        (79, 30, []),
        (80, 30, ["temperature-high"]),
        (83, 100, ["overtemperature"]),
        (120, 100, ["overtemperature"]),
        (70, 30, []),
    ]:
        for _ in range(3):
            board.client.feed({"gpu0": [celsius * 1000, None, None]})
            board.run(1)
        assert (board.duties()[0], board.faults()) == (duty, {("gpu0", kind) for kind in kinds})
    assert board.gpus("power_losses") == [0] * 4


def test_a_silent_host_gives_a_lower_duty_only_while_the_local_sensor_reads_cool(rig):
    ntc = "  gpu0:\n    chips:\n      - {chip: ntc, pin: GP27, measures: heatsink_temperature}\n"
    quiet = "feed_lost: {sensor: gpu0.heatsink_temperature, below: 45, duty: 40}"
    edits = [
        ("  gpu0:\n    chips:\n", ntc),
        ("- {sensor: gpu0.temperature}", "- gpu0.temperature\n      - gpu0.heatsink_temperature"),
        ("fans: [fan0]", f"fans: [fan0]\n    {quiet}"),
    ]
    board = rig("retrofit", edits=edits)
    board.client.set_override("fan0", 10_000, 600_000)
    board.run(0.2)
    assert (board.duties(), ("gpu0", "feed-lost") in board.faults()) == ([40, 100, 100, 100], True)
    board.inject("sensor-lost", "gpu0")
    board.run(0.2)
    assert board.duties()[0] == 100
    board.repair()
    board.run(2)
    assert board.duties()[0] == 40
    board.load(300)
    board.time_until(lambda: board.duties()[0] == 100, limit=30, step=0.1)
    assert board.gpus("heatsink_temperature")[0] == approx(45, abs=0.3)


def test_a_sensor_that_flickers_does_not_make_its_fan_hunt(rig):
    board, duties = rig(), set()
    for _ in range(10):
        board.inject("sensor-lost", "gpu0")
        board.run(0.11)
        board.repair()
        for _ in range(6):
            board.run(0.1)
            duties.add(board.duties()[0])
    assert duties == {100}


def test_smbpbi_is_read_once_a_second_and_lost_after_three(rig):
    board, requests = rig(), []
    postbox = board.board.chips["gpu0"][2]
    write = postbox.write
    postbox.write = lambda data: (requests.append(data[2:4]), write(data))
    board.run(10)
    assert requests.count(b"\x02\x00") in (9, 10)
    postbox.read = lambda written: b""
    assert 2 <= board.time_until(lambda: board.sensors()["gpu0.temperature"] is None) <= 3.1


def test_a_gpu_with_only_optional_sources_fails_safe_though_the_zone_has_another(rig):
    optional = "inlet.temperature\n      - {sensor: gpu0.temperature, required: false}"
    board = rig("retrofit", edits=[("{sensor: gpu0.temperature}", optional)])
    assert (board.duties()[0], ("gpu0", "feed-lost") in board.faults()) == (100, True)
    board.run_fed(2)
    assert board.duties()[0] == 25


def test_a_first_tick_that_fails_leaves_no_fan_slow(rig):
    """A calibrated fan with no GPU is the one that a first tick slows."""
    board = rig(
        edits=[("  gpu3:\n    fuse", "  gpu3:\n    fitted: false\n    fuse")],
        files={"settings.json": b'{"version":1,"curves":{},"fans":{"fan3":{"start":10000}}}'},
        seconds=0,
    )
    write_pwm, refused = board.mcu._on_pwm, []

    def fail_once_it_is_slowed(gpio, hertz, level):
        write_pwm(gpio, hertz, level)
        if gpio == 9 and level and not refused:
            refused.append(level)
            raise NackError

    board.mcu._on_pwm = fail_once_it_is_slowed
    board.run(1)
    board.connect()
    assert len(refused) == 1
    assert (board.faults(), board.duties()) == ({("board", "board-file-invalid")}, [100] * 4)


@pytest.mark.parametrize("ticks", range(5))
@pytest.mark.parametrize("reading", [[60_000, None, 42_000], [40_000, None, 300_000]])
def test_a_jump_in_temperature_or_power_does_not_wait_for_the_zones_turn(rig, ticks, reading):
    board = rig("retrofit")
    for _ in range(4):
        board.client.feed(FED)
        board.run(1)
    board.run(ticks / 10)
    assert board.duties() == IDLE
    board.client.feed(FED | {"gpu2": reading})
    board.run(0.11)
    assert board.duties()[2] > 28


def test_a_zones_control_temperature_is_in_the_telemetry_and_leaves_the_revision_alone(rig):
    board = rig("retrofit")
    described = board.client.describe()
    sizes = len(described.channels), len(described.meters), len(described.zones)
    assert board.client.telemetry(*sizes).zone_temperatures == (None,) * 4
    revisions = set()
    for celsius in (50_000, 60_000):
        for _ in range(3):
            board.client.feed(FED | {"gpu1": [celsius, None, None]})
            board.run(1)
        reply = board.client.telemetry(*sizes)
        revisions.add(reply.revision)
        by_zone = dict(zip(described.zones, reply.zone_temperatures, strict=True))
        assert by_zone == dict.fromkeys(FED, 40_000) | {"gpu1": celsius}
    assert len(revisions) == 1


def test_the_revision_changes_with_each_state_that_no_command_sets(rig):
    board = rig("passive", seconds=8)
    board.client.set_override("fan0", 30_000, 500)
    board.run(0.2)
    revision = board.client.telemetry(0).revision
    board.run(0.5)
    assert board.state().fans["fan0"].override is None
    assert board.client.telemetry(0).revision != revision
    revision = board.client.telemetry(0).revision
    board.client.feed({"gpu1": [120_000, None, None]})  # one sample, so it raises no fault
    board.run(0.2)
    assert (board.state().zones["gpu0"].failsafe, board.faults()) == (True, set())
    assert board.client.telemetry(0).revision != revision


@pytest.mark.parametrize(
    ("kind", "part", "seconds", "detail"),
    [
        ("fan-stall", "fan1", 2, "at 25%"),
        ("sensor-frozen", "gpu1", 30, "gpu1.temperature from host"),
    ],
)
def test_a_faults_detail_is_put_into_words(rig, kind, part, seconds, detail):
    board = rig("retrofit")
    board.run_fed(8)
    board.inject(kind, part)
    board.load(300 if part == "gpu1" else 42, "gpu1")
    board.run_fed(seconds)
    assert detail in board.state().faults[0].detail.split("; ")
