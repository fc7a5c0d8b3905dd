"""The main loop: a control tick every 100 ms, and all else in the time left."""

import gc

from sxmfw import hal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.background import Background
    from sxmfw.controller import Controller
    from sxmfw.link.server import Server

TICK_MS = 100
_LEAST_SPARE_MS = 15  # even after a tick that overran, so that the host learns why
_WORK_MS = 6
_TICKS_BEFORE_RESTART = 3  # time for the reply to reach the host
# A collection comes between two ticks, long before the heap is full. Asking how much is in use
# takes a third as long as collecting, so what makes garbage is counted instead, in
# rough kilobytes. A steady tick makes none, but one with an active fault makes a little.
_GARBAGE_LIMIT, _OF_A_TICK, _OF_A_REQUEST, _OF_WORK = 120, 1, 1, 2


class Loop:
    def __init__(
        self, controller: "Controller", background: "Background", server: "Server"
    ) -> None:
        self._controller = controller
        self._background = background
        self._server = server
        self._garbage = _GARBAGE_LIMIT  # from the boot
        self._collection_ms = 0

    def run(self, tick: hal.Stopwatch) -> None:
        """Returns when the MCU is to restart. `tick` has run since the first control tick."""
        gc.threshold(-1)  # the launcher's would collect in mid-tick
        controller, ticks_left, elapsed_ms = self._controller, _TICKS_BEFORE_RESTART, 0
        while ticks_left:
            self._background.tick(elapsed_ms)
            gc_due = self._garbage >= _GARBAGE_LIMIT
            until_ms = TICK_MS - self._collection_ms if gc_due else TICK_MS
            # After slow erases the link has the time to itself, or they would starve it.
            self._use_spare_time(tick, until_ms, elapsed_ms > 2 * TICK_MS)
            if gc_due:
                self._collect()
            self._garbage += _OF_A_TICK
            controller.launcher.feed()
            elapsed_ms = tick.lap_ms()
            controller.tick(elapsed_ms, self._garbage >= _GARBAGE_LIMIT)
            if self._background.restart_wanted:
                ticks_left -= 1

    def _use_spare_time(self, tick: hal.Stopwatch, until_ms: int, link_only: bool) -> None:
        until_ms = max(until_ms, tick.elapsed_ms() + _LEAST_SPARE_MS)
        may_have_work = not link_only
        while (left_ms := until_ms - tick.elapsed_ms()) > 0:
            if may_have_work and self._controller.save_recording():
                self._garbage += _OF_WORK
                continue
            may_have_work = may_have_work and self._work(tick)
            if self._server.step(0 if may_have_work else left_ms):
                self._garbage += _OF_A_REQUEST
                may_have_work = not link_only and (may_have_work or self._background.has_news())

    def _work(self, tick: hal.Stopwatch) -> bool:
        """Does a few milliseconds of background work, between two looks at the link."""
        if not self._background.work():
            return False
        until_ms = tick.elapsed_ms() + _WORK_MS
        while tick.elapsed_ms() < until_ms:
            if not self._background.work():
                return True  # so short a turn, such as a poll of the switch, makes no garbage
        self._garbage += _OF_WORK
        return True

    def _collect(self) -> None:
        watch = hal.Stopwatch()
        gc.collect()
        self._garbage, self._collection_ms = 0, watch.elapsed_ms()
