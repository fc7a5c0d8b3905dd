"""The main loop: a control tick every 100 ms, and all else in the time left."""

import os

from sxmfw import hal
from sxmfw.commands import Commands
from sxmfw.link import Link
from sxmfw.startup import start_controller

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

TICK_MS = 100
_LEAST_SPARE_MS = 15  # even after a tick that overran, so that the host learns why
_TICKS_BEFORE_RESTART = 3  # time for the reply to reach the host


def run(feed_watchdog: "Callable[[], None]") -> None:
    feed_watchdog()
    boot_id = os.urandom(4)
    controller = start_controller(boot_id.hex())
    commands = Commands(controller, hal.unique_id(), boot_id, hal.IMPLEMENTATION)
    link = Link(hal.UsbSerial(), boot_id, commands.answer)
    switch = controller.board.switch
    heap = hal.Heap()
    tick = hal.Stopwatch()
    ticks_left = _TICKS_BEFORE_RESTART
    elapsed_ms = 0
    while ticks_left:
        feed_watchdog()
        heap.tidy()
        until_ms = max(TICK_MS, tick.elapsed_ms() + _LEAST_SPARE_MS)
        links_turn = elapsed_ms > 2 * TICK_MS  # slow erases must not starve it
        while (left_ms := until_ms - tick.elapsed_ms()) > 0:
            if links_turn:
                link.step(left_ms)
            elif not controller.recorder.work():
                link.step(0 if switch and switch.work() else left_ms)
        elapsed_ms = tick.lap_ms()
        controller.tick(elapsed_ms)
        if commands.restart_wanted:
            ticks_left -= 1
    hal.reset()
