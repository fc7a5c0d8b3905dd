"""A board file's trial, the REPL and the bootloader."""

import contextlib
import json

import pytest

from sxmctl.link.channel import SilentError
from sxmctl.reasons import RefusedError
from sxmproto.messages import pack_json
from sxmtest.rig import Rig, edited
from sxmtest.update_rig import await_verdict, copy_flash_at_each_write

CURVE = [(30_000, 40_000), (70_000, 100_000)]
FILED = [(45_000, 30_000), (80_000, 100_000)]


def changed(board, change=lambda document: None):
    document = board.stored("board.json")
    document["zones"]["gpu0"]["curve"] = [[45, 30], [80, 100]]
    change(document)
    return document


def try_file(board, document, **options):
    board.apply(pack_json(document), **({"watched": True} | options))
    board.run(0.5)


def points(board):
    return board.state().zones["gpu0"].points


@pytest.fixture
def board(rig):
    made = rig()
    made.client.set_curve("gpu0", CURVE)
    made.run(30)  # longer than a trial may last
    return made


def test_a_board_file_is_used_on_trial_and_stored_once_it_has_passed(board):
    old, new = board.stored("board.json"), changed(board)
    try_file(board, new)
    board.connect()
    assert (board.client.read_board(), points(board)) == (new, FILED)
    assert (board.stored("board.json"), bool(board.stored("settings.json")["curves"])) == (
        old,
        True,
    )
    assert await_verdict(board) is None
    assert (board.stored("board.json"), board.stored("settings.json")["curves"]) == (new, {})
    assert (board.client.read_board(), board.mcu.boots) == (new, 2)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda document: document["fans"]["fan3"].update(pwm="GP99"), "board-file-invalid"),
        (lambda document: document["power"]["expander"].update(address=33), "power-control-lost"),
    ],
)
def test_a_board_file_that_fails_leaves_the_old_one_and_its_settings(board, change, reason):
    old = board.stored("board.json")
    try_file(board, changed(board, change))
    assert reason in await_verdict(board)
    assert (board.client.read_board(), points(board)) == (old, CURVE)
    assert (board.faults(), board.gpus("power_losses")) == ({("board", "rolled-back")}, [0] * 4)
    board.run(62)
    assert board.faults() == set()


@pytest.mark.parametrize("kept", [False, True])
def test_a_setting_made_during_a_trial_loses_none_from_before_it(board, kept):
    board.client.set_policy("follow-host")
    board.client.set_curve("gpu2", CURVE)
    try_file(board, changed(board) | {"name": "another"})
    board.connect()
    board.client.set_curve("gpu1", CURVE)
    board.client.set_curve("gpu2", None)
    board.run(0 if kept else 25)
    assert (await_verdict(board) is None) == kept
    board.reset()
    state = board.state()
    assert [state.zones[f"gpu{n}"].points == CURVE for n in range(3)] == [not kept, True, False]
    assert state.power_control.policy == ("on" if kept else "follow-host")


def test_force_keeps_a_file_whose_expander_does_not_answer(board):
    moved = changed(board, lambda document: document["power"]["expander"].update(address=33))
    try_file(board, moved, force=True)
    assert (await_verdict(board), board.stored("board.json")) == (None, moved)


def test_a_board_file_that_hangs_the_firmware_is_given_up(board):
    try_file(board, changed(board))
    board.run(0.5)
    board.inject("mcu-hang")
    assert ("hung" in await_verdict(board), points(board)) == (True, CURVE)


@pytest.mark.parametrize(("watched", "expected"), [(True, CURVE), (False, FILED)])
def test_only_a_host_that_promised_to_come_back_must_do_so(board, watched, expected):
    try_file(board, changed(board), watched=watched)
    board.run(25)
    board.connect()
    assert points(board) == expected


def test_a_second_file_during_a_trial_has_the_first_to_go_back_to(board):
    first = changed(board)
    try_file(board, first, watched=False)
    board.connect()
    try_file(
        board, changed(board, lambda each: each["fans"]["fan3"].update(pwm="GP99")), watched=False
    )
    assert (bool(await_verdict(board)), board.client.read_board()) == (True, first)


def test_a_file_on_trial_does_not_start_a_cold_board(rig):
    board = rig(seconds=0)
    board.put_board_file(pack_json(edited("pex8749")))
    board.run(1)
    board.connect()
    try_file(board, changed(board, lambda document: document["power"].update(policy="on")))
    board.run(10)
    assert not any(board.gpus("powered"))
    assert await_verdict(board) is None
    board.run(4)
    assert all(board.gpus("powered"))


def test_a_cut_at_every_write_leaves_a_board_file_with_its_own_settings(board, tmp_path):
    old, new = board.stored("board.json"), changed(board)
    copies, seen = copy_flash_at_each_write(board, tmp_path / "cuts"), set()
    try_file(board, new)
    await_verdict(board)
    for folder in copies:
        with contextlib.closing(Rig(edited("pex8749"), folder)) as cut:
            cut.run(0.1)
            went_back = await_verdict(cut)
            found = cut.client.read_board(), points(cut)
            assert found == (old, CURVE) or (found == (new, FILED) and not went_back)
            cut.reset()
            assert (cut.client.read_board(), points(cut)) == found
            seen.add(json.dumps(found))
    assert len(seen) == 2


@pytest.mark.parametrize("into", ["repl", "bootloader"])
@pytest.mark.parametrize("profile", ["pex8749", "passive", "retrofit"])
def test_the_firmware_stops_under_powered_gpus_only_if_forced(rig, profile, into):
    board = rig(profile)
    with pytest.raises(RefusedError, match="--force"):
        board.client.restart(into)
    board.client.restart(into, force=True)
    board.run(30)
    with pytest.raises(SilentError):
        board.client.hello()
    assert (board.duties(), board.gpus("power_losses")) == ([100] * 4, [0] * 4)
    assert (board.mcu.boots, board.mcu.in_bootloader) == (2, into == "bootloader")
    board.mcu.reset_requested = True
    board.run(3)
    board.connect()
    assert board.gpus("power_losses") == [0] * 4


@pytest.mark.parametrize("profile", ["pex8749", "retrofit"])
def test_with_the_gpus_off_the_repl_needs_no_force_and_ctrl_d_ends_it(rig, profile):
    board = rig(profile)
    board.client.power("off", force=True) if profile == "pex8749" else board.inject("mains-lost")
    board.run(10)
    board.client.restart("repl")
    board.run(5)
    board.write(b"\r")
    assert board.read(1).endswith(b">>> ")
    board.write(b"\x04")
    board.run(2)
    board.connect()
    assert not any(board.gpus("powered"))
