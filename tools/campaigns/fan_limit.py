"""The host's side of a limit on the fans: renewed or left to lapse, and a crude GPU governor."""

import math
import random

from sxmproto.messages import FAN_LIMIT_MS

LAPSES_S = FAN_LIMIT_MS / 1000 + 1  # the tick that ends it may wait for an erase
_SHARE_OF_SCENARIOS = 0.4
_FULL_POWER_UP_TO_C, _WATTS_PER_DEGREE, _LEAST_WATTS = 68, 25, 100
_STILL_S = 60  # as the daemon slows a GPU whose reading stands still, but later


class FanLimit:
    """It has random numbers of its own, so a seed plays the same mishaps with it as without."""

    def __init__(self, seed):
        self._chance = random.Random(f"fan limit {seed}")
        self.is_used = self._chance.random() < _SHARE_OF_SCENARIOS
        self.sent_at = -math.inf
        self._seconds_left = self._chance.randrange(6)
        self._order = "silent"
        self._changes = {}  # by GPU: its reading, and when that last changed

    def next_order(self):
        """Call once a second. Returns a duty to send, None to end the limit, or "silent"."""
        if self._seconds_left == 0:
            was_limited = isinstance(self._order, int)
            choices = ["silent"] * 4 + [None] if was_limited else []
            self._order = self._chance.choice([0, 25_000, 45_000, 45_000, 70_000, *choices])
            self._seconds_left = self._chance.choice([3, 8, 8, 8, 40])
        self._seconds_left -= 1
        return self._order

    def govern(self, board, readings):
        """Believes each reading that changes, and keeps an honest GPU under 78 degrees."""
        board.settle()
        for each in readings:
            part, celsius = each["part"], each["temperature"]
            if self._changes.get(part, (None,))[0] != celsius:
                self._changes[part] = celsius, board.time
            is_still = board.time - self._changes[part][1] >= _STILL_S
            cut = max(0, celsius - _FULL_POWER_UP_TO_C) * _WATTS_PER_DEGREE
            board.gpus[part].power_cap = _LEAST_WATTS if is_still else max(300 - cut, _LEAST_WATTS)
