"""LM75 and TI TMP1075 temperature sensors.

Sources: zephyr drivers/sensor/ti/tmp1075 @41f327ff; bitaxeorg/ESP-Miner @5c277131; the LM75
values in groeck/module-tests @c17c091.
"""

import struct

from sxmfw.common.errors import ChipError
from sxmfw.sensing.drivers.base import Sensor, expect_id, read_big_endian

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.sensing.bus import Device
    from sxmfw.sensing.drivers.base import Options, Sample

_TEMPERATURE = 0x00
_DIE_ID = 0x0F
_TMP1075_ID = 0x7500


class Lm75(Sensor):
    """Has no id register."""

    _VALID_BITS = ~0x7F  # nine; the others can read as ones

    def __init__(self, device: "Device", options: "Options") -> None:
        self.quantities = (options["measures"],)
        self._device = device
        self._check_id = options["check_id"]

    def read(self, elapsed_ms: int) -> "Sample":
        word = struct.unpack(">h", self._device.read(_TEMPERATURE, 2))[0]
        if word == -1:  # a floating bus, which would pass for just under 0 degrees
            raise ChipError("the temperature register reads all ones")
        return ((word & self._VALID_BITS) * 1000 // 256,)


class Tmp1075(Lm75):
    _VALID_BITS = ~0x0F

    def start(self) -> None:
        if self._check_id:
            expect_id(read_big_endian(self._device, _DIE_ID), _TMP1075_ID)
