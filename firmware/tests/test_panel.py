"""The panel, as someone who stands at it sees and hears it. No host sends a command."""

import re
from pathlib import Path

import pytest

from sxmctl.boardfile.compiler.panel import causes
from sxmproto.catalogue import faults as kinds
from sxmtest.pcb_rig import PANEL

ALL_ON, ALL_OFF = [True] * 4, [False] * 4
PRESS, HOLD, LONG_HOLD = 0.4, 3, 7
POLICY_OFF = {"settings.json": b'{"version": 1, "policy": "off"}'}


def panel(board):
    return board.board.truth()["panel"]


def press(board, seconds, then=2.5):
    board.board.press_button(seconds)
    board.run(seconds + then)


def beeps_in(board, seconds):
    before = panel(board)["beeps"]
    board.run(seconds)
    return panel(board)["beeps"] - before


def share_lit(board, seconds=3):
    lit = 0
    for _ in range(seconds * 10):
        board.run(0.1)
        lit += panel(board)["led"]
    return lit / seconds / 10


def test_a_board_with_no_host_is_switched_by_hand(rig):
    board = rig("passive", edits=PANEL, files=POLICY_OFF, seconds=0)
    board.board.set_host(False)
    board.run(1)
    assert 0 < share_lit(board) < 0.1
    press(board, PRESS)
    assert (board.gpus("powered"), share_lit(board, 1)) == (ALL_ON, 1)
    press(board, PRESS)
    assert board.gpus("power_losses") == [0] * 4
    press(board, HOLD)
    assert (board.gpus("powered"), board.board.supply.up) == (ALL_OFF, False)
    press(board, HOLD)
    assert board.gpus("powered") == ALL_ON


@pytest.mark.parametrize("profile", ["passive", "retrofit-relay"])
def test_only_a_long_hold_cuts_a_running_hosts_gpus(rig, profile):
    board = rig(profile, edits=PANEL)
    press(board, HOLD)
    assert board.gpus("power_losses") == [0] * 4
    assert panel(board)["beeps"] == 1 + 3  # at two seconds, and the refusal
    press(board, LONG_HOLD, then=7)
    assert (board.gpus("powered"), board.state().power) == (ALL_OFF, "off")
    assert "button-forced-off" in [event.kind for event in board.events()]
    board.reset()
    board.run(1)
    assert board.gpus("powered") == ALL_OFF
    press(board, PRESS)
    assert board.gpus("powered") == ALL_ON


@pytest.mark.parametrize(
    ("profile", "fault", "flashes"),
    [
        ("pex8749", ("overcurrent", "gpu2"), "----..."),
        ("passive", ("overtemperature", "gpu0"), "-."),
        ("passive", ("fan-stall", "fan1"), "--.."),
        ("passive", ("mains-lost",), "-----"),
    ],
)
def test_the_led_flashes_the_cause_and_the_part(rig, profile, fault, flashes):
    board = rig(profile, edits=PANEL)
    board.inject(*fault)
    board.time_until(lambda: panel(board)["flashes"] == flashes, limit=25, step=0.5)
    assert panel(board)["beeps"] >= len(flashes)


def test_a_cut_is_shown_after_a_reset_then_silenced_and_then_cleared(rig):
    board = rig("passive", edits=PANEL)
    board.inject("fuse-blown", "gpu1")
    board.run(1)
    board.reset()
    board.run(9)
    assert panel(board)["flashes"] == "----.."
    press(board, PRESS, then=0.5)
    assert (beeps_in(board, 4), board.gpus("powered")) == (0, ALL_OFF)
    press(board, HOLD)  # the fuse is still blown, and that is a new alarm
    assert beeps_in(board, 4) > 0
    board.repair()
    press(board, HOLD)
    assert (board.gpus("powered"), beeps_in(board, 1), share_lit(board, 1)) == (ALL_ON, 0, 1)


def test_a_relays_cut_is_shown_and_cleared(rig):
    board = rig("retrofit-relay", edits=PANEL)
    board.run_fed(2)
    board.inject("fan-stall", "fan1")
    board.inject("overtemperature", "gpu1")
    while board.board.supply.up:
        assert board.board.time < 60
        board.run_fed(1)
    board.repair()
    board.time_until(lambda: panel(board)["flashes"] == "-..", limit=15, step=0.5)
    press(board, PRESS, then=0.5)
    press(board, PRESS)
    assert board.gpus("powered") == ALL_OFF
    press(board, HOLD)
    assert board.gpus("powered") == ALL_ON


