"""Whether the host runs, from its PERST#."""

from sxmfw import hal
from sxmfw.common.timers import Debounce
from sxmfw.power.state_machine import HOST_IN_RESET, HOST_OFF, HOST_UP

_HOST_OFF_AFTER_MS = 5000  # a warm reset of the host must not drop the GPUs


class HostLine:
    def __init__(self, gpio: int) -> None:
        self._line = hal.InputLine(gpio, pull_up=True)
        self.up = not self._line.stays(0)
        self._off = Debounce(_HOST_OFF_AFTER_MS)

    def sample(self, elapsed_ms: int) -> int:
        """Returns HOST_UP, HOST_IN_RESET or HOST_OFF."""
        if self._line.stays(0 if self.up else 1):  # a spike changes nothing, either way
            self.up = not self.up
        if self._off.update(not self.up, elapsed_ms):
            return HOST_OFF
        return HOST_UP if self.up else HOST_IN_RESET
