"""Finds out how a fan answers its PWM wire: full duty, the opposite level, and full duty again.

A sound fan slows at the opposite level. A reversed one speeds up, slows again, and speeds up a
second time, which neither a fan that has come free nor a burst of noise on the tach does.
"""

FOLLOWS, WEAKLY_FOLLOWS, IGNORES, REVERSED, RECOVERED, INCONCLUSIVE = 1, 2, 3, 4, 5, 6

_FULL, _OPPOSITE, _FULL_AGAIN, _OPPOSITE_AGAIN = 0, 1, 2, 3


class DriveTest:
    is_hampered = False  # another fan on its wire narrowed the steps, so it need not have slowed
    seeks_life = False  # it began at rest, when nothing showed whether the fan had power

    def __init__(self, spin_up_ms: int, stall_speed: int, highest_possible: int) -> None:
        self.result: int | None = None
        self.full_speed = 0
        self._phase = _FULL
        self._phase_ms = self._left_ms = spin_up_ms * 2 // 5
        self._stall_speed = stall_speed
        self._highest_possible = highest_possible
        self._lowest = self._highest = 0
        self._rose = False

    def wants_opposite(self) -> bool:
        return self._phase in (_OPPOSITE, _OPPOSITE_AGAIN)

    def may_have_slowed(self) -> bool:
        """True from the opposite level on, since a measured speed lags by up to a second."""
        return self._phase != _FULL

    def step(self, speed: int, recovered: bool, elapsed_ms: int) -> None:
        """`recovered`: full duty alone has brought a slow fan back, so the rest is not needed."""
        self._left_ms -= elapsed_ms
        timed_out, full = self._left_ms <= 0, self.full_speed
        self._lowest, self._highest = min(self._lowest, speed), max(self._highest, speed)
        is_faster = speed > full + full // 2 + self._stall_speed
        if self._phase == _FULL:
            if timed_out and recovered:
                self.result = RECOVERED
            elif timed_out:
                self.full_speed = self._lowest = self._highest = speed
                self._next_phase(self._phase_ms * 5 // 4)
        elif self._phase == _OPPOSITE:
            self._rose = is_faster
            if is_faster or speed < full // 2 or timed_out:
                self._next_phase(self._phase_ms * (2 if is_faster else 1))
        elif self._phase == _OPPOSITE_AGAIN:
            if speed > self._lowest + self._lowest // 2 + self._stall_speed:
                is_noise = self._highest > self._highest_possible
                self.result = INCONCLUSIVE if is_noise else REVERSED
            elif timed_out:
                self.result = INCONCLUSIVE
        elif self._rose and speed < self._highest // 5 * 4:
            self._lowest = speed
            self._next_phase(self._phase_ms * 2)
        elif timed_out:
            self.result = INCONCLUSIVE if is_faster else self._response()

    def _next_phase(self, duration_ms: int) -> None:
        self._phase, self._left_ms = self._phase + 1, duration_ms

    def _response(self) -> int:
        if self.full_speed < self._stall_speed:  # it may still have been coasting
            return IGNORES if self._highest < self._stall_speed else INCONCLUSIVE
        fell = self.full_speed - self._lowest
        if fell > self.full_speed // (4 if self.is_hampered else 2):
            return FOLLOWS
        return WEAKLY_FOLLOWS if fell > self.full_speed // 8 or self.is_hampered else IGNORES
