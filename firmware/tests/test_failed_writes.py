"""Power does what was asked though a write fails, a stored file is damaged, or the MCU resets."""

import json

import pytest

from sxmctl.reasons import RefusedError
from sxmsim.chips.base import DataNackError
from sxmsim.glitch import Effect, Glitch

ALL_ON, ALL_OFF, NOT_GPU2 = [True] * 4, [False] * 4, [True, True, False, True]
CURVE = [[20_000, 50_000], [70_000, 100_000]]


def settings(**keys):
    return {"settings.json": json.dumps({"version": 1, "curves": {}} | keys).encode()}


def refuse_writes(board):
    def refuse(data):
        raise DataNackError

    board.board.expander.write = refuse


@pytest.mark.parametrize("for_seconds", [0, 1])
def test_policy_off_stays_off_after_a_loss_of_mains_though_writes_are_refused(rig, for_seconds):
    board = rig()
    board.client.set_policy("off")
    board.inject("mains-lost")
    board.inject("write-refused")
    if for_seconds:
        refuse_writes(board)
        board.run(for_seconds)
        del board.board.expander.write
    board.run(2)
    board.repair()
    board.run(5)
    assert (board.gpus("powered"), board.state().power) == (ALL_OFF, "off")


def test_one_refused_write_does_not_widen_a_cut(rig):
    board = rig()
    board.inject("write-refused")
    board.inject("overcurrent", "gpu2")
    board.run(1)
    assert (board.gpus("powered"), board.faults()) == (NOT_GPU2, {("gpu2", "overcurrent")})
    assert not board.board.expander.refuses_outputs


@pytest.mark.parametrize("cause", ["expander", "mosfet"])
def test_a_cut_that_has_to_take_the_supply_says_so_also_after_a_power_cut(rig, cause):
    board = rig()
    if cause == "expander":
        refuse_writes(board)
    else:
        board.board.gpus["gpu2"].damage.add("mosfet-shorted")
    board.board.gpus["gpu2"].module.heatsink_c = 73
    board.run(3)
    board.power_cut()
    assert (board.gpus("powered"), ("board", "cut-escalated") in board.faults()) == (ALL_OFF, True)


def test_follow_host_starts_though_writes_are_refused_for_a_while(rig):
    board = rig(files=settings(policy="follow-host"))
    board.set_host(False)
    board.run(7)
    refuse_writes(board)
    board.set_host(True)
    board.run(1)
    del board.board.expander.write
    board.run(3)
    assert board.gpus("powered") == ALL_ON


def test_follow_host_follows_a_start_and_a_shutdown_that_meet_a_reset(rig):
    board = rig(files=settings(policy="follow-host"))
    board.set_host(False)
    board.run(3)
    board.reset()
    board.run(7)
    assert board.gpus("powered") == ALL_OFF
    board.mcu.reset_requested = True
    board.run(0.15)
    board.set_host(True)
    board.run(4)
    assert board.gpus("powered") == ALL_ON
    board.connect()
    board.client.power("off", force=True)
    board.run(2)
    board.reset()
    board.run(4)
    assert (board.gpus("powered"), board.faults()) == (ALL_OFF, set())


def test_a_spike_on_the_hosts_perst_starts_nothing(rig):
    board = rig(files=settings(policy="follow-host"))
    board.set_host(False)
    board.run(7)
    read_pin, spikes = board.board.read_pin, [True]
    board.board.read_pin = lambda pin: spikes.pop() if spikes and pin == "GP5" else read_pin(pin)
    board.run(3)
    assert (spikes, board.board.supply.starts) == ([], 1)


def test_a_trip_whose_reading_is_refused_is_not_taken_for_overheating(rig):
    board = rig()
    board.inject("overcurrent", "gpu2")
    board.board.glitch = Glitch(Effect.REFUSE, address=0x12)
    board.run(1)
    assert board.faults() == {("gpu2", "overcurrent")}


