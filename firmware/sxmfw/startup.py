"""Turns what is stored in flash into a running controller, whatever state the flash is in."""

import json

from sxmfw import storage
from sxmfw.board import Board
from sxmfw.controller import Controller
from sxmfw.latches import Latches
from sxmfw.settings import Settings
from sxmproto.messages import MAX_BOARD_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BOARD_VERSION = 1


def parse_board(data: bytes) -> "dict[str, Any]":
    document: dict[str, Any] = json.loads(data)
    if document["version"] != BOARD_VERSION:
        raise ValueError("the board file's version needs newer firmware")
    return document


def start_controller(boot_id: str) -> Controller:
    """Runs the first tick too. With no usable board file, no output is touched again."""
    settings, latches = Settings(), Latches()
    board = Board(latches)
    try:
        data = storage.read(storage.BOARD, MAX_BOARD_SIZE)
        if data is None:
            board.problem = ("board-file-missing", "")
        else:
            board.build(parse_board(data))
        controller = Controller(board, settings, boot_id)
        controller.tick(0)
    except Exception as error:  # a reset here would repeat for ever, with the link down
        for fan in board.fans.values():
            fan.drive_full()
        board = Board(latches)
        board.problem = ("board-file-invalid", repr(error)[:80])
        controller = Controller(board, settings, boot_id)
        controller.tick(0)
    return controller
