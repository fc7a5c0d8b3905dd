"""What every supply's driver shares: the order of its reads, and the checks between its values.

Nothing is sent to a supply but requests to read. The limits here are a judgement.
"""

from sxmfw.common.errors import ChipError
from sxmfw.sensing.chip import Chip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.errors import Reason
    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading
    from sxmfw.sensing.bus import Device

    Identity = tuple[Part, str, tuple[Reading, ...]]

_LOADED_MA = 10_000  # under this, a supply's own meters are too rough to check one another
MAINS_MV = 70_000  # no supply runs on less

_DEAD_MV = 1000
_HIGHEST_OUTPUT_MV, _HIGHEST_INPUT_MV = 16_000, 450_000
_LOWEST_MA, _HIGHEST_MA = -5000, 400_000
_HOTTEST = 150_000
_FASTEST = 60_000_000
_POWER, _MAINS, _TEMPERATURE, _FAN, _STATUS, _TURNS = 0, 1, 2, 3, 4, 5
_TICKS_A_RETRY = 5


class Request:
    """One register of one supply."""

    pec: int  # in PMBus, that of the bytes that come before the reply

    def __init__(self, command: bytes, length: int) -> None:
        self.command = command
        self.reply = bytearray(length)
        self.last: int | None = None  # its value; None until it has given one
        self.failures = 0


class Supply(Chip):
    """Reads the output's voltage in every tick, and one more quantity in turn."""

    optional = True  # `Health` decides whether its silence is a fault
    answers_on_standby: bool
    meanings: "tuple[tuple[int, Reason], ...]"  # the fault's kind and reason, by bit of `troubles`
    up_mv: int

    def __init__(self, identity: "Identity", device: "Device") -> None:
        Chip.__init__(self, *identity)
        self.voltage, self.current, self.input_voltage = self.readings[:3]
        self.input_power, self.temperature, self.speed = self.readings[3:]
        self.device = device
        self.turn = 0
        self.up: bool | None = None  # there are 12 V at its output
        self._resting_ticks = 0

    def poll(self) -> None:
        for reading in self.readings:
            reading.fresh = False
        if self._resting_ticks:
            self._resting_ticks -= 1
            return
        if not self.started:
            self.start()
            self.started = True
        self._update_output()
        self._take_turn()
        self.error = None

    def skip_tick(self) -> None:
        """Puts off the next reads by one tick, unless the last tick had none either."""
        if self.voltage.fresh:
            self._resting_ticks = 1

    def fail(self, error: Exception) -> None:
        Chip.fail(self, error)
        self.up, self._resting_ticks = None, _TICKS_A_RETRY - 1

    def _update_output(self) -> None:
        millivolts = _within(self.read_voltage(), 0, _HIGHEST_OUTPUT_MV)
        _publish(self.voltage, millivolts)
        up = None if millivolts is None else millivolts >= self.up_mv
        if up is not self.up:
            if up is not None and self.up is not None:
                self.note_switching()
            self.up = up
            self._update_power()  # or the old amps would stand beside the new volts
        if millivolts is not None and millivolts < _DEAD_MV and self.is_loaded():
            self.voltage.value = None

    def _take_turn(self) -> None:
        turn = self.turn = (self.turn + 1) % _TURNS
        if turn == _POWER:
            self._update_power()
        elif turn == _MAINS:
            lowest = MAINS_MV if self.is_loaded() else 0
            _publish(
                self.input_voltage, _within(self.read_input_voltage(), lowest, _HIGHEST_INPUT_MV)
            )
        elif turn == _TEMPERATURE:
            _publish(self.temperature, _within(self.read_temperature(), 1, _HOTTEST))
        elif turn == _FAN:
            _publish(self.speed, _within(self.read_speed(), 0, _FASTEST))
        elif turn == _STATUS:
            self.read_status()

    def _update_power(self) -> None:
        """Reads the amps and the watts together, since one is checked against the other."""
        _publish(self.current, _within(self.read_current(), _LOWEST_MA, _HIGHEST_MA))
        milliwatts = self.read_input_power()
        # On mains a supply takes some watts, however few its meter sees.
        lowest = 0 if self.lacks_mains() else 1
        _publish(self.input_power, None if (milliwatts or 0) < lowest else milliwatts)

    def is_loaded(self) -> bool:
        return (self.current.value or 0) >= _LOADED_MA

    def lacks_mains(self) -> bool:
        millivolts = self.input_voltage.value
        return millivolts is not None and millivolts < MAINS_MV

    def output_watts(self) -> int | None:
        millivolts, milliamps = self.voltage.value, self.current.value
        if millivolts is None or milliamps is None:
            return None
        return millivolts // 10 * (milliamps // 100) // 1000

    def is_on(self) -> bool | None:
        """Returns None if nothing shows it."""
        return None if self.voltage.value is None else self.up

    def read(self, request: Request) -> int:
        """A supply that has been answering gets a second try: real ones spoil a few replies."""
        value = self.try_once(request) if self.started else None
        return self.read_once(request) if value is None else value

    def try_once(self, request: Request) -> int | None:
        try:
            return self.read_once(request)
        except OSError:  # with both in one clause, the frame would be allocated
            return None
        except ChipError:
            return None

    def read_once(self, request: Request) -> int:
        raise NotImplementedError

    def start(self) -> None:
        """Checks that what answers is such a supply, and forgets what the last one showed."""
        raise NotImplementedError

    def note_switching(self) -> None:
        """Is called when the output has come on or gone off."""

    def read_voltage(self) -> int | None:
        raise NotImplementedError

    def read_current(self) -> int | None:
        raise NotImplementedError

    def read_input_voltage(self) -> int | None:
        raise NotImplementedError

    def read_input_power(self) -> int | None:
        raise NotImplementedError

    def read_temperature(self) -> int | None:
        """Returns that of its hottest sensor."""
        raise NotImplementedError

    def read_speed(self) -> int | None:
        raise NotImplementedError

    def read_status(self) -> None:
        raise NotImplementedError

    def troubles(self, board_runs: bool) -> int:
        """Returns a bit for each of `meanings` that holds now."""
        raise NotImplementedError


def _within(value: int | None, lowest: int, highest: int) -> int | None:
    return value if value is not None and lowest <= value <= highest else None


def _publish(reading: "Reading", value: int | None) -> None:
    reading.value, reading.fresh = value, True
