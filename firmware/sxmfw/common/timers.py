"""How long a condition has held, for each of several parts."""


class HeldFor:
    def __init__(self, limit_ms: int) -> None:
        self._limit_ms = limit_ms
        self._held_ms: dict[str, int] = {}

    def update(self, part: str, holds: bool, elapsed_ms: int) -> bool:
        """Call in every tick. Returns `reached`."""
        if not holds:
            self._held_ms[part] = 0
            return False
        held_ms = self._held_ms.get(part, 0) + elapsed_ms
        reached = held_ms >= self._limit_ms
        self._held_ms[part] = self._limit_ms if reached else held_ms
        return reached

    def reached(self, part: str) -> bool:
        return self._held_ms[part] == self._limit_ms
