"""An upload in pieces reads as it would whole, wherever it was divided."""

import binascii

from hypothesis import given
from hypothesis import strategies as st

from sxmfw.tasks import pieces

PIECE = st.lists(st.sampled_from(b"ab\n"), max_size=5).map(bytes)


@given(st.lists(PIECE, max_size=6), st.integers(0, 12))
def test_pieces_give_the_cut_the_lines_and_the_checksum_of_the_whole(parts, number):
    whole = b"".join(parts)
    assert [b"".join(half) for half in pieces.cut(parts, number)] == [
        whole[:number],
        whole[number:],
    ]
    assert pieces.line(parts, number) == b"".join(whole.split(b"\n")[number : number + 1])
    assert pieces.crc32(parts) == binascii.crc32(whole)