def test_one_tick_of_a_low_power_ok_is_no_fault(rig):
    board = rig()
    board.board.switching.power_ok_wired = False
    board.board.propagate()
    board.run(0.099)
    board.repair()
    board.run(2)
    assert board.events() == []


def test_one_low_sample_of_the_input_is_no_sag(rig):
    board = rig("passive")
    chip, samples = board.board.chips["input"][0], [b"\x05\x80"]
    read = chip.read
    chip.read = lambda written: samples.pop() if samples and written == b"\2" else read(written)
    board.run(2)
    assert (samples, board.events()) == ([], [])


def test_one_misread_status_without_a_pec_is_no_trip(rig):
    board = rig(edits=[("limit_mv: 25}", "limit_mv: 25, pec: false}")])
    chip, replies = board.board.chips["gpu0"][0], [b"\x24"]
    chip.status[0x7C], read = 0x20, chip.read  # a warning, and then the overcurrent bit beside it
    chip.read = lambda written: replies.pop() if replies and written == b"\x7c" else read(written)
    board.run(2)
    assert (replies, board.gpus("power_losses")) == ([], [0] * 4)


@pytest.mark.parametrize("effect", [Effect.REFUSE, Effect.FLIP_ADDRESS])
@pytest.mark.parametrize("write", range(3))
def test_a_spoiled_write_in_a_converters_restart_costs_no_gpu(rig, write, effect):
    board = rig()
    board.inject("overcurrent", "gpu2")
    board.run(1)
    board.repair()
    transfer, writes = board.board.transfer, []

    def spoiling(pins, address, written, length):
        if address == 0x12 and not length:
            board.board.glitch = Glitch(effect) if len(writes) == write else None
            writes.append(written)
        return transfer(pins, address, written, length)

    board.board.transfer = spoiling
    board.client.power("clear")
    board.run(2)
    assert (board.gpus("powered"), board.gpus("power_losses")) == (ALL_ON, [0, 0, 1, 0])
    assert (len(writes) > write, board.faults()) == (True, set())


@pytest.mark.parametrize("effect", [Effect.FLIP_ADDRESS, Effect.FLIP_WRITTEN])
def test_a_clearing_of_start_up_faults_that_goes_astray_raises_none(rig, effect):
    board = rig(seconds=0)
    transfer, spoiled = board.board.transfer, []

    def spoiling(pins, address, written, length):
        if address == 0x12 and not length and not spoiled:
            spoiled.append(written)
            board.board.glitch = Glitch(effect, bit=1)
        return transfer(pins, address, written, length)

    board.board.transfer = spoiling
    board.run(4)
    board.connect()
    assert (spoiled, board.events(), board.gpus("powered")) == ([b"\x03"], [], ALL_ON)


def test_unreadable_latches_still_start_nothing_after_another_cut(rig):
    board = rig()
    board.inject("overcurrent", "gpu2")
    board.run(1)
    board.repair()
    (board.flash / "latches.json").write_bytes(b"{")
    board.reset()
    board.inject("fuse-blown", "gpu1")
    board.run(1)
    board.power_cut()
    assert (board.gpus("powered"), ("gpu1", "fuse-blown") in board.faults()) == (ALL_OFF, True)
    board.client.power("clear")
    board.run(3)
    board.power_cut()
    assert (board.gpus("powered"), board.faults()) == (ALL_ON, set())


def test_a_bad_setting_is_dropped_alone(rig):
    fans = {"fan0": {"stall": "low"}, "fan1": {"stall": 30_000}}
    board = rig(files=settings(policy="off", curves={"gpu0": CURVE, "gpu1": [1]}, fans=fans))
    state = board.state()
    assert (board.gpus("powered"), board.faults()) == (ALL_OFF, {("board", "settings-invalid")})
    assert [state.zones[gpu].points[0][0] for gpu in ("gpu0", "gpu1")] == [20_000, 40_000]
    assert [state.fans[fan].min_duty for fan in ("fan0", "fan1")] == [10_000, 35_000]


