"""Lends the fans to the host's `setup`, a few seconds at a time, and reports every tach.

Besides the board's own fans, it takes the spare pins that the host names, so it needs no board
file. The host must renew the lease with its GPUs' readings, or every fan goes to full speed.
"""

from sxmfw import hal
from sxmfw.common.errors import RefusalError
from sxmfw.cooling.wires import FanPwm, Tachometer
from sxmfw.tasks.job import Job
from sxmproto import idle, messages
from sxmproto.catalogue.reasons import cooling as cooling_reasons
from sxmproto.catalogue.reasons import system as reasons
from sxmproto.curve import COLDEST, FULL_DUTY
from sxmproto.messages import whole_number
from sxmproto.plan.cooling_codes import CHANNELS, FIRST_CHANNEL, PULSE_COUNTERS
from sxmproto.telemetry import LARGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.common.parts import Part
    from sxmfw.controller import Controller
    from sxmfw.cooling.wires import Output, Tach, Wires
    from sxmfw.cooling.zones import Zone
    from sxmfw.tasks.job import Steps

_LAST_GPIO = 29
_LONGEST_JOB_MS = 1_200_000
_LONGEST_STOP_MS = 30_000  # an idle GPU with no air gains about 7 °C in that time
_TURNING = 200_000
_TURNED_AFTER_MS = 2000  # so that a few stray edges are no fan
_ANY_GPU = "a GPU"


