import binascii
import contextlib
import json
import random

import pytest

from sxmctl.boardfile.compiled import compile_board
from sxmctl.boardfile.compiler import plan_files
from sxmctl.boardfile.sources import load_source
from sxmctl.link.channel import LinkError
from sxmctl.reasons import RefusedError
from sxmproto import plan
from sxmproto.messages import pack_json
from sxmsim.mcu import ResetError
from sxmtest.rig import edited
from sxmtest.update_rig import await_verdict

DEFAULT = [(40_000, 25_000), (80_000, 100_000)]
OLD = [(20_000, 50_000), (70_000, 100_000)]
NEW = [(10_000, 70_000), (60_000, 100_000)]
SETTINGS_V1 = b'{"version":1,"curves":{"gpu0":[[20000,50000],[70000,100000]]}}'


def points(board, zone="gpu0"):
    return board.client.state().zones[zone].points


def test_a_curve_takes_effect_survives_a_reset_and_can_be_undone(rig):
    board = rig()
    board.client.set_curve("gpu0", OLD)
    assert (board.flash / "settings.json").read_bytes() == SETTINGS_V1
    board.reset()
    board.run(2)
    assert (points(board), board.duties()) == (OLD, pytest.approx([70, 25, 25, 25], abs=1))
    board.client.set_curve("gpu0", None)
    board.reset()
    assert points(board) == DEFAULT


@pytest.mark.parametrize("cut_at", ["wb", "rename"])
def test_a_power_cut_during_a_save_leaves_the_old_curve(rig, cut_at):
    board = rig(files={"settings.json": SETTINGS_V1})

    def cut(action, name):
        if action == cut_at:
            if action == "wb":
                (board.flash / name).write_bytes(b'{"vers')
            board.on_flash = lambda action, name: None
            raise ResetError

    board.on_flash = cut
    with pytest.raises(LinkError):
        board.client.set_curve("gpu0", NEW)
    board.connect()
    assert (points(board), board.faults()) == (OLD, set())


def test_a_curve_that_cannot_be_stored_is_refused_and_not_used(rig):
    board = rig()

    def full(action, name):
        raise OSError(28)

    board.on_flash = full
    with pytest.raises(RefusedError, match="flash error"):
        board.client.set_curve("gpu0", NEW)
    assert points(board) == DEFAULT


@pytest.mark.parametrize(
    "stored",
    [
        b"",
        SETTINGS_V1[:30],
        SETTINGS_V1 + b" " * 9000,
        b"[1]",
        b"\xff\xfe",
        b'{"version":1,"curves":[]}',
        b'{"version":1,"curves":{"gpu0":[["a",1],[2,3]]}}',
        b'{"version":1,"curves":{"gpu0":[[20000,90000],[70000,0]]}}',
        b'{"version":2,"curves":{}}',
        b'{"version":1,"curves":{},"targets":{"gpu0":120000}}',
        b'{"version":1,"curves":{},"targets":[]}',
        b'{"version":1,"curves":{},"fans":{"fan0":{"stall":"low"}}}',
        b'{"version":1,"curves":{},"fans":{"fan0":5}}',
        b'{"version":1,"curves":{},"policy":true}',
    ],
    ids=range(14),
)
def test_bad_settings_give_the_defaults_and_a_fault_and_are_kept(rig, stored):
    board = rig(files={"settings.json": stored})
    assert (points(board), board.faults()) == (DEFAULT, {("board", "settings-invalid")})
    board.client.set_curve("gpu0", NEW)
    board.run(1.2)
    assert (points(board), board.faults()) == (NEW, set())
    assert (board.flash / "settings.json.bad").read_bytes() == stored


def test_flash_writes_are_bounded_and_a_repeat_costs_none(rig):
    board = rig("retrofit")
    for duty in range(60):
        for _ in range(2):
            board.client.set_curve("gpu0", [[0, duty], [1, 100]])
    with pytest.raises(RefusedError, match="too many changes"):
        board.client.set_curve("gpu0", NEW)
    board.run(60)
    board.client.set_curve("gpu0", NEW)
    assert points(board) == NEW


