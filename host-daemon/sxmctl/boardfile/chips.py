"""The chips that a board file can name: their options, addresses and what they measure."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union

from pydantic import BeforeValidator, Field, ValidationInfo, create_model, field_validator

from sxmctl.boardfile.fields import Address, Gpio, Name, Section
from sxmproto.messages import FEED_QUANTITIES

BusName = Literal["i2c0", "i2c1"]
Temperature = Literal["temperature", "heatsink_temperature"]
Milliohms = Annotated[float, Field(ge=0.05, le=1000, description="The shunt, in milliohms")]
Ohms = Annotated[float, Field(ge=100, le=1e6)]


def _lanes(text: object) -> object:
    return {"4": 4, "8": 8, "16": 16}.get(str(text).removeprefix("x"), text)


class Chip(Section):
    chip: str

    def sensors(self, part: str) -> list[str]:
        quantities = CATALOGUE[self.chip].quantities or (getattr(self, "measures", ""),)
        return [name if "." in name else f"{part}.{name}" for name in quantities]

    @field_validator("address", check_fields=False)
    @classmethod
    def _check_address(cls, address: int, info: ValidationInfo) -> int:
        chip = info.data.get("chip")
        allowed = CATALOGUE[chip].addresses if chip else range(0x80)
        if address not in allowed:
            span = f"0x{allowed[0]:02x} to 0x{allowed[-1]:02x}"
            meant = [
                each for each in allowed if f"{each:x}" == str(address) or each == address >> 1
            ]
            hint = f"; did you mean 0x{meant[-1]:02x}?" if meant else ""
            raise ValueError(f"a {chip} answers at {span}, not at {address} (0x{address:x}){hint}")
        return address


class Mux(Chip):
    chip: Literal["tca9548a"]
    address: Address
    reset: Gpio | None = Field(None, description="The pin wired to the mux's reset input")


class OnBus(Chip):
    bus: BusName
    channel: int | None = Field(None, ge=0, le=7, description="Mux channel; none for the trunk")
    address: Address


class Expander(OnBus):
    chip: Literal["tca9535"]


class Link(Section):
    port: int = Field(ge=0, le=21)
    lanes: Annotated[Literal[4, 8, 16], BeforeValidator(_lanes)]
    to: Name = Field(description="A part, or host")


class PcieSwitch(OnBus):
    chip: Literal["pex8749", "pex8748", "pex8747"]
    address_width: int | None = Field(None, ge=1, le=3, description="Its EEPROM's address bytes")
    links: list[Link] = Field([], max_length=12, description="How its ports are wired")


class Identified(OnBus):
    check_id: bool = Field(True, description="false accepts a variant with another id")


class Thermometer(Identified):
    measures: Temperature


class Shunt(Identified):
    shunt_mohm: Milliohms

    @property
    def range_mv(self) -> float:
        """The most that it measures across the shunt."""
        return 81.92


class Pmbus(Identified):
    pec: bool = Field(True, description="Check each reply's packet error code")


class HotSwap(Pmbus):
    shunt_mohm: Milliohms
    limit_mv: Annotated[
        Literal[25, 46],
        BeforeValidator(lambda text: {"25": 25, "46": 46}.get(str(text), text)),
        Field(description="25 with the CL pin grounded, 46 with it at VDD"),
    ]

    @property
    def range_mv(self) -> float:
        """The most that it lets flow, across the shunt."""
        return self.limit_mv


class Thermistor(Chip):
    pin: Gpio
    measures: Temperature
    beta: float = Field(3950, ge=1000, le=10000)
    nominal_ohm: Ohms = Field(10000, description="The thermistor at 25 °C")
    fixed_ohm: Ohms = Field(10000, description="The resistor to ADC_VREF")


@dataclass(frozen=True)
class Kind:
    options: type[Chip]
    addresses: range = range(0)
    quantities: tuple[str, ...] = ()  # none: the file says, with `measures`


_RAIL = ("voltage", "current", "power")
_ANY_ADDRESS = range(0x08, 0x78)

SENSORS = {
    "host": Kind(Chip, quantities=FEED_QUANTITIES),
    "ina226": Kind(Shunt, range(0x40, 0x50), _RAIL),
    "lm25066": Kind(HotSwap, range(0x10, 0x60), (*_RAIL, "input.voltage")),
    "lm75": Kind(Thermometer, range(0x48, 0x50)),
    "ntc": Kind(Thermistor),
    "smbpbi": Kind(Identified, _ANY_ADDRESS, ("temperature", "memory_temperature")),
    "tmp1075": Kind(Thermometer, range(0x40, 0x60)),
    "tps546": Kind(Pmbus, _ANY_ADDRESS, (*_RAIL, "temperature")),
}
CATALOGUE = SENSORS | {
    **dict.fromkeys(("pex8749", "pex8748", "pex8747"), Kind(PcieSwitch, _ANY_ADDRESS)),
    "tca9535": Kind(Expander, range(0x20, 0x28)),
    "tca9548a": Kind(Mux, range(0x70, 0x78)),
}

if TYPE_CHECKING:
    SensorChip = Chip
else:
    _MODELS: tuple[Any, ...] = tuple(
        create_model(name, __base__=kind.options, chip=(Literal[name], ...))
        for name, kind in SENSORS.items()
    )
    SensorChip = Annotated[Union[_MODELS], Field(discriminator="chip")]  # noqa: UP007
