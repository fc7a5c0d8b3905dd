"""A PMBus supply with one page and the linear formats, such as a CRPS or a Supermicro unit.

Sources: Linux drivers/hwmon/pmbus/pmbus.h @05010fcf, and crps.c and dps920ab.c @1260ed7, whose
supply claims commands that it lacks; so the list of commands is fixed.
Supermicro's FAQ 13424 has a STATUS_BYTE of 01h for a good supply, so bit 0 is ignored.
Unconfirmed: that some Supermicro units give a count of pulses for their fan's speed. A speed too
low to be in rpm is therefore dropped.

CLEAR_FAULTS is never sent, so a status bit may outlast its cause. Each is weighed against what the
supply does now.
"""

from sxmfw.common.errors import ChipError
from sxmfw.sensing.reader import exponent_in, linear11, thousandths
from sxmfw.sensing.registers import pec
from sxmfw.sensing.supplies.supply import MAINS_MV, Request, Supply
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import chips as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.sensing.bus import Device
    from sxmfw.sensing.supplies.supply import Identity

_VOUT_MODE = 0x20
_STATUS_BYTE = 0x78
_STATUS_WORD = 0x79
_READ_VIN = 0x88
_READ_VOUT = 0x8B
_READ_IOUT = 0x8C
_READ_TEMPERATURES = (0x8D, 0x8E, 0x8F)
_READ_FAN_SPEED = 0x90
_READ_PIN = 0x97

_OFF = 0x0040
_NOT_GOOD = 0x0800

# The command of each status byte, the bits of the status word that point to it, and those of them
# that stand for these bits of its own. Temperature and fans have no such bit: the word may mean
# a warning or a fault, and is taken for the warning.
_DETAILS = (
    (0x7A, 0x8020, 0x0020, 0x80),
    (0x7B, 0x4010, 0x0010, 0x80),
    (0x7C, 0x2008, 0x0008, 0x10),
    (0x7D, 0x0004, 0x0004, 0x40),
    (0x81, 0x0400, 0x0400, 0x20),
)
_VOUT, _IOUT, _INPUT, _TEMPERATURE, _FANS = 0, 1, 2, 3, 4
_ANY_DETAIL = 0xE43C

# A low output is not among these: switching off may set those bits, and the voltage shows it.
_FAULTS = (
    (_INPUT, 0x18, reasons.MAINS_GONE),
    (_FANS, 0xC2, reasons.FAN_FAILED),
    (_INPUT, 0x80, reasons.MAINS_OVERVOLTAGE),
    (_INPUT, 0x04, reasons.MAINS_OVERCURRENT),
    (_VOUT, 0x80, reasons.OUTPUT_OVERVOLTAGE),
    (_IOUT, 0xC2, reasons.OVERLOADED),
    (_TEMPERATURE, 0x80, reasons.OVERHEATED),
)
_WARNINGS = (
    (_INPUT, 0x20, reasons.INPUT_LOW),
    (_INPUT, 0x40, reasons.INPUT_HIGH),
    (_INPUT, 0x02, reasons.CURRENT_HIGH),
    (_INPUT, 0x01, reasons.POWER_HIGH),
    (_VOUT, 0x40, reasons.OUTPUT_HIGH),
    (_IOUT, 0x20, reasons.CURRENT_HIGH),
    (_IOUT, 0x01, reasons.POWER_HIGH),
    (_TEMPERATURE, 0x40, reasons.TEMPERATURE_HIGH),
    (_FANS, 0x31, reasons.FAN_WARNING),
)
_MAINS_GONE, _FAN_FAILED = 1, 2  # the bits of the first two faults
_INPUT_LOW = 1  # and that of the first warning

_FAILURES_TO_DROP = 2
_SURVIVED_SAMPLES = 10  # of which there are two a second
_SLOWEST = 500_000
_HIGHEST_MW = 6_000_000


