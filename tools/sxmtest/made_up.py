"""A daemon with a board that has a quantity and a fault which only the test's catalogue knows."""

import contextlib
import math
import time
from datetime import UTC, datetime
from types import SimpleNamespace

from sxmctl import daemon, webserver
from sxmctl.config import Config
from sxmctl.link import replies
from sxmctl.state.snapshot import Identity, Snapshot, Status
from sxmctl.tokens import Tokens
from sxmproto.catalogue import faults, quantities

BOARD_ID = "c" * 16

PRESSURE = quantities.Quantity(
    "pressure",
    "kPa",
    decimals=2,
    step=20,
    prometheus=quantities.Prometheus("pressure_bars", "Pressure in the cold plate.", divisor=100),
    redfish=quantities.Redfish("PressurekPa", "kPa"),
    home_assistant=quantities.HomeAssistant("pressure", decimals=1),
    dashboard=quantities.Dashboard(50, "Coolant", decimals=1, chart="Water loop", span=10),
    heading="Kilopascals",
    notable_rise=20,
)
SEAL_BURST = faults.Kind(
    999,
    "seal-burst",
    faults.WARNING,
    "{part}'s seal has burst{detail}",
    "Fetch a towel.",
    faults.Scope(faults.COOLING, "pressure"),
)


def add_to_catalogue(monkeypatch):
    monkeypatch.setitem(quantities.BY_NAME, PRESSURE.name, PRESSURE)
    monkeypatch.setitem(faults.BY_NAME, SEAL_BURST.name, SEAL_BURST)
    monkeypatch.setitem(faults.BY_NUMBER, SEAL_BURST.number, SEAL_BURST)


def _publish(fleet):
    """Gives the fleet what a connection would, from replies in the firmware's own form."""
    hello = replies.Hello(
        product="sxmctl", protocol=2, version="1", implementation="", id=BOARD_ID, boot_id="0" * 8
    )
    channels = [("gpu0.temperature", "host"), ("gpu0.pressure", "gauge")]
    identity = Identity("port", hello, replies.Description(profile="wet", channels=channels), None)
    fault = [0, "gpu0", SEAL_BURST.number, [], False]
    state = replies.State(uptime_ms=9, power="on", zones={}, fans={}, fuses={}, faults=[fault])
    timeline = fleet.timeline(BOARD_ID)
    timeline.arrived(hello.boot_id, "port")
    timeline.add(replies.Events(uptime_ms=9, events=[[1, *fault, True]]))
    status = Status(state, datetime.now(UTC), timeline.faults(state))
    return fleet.publish(Snapshot(identity, status, [50_000, 123_460], time.monotonic()))


@contextlib.contextmanager
def serving(folder, monkeypatch):
    """The board's gpu0 has a pressure of 123.46 kPa, and a burst seal."""
    add_to_catalogue(monkeypatch)
    monkeypatch.setattr("sxmctl.state.fleet.STALE_AFTER_S", math.inf)
    listener, inputs = webserver.listen("127.0.0.1", 0), daemon.Inputs([str(folder / "no-pico")])
    with daemon.running(inputs, "127.0.0.1", listener, folder, Tokens(folder), Config()) as fleet:
        yield SimpleNamespace(url=webserver.url_of(listener), board=_publish(fleet))
