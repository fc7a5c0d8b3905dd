"""Requests that are nearly right get further into the firmware than random ones do."""

import random

import pytest

from sample_requests import REQUESTS
from sxmctl.reasons import RefusedError
from sxmproto import messages
from sxmproto.catalogue import reasons
from sxmtest.mutation import mutate

HOST_FED = [
    ("    overt: GP16  # its THERM_OVERT#\n    chips:\n", "    chips:\n      - {chip: host}\n")
]


def test_no_damaged_request_resets_the_firmware_or_spoils_its_state(rig):
    board, chance, statuses = rig("pex8749", edits=HOST_FED), random.Random(0), set()
    for count, (operation, body) in enumerate(chance.choices(REQUESTS, k=1000)):
        try:
            board.channel.request(operation, mutate(body, chance)[: messages.MAX_REQUEST_BODY])
            statuses.add(messages.OK)
        except RefusedError as refusal:
            statuses.add(refusal.status)
        if count % 50 == 0:
            board.run(0.2)
            board.state(), board.events()
    assert {messages.OK, reasons.INVALID, reasons.NOT_FOUND, reasons.BUSY} <= statuses
    assert (board.mcu.boots, board.noise) == (1, [])
    assert board.gpus("power_losses") == [0] * 4


def test_a_request_nested_too_deeply_for_the_stack_is_refused(rig):
    board = rig("passive")
    with pytest.raises(RefusedError, match="Recursion"):
        board.client.store_board(b"{}", b"[" * 12_000 + b"\n")
    assert board.mcu.boots == 1
