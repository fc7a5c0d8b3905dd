"""An upload reads as it would whole, wherever it was divided, and needs little heap."""

import binascii
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sxmctl.link.channel import LinkError
from sxmctl.reasons import RefusedError
from sxmfw.flash.storage import WriteBudget
from sxmfw.tasks.upload import Upload
from sxmproto import messages
from sxmtest.rig import edited
from sxmtest.update_rig import await_verdict

PIECE = st.lists(st.sampled_from(b"ab\n"), min_size=1, max_size=5).map(bytes)
NEW = edited("pex8749") | {"description": "new"}


@given(st.lists(PIECE, max_size=6), st.integers(0, 12), st.integers(0, 4))
def test_pieces_give_the_halves_the_lines_and_the_checksum_of_the_whole(parts, cut, number):
    whole, upload = b"", Upload(WriteBudget(1, 1))
    for part in parts:
        upload.append(len(whole), part)
        whole += part
    head, tail = whole[:cut], whole[cut:]
    assert (b"".join(upload.pieces(0, cut)), b"".join(upload.pieces(cut))) == (head, tail)
    assert upload.whole_crc32 == binascii.crc32(whole)
    assert upload.line(cut, number) == b"".join(tail.split(b"\n")[number : number + 1])
    assert (upload.crc32(0, cut), upload.crc32(cut)) == tuple(map(binascii.crc32, (head, tail)))


@pytest.fixture
def short_of_heap(rig):
    """No heap can spare the reserve that this board's uploads ask for."""
    board = rig()
    path = board.flash / "a/sxmfw/tasks/upload.py"
    path.write_text(path.read_text().replace("bytearray(", "bytearray(10**14 * "))
    return board


def upload_files(board):
    return list(board.flash.glob("upload*"))


@pytest.mark.parametrize("failures", [0, 1])
def test_with_the_heap_short_a_board_file_waits_in_the_flash(short_of_heap, failures):
    board, errors, written = short_of_heap, [OSError(5)] * failures, set()

    def watch(action, name):
        if action == "wb" and name.startswith("upload"):
            written.add(name)
            if errors:
                raise errors.pop()

    board.on_flash = watch
    board.apply(messages.pack_json(NEW), watched=True)
    board.run(0.5)
    assert (await_verdict(board), board.stored("board.json")) == (None, NEW)
    assert (len(written), errors, upload_files(board)) == (3, [], [])


def test_an_upload_that_is_given_up_or_refused_leaves_no_file(short_of_heap):
    board = short_of_heap
    for number in range(30):
        board.channel.request(messages.UPLOAD, messages.pack_upload(300 * number, bytes(300)))
    assert upload_files(board)
    board.run(6)
    assert upload_files(board) == []
    with pytest.raises(RefusedError):
        board.client.store_board(bytes(5000), bytes(5000))
    assert upload_files(board) == []


def test_the_slowest_flash_takes_a_board_file_with_no_reset_by_the_watchdog(rig):
    board = rig()
    board.mcu.erase_s = 0.4
    with contextlib.suppress(LinkError):  # as in the daemon: the reply comes too late
        board.apply(messages.pack_json(NEW), watched=True)
    board.run(2)
    assert (await_verdict(board), board.stored("board.json"), board.mcu.boots) == (None, NEW, 2)
