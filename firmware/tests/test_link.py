import json
import random
from itertools import pairwise

import pytest

from sxmctl.boardfile.compiler import plan_files
from sxmctl.link.channel import RebootedError
from sxmctl.reasons import RefusedError
from sxmproto import framing, messages
from sxmproto.catalogue import reasons
from sxmsim import flash
from sxmsim.glitch import Effect, Glitch


def frame(board, operation, body=b"", request_id=1):
    return framing.encode(messages.pack_request(operation, request_id, board.channel.boot_id, body))


def longest_gap_between_ticks(board, during):
    times, apply = [board.board.time], board.mcu._on_watchdog
    board.mcu._on_watchdog = lambda timeout: (times.append(board.board.time), apply(timeout))
    during()
    times.append(board.board.time)
    return max(later - earlier for earlier, later in pairwise(times))


def test_the_firmware_says_nothing_unasked(rig):
    board = rig()
    board.inject("fuse-blown", "gpu0")
    board.run(10)  # and so across the wrap of the tick counter
    assert (board.from_mcu, board.mcu.boots) == (b"", 1)


def test_a_retried_request_gets_the_same_reply_and_acts_once(rig):
    board = rig()
    request = frame(board, messages.SET_OVERRIDE, b'{"fan":"fan0","duty":60000,"ms":1000}')
    board.write(request)
    board.run(2)
    first = board.read(0)
    board.write(request)
    board.run(0.3)
    assert board.read(0) == first != b""
    assert board.duties()[0] == 25


def test_a_request_meant_for_an_earlier_boot_does_nothing(rig):
    board = rig()
    board.mcu.reset_requested = True
    board.run(1)
    with pytest.raises(RebootedError):
        board.client.set_override("fan0", 60_000, 60_000)
    board.run(1)
    assert board.duties()[0] == 25


def test_the_loop_keeps_time_while_the_host_does_not_read(rig):
    board = rig()
    board.board.gpus["gpu0"].load_watts = 300
    for number in range(300):
        board.write(frame(board, (messages.DESCRIBE, messages.HELLO)[number % 2], b"", number))
    assert longest_gap_between_ticks(board, lambda: board.run(60)) < 0.11
    assert board.to_mcu  # it has stopped taking requests, since it cannot answer them
    assert (board.mcu.boots, board.duties()[0] > 70) == (1, True)
    board.to_mcu.clear()
    assert board.client.state().power == "on"


@pytest.mark.parametrize(
    "noise",
    [
        b"AT\r\nATZ\rAT+CGMI\r+++",
        b"\r\x03\x03\x01\x04\x02import machine; machine.reset()\r\n",
        b"x" * 50_000,
        b"\n" * 20_000,
        random.Random(1).randbytes(20_000),
    ],
    ids=["modem", "repl", "endless-line", "blank-lines", "random"],
)
def test_another_programs_writes_change_nothing(rig, noise):
    board = rig()
    before = board.client.telemetry(0)[:2]
    board.write(noise)
    assert longest_gap_between_ticks(board, lambda: board.run(5)) < 0.11
    assert (board.from_mcu, board.to_mcu, board.mcu.boots) == (b"", b"", 1)
    assert board.client.telemetry(0)[:2] == before


def test_no_body_crashes_the_firmware(rig):
    board, chance = rig("passive"), random.Random(2)
    values = [None, True, -1, 1.5, 10**20, "x", "fan0", "gpu0", [], {}, [[1, 2], [3]], [1, 2, "3"]]
    keys = ["zone", "points", "fan", "duty", "ms", "after", "crc32", "gpu0", "target", "policy"]
    keys += [
        "action",
        "until",
        "only",
        "name",
        "fans",
        "serial",
        "offset",
        "size",
        "sha256",
        "into",
    ]
    values += ["on", "clear", "scan", "update", 9, {"gpu0": 1}]
    keys += ["lost"]
    statuses = set()
    for _ in range(1500):
        document = {
            key: chance.choice(values) for key in chance.sample(keys, chance.randint(0, 14))
        }
        bodies = [json.dumps(document), json.dumps(chance.choice(values)), "NaN", "[" * 300]
        body = chance.choice([bodies[0].encode()] * 4 + [*map(str.encode, bodies), b"\xff", b""])
        try:
            board.channel.request(chance.randint(2, messages.LIMIT_FANS), body)
        except RefusedError as refusal:
            statuses.add(refusal.status)
    assert {reasons.INVALID, reasons.NOT_FOUND, reasons.BUSY} <= statuses
    assert reasons.FAILED not in statuses
    assert (board.mcu.boots, board.duties(), board.noise) == (1, [25] * 4, [])


