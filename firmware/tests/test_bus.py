"""I2C that misbehaves."""

import itertools
import re

import pytest

from sxmctl.boardfile.sources import read_source
from sxmsim.chips.base import DataNackError, NackError


def sensor_bus(board):
    return board.board.buses["i2c1"]


def test_a_stuck_branch_costs_only_its_own_sensors(rig):
    board = rig()
    wires = sensor_bus(board)
    transfer = wires.transfer

    def stuck_on_channel_1(*arguments, **options):
        if wires.mux.connects(1):
            raise NackError
        return transfer(*arguments, **options)

    wires.transfer = stuck_on_channel_1
    board.run(4)
    assert (board.duties(), board.faults()) == ([25, 100, 25, 25], {("gpu1", "sensor-lost")})
    assert board.sensors()["gpu2.power"] > 40


def test_a_mux_that_forgets_its_only_channel_is_set_again(rig):
    channels = set(re.findall(r"channel: \d", read_source("pex8749").decode()))
    edits = [("6, address: 0x48", "6, address: 0x50"), *((old, "channel: 0") for old in channels)]
    board = rig(edits=edits)
    sensor_bus(board).mux.reset()
    board.run(0.5)
    assert (board.duties(), board.faults()) == ([25] * 4, set())


def test_one_misread_of_the_expanders_outputs_is_not_written_back(rig):
    board = rig()
    expander, glitches = board.board.expander, [b"\x01\x00"]
    read = expander.read
    expander.read = lambda at: glitches.pop() if at == b"\x02" and glitches else read(at)
    board.run(2)
    assert (glitches, board.gpus("power_losses")) == ([], [0] * 4)


def test_status_latched_before_the_firmware_looked_is_no_fault(rig):
    board = rig()
    board.mcu.reset_requested = True
    board.run(0.1)
    board.board.chips["gpu0"][0].status[0x7C] = 0x10
    board.run(2)
    board.connect()
    assert board.client.events(0).events == []


def test_a_first_tick_that_fails_leaves_every_fan_at_full_speed(rig):
    board = rig(edits=[("  gpu3:\n    fuse", "  gpu3:\n    fitted: false\n    fuse")], seconds=0)
    board.board.expander.read = lambda at: 1 / 0
    board.run(1)
    board.connect()
    assert (board.duties(), board.faults()) == ([100] * 4, {("board", "board-file-invalid")})


def test_a_refused_register_is_missing_and_not_zero(rig):
    board = rig("passive")

    def refuse(written):
        raise DataNackError

    for chip in board.board.chips["gpu0"][:2]:
        chip.read = refuse
    board.run(0.11)
    assert board.duties()[0] == 100
    board.run(1)
    assert {value for name, value in board.sensors().items() if "gpu0" in name} == {None}
    assert board.faults() == {("gpu0", "sensor-lost")}


@pytest.mark.parametrize(("misses", "events"), [(1, 0), (2, 2)])
def test_one_bad_transfer_is_no_fault_and_two_are(rig, misses, events):
    board = rig("passive")
    chip, refusals = board.board.chips["gpu0"][1], [DataNackError] * misses
    read = chip.read

    def flaky(written):
        if refusals:
            raise refusals.pop()
        return read(written)

    chip.read = flaky
    board.run(3)
    assert (refusals, len(board.events())) == ([], events)


def longest_tick(board, seconds):
    times, count = [], board.board.count_pulses
    board.board.count_pulses = lambda pin: (times.append(board.board.time), count(pin))[1]
    board.run(seconds)
    return max(later - earlier for earlier, later in itertools.pairwise(times))


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
@pytest.mark.parametrize("seconds", [0, 4])
def test_a_bus_held_low_keeps_the_loops_time_and_is_cleared_once_it_can_be(rig, profile, seconds):
    board = rig(profile, seconds=seconds)
    board.inject("bus-stuck")
    assert longest_tick(board, 5) < 0.12
    board.connect()
    assert (board.duties(), ("board", "bus-stuck") in board.faults()) == ([100] * 4, True)
    board.repair()
    assert sensor_bus(board).held_low
    board.run(3)
    assert (board.duties(), board.faults(), board.mcu.boots) == ([25] * 4, set(), 1)


