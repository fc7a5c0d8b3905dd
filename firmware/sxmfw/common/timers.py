"""Timers that are told the time elapsed, and whose integers stay small."""

CLOCK_MASK = 0xFFFFFF  # keeps a count of milliseconds small


class Debounce:
    """Tells when a condition has held without a break for `limit_ms`."""

    def __init__(self, limit_ms: int) -> None:
        self.reached = False
        self._limit_ms = self._left_ms = limit_ms

    def update(self, holds: bool, elapsed_ms: int) -> bool:
        """Call in every tick. Returns `reached`."""
        if not holds:
            self._left_ms, self.reached = self._limit_ms, False
        elif not self.reached:
            self._left_ms -= elapsed_ms
            self.reached = self._left_ms <= 0
        return self.reached


class Uptime:
    """The time since the boot, in two parts: milliseconds outgrow a small integer in 12 days."""

    def __init__(self) -> None:
        self.seconds = self.ms = 0

    def advance(self, elapsed_ms: int) -> None:
        ms = self.ms + elapsed_ms
        self.seconds += ms // 1000
        self.ms = ms % 1000

    def total_ms(self) -> int:
        """This may allocate, so it is not for a steady tick."""
        return self.seconds * 1000 + self.ms