@pytest.mark.parametrize(
    ("operation", "body"),
    [
        (messages.SET_CURVE, b'{"zone":"gpu0","points":[[1,90000],[2,0]]}'),
        (messages.SET_OVERRIDE, b'{"fan":"fan0","duty":100001,"ms":1}'),
        (messages.SET_OVERRIDE, b'{"fan":"fan0","duty":0,"ms":86400001}'),
        (messages.SET_TARGET, b'{"zone":"gpu0","target":78001}'),
        (messages.SET_POLICY, b'{"policy":"always"}'),
        (messages.POWER, b'{"action":"reboot"}'),
        (messages.UPLOAD, messages.pack_upload(5, b"x")),
        (messages.STORE_BOARD, b'{"crc32":1,"source_size":1}'),
    ],
)
def test_the_firmware_checks_requests_itself(rig, operation, body):
    with pytest.raises(RefusedError) as refusal:
        rig().channel.request(operation, body)
    assert refusal.value.status == reasons.INVALID


def test_an_upload_past_the_limit_is_refused(rig):
    with pytest.raises(RefusedError, match="too large"):
        rig().client.store_board(
            b" " * (messages.MAX_BOARD_SIZE + 1), bytes(messages.MAX_PLAN_SIZE)
        )


@pytest.mark.parametrize(
    ("old", "new", "reason"), [(b"retrofit", b"retrofat", "damaged"), (b"[1,", b"[2,", "newer")]
)
def test_a_plan_that_is_damaged_or_of_another_version_is_refused(rig, old, new, reason):
    board = rig("retrofit", seconds=1)
    source, before = board.client.read_board_source(), flash.read_files(board.flash)
    (plan,) = plan_files(source).values()
    with pytest.raises(RefusedError, match=reason):
        board.client.store_board(source, plan.replace(old, new, 1))
    assert flash.read_files(board.flash) == before


def test_a_crash_is_printed_and_ends_in_a_reset(rig):
    board = rig()
    board.board.count_pulses = lambda pin: "no number"
    board.run(0.2)
    assert b"TypeError" in board.from_mcu
    assert board.duties() == [100] * 4
    del board.board.count_pulses
    board.run(2)
    assert (board.mcu.boots, board.duties()) == (2, [25] * 4)


def test_the_revision_changes_when_an_override_is_renewed_but_not_as_it_runs(rig):
    board = rig()
    board.client.set_override("fan0", 60_000, 60_000)
    revision = board.client.telemetry(0)[0]
    board.run(2)
    assert board.client.telemetry(0)[0] == revision
    board.client.set_override("fan0", 60_000, 60_000)
    assert board.client.telemetry(0)[0] != revision


def test_the_link_keeps_working_when_every_tick_overruns(rig):
    board = rig()
    count = board.board.count_pulses

    def slowly(pin):
        board.board.time += 0.03
        return count(pin)

    board.board.count_pulses = slowly
    board.run(1)
    started = board.board.time
    assert board.client.state().power == "on"
    assert board.board.time - started < 2


def test_a_state_that_lasted_only_between_two_polls_is_asked_for_again(rig):
    board = rig("passive")
    board.run(2)
    revision = board.client.telemetry(0).revision
    board.board.glitch = Glitch(Effect.REFUSE, address=0x49)
    board.run(0.3)
    assert any(zone.failsafe for zone in board.state().zones.values())
    board.run(2)
    assert (board.client.telemetry(0).revision != revision, board.events()) == (True, [])