@pytest.mark.parametrize(("bus", "channel"), [("i2c0", None), ("i2c1", None), ("i2c1", 2)])
def test_a_chip_that_stops_in_mid_byte_is_clocked_free_with_no_fault(rig, bus, channel):
    board = rig()
    board.board.buses[bus].hang(channel)
    board.run(3)
    assert (board.events(), board.duties(), board.state().power) == ([], [25] * 4, "on")


def test_a_branch_held_low_for_good_is_cut_off_by_the_mux(rig):
    board = rig()
    sensor_bus(board).broken = True
    sensor_bus(board).hang(1)
    assert longest_tick(board, 4) < 0.12
    assert (board.duties(), board.faults()) == ([25, 100, 25, 25], {("gpu1", "sensor-lost")})


@pytest.mark.parametrize("misread", [b"\xff\xff", b"\xfe\xff", b"\0\0"])
def test_one_misread_of_the_expanders_directions_drops_nothing(rig, misread):
    board = rig()
    expander, glitches = board.board.expander, [misread]
    read = expander.read
    expander.read = lambda at: glitches.pop() if at == b"\x06" and glitches else read(at)
    board.run(2)
    expander.read = lambda at: b"\0\0"
    board.run(2)
    assert (glitches, board.gpus("power_losses")) == ([], [0] * 4)


def count_mux_resets(board):
    mux, resets = sensor_bus(board).mux, []
    reset = mux.reset
    mux.reset = lambda: (resets.append(1), reset())
    return resets


def test_chips_that_are_silent_because_the_board_is_off_do_not_reset_the_mux(rig):
    board = rig()
    board.client.power("off", force=True)
    board.run(2)
    resets = count_mux_resets(board)
    board.run(3)
    assert resets == []


@pytest.mark.parametrize(("addresses", "stretch_s"), [([0x49], 0.035), (range(0x4C, 0x50), 0.025)])
def test_a_clock_that_is_stretched_as_smbus_allows_is_waited_for(rig, addresses, stretch_s):
    board = rig()
    resets = count_mux_resets(board)
    sensor_bus(board).stretch_s = dict.fromkeys(addresses, stretch_s)
    start, ticks, count = board.board.time, [], board.board.count_pulses
    board.board.count_pulses = lambda pin: (ticks.append(pin), count(pin))[1]
    board.run(10)
    assert ticks.count("GP10") >= (board.board.time - start) * 10 - 3
    assert (resets, board.events(), board.duties()) == ([], [], [25] * 4)
    assert None not in board.sensors().values()


def test_every_gpu_is_heard_about_once_a_second_beside_a_slow_one_and_a_silent_one(rig):
    board = rig()
    post_boxes, asked = [board.board.chips[f"gpu{n}"][2] for n in range(4)], []
    post_boxes[0].wired, post_boxes[1].polls_needed = False, 3
    for each in post_boxes[2:]:
        each.write = lambda data, write=each.write: (asked.append(data[2:4]), write(data))
    for _ in range(20):
        board.run(0.5)
        assert None not in [board.sensors()[f"gpu{n}.memory_temperature"] for n in (1, 2, 3)]
    assert asked.count(b"\x02\x00") >= 2 * 8


def test_a_board_that_is_off_tries_few_of_its_silent_chips_in_a_tick_but_leaves_none_out(rig):
    board = rig()
    board.client.power("off", force=True)
    board.run(3)
    board.board.transfers.clear()
    board.run(2)
    tries = [board.board.transfers[address] for address in (0x10, 0x11, 0x12, 0x13, 0x24, 0x4C)]
    assert tries == pytest.approx([20, 4, 4, 4, 4, 2], abs=1)


def speeds_heard(board, bus="i2c1", seconds=2):
    """By address, the speeds of the transfers in the next few seconds."""
    wires, heard = board.board.buses[bus], {}
    transfer = wires.transfer

    def listening(address, *arguments, **options):
        heard.setdefault(address, set()).add(wires.khz)
        return transfer(address, *arguments, **options)

    wires.transfer = listening
    board.run(seconds)
    wires.transfer = transfer
    return heard


def test_each_segment_runs_as_fast_as_its_chips_allow_and_none_hears_more(rig):
    board = rig()
    heard = speeds_heard(board)
    assert heard[0x10] == heard[0x24] == speeds_heard(board, "i2c0")[0x20] == {400}
    assert heard[0x4C] == heard[0x49] == {100}  # a GPU, and the thermometer beside one
    assert heard[0x70] == heard[0x48] == {100, 400}  # 0x48 is the inlet's too
    assert (sensor_bus(board).overclocked, board.events()) == (set(), [])


