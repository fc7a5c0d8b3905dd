"""Whether the host runs, from its PERST#."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.hal import InputLine

_OFF_AFTER_MS = 5000  # a warm reset of the host must not drop the GPUs


class HostLine:
    def __init__(self, line: "InputLine") -> None:
        self._line = line
        self.up = not line.stays(0)
        self.followed: bool | None = self.up  # its state when the power last followed it
        self._down_ms = 0

    def forget(self) -> None:
        """Makes the present state count as a change."""
        self.followed = None

    def sample(self, elapsed_ms: int) -> None:
        if self._line.stays(0 if self.up else 1):  # a spike changes nothing, either way
            self.up = not self.up
        self._down_ms = 0 if self.up else min(self._down_ms + elapsed_ms, _OFF_AFTER_MS)

    def take_change(self) -> bool | None:
        """True when the host has started, False when it has stayed off, and else None."""
        if self.up == self.followed or not (self.up or self._down_ms == _OFF_AFTER_MS):
            return None
        self.followed = self.up
        return self.up
