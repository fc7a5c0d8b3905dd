"""Waits for a change that the daemon has taken to come into force."""

import time
from collections.abc import Callable
from typing import TypeVar

State = TypeVar("State")

_PERIOD_S = 0.2


def settled(
    state: State, read: Callable[[], State], is_done: Callable[[State], bool], limit_s: float
) -> State:
    """Reads the state again until it is done or the time is up, and returns the last one."""
    deadline = time.monotonic() + limit_s
    while not is_done(state) and time.monotonic() < deadline:
        time.sleep(_PERIOD_S)
        state = read()
    return state
