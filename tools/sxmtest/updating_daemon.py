"""The whole daemon on a bench's clock, with an update that runs in the caller's thread."""

import contextlib
from types import SimpleNamespace
from unittest import mock

from sxmctl.sessions import restart, update
from sxmtest.whole_daemon import WholeDaemon

_POLL_S = 0.1
_POLLS_A_FEED = 10


class UpdatingDaemon(WholeDaemon):
    """It polls at the real daemon's pace, also in each of the update's pauses."""

    def __init__(self, rig, folder):
        self.is_feeding = True
        self.on_poll = lambda: None
        self._polls, self._polled_at = 0, 0
        super().__init__(rig, folder)
        clock = SimpleNamespace(monotonic=lambda: rig.board.time, sleep=self.run)
        for module in (restart, update):
            self.enter_context(mock.patch.object(module, "time", clock))

    def run(self, seconds):
        board = self.rig.board
        until = board.time + seconds
        while board.time < until:
            self.rig.run(min(_POLL_S, until - board.time))
            if board.time - self._polled_at >= _POLL_S * 0.99:
                self._polled_at = board.time
                self._poll()

    def _poll(self):
        self.on_poll()
        self._supervisor._keep_sessions(self.plugged_in())
        for session in self._supervisor._sessions.values():
            session.step_once()
        self._polls += 1
        if self.is_feeding and not self._polls % _POLLS_A_FEED:
            self._agent.step()
            self._watch.step()

    def connection(self):
        return self._supervisor.connection(self.board)

    def update(self, files):
        """Returns the outcome's state and reason."""
        begun = update.Update(self.connection(), files)
        begun.run(contextlib.ExitStack())
        self.run(0.3)
        return begun.view.state, begun.view.reason

    @property
    def version(self):
        return self.board.view().firmware.version

    def events(self, kind):
        return [each.message for each in self.board.timeline.log.after(0) if each.kind == kind]
