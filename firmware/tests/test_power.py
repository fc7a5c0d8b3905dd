import pytest

from sxmctl.boardfile.compiled import compile_board
from sxmctl.boardfile.loading import load
from sxmctl.boardfile.sources import load_source, read_source
from sxmtest.rig import SEQUENCE, watch_enables

GPUS = ["gpu0", "gpu1", "gpu2", "gpu3"]


def test_a_cold_board_comes_up_in_order_with_no_fault(rig):
    board = rig(seconds=0)
    changes = watch_enables(board)
    board.run(6)
    board.connect()
    assert [change[1:] for change in changes] == [(pin, True) for pin in SEQUENCE]
    assert changes[1][0] - changes[0][0] >= 0.25  # PWR_OK
    assert changes[-1][0] - changes[-2][0] >= 0.1  # before PERST# may be released
    assert (board.client.state().power, board.client.events(0).events) == ("on", [])


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
def test_a_shipped_profile_never_energises_a_board_unasked(rig, profile):
    board = rig(profile, files={"board.json": compile_board(load_source(profile))}, seconds=6)
    state = board.client.state()
    assert (board.board.supply.up, state.power, state.faults) == (False, "off", [])
    assert set(state.fuses.values()) == {"unknown"}
    board.apply(compile_board(load_source(profile)).replace(b'"off"', b'"on"'))
    board.run(4)
    assert board.gpus("powered") == [True] * 4


def test_a_reset_at_any_moment_drops_nothing(rig):
    for tenths in range(1, 20):
        board = rig(seconds=0)
        changes = watch_enables(board)
        board.run(tenths / 10)
        board.mcu.reset_requested = True
        board.run(0.1)
        assert board.duties() == [100] * 4
        board.run(3)
        assert [change[1:] for change in changes] == [(pin, True) for pin in SEQUENCE]


def test_a_step_that_times_out_turns_everything_off_again(rig):
    edits = [("enable: P03}", "enable: P03, good: P13, timeout_ms: 200}")]
    board = rig(edits=edits, seconds=0)  # the simulated line rises after 250 ms
    changes = watch_enables(board)
    board.run(6)
    board.connect()
    up = [(pin, True) for pin in SEQUENCE[:4]]
    assert [change[1:] for change in changes] == up + [(pin, False) for pin, _ in up[::-1]]
    state = board.client.state()
    assert (state.power, state.faults[0][2:5]) == (
        "fault",
        ("power-step-failed", "critical", "clocks"),
    )


def test_a_supply_that_drops_out_is_a_fault_until_it_returns(rig):
    board = rig()
    apply = board.board.expander.apply
    board.board.expander.apply = lambda pin, high: apply(pin, False)
    board.run(0.3)
    assert (board.client.state().power, board.faults()) == ("fault", {("board", "power-lost")})
    board.board.expander.apply = apply
    board.run(1.5)
    assert (board.client.state().power, board.faults()) == ("on", set())


def test_an_expander_set_up_for_other_pins_is_left_alone(rig):
    board = rig()
    changes = watch_enables(board)
    board.apply(compile_board(load_source("passive")).replace(b'"off"', b'"on"'))
    board.run(3)
    board.connect()
    assert (changes, board.client.state().power) == ([], "unknown")
    assert ("board", "power-control-lost") in board.faults()


@pytest.mark.parametrize(
    ("profile", "kind", "part", "fuse"),
    [
        ("pex8749", "converter-off", "gpu2", "unknown"),
        ("pex8749", "converter-off", "switch_core", "ok"),
        ("pex8749", "sensor-lost", "switch_core", "ok"),
        ("passive", "sensor-lost", "input", "ok"),
    ],
)
def test_a_fault_that_does_not_latch_is_named_while_it_lasts(rig, profile, kind, part, fuse):
    board = rig(profile)
    board.inject(kind, part)
    board.run(0.35)
    assert board.faults() == {(part, kind)}
    board.reset()
    board.run(4)
    assert board.faults() == {(part, kind)}
    assert board.client.state().fuses == dict.fromkeys(GPUS, "ok") | {"gpu2": fuse}
    board.repair()
    board.run(1.5)
    assert (board.faults(), board.client.state().fuses) == (set(), dict.fromkeys(GPUS, "ok"))


