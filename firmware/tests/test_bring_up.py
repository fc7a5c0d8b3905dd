"""Scan and self-test, on boards that are wired otherwise than their file says."""

import json

import pytest

from sxmctl.boardfile.model import BoardFile
from sxmctl.link.replies import ScanResult, SelfTestResult
from sxmctl.reasons import RefusedError
from sxmctl.state import wiring
from sxmtest.rig import edited


@pytest.fixture
def miswired(rig):
    """The edits are the hardware's; the firmware gets the shipped file."""

    def make(profile, *edits, until=None):
        board = rig(
            profile, edits=edits, files={"board.json": json.dumps(edited(profile)).encode()}
        )
        board.file = edited(profile)
        if "power" in board.file and until != "":
            board.client.power("on", until=until)
            board.run(3)
        return board

    return make


def run(board, name, **options):
    board.client.start_job(name, **options)
    board.time_until(lambda: board.state().job.state == "done", limit=120, step=1)
    return board.state().job.result


def scanned(board):
    return wiring.read_scan(BoardFile(**board.file), ScanResult(**run(board, "scan")))


def results(board, result="problem", **options):
    found = SelfTestResult(**run(board, "selftest", **options))
    checks = wiring.read_selftest(BoardFile(**board.file), found).checks
    return {check.subject: check.message for check in checks if check.result == result}


def test_a_scan_finds_each_chip_once_and_disturbs_nothing(miswired):
    board = miswired("pex8749")
    scan = scanned(board)
    assert (len(scan.devices), scan.stuck) == (17, [])
    assert all(device.answers and device.chip for device in scan.devices)
    assert (board.events(), board.duties()) == ([], [25] * 4)


def test_a_scan_shows_strangers_absentees_and_a_stuck_channel(miswired):
    board = miswired("pex8749", ("channel: 6, address: 0x48", "channel: 4, address: 0x48"))
    board.board.buses["i2c1"].broken = True
    board.board.buses["i2c1"].hang(7)
    scan = scanned(board)
    odd = [(d.channel, d.answers, d.part) for d in scan.devices if not (d.answers and d.chip)]
    assert (odd, scan.stuck) == ([(4, True, None), (6, False, "inlet")], ["i2c1 channel 7"])


def test_a_scan_says_why_each_silent_chip_may_be_silent(miswired):
    def reasons(board):
        return {(d.part, d.chip): d.reason for d in scanned(board).devices if not d.answers}

    board = miswired("pex8749", until="")
    on_12v = reasons(board)
    assert set(on_12v.values()) == {"normal while 12 V is off"}
    assert {chip for _, chip in on_12v} == {"smbpbi", "lm25066", "tps546", "pex8749"}

    board.inject("sensor-lost", "inlet")
    assert reasons(board) == on_12v | {("inlet", "tmp1075"): "check its power and address"}

    board.board.buses["i2c1"].broken = True
    board.board.buses["i2c1"].hang(6)
    assert reasons(board)["inlet", "tmp1075"] == "its bus is held low"

    board = miswired("pex8749", ("address: 0x70", "address: 0x71"), until="")
    assert reasons(board)["inlet", "tmp1075"] == "its mux does not answer"


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
def test_a_good_board_passes_and_its_fans_return_to_automatic(miswired, profile):
    board = miswired(profile)
    passed = results(board, "ok")
    assert {"tca9535", "gpu3 tmp1075", "fan0", "fan1", "fan2", "fan3"} <= set(passed)
    assert len(passed) == {"pex8749": 21, "passive": 15}[profile]
    board.run(2)
    assert (board.duties(), board.events()) == ([25] * 4, [])


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (
            [("tach: GP10", "tach: X"), ("tach: GP11", "tach: GP10"), ("tach: X", "tach: GP11")],
            {"fan0": "speeds up fan1's tach (GP11)", "fan1": "speeds up fan0's tach (GP10)"},
        ),
        ([("tach: GP12}", "tach: GP21}")], {"fan2": "no pulses on GP12"}),
        ([("pwm: GP9,", "pwm: GP21,")], {"fan3": "check its PWM wire (GP9)"}),
        ([("pwm: GP6,", "pwm: GP6, inverted: false,")], {"fan0": "set `inverted: false`"}),
        (
            [("channel: 1, address: 0x49", "channel: 4, address: 0x49")],
            {"gpu1 tmp1075": "answers at 0x49 on i2c1 channel 4"},
        ),
        (
            [("address: 0x12", "address: 0x14")],
            {"gpu2 lm25066": "answers at 0x14 on i2c1 channel 5"},
        ),
        (
            [("tmp1075, bus: i2c1, channel: 6", "lm75, bus: i2c1, channel: 6")],
            {"inlet tmp1075": "its id is 0xffff"},
        ),
    ],
)
def test_what_is_miswired_is_named_with_the_supply_alone_on(miswired, edits, expected):
    problems = results(miswired("pex8749", *edits, until="supply"))
    assert problems.keys() == expected.keys()
    assert all(words in problems[subject] for subject, words in expected.items()), problems


def test_a_board_that_is_off_stays_off_and_has_its_latch_tried(miswired):
    board = miswired("pex8749", until="")
    assert (results(board), "latch" in results(board, "ok")) == ({}, True)
    assert "no 12 V" in results(board, "skipped")["fans"]
    assert (board.board.supply.up, board.board.switching.latched, board.events()) == (
        False,
        False,
        [],
    )
    assert "latch" in results(miswired("passive", ("set: GP14", "set: GP21"), until=""))


def test_fans_with_no_temperature_are_slowed_only_by_force_and_never_under_load(miswired):
    board = miswired("retrofit")
    assert "--force" in results(board, "skipped")["fans"]
    assert {"fan0", "inlet ntc"} <= set(results(board, "ok", force=True))
    board = miswired("passive")
    board.load(300, "gpu0")
    assert "under load" in results(board, "skipped", force=True)["fans"]


def test_one_job_at_a_time(miswired):
    board = miswired("pex8749")
    board.client.start_job("scan")
    with pytest.raises(RefusedError, match="busy with scan"):
        board.client.start_job("calibrate")