def test_clearing_a_latch_again_and_again_cannot_wear_the_flash(rig):
    board = rig("passive")
    board.mcu.erase_s = 0
    for duty in range(60):
        board.client.set_curve("gpu0", [[0, duty], [1, 100]])
    board.inject("fuse-blown", "gpu0")
    board.run(0.5)
    with pytest.raises(RefusedError, match="too many changes"):
        board.client.power("clear")


def test_a_new_board_file_replaces_only_the_curves_that_it_changes(rig):
    board = rig()
    board.client.set_curve("gpu0", OLD)
    board.client.set_curve("gpu1", OLD)
    board.apply(compile_board(load_source("pex8749")).replace(b"[40,25]", b"[9,30]", 1))
    board.run(2)
    board.connect()
    assert (points(board)[0], points(board, "gpu1")) == ((9000, 30_000), OLD)
    assert board.gpus("power_losses") == [0] * 4


@pytest.mark.parametrize(
    ("stored", "kind"),
    [
        (None, "board-file-missing"),
        (b"{", "board-file-invalid"),
        (b'{"version":2}', "board-file-invalid"),
        (b" " * 20_000, "board-file-invalid"),
    ],
    ids=range(4),
)
def test_a_board_without_a_usable_file_can_be_given_one(rig, stored, kind):
    board = rig("passive", files={"board.json": stored})
    assert (board.duties(), board.faults()) == ([100] * 4, {("board", kind)})
    board.apply(compile_board(load_source("passive")))
    board.run(4)
    board.connect()
    assert (board.duties(), board.faults()) == ([25] * 4, set())


def spoil(document, chance):
    """Replaces or removes one value, anywhere."""
    node = document
    while True:
        key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and chance.random() < 0.9):
            break
        node = node[key]
    node[key] = chance.choice([None, "x", -1, 0, 1.5, 10**12, [], {}, True])
    if chance.random() < 0.2:
        del node[key]


def test_a_stored_plan_with_one_wrong_bit_is_not_run(rig):
    chance, board = random.Random(1), rig()
    (path,) = board.flash.glob("a/plan-*")
    good = path.read_bytes()
    for _ in range(10):
        damaged = bytearray(good)
        damaged[chance.randrange(len(good))] ^= 1 << chance.randrange(8)
        path.write_bytes(damaged)
        board.reset()
        assert (board.faults(), board.duties()) == ({("board", "board-file-invalid")}, [100] * 4)
    assert board.gpus("power_losses") == [0] * 4


def test_a_plan_is_not_run_for_another_board_file(rig):
    board = rig()
    (board.flash / "board.json").write_bytes(compile_board(load_source("passive")))
    board.reset()
    (fault,) = board.state().faults
    assert (fault.kind, "not been compiled" in fault.detail) == ("board-file-invalid", True)
    assert (board.duties(), board.gpus("power_losses")) == ([100] * 4, [0] * 4)


def test_a_miscompiled_plan_that_cannot_be_run_fails_its_trial(rig):
    chance, board, failed = random.Random(1), rig("passive"), 0
    for number in range(20):
        source = pack_json(edited("passive") | {"description": str(number)})
        (lines,) = (each.split(b"\n") for each in plan_files(source).values())
        sections = [json.loads(line) for line in lines[plan.LAYOUT :]]
        spoil(sections, chance)
        body = b"\n".join([*lines[1 : plan.LAYOUT], *map(pack_json, sections)])
        compiled = b"[%d,%d]\n%s" % (plan.PLAN_VERSION, binascii.crc32(body), body)
        with contextlib.suppress(RefusedError):
            board.client.store_board(source, compiled, watched=True)
            board.run(0.5)
            failed += bool(await_verdict(board))
        assert board.client.describe().profile == "passive"
    assert failed > 5