class Lease(Job):
    """Its lists have the board's fans first, and then the spare pins."""

    def __init__(self, controller: "Controller", request: "dict[str, Any]") -> None:
        super().__init__("setup", controller, True, lambda job: self._run())
        self._fans = controller.board.cooling.fans
        self._pwm_wires = [self._checked(each) for each in request["pwm"]]
        self._adc_gpios = [whole_number(each, 0, _LAST_GPIO) for each in request["adc"]]
        self._free_counters = PULSE_COUNTERS
        self._tachs = [self._open_tach(self._checked(each)) for each in request["tach"]]
        self._adcs = [hal.open_adc(gpio) for gpio in self._adc_gpios]
        self._pwms: list[Output] = []  # none is driven before the first renewal
        self._duties: list[int | None] = []
        self._reversed: list[int] = []
        self._speeds: list[int | None] = [None] * (len(self._fans) + len(self._tachs))
        self._turned_ms = [0] * len(self._speeds)
        self._still_ms = [0] * len(self._speeds)
        self._levels: list[list[int]] = []
        self._elapsed_ms = self._age_ms = self._left_ms = 0
        self._host_sees_power = False

    def _checked(self, wire: object) -> int:
        """A wire is numbered as in a plan: a GPIO, or a channel of a fan controller."""
        channels = CHANNELS * len(self.board.cooling.controllers)
        number = whole_number(wire, 0, FIRST_CHANNEL + channels - 1)
        return number if number >= FIRST_CHANNEL else whole_number(number, 0, _LAST_GPIO)

    def _channel(self, wire: int) -> "Wires":
        controller, index = divmod(wire - FIRST_CHANNEL, CHANNELS)
        return self.board.cooling.controllers[controller].channels[index]

    def _open_tach(self, wire: int) -> "Tach":
        """The plan takes its counters from the first on, and the host leaves room for these."""
        if wire >= FIRST_CHANNEL:
            return self._channel(wire)
        self._free_counters -= 1
        return Tachometer(hal.PulseCounter(self._free_counters, wire), messages.SPARE_TACH_PULSES)

    def _open_pwm(self, wire: int) -> "Output":
        if wire >= FIRST_CHANNEL:
            return self._channel(wire)
        return FanPwm(lambda hertz, level: hal.open_pwm(wire, hertz, level), True)

    def renew(self, request: "dict[str, Any]") -> None:
        """Takes the duties, in percent, and the readings of the host's hottest and busiest GPUs."""
        duties = [
            None if each is None else 1000 * whole_number(each, 0, 100)
            for each in request["duties"]
        ]
        if len(duties) != len(self._fans) + len(self._pwm_wires):
            raise ValueError(duties)
        left_ms = whole_number(request["ms"], 0, messages.LEASE_MS)
        reversed_outputs = list(request["reversed"])
        self._require_idle_host(request["temperature"], request["power"])
        self._pwms = self._pwms or [self._open_pwm(wire) for wire in self._pwm_wires]
        self._duties, self._reversed, self._left_ms = duties, reversed_outputs, left_ms

    def _require_idle_host(self, temperature: object, milliwatts: object) -> None:
        self._host_sees_power = milliwatts is not None
        warm = idle.WARM if self._host_sees_power else idle.WARM_WITH_NO_POWER_READING
        reason: tuple[Any, ...] = ()
        if whole_number(temperature, COLDEST, LARGEST) >= warm:
            reason = cooling_reasons.PART_TOO_WARM, _ANY_GPU
        if self._host_sees_power and whole_number(milliwatts, 0, LARGEST) > idle.LOADED_MW:
            reason = cooling_reasons.GPU_UNDER_LOAD, _ANY_GPU, milliwatts
        if reason:
            self.end("failed", reason)
            raise RefusalError(*reason)

    def _require_cool(self, zone: "Zone", metered: "list[Part]") -> None:
        """An unbound GPU's watts reach no part, but each renewal vouches for them."""
        super()._require_cool(zone, self.board.parts if self._host_sees_power else metered)

    def summary(self) -> object:
        readings = self._speeds, self._levels if len(self._levels) == 2 else None
        return self.name, self.state, self.progress, self.reason or None, None, readings

    def step(self, elapsed_ms: int) -> None:
        self._elapsed_ms = elapsed_ms
        super().step(elapsed_ms)

    def end(self, state: str, reason: "tuple[Any, ...]" = ()) -> None:
        """Leaves each spare pin as a reset does, which is full speed by the wiring."""
        super().end(state, reason)
        for wire in self._pwm_wires if self._pwms else ():
            if wire >= FIRST_CHANNEL:
                self._channel(wire).set_duty(FULL_DUTY)
            else:
                hal.InputLine(wire, False)
        for gpio in self._adc_gpios:
            hal.open_adc(gpio)

    def _run(self) -> "Steps":
        for pull_up in (False, True):
            for gpio in self._adc_gpios:
                hal.InputLine(gpio, pull_up)
            yield from self._tick()
            self._levels.append([adc.read_u16() for adc in self._adcs])
        for gpio in self._adc_gpios:
            hal.open_adc(gpio)  # turns the pulls off
        while self._left_ms > -messages.LEASE_GRACE_MS and self._age_ms < _LONGEST_JOB_MS:
            yield from self._tick()
        raise RefusalError(reasons.LEASE_LAPSED)

    def _tick(self) -> "Steps":
        yield
        self._age_ms += self._elapsed_ms
        self._left_ms -= self._elapsed_ms
        self._speeds = [fan.speed.value for fan in self._fans]
        self._speeds += [tach.read(self._elapsed_ms) for tach in self._tachs]
        if self._duties:
            self._drive()
            self._bound_stops()
            self.require_idle()

    def _bound_stops(self) -> None:
        for index, speed in enumerate(self._speeds):
            if speed and speed >= _TURNING:
                self._turned_ms[index] += self._elapsed_ms
                self._still_ms[index] = 0
            elif self._turned_ms[index] < _TURNED_AFTER_MS:
                self._turned_ms[index] = 0
            else:
                self._still_ms[index] += self._elapsed_ms
                if self._still_ms[index] > _LONGEST_STOP_MS:
                    raise RefusalError(reasons.FAN_STOOD_STILL, _LONGEST_STOP_MS)

    def _drive(self) -> None:
        """A duty of None leaves one of the board's fans to its zones."""
        for index, duty in enumerate(self._duties):
            if duty is not None:
                duty = duty if self._left_ms > 0 else FULL_DUTY
                duty = FULL_DUTY - duty if index in self._reversed else duty
            if index < len(self._fans):
                self._fans[index].test_duty = duty
            else:
                self._pwms[index - len(self._fans)].set_duty(FULL_DUTY if duty is None else duty)
