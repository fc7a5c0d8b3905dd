"""What cuts power, what must not, and that a cut lasts."""

import pytest

from sxmctl.reasons import RefusedError
from sxmsim.chips.base import NackError
from sxmsim.chips.pmbus import STATUS_INPUT
from sxmtest.rig import watch_enables

NO_LATCH = [("  latch:", "  #")]
NO_OVERT = [("    overt:", "    #")]
ALL_ON, ALL_OFF, NOT_GPU2 = [True] * 4, [False] * 4, [True, True, False, True]


@pytest.mark.parametrize(
    ("profile", "injected", "part", "fault", "powered"),
    [
        ("pex8749", "overcurrent", "gpu2", "overcurrent", NOT_GPU2),
        ("pex8749", "fuse-blown", "gpu2", "fuse-blown", NOT_GPU2),
        ("pex8749", "overtemperature", "gpu2", "overtemperature", ALL_OFF),
        ("pex8749", "overcurrent", "switch_core", "overcurrent", ALL_OFF),
        ("passive", "overcurrent", "gpu2", "fuse-blown", ALL_OFF),
        ("passive", "overtemperature", "gpu2", "overtemperature", ALL_OFF),
    ],
)
def test_a_latch_outlasts_a_repair_a_reset_and_a_power_cut(
    rig, profile, injected, part, fault, powered
):
    board = rig(profile)
    board.inject(injected, part)
    board.run(1)
    board.repair()
    for interruption in (lambda: None, board.reset, board.power_cut):
        interruption()
        board.run(3)
        assert (board.gpus("powered"), board.state().power) == (powered, "fault")
        assert board.faults() == {(part, fault)}
        with pytest.raises(RefusedError, match="power clear"):
            board.client.power("on")
    board.client.power("clear")
    assert board.faults() == set()
    board.run(4)
    assert (board.gpus("powered"), board.state().power, board.faults()) == (ALL_ON, "on", set())
    board.power_cut()
    assert board.gpus("powered") == ALL_ON


@pytest.mark.parametrize(("kind", "fuse"), [("overcurrent", "tripped"), ("fuse-blown", "blown")])
def test_clearing_restarts_a_repaired_gpu_and_latches_a_broken_one_again(rig, kind, fuse):
    board = rig()
    board.inject(kind, "gpu2")
    for _ in range(2):
        board.run(1)
        assert (board.state().fuses["gpu2"], board.state().power_control.latched) == (
            fuse,
            ["gpu2"],
        )
        board.client.power("clear")
    board.run(1)
    board.repair()
    board.client.power("clear")
    board.run(1)
    assert (board.gpus("powered"), board.state().fuses["gpu2"]) == (ALL_ON, "ok")
    assert [losses for name, losses in enumerate(board.gpus("power_losses")) if name != 2] == [
        0
    ] * 3


def test_a_gpu_that_is_shorted_at_power_on_does_not_keep_the_others_off(rig):
    board = rig(seconds=0)
    board.inject("overcurrent", "gpu2")
    board.run(4)
    assert board.gpus("powered") == NOT_GPU2


def test_power_on_waits_for_every_rail_and_names_the_one_that_stays_down(rig):
    board = rig(seconds=0)
    board.inject("converter-off", "switch_core")
    changes = watch_enables(board)
    board.run(5)
    board.connect()
    (fault,) = board.state().faults
    assert (fault.kind, fault.detail) == ("power-step-failed", "pwr_en: switch_core is not up")
    assert ("P12" in [pin for _, pin, _ in changes], board.board.supply.up) == (False, False)
    board.repair()
    board.client.power("on")
    board.run(3)
    assert (board.state().power, board.faults()) == ("on", set())


