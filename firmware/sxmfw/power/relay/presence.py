"""Tells a GPU that has lost its cooling from one that was never there.

The shipped profile lists four GPUs and four fans. On a rig with two, the others have no temperature
and no turning fan until `sxmctl setup` has run, and that must not cut the two that are there.
"""

from sxmfw.power.relay import stored

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.cooling.gpus import CooledGpu

_RETRY_MS = 60_000


class Presence:
    """A GPU is there once it has reported its power, or one of its fans has turned."""

    def __init__(self, gpus: "list[CooledGpu]") -> None:
        self._names = [gpu.part.name for gpu in gpus]
        seen = stored.load_seen()
        self._unseen = [gpu for gpu in gpus if seen is not None and gpu.part.name not in seen]
        self._unsaved = False
        self._retry_ms = 0

    def was_never_seen(self, part: str) -> bool:
        return any(gpu.part.name == part for gpu in self._unseen)

    def update(self, elapsed_ms: int) -> None:
        """It may write to the flash, so call it after the pin is driven."""
        if self._unseen:
            self._look()
        if self._unsaved:
            self._store(elapsed_ms)

    def _look(self) -> None:
        for gpu in self._unseen[:]:
            if gpu.power() is not None or any(fan.turning for fan in gpu.fans):
                self._unseen.remove(gpu)
                self._unsaved = True

    def _store(self, elapsed_ms: int) -> None:
        self._retry_ms -= elapsed_ms
        if self._retry_ms <= 0:
            try:
                stored.save_seen([name for name in self._names if not self.was_never_seen(name)])
                self._unsaved, self._retry_ms = False, 0
            except OSError:
                self._retry_ms = _RETRY_MS
