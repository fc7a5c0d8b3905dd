"""The emulated chip's GPIO, PWM and ADC pins, wired to the board."""

import functools

from rp2040py.gpio_pin import FUNCTION_PWM, GPIOPinState
from rp2040py.peripherals.pwm import CSR_EN
from rp2040py.rp2040 import RP2040

from sxmsim.board import Board
from sxmsim.chips.water import FlowMeter
from sxmsim.mcu import ADC_STEPS
from sxmsim.parts import Fan

_FIRST_ADC_GPIO = 26
_SLICES = 8


def _gpio(name: str) -> int:
    return int(name[2:])


class Pins:
    def __init__(self, mcu: RP2040, board: Board) -> None:
        self._mcu = mcu
        self._board = board
        self._levels: dict[str, bool] = {}
        buses = board.document["buses"].values()
        self._data_lines = [bus["sda"] for bus in buses]
        fans = board.document["fans"].values()
        self._pwm_pins = [fan["pwm"] for fan in fans if fan.get("pwm", "").startswith("GP")]
        self._tachs: dict[str, Fan | FlowMeter] = {
            pin: fan for fan in board.fans.values() if (pin := fan.tach_pin or "").startswith("GP")
        }
        self._tachs |= board.flow_meters
        self._pulses = dict.fromkeys(self._tachs, 0.0)
        for bus in buses:
            self._apply(bus["scl"], True)
        for number, line in enumerate(mcu.gpio):
            if f"GP{number}" not in self._pwm_pins:
                line.add_listener(functools.partial(self._on_output, f"GP{number}"))
        mcu.adc.on_adc_read = self._on_adc
        self.make_waveforms(False)
        self.update()

    def make_waveforms(self, wanted: bool) -> None:
        """Each PWM edge costs a Python call, so the fans go by the slices' registers instead."""
        for channel in self._mcu.pwm.channels:
            for alarm in (channel.alarm_a, channel.alarm_b, channel.alarm_bottom):
                alarm.enable = wanted

    def update(self) -> None:
        for pin in self._pwm_pins:
            self._board.pwm[pin] = self._pwm(_gpio(pin))
        self._board.settle()
        self.update_inputs()

    def update_inputs(self) -> None:
        switching = self._board.switching
        for pin in switching.fallen:  # in the order in which they fell
            self._apply(pin, False)
        switching.fallen.clear()
        for pin, level in switching.levels.items():
            self._apply(pin, level)
        for pin, sensor in self._board.leak_sensors.items():
            self._apply(pin, not sensor.is_wet)
        for pin in self._data_lines:
            self._apply(pin, bool(self._board.read_pin(pin)))

    def turn_tachs(self, seconds: float) -> None:
        for pin, rotor in self._tachs.items():
            phase = self._pulses[pin] = (self._pulses[pin] + rotor.pulse_hertz * seconds) % 1
            self._apply(pin, phase < 0.5)

    def _apply(self, pin: str, level: bool) -> None:
        if self._levels.get(pin) != level:  # rp2040py takes each setting for an edge
            self._levels[pin] = level
            self._mcu.gpio[_gpio(pin)].set_input_value(level)

    def _pwm(self, gpio: int) -> tuple[int, float]:
        """Hertz, and the share of time high."""
        channel = self._mcu.pwm.channels[gpio // 2 % _SLICES]
        if self._mcu.gpio[gpio].function_select != FUNCTION_PWM or not channel.csr & CSR_EN:
            return 0, 0.0
        counts, high = channel.top + 1, channel.cc >> 16 * (gpio % 2) & 0xFFFF
        return round(self._mcu.clk_sys / channel.timer.prescaler / counts), min(1, high / counts)

    def _on_output(self, pin: str, state: GPIOPinState, before: GPIOPinState) -> None:
        if state in (GPIOPinState.LOW, GPIOPinState.HIGH):
            self._board.drive_pin(pin, state == GPIOPinState.HIGH)
            self.update_inputs()

    def _on_adc(self, channel: int) -> None:
        pad = self._mcu.gpio[_FIRST_ADC_GPIO + channel]
        pull = pad.pullup_enabled - pad.pulldown_enabled
        level = self._board.read_adc(f"GP{_FIRST_ADC_GPIO + channel}", pull)
        self._mcu.adc.complete_adc_read(round(level * ADC_STEPS), False)
