"""Plays a real firmware's replies back to the daemon's side of the link."""

import contextlib

from sxmctl.api import firmware, jobs
from sxmctl.errors import SxmError
from sxmctl.gpus.registry import gpu_parts
from sxmctl.link.client import Client
from sxmctl.sessions.connection import Connection
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmproto import messages


class Replay:
    boot_id = messages.ANY_BOOT

    def __init__(self, replies):
        self._replies = replies

    def request(self, operation, body=b""):
        return self._replies.get(operation, b"")


def record(rig):
    """Of a board with a finished job, an override and a fault."""
    rig.client.start_job("scan")
    rig.time_until(lambda: rig.state().job.state == "done", 60, 0.5)
    rig.client.set_override("fan1", 50_000, 600_000)
    rig.inject("sensor-lost", "inlet")
    rig.run(2)
    reads = ("HELLO", "DESCRIBE", "TELEMETRY", "STATE", "READ_BOARD", "EVENTS")
    operations = [getattr(messages, name) for name in reads]
    return {each: rig.channel.request(each, b'{"after":0}') for each in operations}


def connect(replies, folder):
    client = Client(Replay(replies))
    return Connection(client, client.hello(), str(folder / "port"), Fleet(NameStore(folder)))


def follow(replies, folder):
    """Connects, polls, and makes each view."""
    connection = connect(replies, folder)
    connection.poll()
    board = connection.board
    gpu_parts(board)
    firmware._status(board).model_dump_json()
    with contextlib.suppress(SxmError):
        jobs._job(board).model_dump_json()
    board.view().model_dump_json()
