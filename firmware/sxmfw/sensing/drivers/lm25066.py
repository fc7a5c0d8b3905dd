"""TI LM25066 hot-swap controller.

Sources: LM25066I datasheet SNVS824C; coefficients from Linux drivers/hwmon/pmbus/lm25066.c;
register dump in groeck/module-tests @c17c091.
Unconfirmed: the full id strings, so only their first letters are matched; and the meaning of the
diagnostic word's bits 4 to 0, so they only prompt a read of the standard status registers.
That a trip is undone by OPERATION off and then on is from the LM5066's datasheet, SNVS655G p. 33;
a chip that stays off is reported as off.
"""

import struct

from sxmfw.sensing.drivers import pmbus
from sxmfw.sensing.drivers.base import expect
from sxmfw.sensing.drivers.pmbus_math import direct
from sxmproto.catalogue import faults as kinds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.sensing.bus import Device
    from sxmfw.sensing.drivers.base import Options, Sample

_DEVICE_SETUP = 0xD9
_BLOCK_READ = 0xDA

_OPERATION_OFF, _OPERATION_ON = 0x00, 0x80
_SETUP_OVERRIDES_PIN = 0x04
_SETUP_46_MV = 0x10
_DEVICE_OFF = 0x0040
_NOT_FAULTS = 0x08C2  # power good, configuration preset, device off, communication

_FULL_SCALE = 4095
_EXPONENT = -2
_VOLTAGE_M = 22070
_VOLTAGE_B = -1800
# By current limit in mV: m for one milliohm, and b.
_CURRENT = {25: (13661, -5200), 46: (6854, -3100)}
_POWER = {25: (736, -3300), 46: (369, -1900)}

_FAULT_BITS = pmbus.FAULT_BITS.copy()
_FAULT_BITS[pmbus.STATUS_MFR_SPECIFIC] = ((0x80, kinds.OVERCURRENT), (0x40, kinds.MOSFET_SHORTED))


class Lm25066(pmbus.Converter):
    quantities = ("voltage", "current", "power", "input.voltage")
    status_registers = (
        pmbus.STATUS_VOUT,
        pmbus.STATUS_INPUT,
        pmbus.STATUS_TEMPERATURE,
        pmbus.STATUS_MFR_SPECIFIC,
    )
    fault_bits = _FAULT_BITS

    def __init__(self, device: "Device", options: "Options") -> None:
        super().__init__(device, options)
        self._shunt_mohm = float(options["shunt_mohm"])
        # No register shows the CL pin's strap, so the board file has to state it.
        self._strapped_mv: int = options["limit_mv"]
        self._use_range(self._strapped_mv)

    def _use_range(self, limit_mv: int) -> None:
        self._current = (_CURRENT[limit_mv][0] * self._shunt_mohm, _CURRENT[limit_mv][1])
        self._power = (_POWER[limit_mv][0] * self._shunt_mohm, _POWER[limit_mv][1])

    def start(self) -> None:
        self._identify(pmbus.MFR_ID, (b"N",))
        self._identify(pmbus.MFR_MODEL, (b"L",))
        setup = self._read(_DEVICE_SETUP, 1)[0]
        if setup & _SETUP_OVERRIDES_PIN:
            self._use_range(46 if setup & _SETUP_46_MV else 25)
        else:
            self._use_range(self._strapped_mv)

    def _restart(self) -> None:
        for operation in (_OPERATION_OFF, _OPERATION_ON):
            self._write(bytes((pmbus.OPERATION, operation)))
            expect(pmbus.OPERATION, self._read(pmbus.OPERATION, 1)[0], operation)
        super()._restart()

    def _measure(self) -> "Sample":
        block = self._read_block(_BLOCK_READ, 12)
        diagnostic, current, output, supply, power, _ = struct.unpack("<6H", block)
        self._update_status(diagnostic & _DEVICE_OFF != 0, diagnostic & ~_NOT_FAULTS != 0)
        if self.status:
            self.status["DIAGNOSTIC_WORD"] = diagnostic
        if self.off:
            current = power = 0
        # The offsets decode raw zero to 0.76 A and 9 W, where nothing flows.
        amps = direct(current, self._current[0], self._current[1], _EXPONENT) if current else 0
        watts = direct(power, self._power[0], self._power[1], _EXPONENT) if power else 0
        saturated = current >= _FULL_SCALE
        return (
            direct(output, _VOLTAGE_M, _VOLTAGE_B, _EXPONENT),
            None if saturated else amps,
            None if saturated or power >= _FULL_SCALE else watts,
            direct(supply, _VOLTAGE_M, _VOLTAGE_B, _EXPONENT),
        )
