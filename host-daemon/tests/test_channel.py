import struct

import pytest

from sxmctl.link.channel import Channel, LinkError, SilentError
from sxmctl.link.client import Client, VersionError
from sxmproto import framing, messages, telemetry


class ScriptedWire:
    """`respond(operation, request_id)` gives the bytes that answer each write."""

    def __init__(self, respond):
        self.now, self.sent, self.noise = 0, [], []
        self._respond, self._waiting = respond, b""
        self.channel = Channel(self, self.noise.append, lambda: self.now)

    def write(self, data):
        self.sent.append(data)
        self._waiting += self._respond(*messages.unpack_request(framing.decode(data))[:2])

    def read(self, timeout_s):
        data, self._waiting = self._waiting, b""
        self.now += 0.01 if data else timeout_s
        return data


def reply(operation, request_id, body=b"", status=messages.OK):
    return framing.encode(messages.pack_reply(operation, request_id, status, body))


def test_a_lost_frame_is_sent_again_unchanged():
    wire = ScriptedWire(lambda *request: reply(*request, b"x") if len(wire.sent) == 3 else b"")
    assert wire.channel.request(messages.STATE) == b"x"
    assert wire.sent == wire.sent[:1] * 3


def test_silence_is_given_up_on_in_two_seconds():
    wire = ScriptedWire(lambda *request: b"")
    with pytest.raises(SilentError):
        wire.channel.request(messages.STATE)
    assert wire.now == pytest.approx(2)


def test_a_late_reply_or_an_echo_answers_nothing():
    wire = ScriptedWire(lambda op, number: reply(op, number - 1, b"old") + wire.sent[-1])
    with pytest.raises(SilentError):
        wire.channel.request(messages.TELEMETRY)


def test_a_traceback_is_logged_and_skipped():
    wire = ScriptedWire(lambda *request: b"Traceback:\r\n  oops" + reply(*request, b"x"))
    assert wire.channel.request(messages.STATE) == b"x"
    assert wire.noise == [b"Traceback:\r", b"  oops"]


def test_endless_pages_are_cut_off():
    wire = ScriptedWire(lambda *request: reply(*request, b"x" * 100, messages.MORE))
    with pytest.raises(LinkError, match="does not end"):
        wire.channel.request(messages.STATE)


@pytest.mark.parametrize(("version", "remedy"), [(3, "upgrade sxmctl"), (1, "sxmctl flash")])
def test_another_protocol_version_is_reported_with_the_remedy(version, remedy):
    hello = messages.pack_json({"product": "sxmctl", "protocol": version})
    with pytest.raises(VersionError, match=f"speaks protocol {version} .*{remedy}"):
        Client(ScriptedWire(lambda *request: reply(*request, hello)).channel).hello()


@pytest.mark.parametrize("later_fields", [b"", b"\1\2\3\4"])
def test_telemetry_keeps_missing_apart_from_zero(later_fields):
    missing = telemetry.MISSING
    numbers = [3, 9, 2_592_000, 7, 0, missing, -259, 0, missing, 778, 5, 61_500, missing]
    body = struct.pack("<2x13i", *numbers) + later_fields
    client = Client(ScriptedWire(lambda *request: reply(*request, body)).channel)
    values = [0, None, -259, None, 778_000_000_005]
    assert client.telemetry(3, 2, 2) == (3, 9, values, 2_592_000_007, (61_500, None))
