"""Frames that releases have sent and answered. These samples never change."""

import json
import os
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from sxmctl.link.channel import Channel
from sxmctl.link.client import Client
from sxmctl.reasons import RefusedError
from sxmctl.sessions.connection import Connection
from sxmctl.state.explanation import explain
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmproto import framing, messages
from sxmproto.catalogue.reasons import system

SAMPLES = sorted((Path(__file__).parent / "stored").glob("exchange-*.txt"))
OF_THE_BUILD = {"version", "build"}

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)


class Exchange(NamedTuple):
    """A request, and the frames of all its pages."""

    actions: list
    requests: list
    replies: list

    @property
    def request(self):
        """Its operation, id, boot id and body."""
        return messages.unpack_request(framing.decode(self.requests[0]))

    @property
    def reply(self):
        pages = [messages.unpack_reply(framing.decode(frame)) for frame in self.replies]
        return pages[-1][2], b"".join(page[3] for page in pages)


def read(sample):
    exchanges, actions = [], []
    for line in sample.read_bytes().splitlines():
        mark, text = line.split(b" ", 1)
        if mark == b"!":
            actions.append(json.loads(text))
            continue
        if mark == b">" and framing.decode(text)[0] != messages.NEXT_PAGE:
            exchanges.append(Exchange(actions, [], []))
            actions = []
        (exchanges[-1].requests if mark == b">" else exchanges[-1].replies).append(text)
    return exchanges


def first_reply(exchanges, operation):
    return next(each.reply[1] for each in exchanges if each.request[0] == operation)


def ask(wire, exchange, clock):
    """Today's channel, made to send with the recorded ids."""
    operation, request_id, boot_id, body = exchange.request
    channel = Channel(wire, pytest.fail, clock)
    channel.boot_id, channel._request_id = boot_id, request_id - 1
    try:
        return messages.OK, channel.request(operation, body)
    except RefusedError as refusal:
        return messages.REFUSED, b"[%d" % refusal.number


def values_in(body, channels):
    return Client(SimpleNamespace(request=lambda _: body)).telemetry(channels).values


def assert_kept(then, now, where):
    """Keys and trailing items may be added, and numbers may differ."""
    assert type(now) is type(then), where
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), where
        for key in then.keys() - OF_THE_BUILD:
            assert_kept(then[key], now[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) >= len(then), where
        for index, item in enumerate(then):
            assert_kept(item, now[index], f"{where}[{index}]")
    elif type(then) is not int:
        assert now == then, where


def test_the_newest_sample_has_every_operation_that_the_firmware_knows(rig):
    board, known = rig("retrofit"), set()
    for operation in range(0x80):
        try:
            board.channel.request(operation, b"[")
        except RefusedError as refusal:
            if refusal.number == system.UNKNOWN_OPERATION:
                continue
        known.add(operation)
    frames = [frame for each in read(SAMPLES[-1]) for frame in each.requests]
    assert {framing.decode(frame)[0] for frame in frames} == known


@each_sample
def test_todays_firmware_answers_the_recorded_requests_as_they_were(sample, rig, monkeypatch):
    exchanges = read(sample)
    boot_id = bytes.fromhex(json.loads(first_reply(exchanges, messages.HELLO))["boot_id"])
    channels = json.loads(first_reply(exchanges, messages.DESCRIBE))["channels"]
    monkeypatch.setattr(os, "urandom", lambda size: (boot_id * size)[:size])
    board = rig(files={"board.json": first_reply(exchanges, messages.READ_BOARD)})
    for exchange in exchanges:
        for name, *arguments in exchange.actions:
            getattr(board, name)(*arguments)
        operation, (status, then) = exchange.request[0], exchange.reply
        answer, now = ask(board, exchange, lambda: board.board.time)
        assert answer == status, (operation, now)
        if operation == messages.TELEMETRY:
            old, new = (values_in(each, len(channels)) for each in (then, now))
            assert len(now) >= len(then)
            for (sensor, _), was, value in zip(channels, old, new, strict=True):
                if not sensor.startswith("gpu2."):  # it has just been cut, and its values are going
                    assert value == (was and pytest.approx(was, rel=0.2)), sensor
        elif status == messages.REFUSED:
            assert then.startswith(now)
        elif operation == messages.SWITCH_IMAGE:
            assert now == then
        elif then.startswith((b"{", b"[")) and operation != messages.READ_RECORDING:
            assert_kept(json.loads(then), json.loads(now), f"operation {operation}")


@each_sample
def test_todays_daemon_sends_the_recorded_frames_and_reads_their_replies(sample, tmp_path):
    answers = {}
    for exchange in read(sample):
        sent, replies = [], iter(exchange.replies)
        wire = SimpleNamespace(write=sent.append, read=lambda _, it=replies: next(it) + b"\n")
        operation, _, _, body = exchange.request
        answers[operation, body] = ask(wire, exchange, lambda: 0)[1]
        assert [frame.strip() for frame in sent] == exchange.requests
    client = Client(SimpleNamespace(request=lambda operation, body=b"": answers[operation, body]))
    connection = Connection(client, client.hello(), "pico", Fleet(NameStore(tmp_path)))
    for _ in range(10):
        connection.poll()
    view = connection.board.view()
    assert view.firmware.version == sample.stem.removeprefix("exchange-")
    assert (view.zones["gpu0"].points, view.zones["gpu1"].target) == ([(30, 40), (70, 100)], 70)
    assert (view.fans["fan3"].override.duty, view.power_control.policy) == (60, "follow-host")
    assert (view.fuses["gpu2"], view.power_control.latched) == ("tripped", ["gpu2"])
    assert (view.sensors["inlet.temperature"].value, view.switch.chip) == (25, "PEX8749")
    assert view.sensors["gpu0.energy"].value > 100
    found = explain(connection.board.timeline, view.faults, None)
    assert (found.part, found.kind, found.recording) == ("gpu2", "overcurrent", 1)
