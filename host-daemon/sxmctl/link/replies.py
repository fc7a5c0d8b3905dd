"""The firmware's JSON replies. Numbers are in thousandths; keys that are not known are ignored."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

Power = Literal["off", "starting", "on", "stopping", "fault", "unmanaged", "unknown"]
Severity = Literal["info", "warning", "critical"]


class Greeting(BaseModel):
    """The part of the hello reply that every version of the protocol keeps."""

    product: str
    protocol: int


class Hello(Greeting):
    version: str
    implementation: str
    id: str = Field(pattern="^[0-9a-f]{16}$")
    boot_id: str = Field(pattern="^[0-9a-f]{8}$")


class Description(BaseModel):
    profile: str | None
    channels: list[tuple[str, str]]  # sensor, source


class ZoneState(BaseModel):
    points: list[tuple[int, int]]
    failsafe: bool
    fans: list[str]


class FanState(BaseModel):
    state: str
    override: int | None
    override_ms: int


class ActiveFault(NamedTuple):
    at_ms: int
    part: str
    kind: str
    severity: Severity
    detail: str


class State(BaseModel):
    uptime_ms: int
    power: Power
    zones: dict[str, ZoneState]
    fans: dict[str, FanState]
    fuses: dict[str, str]
    faults: list[ActiveFault]


class FaultEvent(NamedTuple):
    number: int
    at_ms: int
    part: str
    kind: str
    severity: Severity
    detail: str
    active: bool


class Events(BaseModel):
    uptime_ms: int
    events: list[FaultEvent]