@pytest.mark.parametrize(("profile", "powered"), [("pex8749", NOT_GPU2), ("passive", ALL_OFF)])
def test_a_loaded_gpu_with_a_dead_fan_is_cut_before_its_own_limit(rig, profile, powered):
    board, peak = rig(profile, edits=NO_OVERT), 0
    board.load(300, "gpu2")
    board.inject("fan-stall", "fan2")
    for _ in range(600):
        board.run(0.1)
        peak = max(peak, board.gpus("temperature")[2])
    assert (board.gpus("powered"), 87 < peak < 90) == (powered, True)
    kinds = [event.kind for event in board.events() if event.part == "gpu2" and event.active]
    assert kinds == ["temperature-high", "overtemperature", "overtemperature"]


def test_the_die_alone_cuts_a_badly_mounted_gpu(rig):
    board = rig(
        edits=[
            ("gpu2.temperature, required: false", "gpu2.temperature, critical: 70, power_down: 80")
        ]
    )
    board.load(300)
    board.inject("bad-mount", "gpu2")
    board.time_until(lambda: board.gpus("powered") == NOT_GPU2, limit=90, step=0.2)
    assert board.gpus("heatsink_temperature")[2] < 60


def test_a_part_that_is_still_too_hot_cannot_be_cleared(rig):
    board = rig()
    board.board.gpus["gpu2"].module.heatsink_c = 80
    board.inject("fan-stall", "fan2")
    board.run(1)
    with pytest.raises(RefusedError, match="still too hot"):
        board.client.power("clear")


@pytest.mark.parametrize(
    ("chip", "register", "hot"), [(1, b"\0", b"\x7f\0"), (2, b"\x5d", b"\4\0\x7f\0\0")]
)
def test_one_glitched_sample_cuts_nothing(rig, chip, register, hot):
    board = rig()
    sensor = board.board.chips["gpu0"][chip]
    read = sensor.read
    for _ in range(3):
        glitches = [hot]

        def glitching(written, glitches=glitches):
            asked_for_a_temperature = chip == 1 or sensor._request[0] == 2
            is_glitch = glitches and written == register and asked_for_a_temperature
            return glitches.pop() if is_glitch else read(written)

        sensor.read = glitching
        board.run(3)
        assert glitches == []
    assert (board.events(), board.gpus("power_losses")) == ([], [0] * 4)
    assert board.duties()[0] > 90


def test_a_spike_on_therm_overt_or_the_latchs_sense_line_cuts_nothing(rig):
    board = rig()
    read_pin, spikes = board.board.read_pin, {"GP17": [False], "GP20": [True, True]}
    board.board.switching.fallen.append("GP17")
    board.run(0.3)
    board.board.read_pin = lambda pin: spikes[pin].pop() if spikes.get(pin) else read_pin(pin)
    board.run(1)
    assert (spikes, board.gpus("power_losses")) == ({"GP17": [], "GP20": []}, [0] * 4)


@pytest.mark.parametrize(
    "fault", [("sensor-lost", "gpu2"), ("fan-stall", "fan2"), ("bus-stuck",), ("rail-sag",)]
)
def test_one_fault_that_needs_no_cut_gets_none(rig, fault):
    board = rig()
    board.inject(*fault)
    board.run(30)
    board.reset()
    board.run(20)
    assert board.gpus("power_losses") == [0] * 4


@pytest.mark.parametrize(
    ("profile", "blinding", "powered"),
    [
        ("pex8749", ("sensor-lost", "gpu2"), NOT_GPU2),
        ("pex8749", ("bus-stuck",), NOT_GPU2),
        ("passive", ("sensor-lost", "gpu2"), ALL_OFF),
    ],
)
def test_a_stall_with_ten_seconds_of_no_temperature_cuts(rig, profile, blinding, powered):
    board = rig(profile)
    board.inject("fan-stall", "fan2")
    board.inject(*blinding)
    waited = board.time_until(lambda: board.gpus("powered") != ALL_ON, limit=14, step=0.1)
    board.run(1)
    assert (waited > 9.9, board.gpus("powered")) == (True, powered)
    assert ("gpu2", "cooling-lost") in board.faults()


