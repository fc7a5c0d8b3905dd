"""Loads the tasks when a request needs them, gives them spare time, and unloads them again."""

import gc

from sxmfw import hal
from sxmproto.messages import BRING_UP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.controller import Controller
    from sxmfw.tasks.requests import Requests
    from sxmfw.tasks.trial import Trial

_IDLE_MS = 5000  # longer than the host waits between the pieces of an upload
_IDLE_UPDATE_MS = 300_000


class Background:
    def __init__(self, controller: "Controller", trial: "Trial | None") -> None:
        self.trial = trial
        self.restart_wanted = False
        self._controller = controller
        self._requests: Requests | None = None
        self._unload_in_ms = 1  # the boot has used some tasks

    def answer(self, operation: int, body: bytes) -> None:
        if not self._requests:
            gc.collect()  # so that the code fills gaps in the heap, and leaves its top whole
            from sxmfw.tasks.requests import Requests

            self._requests = Requests(self._controller)
        try:
            self._requests.answer(operation, body)
        finally:
            self.restart_wanted = self._requests.restart_wanted
            self._unload_in_ms = _IDLE_UPDATE_MS if self._requests.installer else _IDLE_MS

    def has_news(self) -> bool:
        """True if a request may have brought work, which then need not wait for the next tick."""
        return self._requests is not None

    def work(self) -> bool:
        """Does one step of the switch's work or of an update, if there is any to do."""
        switch, job = self._controller.board.switch, self._controller.job
        # No write of the EEPROM begins if a restart, a trial or a bring-up could interrupt it.
        may_write = not (self.restart_wanted or self.trial or (job and job.name == BRING_UP))
        if switch is not None and switch.work(may_write):
            return True
        installer = self._requests and self._requests.installer
        return installer.work() if installer else False

    def tick(self, elapsed_ms: int) -> None:
        if self.trial:
            if self._controller.launcher.on_trial():
                self.trial.judge()
            else:
                self.trial = None
        elif self._unload_in_ms and not (self._controller.job or self.restart_wanted):
            self._unload_in_ms = max(0, self._unload_in_ms - elapsed_ms)
            if not self._unload_in_ms:
                self._unload()

    def _unload(self) -> None:
        from sxmfw import tasks

        if self._requests:
            self._requests.abandon()
        self._requests = None
        hal.unload(tasks)
