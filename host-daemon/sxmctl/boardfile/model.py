"""The sections of a board file, version 1. See docs/board-file.md."""

import contextlib
import math
import re
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_validator,
)

from sxmctl import curves, levels
from sxmctl.boardfile import definition_checks
from sxmctl.boardfile.chips import (
    CODED,
    BusName,
    Mux,
    OnBus,
    PcieSwitch,
    SensorChip,
    is_free_for_an_option,
    own_chips,
)
from sxmctl.boardfile.definition import ChipDefinition
from sxmctl.boardfile.fan_controller import Channel, FanController, channel_of
from sxmctl.boardfile.fields import NAME_PATTERN, Gpio, Name, ProfileName, Section, error_at
from sxmctl.boardfile.panel import Panel
from sxmctl.boardfile.power import Power
from sxmctl.sensor_names import part_of, quantity_of
from sxmproto import curve

VERSION = 1


def _split_point(point: object) -> object:
    return point.split(":") if isinstance(point, str) else point


def _check_curve(points: list[list[float]]) -> list[list[float]]:
    curves.from_units(points)
    return points


_Number = Annotated[float, Field(ge=-1e6, le=1e6)]
_Percent = Annotated[float, Field(ge=0, le=100)]
_Pair = Annotated[list[_Number], Field(min_length=2, max_length=2)]
_Point = Annotated[_Pair, BeforeValidator(_split_point, json_schema_input_type=_Pair | str)]
_Curve = Annotated[list[_Point], AfterValidator(_check_curve)]
_Target = Annotated[float, Field(ge=curve.LOWEST_TARGET / 1000, le=curve.HIGHEST_TARGET / 1000)]


class Bus(Section):
    sda: Gpio
    scl: Gpio
    frequency_khz: int | None = Field(
        None, ge=100, le=400, description="A ceiling. Without it, as fast as the chips allow"
    )
    mux: Mux | None = None


class Part(Section):
    kind: Literal["gpu", "supply", "inlet", "exhaust", "coolant", "other"] | None = Field(
        None, description="Without it, its name and its chips decide"
    )
    fitted: bool = Field(True, description="false for a part that is not on this board")
    fuse: bool = Field(False, description="Watch for a blown fuse or a tripped hot-swap")
    overt: Gpio | None = Field(None, description="The pin wired to the GPU's THERM_OVERT#")
    rail_v: _Pair | None = Field(None, description="The [lowest, highest] volts for a self-test")
    chips: list[SensorChip] = Field([], max_length=6)

    @field_validator("rail_v")
    @classmethod
    def _check_rail(cls, limits: list[float] | None) -> list[float] | None:
        if limits and not 0 < limits[0] < limits[1]:
            raise ValueError("give the lowest volts and then the highest, as [0.85, 0.95]")
        return limits


def _one_of(forms: Any, expected: str) -> BeforeValidator:
    def convert(value: object) -> str:
        for form in get_args(forms):
            with contextlib.suppress(ValidationError):
                return str(TypeAdapter(form).validate_python(value))
        raise ValueError(f"{str(value)[:40]!r} is not a Pico pin such as GP6, {expected}")

    return BeforeValidator(convert, json_schema_input_type=forms)


_Output = Annotated[
    str, _one_of(Gpio | Channel | Name, "a channel such as emc0.1, or a fan's name")
]
_Input = Annotated[str, _one_of(Gpio | Channel, "or a channel such as emc0.1")]


class Fan(Section):
    fitted: bool = True
    pwm: _Output | None = Field(None, description="A pin, a channel, or a fan whose wire it shares")
    tach: _Input | None = None
    inverted: bool = Field(True, description="The pin drives a transistor that pulls PWM low")
    pulses_per_revolution: int = Field(2, ge=1, le=6)
    min_duty: _Percent | None = Field(
        None, description=f"Never slower, in percent; {levels.MIN_DUTY} by default"
    )
    stall_rpm: int | None = Field(
        None, ge=60, le=10000, description=f"Slower is a stall; {levels.STALL_RPM}"
    )
    spin_up_ms: int | None = Field(
        None, ge=1000, le=20000, description=f"Time to start; {levels.SPIN_UP_MS}"
    )
    pump: bool | None = Field(None, description="It moves coolant, and is never stopped")

    @model_validator(mode="after")
    def _fill_sense(self) -> "Fan":
        """A fan controller's output needs no transistor."""
        if channel_of(self.pwm) and "inverted" not in self.model_fields_set:
            self.inverted = False
        return self

    @property
    def wire_of(self) -> str | None:
        """The fan whose PWM wire this one shares."""
        return self.pwm if self.pwm and re.fullmatch(NAME_PATTERN, self.pwm) else None