class PmbusSupply(Supply):
    answers_on_standby = True
    meanings = tuple(
        [(kinds.SUPPLY_FAULT, (row[2],)) for row in _FAULTS]
        + [(kinds.SUPPLY_WARNING, (reasons.SURVIVED, (row[2],))) for row in _FAULTS]
        + [(kinds.SUPPLY_WARNING, (row[2],)) for row in _WARNINGS]
    )

    def __init__(self, identity: "Identity", device: "Device", checks_pec: bool) -> None:
        Supply.__init__(self, identity, device)
        self._checks_pec = checks_pec
        self._requests: list[Request] = []
        self._status = self._status_word = self._request(_STATUS_WORD, 2)
        self._status_byte = self._request(_STATUS_BYTE, 1)
        self._vout_mode = self._request(_VOUT_MODE, 1)
        self._vin = self._request(_READ_VIN, 2)
        self._vout = self._request(_READ_VOUT, 2)
        self._iout = self._request(_READ_IOUT, 2)
        self._pin = self._request(_READ_PIN, 2)
        self._fan = self._request(_READ_FAN_SPEED, 2)
        self._temperatures = [self._request(command, 2) for command in _READ_TEMPERATURES]
        self._detail_requests = [self._request(row[0], 1) for row in _DETAILS]
        self._details = bytearray(len(_DETAILS))
        self._exponent: int | None = None
        self._word = 0
        self._survived = self._surviving_samples = 0  # faults that it has gone on running with

    def _request(self, command: int, size: int) -> Request:
        request, address = Request(bytes((command,)), size + self._checks_pec), self.device.address
        request.pec = pec(bytes((address << 1, command, address << 1 | 1)), 0)
        self._requests.append(request)
        return request

    def read_once(self, request: Request) -> int:
        self.device.transfer(request)
        reply = request.reply
        if self._checks_pec and pec(reply, request.pec):
            raise ChipError(reasons.BAD_PEC, request.command[0])
        is_word = len(reply) - self._checks_pec == 2
        value = reply[1] << 8 | reply[0] if is_word else reply[0]
        if value == (0xFFFF if is_word else 0xFF):
            raise ChipError(reasons.IMPOSSIBLE_VALUE, request.command[0], value)
        return value

    def start(self) -> None:
        for request in self._requests:
            request.last, request.failures = None, 0
        self._exponent, self._survived, self._surviving_samples = None, 0, 0
        self._status = self._status_word
        if self.try_once(self._status_word) is None:
            self.read_once(self._status_byte)
            if self._try(self._status_word) is None:  # so that was no passing failure
                self._status = self._status_byte
        self.read_status()

    def note_switching(self) -> None:
        """A command may work only while the output is on."""
        for request in self._requests:
            request.failures = 0

    def _try(self, request: Request) -> int | None:
        value = self.try_once(request)
        return self.try_once(request) if value is None else value

    def _optional(self, request: Request) -> int | None:
        """Returns None for a command that fails while the supply still gives its status.

        One that has never worked is soon no longer sent.
        """
        if request.failures == _FAILURES_TO_DROP:
            return None
        value = self._try(request)
        if value is None:
            self._read_word()
            if request.last is None:
                request.failures += 1
            return None
        if not value and request.last != 0 and not self._checks_pec:
            self._read_word()
            value = self._try(request)
        if value is not None:
            request.last = value
        return value

    def _read_word(self) -> int:
        """With no PEC, zeros would pass for a healthy supply. Its VOUT_MODE is never zero."""
        word = self.read(self._status)
        if word or self._checks_pec or self._vout_mode.failures == _FAILURES_TO_DROP:
            return word
        if self._try(self._vout_mode) == 0:
            raise ChipError(reasons.ONLY_ZEROS)
        return word

    def _linear(self, request: Request) -> int | None:
        word = self._optional(request)
        return None if word is None else linear11(word)

    def _read_exponent(self) -> None:
        mode = self._optional(self._vout_mode)
        self._exponent = None if mode is None else exponent_in(mode)

    def read_voltage(self) -> int | None:
        if self._exponent is None:
            self._read_exponent()
            return None
        count = self._optional(self._vout)
        return None if count is None else thousandths(count, self._exponent)

    def read_current(self) -> int | None:
        return self._linear(self._iout)

    def read_input_voltage(self) -> int | None:
        return self._linear(self._vin)

    def read_input_power(self) -> int | None:
        """Under load it must be near the output's watts, if the supply gives those."""
        milliwatts, output_w = self._linear(self._pin), self.output_watts()
        if milliwatts is None or milliwatts > _HIGHEST_MW:
            return None
        if output_w is None or not self.is_loaded():
            return milliwatts
        return milliwatts if output_w * 900 <= milliwatts <= output_w * 1800 else None

    def read_temperature(self) -> int | None:
        first, second, third = self._temperatures
        return max(self._linear(first) or 0, self._linear(second) or 0, self._linear(third) or 0)

    def read_speed(self) -> int | None:
        speed = self._linear(self._fan)
        return None if speed and speed < _SLOWEST else speed

    def read_status(self) -> None:
        self._word = self._read_word()
        if not self._checks_pec:  # one spoilt reply must not scale the volts for good
            self._read_exponent()
        if self._word & _ANY_DETAIL:
            for index in range(len(_DETAILS)):
                self._details[index] = self._read_detail(index)

    def _read_detail(self, index: int) -> int:
        row = _DETAILS[index]
        if not self._word & row[1]:
            return 0
        bits = self._optional(self._detail_requests[index])
        return bits or (row[3] if self._word & row[2] else 0)

    def is_on(self) -> bool | None:
        """A supply that is off may still see the 12 V of another beside it."""
        if self._word & _OFF:
            return False
        return not self._word & _NOT_GOOD if self.voltage.value is None else self.up

    def troubles(self, board_runs: bool) -> int:
        if not self._word & _ANY_DETAIL:
            self._survived = self._surviving_samples = 0
            return 0
        faults, warnings = self._set_among(_FAULTS), self._set_among(_WARNINGS)
        if faults & _MAINS_GONE:
            warnings &= ~_INPUT_LOW  # the mains passed that limit on its way down
            if self.is_on() or (self.input_voltage.value or 0) >= MAINS_MV:
                faults &= ~_MAINS_GONE
        survived = self._survived_among(faults)
        return faults & ~survived | (survived | warnings << len(_FAULTS)) << len(_FAULTS)

    def _set_among(self, rows: "tuple[tuple[int, int, int], ...]") -> int:
        found, index = 0, len(rows)
        while index:
            index -= 1
            found <<= 1
            if self._details[rows[index][0]] & rows[index][1]:
                found |= 1
        return found

    def _survived_among(self, faults: int) -> int:
        """A fault that the supply runs with is a warning, and stays one after it is turned off."""
        self._survived &= faults
        running_with = 0
        if self.is_on():
            running_with = faults if self.speed.value else faults & ~_FAN_FAILED
        if not running_with & ~self._survived:
            self._surviving_samples = 0
        elif self._surviving_samples < _SURVIVED_SAMPLES:
            self._surviving_samples += 1
        else:
            self._survived |= running_with
        return self._survived | running_with
