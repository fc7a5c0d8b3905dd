"""Turns what is stored in flash into a running controller, whatever state the flash is in.

Modules are imported late, each after a collection. They then fill the gaps that the board file
leaves in the heap, over which every later allocation would have to search.
"""

import gc
import os

from sxmfw import hal, loop
from sxmfw.board import Board, parse_board
from sxmfw.faults.latches import Latches
from sxmfw.flash import storage
from sxmfw.flash.settings import Settings
from sxmfw.power.control import Power
from sxmfw.trial import Trial
from sxmproto.messages import MAX_BOARD_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.controller import Controller
    from sxmfw.entry import Launcher


def _pause(launcher: "Launcher") -> None:
    launcher.feed()
    gc.collect()


def _assemble(launcher: "Launcher", board: Board, trial: Trial) -> None:
    data = storage.read(trial.board_file, MAX_BOARD_SIZE)
    if data is None:
        board.problem = ("board-file-missing", "")
        return
    from sxmfw import assembly

    launcher.feed()
    assembly.build(board, parse_board(data))
    hal.unload("assembly")
    trial.sources = [source for zone in board.zones.values() for source in zone.sources]
    if isinstance(board.power, Power):
        board.power.trial = trial


def start_control(
    launcher: "Launcher", board: Board, settings: Settings, boot_id: str
) -> "Controller":
    _pause(launcher)
    from sxmfw.controller import Controller

    controller = Controller(board, settings, boot_id)
    controller.tick(0)
    return controller


def run(launcher: "Launcher") -> None:
    """With no usable board file, no output is touched again."""
    launcher.feed()
    boot_id = os.urandom(4)
    settings, latches = Settings(), Latches()
    trial, board = Trial(launcher, settings, boot_id.hex()), Board(latches)
    try:
        _assemble(launcher, board, trial)
        controller = start_control(launcher, board, settings, boot_id.hex())
    except Exception as error:  # a reset here would repeat for ever, with the link down
        for fan in board.fans.values():
            fan.drive_full()
        board = Board(latches)
        board.problem = ("board-file-invalid", repr(error)[:80])
        controller = start_control(launcher, board, settings, boot_id.hex())
    since_tick = hal.Stopwatch()
    _pause(launcher)
    from sxmfw.link.commands import Commands
    from sxmfw.link.server import Link
    from sxmfw.tasks.maintenance import Maintenance

    maintenance = Maintenance(controller, trial)
    commands = Commands(controller, maintenance, trial, launcher.slot, boot_id)
    link = Link(hal.UsbSerial(), boot_id, commands.answer)
    loop.run(launcher, controller, trial, maintenance, link, since_tick)
