"""Files as releases have stored them. These samples never change."""

import binascii
import json
from pathlib import Path

from sxmctl.boardfile.compiled import compile_board
from sxmctl.boardfile.compiler import plan_files
from sxmctl.boardfile.loading import load
from sxmctl.state.recordings import decode
from sxmsim import flash
from sxmtest.rig import edited

STORED = Path(__file__).parent / "stored"
BOARD = (STORED / "board-1.json").read_bytes()


def test_a_board_file_with_none_of_the_optional_keys_compiles_as_it_did_and_is_protected(rig):
    assert compile_board(load(BOARD)) == BOARD
    board = rig(files={"board.json": BOARD.replace(b'"off"', b'"on"')})
    assert (board.state().power, board.duties(), board.faults()) == ("on", [25] * 4, set())
    board.board.gpus["gpu1"].module.heatsink_c = 73
    board.run(1)
    assert board.gpus("powered") == [True, False, True, True]


def test_settings_and_latches(rig):
    files = {
        "settings.json": b'{"version":1,"curves":{},"targets":{"gpu1":70000},'
        b'"policy":"follow-host","fans":{"fan0":{"top":12390000,"stall":6000,"start":10000}}}',
        "latches.json": b'{"version":1,"supply":false,"causes":{"gpu2":["overcurrent",""]}}',
    }
    state = rig(files=files).state()
    assert (state.zones["gpu1"].target, state.fans["fan0"].min_duty) == (70_000, 11_000)
    assert (state.power_control.policy, state.power_control.latched) == ("follow-host", ["gpu2"])


def test_a_recording():
    recording = decode(1, (STORED / "recording-1.rec").read_bytes())
    assert [(event.part, event.kind) for event in recording.events] == [("gpu2", "overcurrent")]
    assert recording.sensors["gpu2.power"][-2:] == [42.1, 0]
    assert recording.chip_status["gpu2"]["STATUS_INPUT"] == 4


def test_a_simulators_state_is_kept_when_its_profile_gains_keys_but_not_for_another_board(tmp_path):
    stored = flash.prepare(tmp_path, json.loads(BOARD), {}, plan_files) / "board.json"
    stored.write_text("the user's")
    flash.prepare(tmp_path, edited("pex8749"), {}, plan_files)
    assert stored.read_text() == "the user's"
    flash.prepare(tmp_path, edited("passive"), {}, plan_files)
    assert json.loads(stored.read_text())["name"] == "passive"


def test_a_switch_journal_is_finished(rig):
    old, new = bytes.fromhex("5a000600c00091000000ffff"), bytes.fromhex("5a000600c00051000000ffff")
    record = (
        '{"version":1,"phase":"writing","slot":0,"width":2,"before":[1,145,0],'
        '"plan":{"splits":81,"upstream":null,"widths":[[16,16],[17,0]]},'
        f'"bodies":{[binascii.crc32(each[4:]) for each in (new, old, old)]},'
        f'"old_crc32":{binascii.crc32(old)},"new_crc32":{binascii.crc32(new)}}}'
    )
    files = {"switch.json": record.encode(), "switch-old-0.bin": old, "switch-new-0.bin": new}
    board = rig(files=files, seconds=5)
    assert (board.state().switch.phase, board.board.pcie_switch.eeprom.contents) == (
        "pending",
        new[:10],
    )
    board = rig(files=files | {"switch-new-0.bin": old}, seconds=5)
    assert (board.faults(), board.board.pcie_switch.eeprom.writes) == (
        {("switch", "switch-journal-invalid")},
        0,
    )
