"""An HP Common Slot supply, such as the DPS-1200FB. It has a frame of its own, and is not PMBus.

Sources of the frame: raplin/DPS-1200FB @4523f37; KCORES/KCORES-CSPS-to-ATX-Converter @9668b54.
Of the scales: KCORES; darwinbeing/zpsu_mon @2188e15; kamilzierke/DPS-1200-I2C-ESPHome @3dfdbf8.
raplin has half their amps; slundell/dps_charger @03e01ee metered 100 A, and found him wrong.
Disputed: input watts are the count by KCORES, and half of it by raplin, so `WattsScale` finds out.
Input amps are disputed too, and are not read.
Unconfirmed: every status register. So its troubles are judged from its readings, by our own limits.
"""

from sxmfw.common.errors import ChipError
from sxmfw.sensing.supplies.supply import Request, Supply
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import chips as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.sensing.bus import Device
    from sxmfw.sensing.supplies.supply import Identity

_INPUT_VOLTS = 0x08  # in 32nds
_INPUT_WATTS = 0x0C
_OUTPUT_VOLTS = 0x0E  # in 256ths
_OUTPUT_AMPS = 0x10  # in 64ths
_INTAKE_DEGREES = 0x1A  # in 64ths
_INTERNAL_DEGREES = 0x1C  # in 64ths
_FAN_RPM = 0x1E

_HOT = 90_000
_HIGH_MV = 13_200

_LEAST_EFFICIENCY = 70  # percent; over 50, so that only one divisor can fit
_IDLE_LOSS_W = 60
_PROOF = 20  # samples, of which there are two a second
_CONTRADICTION = 2  # what one sample that does not fit takes off them


class WattsScale:
    """Finds the divisor of the input watts that gives a possible efficiency."""

    def __init__(self, stated: int) -> None:
        """`stated` is the board file's divisor, or 0. It holds until the supply contradicts it."""
        self._stated = stated
        self.forget()

    def forget(self) -> None:
        self._divisor = self._stated
        self._proved = self._stated != 0
        self._evidence = _PROOF if self._proved else 0

    def under_load(self, count: int, output_w: int) -> int | None:
        """Weighs the sample, and returns its milliwatts if it fits the proved divisor."""
        divisor = _fitting_divisor(count, output_w)
        if not self._evidence:
            self._divisor = divisor
        if not divisor or divisor != self._divisor:
            self._doubt()
            return None
        if self._evidence < _PROOF:
            self._evidence += 1
        if self._evidence == _PROOF:
            self._proved = True
        return count * 1000 // divisor if self._proved else None

    def at_light_load(self, count: int, output_w: int) -> int | None:
        """Such a sample proves nothing. It is only held to wide bounds."""
        if not self._proved:
            return None
        most = output_w * 100 // _LEAST_EFFICIENCY + _IDLE_LOSS_W
        is_possible = output_w // 2 <= count // self._divisor <= most
        return count * 1000 // self._divisor if is_possible else None

    def _doubt(self) -> None:
        self._evidence -= _CONTRADICTION
        if self._evidence <= 0:
            self._stated = 0
            self.forget()


def _fitting_divisor(count: int, output_w: int) -> int:
    """Returns 0 if neither fits."""
    most = output_w * 100 // _LEAST_EFFICIENCY
    if output_w <= count <= most:
        return 1
    return 2 if output_w <= count // 2 <= most else 0


class HpSupply(Supply):
    answers_on_standby = False  # most models do, but not all
    meanings = (
        (kinds.SUPPLY_FAULT, (reasons.JUDGED, (reasons.MAINS_GONE,))),
        (kinds.SUPPLY_FAULT, (reasons.JUDGED, (reasons.FAN_STILL_UNDER_LOAD,))),
        (kinds.SUPPLY_WARNING, (reasons.JUDGED, (reasons.TEMPERATURE_HIGH,))),
        (kinds.SUPPLY_WARNING, (reasons.JUDGED, (reasons.OUTPUT_HIGH,))),
    )

    def __init__(self, identity: "Identity", device: "Device", watts_divisor: int) -> None:
        Supply.__init__(self, identity, device)
        self._scale = WattsScale(watts_divisor)
        self._input_volts = self._request(_INPUT_VOLTS)
        self._input_watts = self._request(_INPUT_WATTS)
        self._output_volts = self._request(_OUTPUT_VOLTS)
        self._output_amps = self._request(_OUTPUT_AMPS)
        self._intake = self._request(_INTAKE_DEGREES)
        self._internal = self._request(_INTERNAL_DEGREES)
        self._fan = self._request(_FAN_RPM)

    def _request(self, register: int) -> Request:
        """Its second byte makes the sum of the address byte and the request zero."""
        return Request(bytes((register, -(self.device.address * 2 + register) & 0xFF)), 3)

    def read_once(self, request: Request) -> int:
        self.device.transfer(request)
        reply = request.reply
        if (reply[0] + reply[1] + reply[2]) & 0xFF:
            raise ChipError(reasons.BAD_CHECKSUM, request.command[0])
        return reply[1] << 8 | reply[0]

    def start(self) -> None:
        """To a PMBus chip, some requests look like a write. This first one is no command there."""
        self.read_status()
        self._scale.forget()  # it may have been swapped for another model

    def read_status(self) -> None:
        """Zeros pass the checksum, but no supply that answers is at 0 degrees with no mains."""
        if not (self.read(self._internal) or self.read(self._input_volts)):
            raise ChipError(reasons.ONLY_ZEROS)

    def _count(self, request: Request) -> int:
        """A count that falls to zero is read again, after a check that not all of them have."""
        count = self.read(request)
        if not count and request.last != 0:
            self.read_status()
            count = self.read(request)
        request.last = count
        return count

    def read_voltage(self) -> int | None:
        return self._count(self._output_volts) * 1000 // 256

    def read_current(self) -> int | None:
        return self._count(self._output_amps) * 1000 // 64

    def read_input_voltage(self) -> int | None:
        return self._count(self._input_volts) * 1000 // 32

    def read_input_power(self) -> int | None:
        count, output_w = self._count(self._input_watts), self.output_watts()
        if output_w is None:
            return None
        if self.is_loaded():
            return self._scale.under_load(count, output_w) if self.up else None
        return self._scale.at_light_load(count, output_w)

    def read_temperature(self) -> int | None:
        return max(self._count(self._intake), self._count(self._internal)) * 1000 // 64

    def read_speed(self) -> int | None:
        return self._count(self._fan) * 1000

    def troubles(self, board_runs: bool) -> int:
        found = 1 if board_runs and self.lacks_mains() else 0
        if self.speed.value == 0 and self.is_loaded():
            found |= 2
        if (self.temperature.value or 0) >= _HOT:
            found |= 4
        if (self.voltage.value or 0) >= _HIGH_MV:
            found |= 8
        return found
