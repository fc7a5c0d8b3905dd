"""Two boards' ids, and the smallest snapshot that a fleet takes."""

import time
from datetime import UTC, datetime

from sxmctl.link import replies
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmctl.state.snapshot import Identity, Snapshot, Status

A, B = "e66038b7134f2a29", "e66038b700002a29"


def snapshot(board_id, values=(None, 41_200), age=0):
    hello = replies.Hello(
        product="sxmctl", protocol=1, version="1", implementation="", id=board_id, boot_id="0" * 8
    )
    channels = [("gpu0.power", "ina226"), ("gpu0.power", "host")]
    identity = Identity("port", hello, replies.Description(profile="p", channels=channels), None)
    state = replies.State(uptime_ms=0, power="on", zones={}, fans={}, fuses={}, faults=[])
    status = Status(state, datetime.now(UTC), [])
    return Snapshot(identity, status, list(values), time.monotonic() - age)


def board_json(folder):
    """A board as the API sends it."""
    return Fleet(NameStore(folder)).publish(snapshot(A)).view().model_dump(mode="json")