def test_a_stall_that_a_kick_cures_does_not_cut_a_gpu_with_no_temperature(rig):
    board = rig()
    board.inject("sensor-lost", "gpu2")
    board.run(20)
    rotor = board.board.fans["fan2"].rotor
    rotor.jammed = True
    board.run(2.5)
    rotor.jammed = False
    board.run(5)
    assert "fan-stall" in {event.kind for event in board.events()}
    assert board.gpus("power_losses") == [0] * 4


def test_retrofit_cannot_cut_and_says_so(rig):
    board = rig("retrofit")
    board.inject("fan-stall", "fan0")
    board.run(12)
    assert {("gpu0", "cooling-lost"), ("gpu0", "cannot-cut-power")} <= board.faults()
    with pytest.raises(RefusedError, match="no power control"):
        board.client.power("off", True)


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
def test_therm_overt_cuts_with_the_mcu_hung_and_the_next_boot_keeps_it_cut(rig, profile):
    board = rig(profile)
    board.inject("mcu-hang")
    board.run(0.2)
    board.inject("overtemperature", "gpu1")
    assert board.gpus("powered") == ALL_OFF
    board.repair()
    board.run(5)
    board.power_cut()
    assert (board.gpus("powered"), board.faults()) == (ALL_OFF, {("board", "overtemperature")})


@pytest.mark.parametrize("at_boot", [False, True])
def test_a_stuck_expander_bus_cannot_prevent_a_cut(rig, at_boot):
    board = rig()
    wires = board.board.buses["i2c0"]
    wires.broken = True
    wires.hang()
    board.reset() if at_boot else None
    board.run(2)
    assert (board.gpus("powered"), board.state().power) == (ALL_ON, "unknown")
    board.inject("overcurrent", "gpu2")
    assert board.time_until(lambda: board.gpus("powered") == ALL_OFF) <= 0.2
    with pytest.raises(RefusedError, match="check its bus"):
        board.client.power("clear")
    board.repair()
    board.run(1)
    assert board.gpus("powered") == ALL_OFF
    board.client.power("clear")
    board.run(3)
    assert board.gpus("powered") == ALL_ON


@pytest.mark.parametrize("transfers", [1, 4])  # one transfer, and each try of one read
def test_one_failed_read_of_the_expander_does_not_widen_a_cut(rig, transfers):
    board = rig()
    expander, errors = board.board.expander, [NackError] * transfers
    read = expander.read

    def failing_once(written):
        if errors and board.board.chips["gpu2"][0].status[STATUS_INPUT]:  # the trip has been read
            raise errors.pop()
        return read(written)

    expander.read = failing_once
    board.inject("overcurrent", "gpu2")
    board.run(1)
    assert (errors, board.gpus("powered")) == ([], NOT_GPU2)


def refuse(written):
    raise NackError


def test_the_hardware_latch_is_cleared_only_with_every_enable_low(rig):
    board = rig()
    expander, switching, enabled = board.board.expander, board.board.switching, []
    read, pulse = expander.read, switching.pulse
    expander.read = lambda written: (refuse if written == b"\0" else read)(written)  # its inputs
    board.inject("overcurrent", "gpu2")
    board.run(1)
    assert (board.board.supply.up, expander.drives_high("P04")) == (False, True)
    switching.pulse = lambda pin: (enabled.append(expander.drives_high("P04")), pulse(pin))[1]
    board.client.power("clear")
    assert enabled[-1] is False


def test_therm_overt_cuts_a_gpu_whose_meter_is_silent_once_it_has_lasted(rig):
    board = rig(edits=NO_LATCH)
    board.board.chips["gpu2"][0].read = refuse
    board.run(1)
    read_pin = board.board.read_pin
    board.board.read_pin = lambda pin: pin != "GP18" and read_pin(pin)
    assert 0.3 <= board.time_until(lambda: board.gpus("powered") == NOT_GPU2) <= 0.5


