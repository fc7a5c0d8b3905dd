"""ADM1278. Sources: Linux's adm1275.c @03b0f2c; OpenBIC's adm1278.c @09048f7; datasheet p. 1.

Unconfirmed, because they are those of its siblings (ADM1276 datasheet rev. C, and adm127x.ron in
oxidecomputer/pmbus @4a5863d): status bits, PEC, PMON_CONTROL, POWER_CYCLE and the restart.
No source gives the end of MFR_MODEL, or the averaging that PMON_CONFIG has at power-up.
"""

from collections.abc import Mapping

from sxmsim.chips import pmbus
from sxmsim.chips.base import clamp
from sxmsim.chips.pmbus import STATUS_MFR_SPECIFIC, block, to_direct, word

_PMON_CONTROL, _PMON_CONFIG, _POWER_CYCLE = 0xD3, 0xD4, 0xD9
_VIN, _VOUT, _IOUT, _TEMPERATURE, _PIN = 0x88, 0x8B, 0x8C, 0x8D, 0x97
_SAMPLES_VOUT, _SAMPLES_VIN, _SAMPLES_TEMPERATURE, _CONTINUOUS = 0x02, 0x04, 0x08, 0x10
_FET_FAULT, _WAS_LIMITING, _STOPPED_BY_OVERCURRENT = 0x80, 0x08, 0x02
_FIXED = {0x19: b"\xb0", 0x99: block(b"ADI"), 0x9A: block(b"ADM1278-1A")}


class Adm1278(pmbus.HotSwapChip):
    names = ("adm1278",)
    max_khz = 400
    status_registers = (
        pmbus.STATUS_VOUT,
        pmbus.STATUS_IOUT,
        pmbus.STATUS_INPUT,
        pmbus.STATUS_TEMPERATURE,
        STATUS_MFR_SPECIFIC,
    )
    write_sizes: Mapping[int, int] = {
        **pmbus.HotSwapChip.write_sizes,
        _PMON_CONTROL: 2,
        _PMON_CONFIG: 3,
        _POWER_CYCLE: 1,
    }

    def power_up(self) -> None:
        super().power_up()
        self._sampling = True
        self._configuration = 0x0700 | _CONTINUOUS | _SAMPLES_VIN
        self._results = dict.fromkeys((_VIN, _VOUT, _IOUT, _TEMPERATURE, _PIN), 0)

    def latch_conditions(self) -> None:
        if self.part.tripped:
            self.status[pmbus.STATUS_IOUT] |= 0x80
            self.status[STATUS_MFR_SPECIFIC] |= _WAS_LIMITING | _STOPPED_BY_OVERCURRENT
        if "mosfet-shorted" in self.part.damage:
            self.status[STATUS_MFR_SPECIFIC] |= _FET_FAULT

    def execute(self, data: bytes) -> None:
        if data[0] == _PMON_CONTROL:
            self._sampling = bool(data[1] & 1)
        elif data[0] == _PMON_CONFIG:
            self._configuration = int.from_bytes(data[1:], "little")
        elif data[0] == _POWER_CYCLE:
            self.part.commanded_on = False  # a real chip turns on again after some seconds
        else:
            super().execute(data)

    def respond(self, command: int) -> bytes | None:
        if command in self._results:
            if self._sampling and self._configuration & _CONTINUOUS:
                self._sample()
            return word(self._results[command])
        if command == _PMON_CONTROL:
            return bytes([self._sampling])
        if command == _PMON_CONFIG:
            return word(self._configuration)
        return _FIXED.get(command) or super().respond(command)

    def _sample(self) -> None:
        part, shunt, results = self.part, self.options["shunt_mohm"], self._results
        results[_IOUT] = to_direct(part.amps, 800 * shunt, 20475, -1)
        if self._configuration & _SAMPLES_VIN:
            results[_VIN] = to_direct(part.supply.volts, 19599, 0, -2)
            results[_PIN] = clamp(part.watts * 6123 * shunt / 100, 0, 0x7FFF)
        if self._configuration & _SAMPLES_VOUT:
            results[_VOUT] = to_direct(part.volts, 19599, 0, -2)
        if self._configuration & _SAMPLES_TEMPERATURE:
            results[_TEMPERATURE] = to_direct(part.surface_c, 42, 31880, -1)
