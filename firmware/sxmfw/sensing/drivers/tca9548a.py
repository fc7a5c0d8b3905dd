"""TI TCA9548A I2C mux: one control byte, in which bit n connects channel n.

Sources: oxidecomputer/hubris @4c371f01d (pca9548.rs); RobTillaart/TCA9548.
It has no id, and its state after an MCU reset is unconfirmed. So it is reset at the start, and the
first selection after a reset is read back.
"""

from sxmfw.common.errors import ChipError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from sxmfw.sensing.bus import Device

_CONTROL_BYTES = (b"\x01", b"\x02", b"\x04", b"\x08", b"\x10", b"\x20", b"\x40", b"\x80")


class Tca9548a:
    def __init__(self, device: "Device", pulse_reset: "Callable[[], None] | None") -> None:
        self._device = device
        self._pulse_reset = pulse_reset
        self.reset()

    def reset(self) -> None:
        """Disconnects every channel, if the reset pin is wired."""
        self._verified = False
        if self._pulse_reset:
            self._pulse_reset()

    def select(self, channel: int) -> None:
        control = _CONTROL_BYTES[channel]
        self._device.write(control)
        if not self._verified:
            if self._device.read(None, 1) != control:
                raise ChipError("the mux does not hold its control byte")
            self._verified = True

    def disconnect(self) -> None:
        self._device.write(b"\0")
