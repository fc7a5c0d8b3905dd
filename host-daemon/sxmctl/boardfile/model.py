"""The sections of a board file, version 1. See docs/board-file.md."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from sxmctl.boardfile.chips import BusName, Expander, Mux, SensorChip
from sxmctl.boardfile.fields import ExpanderPin, Gpio, Name, ProfileName, Section
from sxmproto import curve

VERSION = 1

# The V100's limits for die and memory. A heatsink reads well under the die.
_DEFAULT_CRITICAL = {"memory_temperature": 85, "heatsink_temperature": 65}
_DIE_CRITICAL = 83


def _split_point(point: object) -> object:
    return point.split(":") if isinstance(point, str) else point


def _check_curve(points: list[list[float]]) -> list[list[float]]:
    curve.check(curve.from_units(points))
    return points


_Number = Annotated[float, Field(ge=-1e6, le=1e6)]
_Pair = Annotated[list[_Number], Field(min_length=2, max_length=2)]
_Point = Annotated[_Pair, BeforeValidator(_split_point, json_schema_input_type=_Pair | str)]


class Bus(Section):
    sda: Gpio
    scl: Gpio
    frequency_khz: int = Field(100, ge=100, le=400)
    mux: Mux | None = None


class Part(Section):
    fitted: bool = Field(True, description="false for a part that is not on this board")
    fuse: bool = Field(False, description="Watch for a blown fuse or a tripped hot-swap")
    chips: list[SensorChip] = Field([], max_length=6)


class Fan(Section):
    fitted: bool = True
    pwm: Gpio
    tach: Gpio | None = None
    inverted: bool = Field(True, description="The pin drives a transistor that pulls PWM low")
    pulses_per_revolution: int = Field(2, ge=1, le=6)


class Source(Section):
    sensor: str = Field(description="part.quantity, as gpu0.temperature")
    required: bool = Field(True, description="Its loss means full speed")
    critical: float | None = Field(None, ge=45, le=125, description="°C that means full speed")

    @model_validator(mode="after")
    def _fill_critical(self) -> "Source":
        if self.critical is None:
            self.critical = _DEFAULT_CRITICAL.get(self.sensor.partition(".")[2], _DIE_CRITICAL)
        return self


def _name_alone(source: object) -> object:
    return {"sensor": source} if isinstance(source, str) else source


_Source = Annotated[Source, BeforeValidator(_name_alone, json_schema_input_type=Source | str)]


class Zone(Section):
    fans: list[Name]
    sources: list[_Source] = Field([], max_length=16)
    curve: Annotated[list[_Point], AfterValidator(_check_curve)] = Field(
        description="[temperature in °C, duty in percent] points"
    )


class Step(Section):
    name: Name
    part: Name | None = Field(None, description="The part whose rail this step switches")
    enable: ExpanderPin = Field(description="Driven high to turn on")
    good: ExpanderPin | None = Field(None, description="Reads high once the step has worked")
    timeout_ms: int = Field(1000, ge=100, le=60000, description="How long to wait for `good`")
    delay_ms: int = Field(0, ge=0, le=60000, description="Pause before the next step")


class Power(Section):
    policy: Literal["on", "off"] = Field("off", description="What a cold board does")
    expander: Expander
    sequence: list[Step] = Field(min_length=1)

    @field_validator("policy", mode="before")
    @classmethod
    def _undo_yaml_booleans(cls, policy: Any) -> Any:
        # Other YAML tools rewrite on and off as true and false.
        return {"true": "on", "false": "off"}.get(str(policy), policy)


class BoardFile(Section):
    """What is on which pin and bus of a board that sxmctl manages."""

    version: int = Field(ge=VERSION, le=VERSION)
    name: ProfileName
    description: str = Field("", max_length=200)
    buses: dict[BusName, Bus] = Field({})
    parts: dict[Name, Part] = Field(max_length=16)
    # One PIO state machine counts each fan's pulses, and the RP2040 has eight.
    fans: dict[Name, Fan] = Field(max_length=8)
    zones: dict[Name, Zone] = Field(max_length=8)
    power: Power | None = None