@pytest.mark.parametrize("files", [settings(policy="later"), {"settings.json": b"{"}])
def test_a_policy_that_cannot_be_read_starts_nothing_even_after_the_next_save(rig, files):
    board = rig(files=files)
    board.client.set_curve("gpu0", CURVE)
    assert board.gpus("powered") == ALL_OFF
    board.power_cut()
    assert (board.gpus("powered"), board.state().power_control.policy) == (ALL_OFF, "off")


def fail_once(board, action):
    errors = [OSError(5)]

    def failing(now, name):
        if now == action and errors and name.endswith((".json", ".json.new")):
            raise errors.pop()

    board.on_flash = failing
    return errors


@pytest.mark.parametrize("action", ["wb", "rename"])
def test_a_latch_whose_write_fails_once_is_stored_at_once(rig, action):
    board = rig()
    errors = fail_once(board, action)
    board.inject("overcurrent", "gpu2")
    board.run(0.4)
    assert (errors, list(board.stored("latches.json")["causes"])) == ([], ["gpu2"])


def test_a_stored_file_whose_read_fails_once_is_not_taken_for_damaged(rig):
    board = rig(files=settings(policy="on"), seconds=0)
    errors = [OSError(5)]

    def failing(action, name):
        if (action, name) == ("rb", "settings.json") and errors:
            raise errors.pop()

    board.on_flash = failing
    board.run(4)
    board.connect()
    assert (errors, board.faults(), board.gpus("powered")) == ([], set(), ALL_ON)


def fill_flash(board):
    """From now on there is room for a new file only after a recording has gone."""
    count = len(list(board.flash.glob("*.rec")))

    def full(action, name):
        if action == "wb" and len(list(board.flash.glob("*.rec"))) >= count:
            raise OSError(28)

    board.on_flash = full


def test_on_a_full_flash_recordings_make_room_and_those_of_cuts_go_last(rig):
    board = rig()
    board.inject("overcurrent", "gpu2")
    board.run(1)
    board.inject("rail-sag")
    board.run(2)
    board.repair()
    assert board.state().recordings == [1, 2]
    fill_flash(board)
    board.client.power("clear")
    board.run(1)
    assert (board.gpus("powered"), board.state().recordings) == (ALL_ON, [1])
    fill_flash(board)
    board.apply((board.flash / "board.json").read_bytes())
    board.run(4)
    fill_flash(board)
    board.connect()
    with pytest.raises(RefusedError, match="flash error"):  # nothing is left to delete
        board.client.set_curve("gpu0", CURVE)
    assert (board.mcu.boots, list(board.flash.glob("*.new"))) == (2, [])


def test_on_a_full_flash_a_cuts_recording_takes_the_place_of_an_older_one(rig):
    board = rig()
    board.inject("rail-sag")
    board.run(2)
    board.repair()

    def full(action, name):
        if action == "wb" and ".rec" in name and list(board.flash.glob("*.rec")):
            raise OSError(28)

    board.on_flash = full
    board.inject("overcurrent", "gpu2")
    board.run(2)
    assert [path.name.split(".")[0] for path in board.flash.glob("*.rec")] == ["cut"]


@pytest.mark.parametrize(("ohms", "powered"), [(10_000, ALL_ON), (float("inf"), ALL_OFF)])
def test_therm_overt_needs_its_outside_pull_up_to_outlast_a_reset(rig, ohms, powered):
    board = rig()
    board.board.switching.overt_pull_up_ohms = ohms
    board.run(1)
    assert board.gpus("powered") == ALL_ON
    board.reset()
    assert board.gpus("powered") == powered


FAILS_TO_REMOVE_THE_FLAG_ONCE = b"""
import os
remove = os.remove
def fail_once(name):
    if name == "enter-bootloader":
        os.remove = remove
        raise OSError
    remove(name)
os.remove = fail_once
"""


def test_a_bootloader_flag_that_could_not_be_removed_does_not_stop_a_later_boot(rig):
    board = rig(files={"boot.py": FAILS_TO_REMOVE_THE_FLAG_ONCE, "enter-bootloader": b""})
    assert (board.state().power, (board.flash / "enter-bootloader").exists()) == ("on", False)
