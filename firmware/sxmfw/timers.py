"""How long a condition has held, for each of several parts."""


class HeldFor:
    def __init__(self, limit_ms: int) -> None:
        self._limit_ms = limit_ms
        self._held_ms: dict[str, int] = {}

    def update(self, part: str, holds: bool, elapsed_ms: int) -> bool:
        """Call in every tick. Returns `reached`."""
        so_far = self._held_ms.get(part, 0)
        self._held_ms[part] = min(so_far + elapsed_ms, self._limit_ms) if holds else 0
        return self.reached(part)

    def reached(self, part: str) -> bool:
        return self._held_ms[part] == self._limit_ms