def test_a_gpu_has_time_to_release_therm_overt_after_its_power_comes(rig):
    board = rig(edits=NO_LATCH, seconds=0)
    read_pin = board.board.read_pin
    board.board.read_pin = lambda pin: pin != "GP17" and read_pin(pin)
    board.time_until(lambda: board.board.expander.drives_high("P12"))
    board.run(0.35)
    board.board.read_pin = read_pin
    board.run(2)
    assert (board.gpus("powered"), board.gpus("power_losses")) == (ALL_ON, [0] * 4)


def test_a_hardware_latch_that_stays_set_is_not_reported_as_cleared(rig):
    board = rig("passive")
    board.inject("overtemperature", "gpu1")
    board.run(0.5)
    board.board.switching.pulse = lambda pin: False
    with pytest.raises(RefusedError, match="stays set"):
        board.client.power("clear")
    assert list(board.stored("latches.json")["causes"]) == ["gpu1"]


def test_with_no_latch_a_stuck_expander_is_reported_and_the_cut_follows_when_it_can(rig):
    board = rig(edits=NO_LATCH)
    board.board.buses["i2c0"].broken = True
    board.board.buses["i2c0"].hang()
    board.board.gpus["gpu2"].module.heatsink_c = 80
    board.run(1)
    assert ("board", "cannot-cut-power") in board.faults()
    board.repair()
    board.run(0.2)
    assert board.gpus("powered") == NOT_GPU2


def test_a_gpu_that_ignores_its_enable_loses_the_whole_supply(rig):
    board = rig()
    board.board.gpus["gpu2"].damage.add("mosfet-shorted")
    board.board.gpus["gpu2"].module.heatsink_c = 75
    board.run(3)
    assert board.gpus("powered") == ALL_OFF


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
def test_a_sag_warns_and_never_latches(rig, profile):
    board = rig(profile)
    board.inject("rail-sag")
    board.run(1)
    assert [fault[1:4] for fault in board.state().faults] == [("input", "rail-sag", "warning")]
    board.repair()
    board.run(1.2)
    assert (board.faults(), board.stored("latches.json")) == (set(), False)


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
@pytest.mark.parametrize("edits", [[], NO_LATCH])
@pytest.mark.parametrize("reset", [False, True])
def test_after_a_loss_of_mains_the_board_starts_again_in_order(rig, profile, edits, reset):
    board = rig(profile, edits=edits)
    board.inject("mains-lost")
    board.run(10)
    board.reset() if reset else None
    board.run(10)
    assert (board.state().power, board.faults()) == ("fault", {("board", "power-lost")})
    changes = watch_enables(board)
    board.repair()
    board.run(5)
    pins = [pin for _, pin, _ in changes]
    assert (pins, pins[-1], board.faults()) == (sorted(pins), "P12", set())
    assert board.stored("latches.json") is False


@pytest.mark.parametrize(
    "stored", [b"", b"{", b"[]", b'{"version":2}', b'{"version":1,"supply":true,"causes":{"a":1}}']
)
def test_unreadable_latches_start_nothing_and_drop_nothing(rig, stored):
    board = rig()
    (board.flash / "latches.json").write_bytes(stored)
    board.reset()
    with pytest.raises(RefusedError, match="power clear"):  # it would not come back on
        board.client.power("cycle", force=True)
    assert (board.gpus("power_losses"), board.faults()) == ([0] * 4, {("board", "latches-invalid")})
    board.power_cut()
    assert board.gpus("powered") == ALL_OFF
    board.client.power("clear")
    board.run(3)
    assert board.gpus("powered") == ALL_ON