def test_a_chip_on_the_trunk_is_read_no_faster_than_the_connected_branch_allows(rig):
    board = rig(edits=[("channel: 5, address: 0x24", "address: 0x24")])
    board.run(2)
    assert (sensor_bus(board).overclocked, board.events()) == (set(), [])


def test_a_slow_chip_on_the_trunk_slows_every_branch(rig):
    board = rig(edits=[("channel: 0, address: 0x4c", "address: 0x4c")])
    assert set.union(*speeds_heard(board).values()) == {100}


@pytest.mark.parametrize("khz", [100, 250])
def test_a_stated_frequency_is_a_ceiling(rig, khz):
    board = rig(edits=[("    sda: GP2\n", f"    sda: GP2\n    frequency_khz: {khz}\n")])
    heard = speeds_heard(board)
    assert (heard[0x10], heard[0x4C], max(heard[0x70])) == ({khz}, {100}, khz)


def test_an_address_scan_runs_at_100_khz(rig):
    board = rig("passive")
    board.client.start_job("scan", [], False)
    heard = speeds_heard(board)
    assert (heard[0x08], heard[0x55], max(heard[0x40])) == ({100}, {100}, 400)


@pytest.mark.parametrize("seconds", [0, 4])
@pytest.mark.parametrize(
    ("profile", "bus", "channel", "slow", "fast"),
    [
        ("pex8749", "i2c0", None, 0x20, None),
        ("pex8749", "i2c1", None, 0x10, None),
        ("pex8749", "i2c1", 5, 0x10, 0x48),
        ("pex8749", "i2c1", 6, 0x48, 0x10),
        ("passive", "i2c1", None, 0x40, None),
    ],
)
def test_wires_that_fail_at_speed_fall_back_with_no_fault(
    rig, seconds, profile, bus, channel, slow, fast
):
    board = rig(profile, seconds=seconds)
    board.board.buses[bus].max_khz[channel] = 100
    board.run(8)
    board.connect()
    heard = speeds_heard(board, bus)
    assert (heard[slow], fast is None or 400 in heard[fast]) == ({100}, True)
    assert (board.events(), board.gpus("power_losses")) == ([], [0] * 4)
    assert (board.state().power, board.sensors()["gpu3.voltage"] > 11) == ("on", True)


@pytest.mark.parametrize("spoiled", ["read", "write"])
def test_an_expander_whose_data_is_garbled_at_speed_falls_back_and_still_cuts(rig, spoiled):
    board = rig()
    wires, expander, noise = board.board.buses["i2c0"], board.board.expander, itertools.count(1)
    read, write = expander.read, expander.write
    if spoiled == "read":
        expander.read = lambda at: next(noise).to_bytes(2) if wires.khz > 100 else read(at)
    else:
        expander.write = lambda data: write(data[:1] if wires.khz > 100 else data)
    board.inject("overcurrent", "gpu2")
    assert board.time_until(lambda: not expander.drives_high("P06")) <= 0.2
    assert speeds_heard(board, "i2c0") == {0x20: {100}}
    assert (board.faults(), board.gpus("powered")) == ({("gpu2", "overcurrent")}, [1, 1, 0, 1])


def test_a_cut_is_as_quick_when_the_expanders_wires_first_fail_at_speed(rig):
    board = rig()
    board.board.buses["i2c0"].max_khz[None] = 100
    board.inject("overcurrent", "gpu2")
    assert board.time_until(lambda: not board.board.expander.drives_high("P06")) <= 0.2


def test_a_chip_that_is_slower_than_its_definition_says_slows_its_segment(rig):
    board = rig("passive", seconds=0)
    board.board.chips["gpu1"][1].max_khz = 100
    board.run(4)
    board.connect()
    assert (set.union(*speeds_heard(board).values()), board.events()) == ({100}, [])


def test_a_silent_chip_or_a_power_cycle_does_not_slow_the_others(rig):
    board = rig()
    board.inject("sensor-lost", "switch_core")
    board.run(1)
    heard = speeds_heard(board)
    assert (heard[0x24], heard[0x10]) == ({100}, {400})
    board.repair()
    board.client.power("off", force=True)
    board.run(4)
    board.client.power("on")
    board.run(6)
    heard = speeds_heard(board)
    assert heard[0x24] == heard[0x10] == {400}