class Source(Section):
    sensor: str = Field(description="part.quantity, as gpu0.temperature")
    required: bool = Field(True, description="Its loss means full speed")
    critical: float | None = Field(None, ge=45, le=125, description="°C that means full speed")
    warning: float | None = Field(None, ge=30, le=125, description="°C that raises a warning")
    power_down: float | None = Field(None, ge=45, le=135, description="°C that cuts the power")

    @property
    def part(self) -> str:
        return part_of(self.sensor)

    @model_validator(mode="after")
    def _fill_critical(self) -> "Source":
        if self.critical is None:
            self.critical = levels.levels_for(quantity_of(self.sensor)).critical
        if not (self.warning or 0) < self.critical < (self.power_down or math.inf):
            raise ValueError(
                f"warning must be under critical ({self.critical:g}), and power_down over it"
            )
        return self


def _name_alone(source: object) -> object:
    return {"sensor": source} if isinstance(source, str) else source


_Source = Annotated[Source, BeforeValidator(_name_alone, json_schema_input_type=Source | str)]


class Gains(Section):
    p: float | None = Field(
        None, ge=0, le=20, description=f"Points of duty per °C; {levels.GAIN_P}"
    )
    i: float | None = Field(
        None, ge=0, le=5, description=f"Points per °C and second; {levels.GAIN_I}"
    )
    d: float | None = Field(
        None, ge=0, le=20, description=f"Points per °C a second; {levels.GAIN_D}"
    )


class FeedLost(Section):
    sensor: str = Field(description="An exhaust's or a coolant's, or a source on the board")
    below: float = Field(ge=20, le=70, description="°C under which it reads cool")
    duty: _Percent


class Zone(Section):
    fans: list[Name]
    sources: list[_Source] = Field([], max_length=16)
    curve: _Curve | None = Field(None, description="[temperature in °C, duty in percent] points")
    target: _Target | None = Field(None, description="°C to hold with a PID, in place of the curve")
    pid: Gains | None = None
    feed_forward: float | None = Field(
        None,
        ge=0,
        le=30,
        description=f"°C expected from each 100 W of new load; {levels.FEED_FORWARD} by default",
    )
    feed_lost: FeedLost | None = Field(None, description="A lower duty for a silent host")

    @property
    def parts(self) -> set[str]:
        """The parts whose temperatures the zone follows."""
        return {source.part for source in self.sources}

    @model_validator(mode="after")
    def _fill_curve(self) -> "Zone":
        if self.curve is None and self.target is None:
            raise ValueError("the key 'curve' is missing; a zone needs a curve or a target")
        self.curve = self.curve or levels.CURVE_UNDER_A_TARGET
        return self


def _with_coolant_defaults(zone: Any, coolants: list[str]) -> Any:
    """Takes a zone as it was written, since only the parts tell which sources are coolant."""
    if not (isinstance(zone, dict) and isinstance(zone.get("sources"), list)):
        return zone
    sources: list[object] = []
    only_coolant = True
    for source in map(_name_alone, zone["sources"]):
        if isinstance(source, dict) and part_of(str(source.get("sensor"))) in coolants:
            sources.append(_with_default(source, "critical", levels.COOLANT_LIMITS.critical))
        else:
            sources.append(source)
            only_coolant = False
    zone = zone | {"sources": sources}
    return _with_default(zone, "curve", levels.COOLANT_CURVE) if only_coolant else zone


def _with_default(entries: dict[str, Any], key: str, default: object) -> dict[str, Any]:
    return entries | {key: default} if entries.get(key) is None else entries


