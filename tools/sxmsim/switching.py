"""What turns the rails on and off: mains, the expander, a relay, THERM_OVERT# and the latch."""

import math

from sxmsim import physics
from sxmsim.chips.tca9535 import Tca9535
from sxmsim.panel import Panel
from sxmsim.parts import Gpu, Part, Spec, Supply
from sxmsim.pcie import Fabric

# These two are what docs/hardware.md requires of a board.
_ENABLE_FILTER_S = 0.02
_OVERT_PULL_UP_OHMS = 10_000.0
_PAD_OHMS = 55_000  # the RP2040's pull-down draws about 60 uA
_HIGH_SHARE = 0.7  # of the supply: what CMOS logic takes for a high level
_SUPPLY_RISE_S = 0.05
_POWER_GOOD_S = 0.25  # an ATX supply's PWR_OK comes 100 to 500 ms after its rails
_RELAY_S = 0.008  # a small relay takes 5 to 10 ms to pull in, or to drop out
_SUPPLY_RESTART_S = 0.15  # from PS_ON# to its rails; the ATX guide allows up to 0.5 s


class Relay:
    """Its normally-closed contact is in PS_ON#, between the supply and the host that grounds it."""

    def __init__(self) -> None:
        self.driven = False
        self.closed = True
        self.stuck = False  # its contact is welded, or its wire is loose
        self._moving_since: float | None = None
        self._asked_since: float | None = -math.inf  # of PS_ON# being low

    def lets_supply_run(self, host_up: bool, now: float) -> bool:
        if self.closed == (self.stuck or not self.driven):
            self._moving_since = None
        elif self._moving_since is None:
            self._moving_since = now
        elif now - self._moving_since >= _RELAY_S:
            self.closed, self._moving_since = not self.closed, None
        if not (self.closed and host_up):
            self._asked_since = None
        elif self._asked_since is None:
            self._asked_since = now
        return self._asked_since is not None and now - self._asked_since >= _SUPPLY_RESTART_S


