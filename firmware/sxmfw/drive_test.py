"""Finds out how a fan answers its PWM wire: full duty, the opposite level, and full duty again.

A sound fan slows at the opposite level. A reversed one speeds up, and slows again afterwards,
which a fan that has merely come free does not.
"""

FOLLOWS, WEAKLY_FOLLOWS, IGNORES, REVERSED, RECOVERED = 1, 2, 3, 4, 5

_FULL, _OPPOSITE, _FULL_AGAIN = 0, 1, 2


class DriveTest:
    def __init__(self, spin_up_ms: int, stall_speed: int) -> None:
        self.result: int | None = None
        self.full_speed = 0
        self._phase = _FULL
        self._phase_ms = self._left_ms = spin_up_ms * 2 // 5
        self._stall_speed = stall_speed
        self._lowest = self._highest = 0
        self._rose = False

    @property
    def opposite(self) -> bool:
        return self._phase == _OPPOSITE

    def step(self, speed: int, recovered: bool, elapsed_ms: int) -> None:
        """`recovered`: full duty alone has brought a slow fan back, so the rest is not needed."""
        self._left_ms -= elapsed_ms
        if self._phase == _FULL:
            if self._left_ms <= 0 and recovered:
                self.result = RECOVERED
            elif self._left_ms <= 0:
                self.full_speed = self._lowest = self._highest = speed
                self._phase, self._left_ms = _OPPOSITE, self._phase_ms * 5 // 4
            return
        full = self.full_speed
        self._lowest, self._highest = min(self._lowest, speed), max(self._highest, speed)
        is_faster = speed > full + full // 2 + self._stall_speed
        if self._phase == _OPPOSITE:
            self._rose = is_faster
            if is_faster or speed < full // 2 or self._left_ms <= 0:
                self._phase, self._left_ms = _FULL_AGAIN, self._phase_ms * (2 if is_faster else 1)
        elif self._rose and speed < self._highest // 5 * 4:
            self.result = REVERSED
        elif self._left_ms <= 0:
            fell = full - self._lowest
            if is_faster:
                self.result = RECOVERED
            elif fell > full // 8:
                self.result = FOLLOWS if fell > full // 2 else WEAKLY_FOLLOWS
            else:
                self.result = IGNORES
