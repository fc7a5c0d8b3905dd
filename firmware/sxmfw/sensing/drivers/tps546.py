"""TI TPS546B24A and TPS546D24A buck converters. Nothing here sets a voltage or stores to NVM.

Sources: oxidecomputer/pmbus @e74f190 (tps546b24a.ron); bitaxeorg/ESP-Miner @5c277131 (ids).
"""

from sxmfw.common.errors import ChipError
from sxmfw.sensing.drivers import pmbus
from sxmfw.sensing.drivers.pmbus_math import linear11, ulinear16

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.sensing.drivers.base import Sample

_IDS = (b"TIT\x6b\x24", b"TIT\x6d\x24")  # B24 and D24; the sixth byte is the A or S version
_VOUT_FORMAT = 0x60  # bit 7 is the "relative" flag, which READ_VOUT ignores
_POWER_NOT_GOOD = 0x0800
_OFF = 0x0040
_HAS_DETAIL = 0xE03C  # the VOUT, IOUT, INPUT and TEMPERATURE summaries
_MEASUREMENTS = (pmbus.READ_VOUT, pmbus.READ_IOUT, pmbus.READ_TEMPERATURE_1)


class Tps546(pmbus.Converter):
    quantities = ("voltage", "current", "power", "temperature")
    status_registers = (
        pmbus.STATUS_VOUT,
        pmbus.STATUS_IOUT,
        pmbus.STATUS_INPUT,
        pmbus.STATUS_TEMPERATURE,
    )

    def start(self) -> None:
        self._last_status, self._turn, self._words = -1, 0, [0, 0, 0]
        self._identify(pmbus.IC_DEVICE_ID, _IDS)
        self._vout_mode = self._read(pmbus.VOUT_MODE, 1)[0]
        if self._vout_mode & _VOUT_FORMAT:
            raise ChipError(f"VOUT_MODE 0x{self._vout_mode:02x} is not the linear format")

    def _measure(self) -> "Sample":
        status = self._read_word(pmbus.STATUS_WORD)
        if status == 0xFFFF:
            raise ChipError("STATUS_WORD reads all ones")
        self._update_status(bool(status & _OFF), bool(status & _HAS_DETAIL))
        self.out_of_regulation = bool(status & _POWER_NOT_GOOD) and not self.off
        # One measurement a tick, to keep it short; all of them when anything has happened.
        self._turn = (self._turn + 1) % len(_MEASUREMENTS)
        for index in (self._turn,) if status == self._last_status else range(len(_MEASUREMENTS)):
            self._words[index] = self._read_word(_MEASUREMENTS[index])
        self._last_status = status
        voltage, current = ulinear16(self._words[0], self._vout_mode), linear11(self._words[1])
        return voltage, current, voltage * current // 1000, linear11(self._words[2])