class Switching:
    def __init__(
        self, document: Spec, supply: Supply, parts: dict[str, Part], expander: Tca9535 | None
    ) -> None:
        self.standby = True
        self.host_up = True  # it has released PERST#
        self.host_in_reset = False  # it has power, though it asserts PERST#
        self.host_came_first = False  # it has run since before the board was ready
        self.latched = False
        self.power_ok_wired = self.host_power_wired = True
        self.fans_on_own_supply = False  # which no cut reaches
        self._pads_pull_down = False
        self.enable_filter_s = _ENABLE_FILTER_S
        self.overt_pull_up_ohms = _OVERT_PULL_UP_OHMS
        self.fabric: Fabric | None = None
        self.levels: dict[str, bool] = {}  # of the Pico's input pins
        self.fallen: list[str] = []
        self._power: Spec = document.get("power", {})
        self._latch: Spec = self._power.get("latch", {})
        self.relay = Relay() if "cut" in self._power else None
        self.panel = Panel(document["panel"]) if "panel" in document else None
        self._now = 0.0
        self._supply = supply
        self._parts = parts
        self._expander = expander
        self._gpus = [part for part in parts.values() if isinstance(part, Gpu)]
        self._overt = {
            document["parts"][name]["overt"]: part
            for name, part in parts.items()
            if isinstance(part, Gpu) and "overt" in document["parts"][name]
        }
        self._on_since: dict[str, float] = {}
        self._enabled: dict[str, bool] = {}  # by pin, after its filter
        self._differs_since: dict[str, float] = {}
        for step in self._power.get("sequence", ()):
            if expander and step.get("active_low"):
                expander.apply(step["enable"], True)

    @property
    def host_has_power(self) -> bool:
        return self.host_up or self.host_in_reset

    @property
    def pads_pull_down(self) -> bool:
        return self._pads_pull_down

    @pads_pull_down.setter
    def pads_pull_down(self, in_reset: bool) -> None:
        self._pads_pull_down = in_reset
        if in_reset:
            self.release_pins()

    @property
    def fans_powered(self) -> bool:
        return self._supply.up or (self.fans_on_own_supply and self._supply.mains and self.standby)

    def release_pins(self) -> None:
        """A pin that the MCU no longer drives is pulled down, and the relay drops out."""
        if self.relay:
            self.relay.driven = False
        if self.panel:
            self.panel.release(self._now)

    def drive(self, pin: str, high: bool) -> bool:
        """Returns True if that level of the Pico's pin may have switched something."""
        if self.relay and pin == self._power["cut"]:
            has_changed, self.relay.driven = high != self.relay.driven, high
            return has_changed
        return high and self.pulse(pin)

    def pulse(self, pin: str) -> bool:
        """Sets or clears the latch. Returns False if the pin is neither of its inputs."""
        if pin not in (self._latch.get("set"), self._latch.get("clear")):
            return False
        self.latched = pin == self._latch["set"]
        return True

    def update(self, now: float) -> None:
        self._now = now
        self._switch_rails(now)
        if self._sense_overt() and self._latch:
            self.latched = True
            self._switch_rails(now)
            self._sense_overt()
        if self._latch:
            self.levels[self._latch["sense"]] = self.latched
        last = self._power["sequence"][-1]["name"] if self._expander else None
        ready = last is None or last in self._on_since
        self.host_came_first = self.host_up and (self.host_came_first or not ready)
        if self.fabric:  # its PERST# is the host's AND "ready", the last step
            self.fabric.update(self._supply.up, not (ready and self.host_up))
        if pin := self._power.get("host_perst"):
            if self.levels.get(pin) and not self.host_up:
                self.fallen.append(pin)
            self.levels[pin] = self.host_up
        if pin := self._power.get("host_power"):
            self.levels[pin] = self.host_has_power and self.host_power_wired
        if self.panel and self.panel.button_pin:
            self.levels[self.panel.button_pin] = not self.panel.is_closed(now)

    def _sense_overt(self) -> bool:
        """The worst case: a GPU with no power holds its line low, as a hot one does."""
        any_hot = False
        pulled_up = _PAD_OHMS / (_PAD_OHMS + self.overt_pull_up_ohms) >= _HIGH_SHARE
        for pin, gpu in self._overt.items():
            high = gpu.was_powered and gpu.die_c < physics.OVERT_C
            high = high and (pulled_up or not self.pads_pull_down)
            any_hot = any_hot or (gpu.was_powered and not high)
            if self.levels.get(pin) and not high:
                self.fallen.append(pin)
            self.levels[pin] = high
        return any_hot

    def _switch_rails(self, now: float) -> None:
        feeding = self.standby and self._supply.mains and not self.latched
        if self.relay:
            self._supply.switch(self.relay.lets_supply_run(self.host_has_power, now) and feeding)
        elif self._expander is None:
            self._supply.switch(feeding)
        else:
            self._follow_enables(self._expander, feeding, now)
        for part in self._parts.values():
            part.protect()
        for gpu in self._gpus:
            powered = gpu.powered
            gpu.power_losses += gpu.was_powered and not powered
            gpu.was_powered = powered
            if not (powered and self.host_up):  # the driver forgets them
                gpu.power_cap = gpu.clock_cap = 0

    def _filtered(self, pin: str, level: bool, now: float) -> bool:
        if level == self._enabled.setdefault(pin, False):
            self._differs_since.pop(pin, None)
        elif now - self._differs_since.setdefault(pin, now) >= self.enable_filter_s:
            self._enabled[pin] = level
            del self._differs_since[pin]
        return self._enabled[pin]

    def _follow_enables(self, expander: Tca9535, feeding: bool, now: float) -> None:
        for index, step in enumerate(self._power["sequence"]):
            is_active = expander.drives_high(step["enable"]) != bool(step.get("active_low"))
            enabled = self._filtered(step["enable"], is_active, now)
            if enabled and feeding:
                age = now - self._on_since.setdefault(step["name"], now)
            else:
                self._on_since.pop(step["name"], None)
                age = -1
            if index == 0:
                self._supply.switch(age >= _SUPPLY_RISE_S)
            if "good" in step:
                good = self._supply.up and age >= _POWER_GOOD_S
                expander.apply(step["good"], good and (index > 0 or self.power_ok_wired))
            if step.get("part") in self._parts:
                self._parts[step["part"]].enabled = enabled
            elif step["name"] == "pwr_en":
                for gpu in self._gpus:
                    gpu.pwr_en = enabled