def test_a_full_flash_does_not_prevent_a_cut(rig):
    board, tried = rig(), []

    def full(action, name):
        if action == "wb":
            tried.append(name)
            raise OSError(28)

    board.on_flash = full
    board.inject("fuse-blown", "gpu2")
    board.run(1)
    assert (board.mcu.boots, board.faults()) == (
        1,
        {("gpu2", "fuse-blown"), ("board", "flash-failed")},
    )
    assert tried.count("latches.json.new") == 2
    board.client.power("clear")  # it was never stored
    board.run(1)
    board.on_flash = lambda action, name: None
    board.run(61)
    assert list(board.stored("latches.json")["causes"]) == ["gpu2"]


def test_a_reset_between_the_cut_and_the_flash_does_not_turn_the_gpu_on(rig):
    board = rig()
    board.board.gpus["gpu2"].module.heatsink_c = 75
    board.time_until(lambda: board.gpus("powered") == NOT_GPU2, step=0.002)
    board.board.gpus["gpu2"].module.heatsink_c = 40
    board.reset()
    board.run(3)
    assert (board.gpus("powered"), board.faults()) == (NOT_GPU2, {("board", "power-mismatch")})


NO_POWER_OK = [(" good: P10,", "")]
NO_READY = [("    - {name: ready", "    #")]


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
@pytest.mark.parametrize(("edits", "gap"), [([], 0.5), ([], 2), (NO_POWER_OK, 8)])
@pytest.mark.parametrize("policy", ["on", "off"])
def test_a_gap_in_the_mains_ends_as_the_policy_says(rig, profile, edits, gap, policy):
    board = rig(profile, edits=edits)
    board.client.set_policy(policy)
    board.inject("mains-lost")
    board.run(gap)
    assert not board.board.expander.drives_high("P11")
    board.repair()
    board.run(5)
    assert (board.gpus("powered"), board.faults()) == ([policy == "on"] * 4, set())
    assert {event.kind for event in board.events()} <= {"power-lost", "sensor-lost"}


def test_policy_off_that_is_set_in_a_gap_in_the_mains_keeps_the_board_off(rig):
    board = rig()
    board.client.set_policy("on")
    board.inject("mains-lost")
    board.run(2)
    board.client.set_policy("off")
    board.run(2)
    board.repair()
    board.run(5)
    assert not any(board.gpus("powered"))
    board.client.power("on")
    board.run(4)
    assert board.gpus("powered") == ALL_ON


def test_policy_on_waits_for_mains_that_come_after_standby_power(rig):
    board = rig(seconds=0)
    board.inject("mains-lost")
    board.run(20)
    board.repair()
    board.run(4)
    assert board.gpus("powered") == ALL_ON


@pytest.mark.parametrize(
    ("profile", "kind"), [("pex8749", "overcurrent"), ("passive", "overtemperature")]
)
def test_a_broken_power_ok_wire_takes_no_protection_away(rig, profile, kind):
    board = rig(profile, edits=NO_LATCH)
    board.board.switching.power_ok_wired = False
    board.inject("sensor-lost", "input" if profile == "passive" else "inlet")
    board.run(2)
    board.inject(kind, "gpu2")
    board.run(0.2)
    assert board.stored("latches.json")["causes"]["gpu2"][0] == kind


@pytest.mark.parametrize("channel", [None, 5])
def test_a_broken_power_ok_wire_and_silent_converters_drop_nothing_even_at_a_boot(rig, channel):
    board = rig()
    board.board.switching.power_ok_wired = False
    board.board.buses["i2c1"].broken = True
    board.board.buses["i2c1"].hang(channel)
    board.run(2)
    board.reset()
    board.run(3)
    assert board.gpus("power_losses") == [0] * 4


def test_a_sequence_with_no_ready_step_stops_with_no_false_latch(rig):
    board = rig(edits=NO_READY)
    board.client.power("off", force=True)
    board.run(3)
    assert board.events() == []


def test_a_fifth_of_a_second_over_power_down_cuts_nothing(rig):
    board = rig()
    module = board.board.gpus["gpu0"].module
    module.heatsink_c = 80
    board.run(0.25)
    module.heatsink_c = 40
    board.run(2)
    assert board.gpus("power_losses") == [0] * 4