class BoardFile(Section):
    """What is on which pin and bus of a board that sxmctl manages."""

    version: int = Field(ge=VERSION, le=VERSION)
    name: ProfileName
    description: str = Field("", max_length=200)
    mcu: Literal["pico", "rp2040"] | None = Field(
        None, description="rp2040 is a bare chip, with GP23 to GP25 and GP29; pico by default"
    )
    buses: dict[BusName, Bus] = Field({})
    chips: dict[Name, ChipDefinition] | None = Field(
        None, max_length=8, description="Chips that sxmctl has no definition of"
    )
    parts: dict[Name, Part] = Field(max_length=16)
    fan_controllers: dict[Name, FanController] | None = Field(None, max_length=2)
    fans: dict[Name, Fan] = Field(max_length=10)
    zones: dict[Name, Zone] = Field(max_length=8)
    power: Power | None = None
    panel: Panel | None = None
    switch: PcieSwitch | None = None

    @field_validator("chips")
    @classmethod
    def _check_definitions(cls, chips: dict[str, ChipDefinition]) -> dict[str, ChipDefinition]:
        """Runs before `parts` is read, since each use of a chip is judged by its definition."""
        for name, definition in chips.items():
            if name in (*CODED, "unbound", "tach", "pwm"):
                raise error_at(f"a chip of your own cannot be named {name}", name)
            for option in definition.options:
                if not is_free_for_an_option(option):
                    raise error_at(f"an option cannot be named {option}", name, "options", option)
            for location, message in definition_checks.find_problems(definition):
                raise error_at(message, name, *location)
        return chips

    @field_serializer("chips")
    def _leave_out_defaults(self, chips: dict[str, ChipDefinition] | None) -> Any:
        """A definition's version fixes its defaults, and the MCU's flash is small."""
        return chips and {
            name: each.model_dump(mode="json", by_alias=True, exclude_defaults=True)
            for name, each in chips.items()
        }

    @field_validator("parts", mode="wrap")
    @classmethod
    def _know_own_chips(
        cls, parts: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        if "chips" not in info.data:  # it has a mistake, which every use would only repeat
            return {}
        with own_chips(info.data["chips"] or {}):
            return validate(parts)

    @field_validator("zones", mode="before")
    @classmethod
    def _know_coolant(cls, zones: Any, info: ValidationInfo) -> Any:
        if "parts" not in info.data:  # it has a mistake, so a missing curve may be none
            return {}
        coolants = [name for name, part in info.data["parts"].items() if part.kind == "coolant"]
        if not (coolants and isinstance(zones, dict)):
            return zones
        return {name: _with_coolant_defaults(zone, coolants) for name, zone in zones.items()}

    @field_validator("fans")
    @classmethod
    def _share_senses(cls, fans: dict[str, Fan]) -> dict[str, Fan]:
        """`inverted` describes a wire, so a fan that shares one takes it from the wire's owner."""
        for name, fan in fans.items():
            if owner := fans.get(fan.wire_of or ""):
                if "inverted" in fan.model_fields_set and fan.inverted != owner.inverted:
                    problem = f"{name} is on {fan.pwm}'s PWM wire, so set `inverted` only there"
                    raise error_at(problem, name, "inverted")
                fan.inverted = owner.inverted
        return fans

    def pwm_output(self, fan: str) -> str | None:
        """What drives the fan's PWM wire, whether the wire is its own or another fan's."""
        spec = self.fans[fan]
        return self.fans[spec.wire_of].pwm if spec.wire_of else spec.pwm

    def wire_mates(self, fan: str) -> list[str]:
        """The other fitted fans on that fan's PWM wire."""
        output = self.pwm_output(fan)
        others = (name for name, spec in self.fans.items() if spec.fitted and name != fan)
        return sorted(name for name in others if output and self.pwm_output(name) == output)

    def bus_chips(self) -> list[OnBus]:
        """All that is on a bus but the muxes, whether or not its part is fitted."""
        sensors = [chip for part in self.parts.values() for chip in part.chips]
        controllers = (self.fan_controllers or {}).values()
        chips = [*sensors, *controllers, self.power and self.power.expander, self.switch]
        return [chip for chip in chips if isinstance(chip, OnBus)]
