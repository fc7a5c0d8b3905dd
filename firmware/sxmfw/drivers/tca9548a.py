"""TI TCA9548A I2C mux: one control byte, in which bit n connects channel n.

Sources: oxidecomputer/hubris @4c371f01d (pca9548.rs); RobTillaart/TCA9548.
It has no id, and its state after an MCU reset is unconfirmed. So it is reset, and the first
selection is read back, at the start and after any error.
"""

from sxmfw.drivers.base import ChipError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from sxmfw.bus import Device


class Tca9548a:
    def __init__(self, device: "Device", pulse_reset: "Callable[[], None] | None") -> None:
        self._device = device
        self._pulse_reset = pulse_reset
        self._trusted = False

    def select(self, channel: int) -> None:
        trusted, self._trusted = self._trusted, False
        if not trusted and self._pulse_reset:
            self._pulse_reset()  # also lets go of a branch that holds the bus low
        control = bytes((1 << channel,))
        self._device.write(control)
        if not trusted and self._device.read_bare(1) != control:
            raise ChipError("the mux does not hold its control byte")
        self._trusted = True
