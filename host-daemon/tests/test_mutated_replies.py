"""Whatever a port sends is a link error, or else a board that every view can show."""

import contextlib
import json
import random
import re

import pytest

import replay
from sxmctl.api import jobs
from sxmctl.errors import BoardAwayError
from sxmctl.link.channel import Channel, LinkError
from sxmctl.link.client import Client
from sxmctl.reasons import RefusedError
from sxmproto import framing, messages
from sxmproto.catalogue.reasons import system
from sxmproto.messages import DESCRIBE, EVENTS, READ_BOARD, STATE
from sxmtest.mutation import mutate
from sxmtest.rig import make_rig

pytestmark = pytest.mark.xdist_group("mutated-replies")


@pytest.fixture(scope="module")
def replies(tmp_path_factory):
    with contextlib.closing(make_rig(tmp_path_factory.mktemp("flash"))) as rig:
        return replay.record(rig)


def test_a_damaged_reply_spoils_no_view(replies, tmp_path):
    chance, outcomes = random.Random(0), set()
    for operation in chance.choices([*replies, STATE, STATE], k=500):
        try:
            replay.follow(replies | {operation: mutate(replies[operation], chance)}, tmp_path)
            outcomes.add("shown")
        except LinkError:
            outcomes.add("refused")
    assert outcomes == {"shown", "refused"}


@pytest.mark.parametrize(
    ("operation", "pattern", "new"),
    [
        (READ_BOARD, rb"^.", b"\xff"),
        (READ_BOARD, rb"^.*", b"[1]"),
        (READ_BOARD, rb"^.*", b"[" * 5000),
        (DESCRIBE, rb"gpu0\.power", b"power"),
        (STATE, rb'(?<="ok",50000,)\d+', b"9" * 18),  # the time left of an override
        (STATE, rb'(?<="ok",)50000', b"9" * 400),  # its duty
        (STATE, rb'"on"', b'"other"'),
        (EVENTS, rb"\d+", b"9" * 18),
    ],
    ids=range(8),
)
def test_a_reply_that_would_break_a_view_is_malformed(replies, tmp_path, operation, pattern, new):
    changed = re.sub(pattern, new, replies[operation], count=1)
    with pytest.raises(LinkError, match="malformed"):
        replay.follow(replies | {operation: changed}, tmp_path)


def test_a_jobs_result_that_does_not_fit_the_board_file_is_malformed(replies, tmp_path):
    changed = replies[STATE].replace(b'"segments"', b'"other"')
    board = replay.connect(replies | {STATE: changed}, tmp_path).board
    with pytest.raises(BoardAwayError, match="malformed"):
        jobs._job(board)


def test_a_refusals_reason_is_one_plain_line():
    reason = messages.pack_json([system.NO_SUCH_FAN, "a\nb\x1b[2J"])

    class Wire:
        def write(self, frame):
            operation, request_id, *_ = messages.unpack_request(framing.decode(frame))
            self.reply = messages.pack_reply(operation, request_id, messages.REFUSED, reason)

        def read(self, timeout_s):
            return framing.encode(self.reply)

    with pytest.raises(RefusedError, match=r"^no fan named a b \[2J$"):
        Channel(Wire(), print).request(STATE)


def test_a_request_too_long_for_a_frame_is_refused_and_not_sent():
    with pytest.raises(RefusedError, match="too long"):
        Channel(None, print).request(messages.FEED, bytes(messages.MAX_REQUEST_BODY + 1))


def test_the_report_of_lost_gpus_fits_a_frame_whatever_their_uuids():
    class Port:
        def request(self, operation, body):
            self.body = body

    Client(port := Port()).report_lost({f"{part:x>16}": '"\\' * 20 for part in range(8)})
    assert len(port.body) <= messages.MAX_REQUEST_BODY
    assert len(json.loads(port.body)["lost"]) == 4
