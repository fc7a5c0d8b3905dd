from hypothesis import given
from hypothesis import strategies as st

from sxmproto import framing, messages

payloads = st.binary(min_size=1, max_size=framing.MAX_REPLY_PAYLOAD)


def received(stream, chunk_size=64):
    splitter = framing.LineSplitter(framing.MAX_REPLY_LINE)
    chunks = [stream[at : at + chunk_size] for at in range(0, len(stream), chunk_size)]
    decoded = [framing.decode(line) for chunk in chunks for line in splitter.feed(chunk)]
    return [payload for payload in decoded if payload is not None]


def test_a_frame_is_base64_of_the_payload_and_its_crc32():
    # The CRC-32 check value is 0xCBF43926.
    assert framing.encode(b"123456789") == b"\nMTIzNDU2Nzg5Jjn0yw==\n"


@given(st.lists(st.tuples(st.binary(max_size=600), payloads), max_size=5), st.integers(1, 300))
def test_noise_between_frames_costs_none_of_them(pieces, chunk_size):
    stream = b"".join(noise + framing.encode(payload) for noise, payload in pieces)
    assert received(stream, chunk_size) == [payload for _, payload in pieces]


@given(payloads, st.integers(0, 10_000), st.integers(0, 255))
def test_a_damaged_frame_is_dropped_and_its_neighbours_are_not(payload, position, byte):
    damaged = bytearray(framing.encode(payload))
    damaged[position % len(damaged)] = byte
    got = received(framing.encode(b"a") + damaged + framing.encode(b"b"))
    assert got in ([b"a", b"b"], [b"a", payload, b"b"])


def test_the_tail_of_an_overlong_line_is_not_taken_for_a_frame():
    assert received(b"x" * 100_000 + framing.encode(b"a")[1:] + framing.encode(b"b")) == [b"b"]


def test_the_largest_request_fits_the_usb_buffer():
    assert len(framing.encode(bytes(framing.MAX_REQUEST_PAYLOAD))) < 512


def test_an_echo_is_neither_a_reply_nor_a_request():
    request = messages.pack_request(messages.STATE, 7, b"boot", b"")
    reply = messages.pack_reply(messages.STATE, 7, messages.OK, b"some body")
    assert messages.unpack_request(request) == (messages.STATE, 7, b"boot", b"")
    assert messages.unpack_reply(reply) == (messages.STATE, 7, messages.OK, b"some body")
    assert messages.unpack_reply(request) is None
    assert messages.unpack_request(reply) is None
