"""A board's wiring as data. The tables, the parts list and the drawing are all views of it.

A circuit is a list of devices. Each wire of a device runs from a pin or a rail, through some
stages such as a pull-up or a transistor, to one of the device's terminals.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from sxmctl.wiring.pinout import GROUND, Pinout
from sxmctl.wiring.values import STANDBY_3V3, ohms

Fit = Literal["yes", "optional", "no"]
Carries = Literal["signal", "power", "ground"]

MCU, EXPANDER = "MCU", "expander"


@dataclass(frozen=True)
class Component:
    reference: str  # such as R4
    part: str
    value: str
    use: str
    fit: Fit


@dataclass(frozen=True)
class Pin:
    """A pin of the MCU, or of a chip that it commands."""

    chip: str
    name: str
    number: int | None = None
    carries: Carries = "signal"

    @property
    def label(self) -> str:
        name = self.name if self.chip == MCU else f"{self.chip} {self.name}"
        return f"{name} [{self.number}]" if self.number else name


@dataclass(frozen=True)
class Rail:
    """A wire that comes from a supply, and not from the MCU."""

    label: str
    carries: Carries = "power"


@dataclass(frozen=True)
class Branch:
    """Joins the first wire of the circuit that goes to a terminal of the same name."""

    carries: Carries = "signal"


@dataclass(frozen=True)
class Series:
    component: Component
    symbol: Literal["resistor", "diode"] = "resistor"  # a diode conducts towards the wire's start


@dataclass(frozen=True)
class Pull:
    """A component between the wire and a rail."""

    component: Component
    rail: str
    symbol: Literal["resistor", "capacitor"] = "resistor"

    @property
    def is_down(self) -> bool:
        return self.rail.startswith((GROUND, "AGND"))


@dataclass(frozen=True)
class Transistor:
    """An NPN, with its base towards the pin and its emitter on ground."""

    component: Component


@dataclass(frozen=True)
class Block:
    """A circuit that is drawn as a box."""

    component: Component
    name: str


Stage = Series | Pull | Transistor | Block


@dataclass(frozen=True)
class Wire:
    start: Pin | Rail | Branch
    terminal: str
    signal: str = ""  # what the pin table calls it; a wire with none is not listed there
    stages: tuple[Stage, ...] = ()

    def is_needed(self, device: "Device") -> bool:
        """An unfitted fan's wire is still needed if a fitted one shares it."""
        shared = any(
            isinstance(s, Transistor | Block) and s.component.fit != "no" for s in self.stages
        )
        return device.fitted or shared


@dataclass(frozen=True)
class Device:
    name: str
    details: list[str]
    wires: list[Wire]
    fitted: bool = True


@dataclass(frozen=True)
class Circuit:
    title: str
    devices: list[Device]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Address:
    bus: str
    channel: int | None
    address: int
    chip: str
    use: str
    fitted: bool


@dataclass
class Wiring:
    name: str
    description: str
    pinout: Pinout
    has_standby_rail: bool  # a regulator of its own feeds the chips, as on a backplane
    circuits: list[Circuit] = field(default_factory=list)
    components: list[Component] = field(default_factory=list)
    addresses: list[Address] = field(default_factory=list)

    def pin(self, name: str) -> Pin:
        carries: Carries = "ground" if name.endswith(GROUND) else "power"
        number = self.pinout.number_of(name)
        return Pin(MCU, name, number, "signal" if name.startswith("GP") else carries)

    def ground_near(self, name: str) -> Pin:
        return Pin(MCU, GROUND, self.pinout.ground_near(name), "ground")

    def add(self, letter: str, part: str, value: str, use: str, fit: Fit = "yes") -> Component:
        """Lists a component, under the next reference that starts with the letter."""
        count = sum(each.reference.rstrip("0123456789") == letter for each in self.components)
        self.components.append(Component(f"{letter}{count + 1}", part, value, use, fit))
        return self.components[-1]

    def resistor(self, value: float, use: str, fit: Fit = "yes") -> Component:
        return self.add("R", "Resistor", ohms(value), use, fit)

    def pull_up(self, value: float, signal: str, fit: Fit = "yes") -> Pull:
        """To the MCU's own 3.3 V."""
        return Pull(self.resistor(value, f"pull-up of {signal}", fit), self.pin("3V3").label)

    def standby_pull_up(self, value: float, signal: str) -> Pull:
        """To the rail that feeds the chips and the latch."""
        pull = self.pull_up(value, signal)
        return Pull(pull.component, STANDBY_3V3) if self.has_standby_rail else pull

    def pull_down(self, value: float, signal: str, fit: Fit = "yes") -> Pull:
        return Pull(self.resistor(value, f"pull-down of {signal}", fit), GROUND)

    def wires(self) -> Iterator[tuple[Device, Wire]]:
        for circuit in self.circuits:
            for device in circuit.devices:
                for wire in device.wires:
                    yield device, wire


def fit_if(fitted: bool, fit: Fit = "yes") -> Fit:
    return fit if fitted else "no"
