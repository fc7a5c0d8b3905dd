"""Restarts a board into a trial, and waits for the verdict."""

import contextlib
import time
from collections.abc import Callable

from sxmctl.errors import BoardAwayError
from sxmctl.link.replies import FailedTrial
from sxmctl.state.fleet import BoardState

_VERDICT_S = 45.0  # a trial's 20 s, and two boots
_RESTARTS_WITHIN_S = 3.0


def run_trial(board: BoardState, what: str, request: Callable[[], None]) -> FailedTrial | None:
    """Returns why the board went back, if it tried that and did."""
    before = board.snapshot.identity
    with board.timeline.expecting_restart(f"restarted for {what}"):
        # The restart can swallow the reply; what the next boot runs is the real answer.
        with contextlib.suppress(BoardAwayError):
            request()
        asked_at = time.monotonic()
        while time.monotonic() < asked_at + _VERDICT_S * before.slowdown:
            snapshot = board.snapshot
            boot = snapshot.status.state.boot
            if snapshot.identity.hello.boot_id == before.hello.boot_id:
                if snapshot.asked_at > asked_at + _RESTARTS_WITHIN_S * before.slowdown:
                    raise BoardAwayError(f"the link dropped before the board could try {what}")
            elif not boot.trial:
                ours = boot.failed and boot.failed.proposed_by == before.hello.boot_id
                return boot.failed if ours else None
            time.sleep(0.05)
    raise BoardAwayError(
        f"the board has not come back from trying {what}; check its cable, and `sxmctl events`"
    )
