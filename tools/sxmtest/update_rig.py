"""Updates on a rig, with the firmware's own source as the payload."""

import hashlib
import os
import shutil

from sxmctl.boardfile.compiler import plan_files
from sxmctl.flashing import archive, bundle
from sxmctl.link.channel import LinkError
from sxmctl.reasons import RefusedError
from sxmproto.catalogue.reasons import BUSY
from sxmproto.messages import MAX_UPLOAD_CHUNK
from sxmsim import flash

NEXT = "9.9.9"


def next_release(*additions):
    """Each addition is a module, and code to run at its end, which can replace what it defines."""
    files = dict(bundle.slot_files(compiled=False))
    for module, code in (("__init__", f"VERSION = {NEXT!r}"), *additions):
        files[f"sxmfw/{module}.py"] += f"{code}\n".encode()
    return files


def code_in(slot):
    return {name: data for name, data in flash.read_files(slot).items() if name.endswith(".py")}


def insist(board, request):
    for _ in range(300):
        try:
            return request()
        except RefusedError as refusal:
            if refusal.status != BUSY:
                raise
        board.run(0.05)
    return request()


def send(board, stream, sha256=None):
    board.client.begin_update(len(stream), sha256 or hashlib.sha256(stream).hexdigest())
    for offset in range(0, len(stream), MAX_UPLOAD_CHUNK):
        piece = stream[offset : offset + MAX_UPLOAD_CHUNK]
        insist(board, lambda at=offset, data=piece: board.client.send_update_piece(at, data))


def start_trial(board, files):
    send(board, archive.to_stream(plan_files(board.client.read_board_source()) | files))
    insist(board, lambda: board.client.restart("update"))
    board.run(0.5)


def await_verdict(board, limit=40):
    """As the daemon does. Returns why the board went back, or None."""
    until = board.board.time + limit
    while True:
        assert board.board.time < until, "the trial never ended"
        try:
            board.connect()
            while (boot := board.state().boot).trial and board.board.time < until:
                board.client.confirm_trial()
                board.run(0.1)
        except LinkError:
            continue
        if not boot.trial:
            return boot.failed and boot.failed[1]


def copy_flash_at_each_write(board, folder):
    """What a power cut would leave just before each change, and in the midst of each file."""
    copies = []

    def copy(action, name):
        if action not in ("stat", "rb"):
            for torn in (False, True)[: 1 + (action == "wb")]:
                copies.append(folder / str(len(copies)))
                shutil.copytree(board.flash, copies[-1], copy_function=_link_code)
                if torn:
                    (copies[-1] / name).unlink(missing_ok=True)
                    (copies[-1] / name).write_bytes(b'{"to')

    board.on_flash = copy
    return copies


def _link_code(source, target):
    """A module is never rewritten in place, so the copies can share it."""
    (os.link if source.endswith(".py") else shutil.copy)(source, target)