def test_one_low_sample_is_not_a_blown_fuse(rig):
    board = rig("passive")
    board.inject("fuse-blown", "gpu0")
    board.run(0.1)
    board.repair()
    board.run(1)
    assert board.client.events(0).events == []


def test_no_command_is_sent_that_a_converter_refuses(rig):
    board = rig()
    converters = [board.board.chips[part][0] for part in ("gpu0", "switch_core")]
    board.inject("overcurrent", "gpu0")
    board.inject("overcurrent", "switch_core")
    board.run(1)
    assert [chip.status[0x7E] for chip in converters] == [0, 0]


GPU3_UNFITTED = ("  gpu3:\n    fuse", "  gpu3:\n    fitted: false\n    fuse")


def store(board, text):
    board.apply(compile_board(load(text.encode())))
    board.run(5)
    board.connect()


def test_a_running_gpu_marked_as_not_fitted_gets_full_speed(rig):
    board = rig()
    store(board, read_source("pex8749").decode().replace(*GPU3_UNFITTED))
    assert (board.duties()[3], board.faults()) == (100, {("board", "power-mismatch")})
    assert board.gpus("power_losses") == [0] * 4


def test_a_gpu_that_is_newly_fitted_waits_for_a_command_and_live_rails_are_watched(rig):
    board = rig(edits=[GPU3_UNFITTED])
    store(board, read_source("pex8749").decode())
    board.inject("fuse-blown", "gpu0")
    board.run(0.5)
    assert board.client.state().power == "fault"
    assert {fault for fault in board.faults() if fault[0] != "gpu3"} == {("gpu0", "fuse-blown")}
    assert dict(board.state().power_control.steps)["gpu3"] is False


def test_a_fault_of_the_power_control_hides_no_fault_of_a_rail(rig):
    board = rig(edits=[("enable: P04}", "enable: P04, good: P13}")])
    apply = board.board.expander.apply
    board.board.expander.apply = lambda pin, high: apply(pin, high and pin != "P13")
    board.inject("overcurrent", "gpu1")
    board.inject("fuse-blown", "gpu2")
    rails = {("gpu1", "overcurrent"), ("gpu2", "fuse-blown")}
    board.run(2)
    assert board.faults() == rails | {("board", "power-lost")}
    board.board.expander.read = lambda at: b""
    board.run(2)
    assert board.faults() == rails | {("board", "power-control-lost")}


@pytest.mark.parametrize("ticks", range(10))
@pytest.mark.parametrize(("register", "spoiled"), [(2, 0x00), (6, 0xFF)])
def test_an_expander_that_drops_its_pins_is_noticed_in_the_next_tick(rig, register, spoiled, ticks):
    board = rig()
    board.run(ticks / 10)
    board.board.expander.registers[register] = spoiled
    assert board.time_until(lambda: board.state().power != "on") <= 0.15


def test_an_expander_that_changes_with_no_sign_on_its_pins_is_noticed_within_a_second(rig):
    board = rig()
    board.board.expander.registers[7] &= 0x7F  # P17 becomes an output
    board.run(1.3)  # a fault takes three ticks more
    assert board.faults() == {("board", "power-control-lost")}


def test_an_expander_that_browns_out_leaves_an_event(rig):
    board = rig()
    board.board.expander.registers[:] = bytes.fromhex("0000 ffff 0000 ffff")
    board.run(4)
    events = [(event.kind, event.active) for event in board.client.events(0).events]
    assert events == [("power-lost", True), ("power-lost", False)]
    assert board.gpus("powered") == [True] * 4


def test_a_corrected_board_file_retries_a_failed_start(rig):
    board = rig(edits=[("timeout_ms: 1500", "timeout_ms: 100")])
    assert board.faults() == {("board", "power-step-failed")}
    store(board, read_source("pex8749").decode().replace("policy: off", "policy: on"))
    assert (board.client.state().power, board.faults()) == ("on", set())


def test_each_change_that_no_command_makes_is_announced_in_the_telemetry(rig):
    board = rig(edits=[("    overt:", "    #")])

    def changes_after(action):
        before = board.client.telemetry(len(board.channels))[0]
        action()
        board.run(0.1)
        return board.client.telemetry(len(board.channels))[0] != before

    assert not changes_after(lambda: board.run(1))
    assert changes_after(lambda: board.set_host(False))
    assert changes_after(lambda: board.inject("converter-off", "gpu2"))  # too soon for a fault
    assert board.state().fuses["gpu2"] == "unknown"