def test_the_press_that_silences_starts_nothing(rig):
    board = rig("passive", edits=PANEL, seconds=0)
    board.board.switching.power_ok_wired = False
    board.run(4)
    board.repair()
    press(board, PRESS)
    assert (board.board.supply.starts, beeps_in(board, 3)) == (1, 0)
    press(board, PRESS)
    assert board.gpus("powered") == ALL_ON


def test_a_silenced_buzzer_sounds_for_a_new_fault_but_not_for_one_that_flaps(rig):
    board = rig("passive", edits=PANEL)
    board.inject("bus-stuck")
    board.run(1)
    press(board, PRESS, then=0.5)
    board.repair()
    board.run(2)
    board.inject("bus-stuck")
    assert beeps_in(board, 2) == 0
    board.inject("fan-stall", "fan0")
    assert beeps_in(board, 6) > 0


def test_an_alarm_that_nobody_silences_dies_down_to_a_chirp(rig):
    board = rig("passive", edits=PANEL)
    board.inject("fuse-blown", "gpu0")
    assert beeps_in(board, 125) > 50
    assert beeps_in(board, 60) == 1


def test_a_board_that_must_cut_and_cannot_sounds_without_a_pause(rig):
    board = rig("retrofit", edits=PANEL)
    board.run_fed(1)
    board.inject("fan-stall", "fan0")
    board.run(20)
    assert ("gpu0", "cannot-cut-power") in board.faults()
    assert (beeps_in(board, 5), panel(board)["buzzer"]) == (0, True)
    press(board, PRESS)
    assert not panel(board)["buzzer"]


@pytest.mark.parametrize("files", [{}, POLICY_OFF], ids=["on", "off"])
def test_a_stuck_button_switches_nothing_even_when_it_is_freed(rig, files):
    board = rig("passive", edits=PANEL, files=files)
    before = board.gpus("powered")
    board.inject("button-stuck")
    board.run(16)
    assert board.faults() == {("board", "button-stuck")}
    board.repair()
    board.run(1)
    press(board, PRESS, then=3.5)  # it rattles as it comes free
    assert (board.gpus("powered"), board.faults()) == (before, set())
    assert board.board.supply.starts == any(before)


def test_a_press_that_began_before_the_boot_does_nothing(rig):
    board = rig("passive", edits=PANEL)
    board.board.press_button(9)
    board.reset()
    board.run(10)
    assert board.gpus("power_losses") == [0] * 4


def test_spikes_start_nothing_and_a_worn_contact_gives_one_press(rig):
    board = rig("passive", edits=PANEL, files=POLICY_OFF)
    for _ in range(12):
        press(board, 0.05, then=0.463)
    assert board.board.supply.starts == 0
    press(board, PRESS)
    board.inject("button-worn")
    press(board, LONG_HOLD + 2)
    assert (board.gpus("powered"), board.board.supply.starts) == (ALL_OFF, 1)


def test_a_failing_flash_refuses_the_button_and_stops_nothing(rig):
    board = rig("passive", edits=PANEL)
    board.inject("fuse-blown", "gpu1")
    board.run(3)
    board.repair()

    def fail(action, name):
        if action.startswith("w"):
            raise OSError(5)

    board.on_flash = fail
    press(board, HOLD)
    assert (board.mcu.boots, board.gpus("powered")) == (1, ALL_OFF)


def test_the_manual_lists_each_faults_flashes():
    text = (Path(__file__).parents[2] / "docs" / "power.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\d) \|.*\|(.*)\|$", text, re.MULTILINE)
    listed = [set(re.findall(r"`([a-z-]+)`", names)) for _, names in rows]
    flashed = [{kinds.BY_NUMBER[number].name for number in each} for each in causes()]
    assert [int(count) for count, _ in rows] == [*range(1, len(flashed) + 1)]
    assert listed[:-1] == flashed[:-1] and listed[-1] <= flashed[-1]
