"""The bodies of write requests."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from sxmproto import curve, messages

Celsius = Annotated[float, Field(ge=curve.COLDEST / 1000, le=curve.HOTTEST / 1000)]
Point = Annotated[list[Annotated[float, Field(ge=-1e6, le=1e6)]], Field(min_length=2, max_length=2)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Curve(Body):
    points: list[Point] = Field(description="2 to 16 of [°C, duty in percent], never falling")

    @field_validator("points")
    @classmethod
    def _check(cls, points: list[list[float]]) -> list[list[float]]:
        curve.check(curve.from_units(points))
        return points


class Override(Body):
    duty: float = Field(ge=0, le=100)
    seconds: float = Field(600, ge=0.1, le=messages.MAX_OVERRIDE_SECONDS)


class Rename(Body):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]

    @field_validator("name")
    @classmethod
    def _check(cls, name: str) -> str:
        if not name.isprintable():
            raise ValueError("a name cannot hold control characters")
        if name.lower() == "all":
            raise ValueError("`all` already means every board")
        return name


class GpuReading(Body):
    board: str | None = Field(None, description="Its id or name; needed only with several boards")
    part: str | None = None
    uuid: str | None = None
    temperature: Celsius | None = None
    memory_temperature: Celsius | None = None
    power: float | None = Field(None, ge=0, le=2000)
    xid: int | None = None


class Feed(Body):
    gpus: list[GpuReading] = Field(max_length=256)
