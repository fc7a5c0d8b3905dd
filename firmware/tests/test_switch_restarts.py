"""No restart that is asked for, even by force, leaves the switch's EEPROM half written."""

import pytest

from sxmctl.reasons import RefusedError
from sxmproto.messages import pack_json
from sxmsim.chips.pex87xx import FRESH_IMAGE
from sxmtest.switch_rig import started
from sxmtest.update_rig import await_verdict

NEW = FRESH_IMAGE + bytes(range(1, 200)) * 3  # long enough to upload a board file meanwhile


@pytest.fixture
def switch():
    with started(2) as made:
        yield made


def without_a_switch(board):
    document = board.stored("board.json")
    del document["switch"]
    return pack_json(document)


def begin_writing(switch):
    switch.restore(NEW, finish=False)
    switch.board.time_until(lambda: switch.eeprom.memory[0] != 0x5A)


RESTARTS = {
    "board file": lambda board: board.apply(pack_json(board.stored("board.json")), force=True),
    "board file with no switch": lambda board: board.apply(without_a_switch(board), force=True),
    "repl": lambda board: board.client.restart("repl", force=True),
    "bootloader": lambda board: board.client.restart("bootloader", force=True),
}


@pytest.mark.parametrize("restart", RESTARTS.values(), ids=RESTARTS)
def test_a_forced_restart_is_taken_only_once_the_write_is_finished(switch, restart):
    begin_writing(switch)
    with pytest.raises(RefusedError, match="being written"):
        restart(switch.board)
    switch.finish()
    restart(switch.board)
    switch.board.run(2)
    assert (switch.eeprom.contents, switch.board.mcu.boots) == (NEW, 2)


def test_a_new_try_of_a_stuck_write_is_finished_too(switch):
    begin_writing(switch)
    switch.eeprom.protected = True
    switch.board.time_until(lambda: switch.status().stuck, limit=30, step=0.1)
    switch.eeprom.protected, writes = False, switch.eeprom.writes
    switch.board.time_until(lambda: switch.eeprom.writes > writes, limit=30)
    with pytest.raises(RefusedError, match="being written"):
        switch.board.client.restart("repl", force=True)
    switch.finish()
    assert switch.eeprom.contents.startswith(FRESH_IMAGE)


def test_a_write_that_waits_for_the_host_keeps_the_switch_in_the_board_file(switch):
    begin_writing(switch)
    switch.board.set_host(False)
    switch.board.run(15)
    with pytest.raises(RefusedError, match="unfinished; start the board and its host"):
        switch.board.apply(without_a_switch(switch.board), force=True)
    switch.board.set_host(True)
    switch.board.run(2)
    switch.finish()
    assert switch.eeprom.contents == NEW


@pytest.mark.parametrize("state", ["pending", "lost"])
def test_force_gives_up_a_change_that_is_pending_or_whose_switch_is_gone(switch, state):
    begin_writing(switch)
    switch.chip._hung = state == "lost"
    switch.board.run(25)
    with pytest.raises(RefusedError, match=r"could not be undone.*--force"):
        switch.board.apply(without_a_switch(switch.board))
    switch.board.apply(without_a_switch(switch.board), force=True)
    switch.board.run(0.5)
    assert (await_verdict(switch.board), switch.board.state().switch) == (None, None)


def test_no_write_begins_in_a_trial_which_may_go_back_to_a_file_with_no_switch(switch):
    board, with_a_switch = switch.board, switch.board.stored("board.json")
    board.put_board_file(without_a_switch(board))
    board.reset()
    board.apply(pack_json(with_a_switch), watched=True)
    board.run(2)
    board.connect()
    switch.set_widths("keep keep x16", force=True, finish=False)
    board.run(25)
    board.connect()
    assert (board.state().switch, switch.eeprom.writes) == (None, 0)


def bring_up_until_the_switch_runs(board):
    board.client.start_bring_up(True, True)
    board.set_host(True)
    orders = [("off", None), ("step", "supply"), ("test", None), ("step", "ready")]
    while (job := board.state().job).progress < len(orders):
        assert job.state == "running", job.reason
        board.client.renew_bring_up(job.progress + 1, *orders[job.progress])
        board.run(0.5)
    board.run(3)
    assert (board.state().power, board.state().job.state) == ("on", "running")


def test_no_write_is_taken_in_a_bring_up_which_may_turn_the_power_off(switch):
    bring_up_until_the_switch_runs(switch.board)
    with pytest.raises(RefusedError, match="busy with bring-up"):
        switch.set_widths("keep keep x16", force=True)
    assert (switch.eeprom.writes, switch.status().writing) == (0, None)


def test_a_write_that_waits_for_the_host_does_not_go_on_in_a_bring_up(switch):
    begin_writing(switch)
    board = switch.board
    board.set_host(False)
    board.run(15)
    writes = switch.eeprom.writes
    bring_up_until_the_switch_runs(board)
    assert switch.eeprom.writes == writes
    board.client.stop_job()
    board.run(1)
    board.client.power("on")
    board.run(4)
    switch.finish()
    assert switch.eeprom.contents == NEW
