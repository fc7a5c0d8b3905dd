"""The board that a board file describes: parts, chips and the wires between them."""

import re
from functools import partial
from typing import Any

from sxmsim import physics
from sxmsim.chips import MODELS
from sxmsim.chips.base import I2cChip, NackError
from sxmsim.chips.ntc import Ntc
from sxmsim.chips.tca9535 import Tca9535
from sxmsim.chips.tca9548a import Tca9548a
from sxmsim.parts import CoreRail, Fan, Gpu, Input, Part, Spec, Supply
from sxmsim.wiring import I2cWires

_LONGEST_STEP_S = 0.1
_SUPPLY_RISE_S = 0.05
_POWER_GOOD_S = 0.25  # an ATX supply's PWR_OK comes 100 to 500 ms after its rails
_PWM_HERTZ = range(21_000, 28_001)  # what the 4-wire fan specification allows


def _part_class(name: str, spec: Spec) -> type[Part]:
    chips = {chip["chip"] for chip in spec["chips"]}
    if re.fullmatch(r"gpu\d*", name) or chips & {"smbpbi", "host"}:
        return Gpu
    if name == "input":
        return Input
    return CoreRail if "tps546" in chips else Part


class Board:
    def __init__(self, document: Spec) -> None:
        self.document = document
        self.time = 0.0
        self.supply = Supply()
        self.parts: dict[str, Part] = {}
        self.chips: dict[str, list[object]] = {}
        self.expander: Tca9535 | None = None
        self.pwm: dict[str, tuple[int, float]] = {}  # by pin: hertz, and the share of time high
        self._settled = 0.0
        self._buses: dict[tuple[str, str], I2cWires] = {}
        self._mux_resets: dict[str, Tca9548a] = {}
        self._thermistors: dict[str, Ntc] = {}
        self._steps: list[Spec] = []
        self._enabled_since: dict[str, float] = {}
        self._build()
        self.gpus = {name: part for name, part in self.parts.items() if isinstance(part, Gpu)}
        self.fans = {
            name: Fan(spec, partial(self._pwm_level, spec["pwm"]))
            for name, spec in document["fans"].items()
            if spec["fitted"]
        }
        self._cooling = {name: self._fans_of(name) for name in self.gpus}
        self.settle()

    def _build(self) -> None:
        buses = {}
        for name, spec in self.document["buses"].items():
            buses[name] = self._buses[spec["sda"], spec["scl"]] = wires = I2cWires()
            if mux := spec.get("mux"):
                wires.mux = self._mux_resets[mux.get("reset", "")] = Tca9548a(mux["address"])
                wires.attach(wires.mux, None)
        for name, spec in self.document["parts"].items():
            if not spec["fitted"]:
                continue
            part = self.parts[name] = _part_class(name, spec)(self.supply)
            if not isinstance(part, Input):
                self.supply.loads.append(part)
            self.chips[name] = []
            for options in spec["chips"]:
                chip = MODELS[options["chip"]](part, options)
                self.chips[name].append(chip)
                if isinstance(chip, I2cChip):
                    buses[options["bus"]].attach(chip, options.get("channel"))
                elif isinstance(chip, Ntc):
                    self._thermistors[options["pin"]] = chip
        if power := self.document.get("power"):
            self._steps = power["sequence"]
            self.expander = Tca9535(power["expander"]["address"])
            buses[power["expander"]["bus"]].attach(self.expander, power["expander"].get("channel"))

    def _fans_of(self, gpu: str) -> list[Fan]:
        """A GPU sits in the air of every zone that watches it."""
        return [
            self.fans[fan]
            for zone in self.document["zones"].values()
            if any(source["sensor"].startswith(gpu + ".") for source in zone["sources"])
            for fan in zone["fans"]
            if fan in self.fans
        ]

    def _pwm_level(self, pin: str) -> float | None:
        hertz, level = self.pwm.get(pin, (0, 0.0))
        return level if hertz in _PWM_HERTZ else None

    def settle(self) -> None:
        """Brings the physics up to `time`."""
        self._switch_power()
        while self._settled < self.time:
            until = min(self.time, self._settled + _LONGEST_STEP_S)
            seconds, self._settled = until - self._settled, until
            for fan in self.fans.values():
                fan.rotor.advance(seconds, fan.duty if self.supply.up else 0)
            for name, gpu in self.gpus.items():
                speeds = [fan.rotor.rpm / physics.TOP_RPM for fan in self._cooling[name]]
                gpu.module.advance(seconds, gpu.watts, max(speeds, default=0))

    def _switch_power(self) -> None:
        self.supply.up = self.expander is None
        for index, step in enumerate(self._steps):
            assert self.expander
            enabled = self.expander.drives_high(step["enable"])
            if not enabled:
                self._enabled_since.pop(step["name"], None)
            age = (
                self.time - self._enabled_since.setdefault(step["name"], self.time)
                if enabled
                else -1
            )
            if index == 0:
                self.supply.up = age >= _SUPPLY_RISE_S
            if "good" in step:
                self.expander.apply(step["good"], self.supply.up and age >= _POWER_GOOD_S)
            if step.get("part") in self.parts:
                self.parts[step["part"]].enabled = enabled
            elif step["name"] == "pwr_en":
                for gpu in self.gpus.values():
                    gpu.pwr_en = enabled
        for gpu in self.gpus.values():
            gpu.power_losses += gpu.was_powered and not gpu.powered
            gpu.was_powered = gpu.powered

    def transfer(self, pins: tuple[str, str], address: int, written: bytes, length: int) -> bytes:
        if pins not in self._buses:
            raise NackError
        reply = self._buses[pins].transfer(address, written, length)
        if not length and self.expander and address == self.expander.address:
            self.settle()
        return reply

    def drive_pin(self, pin: str, high: bool) -> None:
        if pin in self._mux_resets and not high:
            self._mux_resets[pin].reset()

    def read_adc(self, pin: str) -> float:
        """As a share of the reference voltage."""
        return self._thermistors[pin].level() if pin in self._thermistors else 0.0

    def count_pulses(self, pin: str) -> int:
        self.settle()
        return sum(fan.pulses for fan in self.fans.values() if fan.tach_pin == pin)

    def truth(self) -> dict[str, Any]:
        self.settle()
        gpus = {
            name: {
                "powered": gpu.powered,
                "power_losses": gpu.power_losses,
                "power": round(gpu.watts, 2),
                "temperature": round(gpu.module.die_c, 2),
                "memory_temperature": round(gpu.module.memory_c, 2),
                "heatsink_temperature": round(gpu.module.heatsink_c, 2),
            }
            for name, gpu in self.gpus.items()
        }
        fans = {
            name: {"duty": round(fan.duty * 100, 1), "speed": round(fan.rotor.rpm)}
            for name, fan in self.fans.items()
        }
        return {"time": round(self.time, 3), "gpus": gpus, "fans": fans}
