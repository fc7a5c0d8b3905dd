"""TI INA226 shunt monitor.

Sources: RobTillaart/INA226; register dump in groeck/module-tests @c17c091; TI's datasheet, for the
revision in the die id's low four bits.
Current comes from the shunt register, which needs no calibration and so survives a chip reset.
Unconfirmed: that the chip powers up converting continuously, so its mode is read at the start.
"""

from sxmfw.common.errors import ChipError
from sxmfw.sensing.drivers.base import Sensor, expect, expect_id, read_big_endian, signed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.sensing.bus import Device
    from sxmfw.sensing.drivers.base import Options, Sample

_CONFIGURATION = 0x00
_SHUNT_VOLTAGE = 0x01
_BUS_VOLTAGE = 0x02
_MANUFACTURER_ID, _TI = 0xFE, 0x5449
_DIE_ID, _INA226, _REVISION_BITS = 0xFF, 0x2260, 0x000F

_MODE_CONTINUOUS = 0x0007
_SHUNT_STEP_UV = 2.5
_SHUNT_SATURATED = 0x7FFF
_BUS_OUT_OF_RANGE = 0x8000  # 40.96 V, on a chip that takes 36


class Ina226(Sensor):
    quantities = ("voltage", "current", "power")

    def __init__(self, device: "Device", options: "Options") -> None:
        self._device = device
        self._check_id = options["check_id"]
        self._step_ma: float = _SHUNT_STEP_UV / options["shunt_mohm"]

    def start(self) -> None:
        if self._check_id:
            expect_id(read_big_endian(self._device, _MANUFACTURER_ID), _TI)
            expect_id(read_big_endian(self._device, _DIE_ID) & ~_REVISION_BITS, _INA226)
        configuration = read_big_endian(self._device, _CONFIGURATION)
        expect(_CONFIGURATION, configuration, configuration | _MODE_CONTINUOUS)

    def read(self, elapsed_ms: int) -> "Sample":
        shunt = signed(read_big_endian(self._device, _SHUNT_VOLTAGE), 16)
        bus = read_big_endian(self._device, _BUS_VOLTAGE)
        if bus & _BUS_OUT_OF_RANGE:
            raise ChipError(f"the bus voltage register reads 0x{bus:04x}")
        voltage = bus * 5 // 4
        if not -_SHUNT_SATURATED < shunt < _SHUNT_SATURATED:
            return voltage, None, None
        current = round(shunt * self._step_ma)
        return voltage, current, voltage * current // 1000
