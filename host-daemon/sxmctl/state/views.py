"""A board as the API shows it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from sxmctl.link.replies import Power, Severity

Health = Literal["ok", "warning", "critical", "unknown"]

UNITS = {
    "temperature": "°C",
    "memory_temperature": "°C",
    "heatsink_temperature": "°C",
    "voltage": "V",
    "current": "A",
    "power": "W",
    "speed": "rpm",
    "duty": "%",
}


class Firmware(BaseModel):
    version: str
    implementation: str
    boot_id: str = Field(description="Random, and new at every start")


class Sensor(BaseModel):
    value: float | None
    unit: str
    status: Literal["ok", "missing"]
    source: str = Field(description="The chip that gives the value, or `host`")


class Zone(BaseModel):
    points: list[tuple[int | float, int | float]] = Field(description="[°C, duty in percent]")
    failsafe: bool | None = Field(description="Full speed, for a lost or too hot source")
    fans: list[str]


class Override(BaseModel):
    duty: int | float
    until: datetime


class Fan(BaseModel):
    state: str = Field(description="`ok`, `stopped` or `unknown`")
    override: Override | None


class Fault(BaseModel):
    part: str
    kind: str
    severity: Severity
    since: datetime
    message: str


class Event(BaseModel):
    id: int
    time: datetime
    part: str
    kind: str
    severity: Severity
    active: bool = Field(description="True when a fault begins; false when it ends, or for a note")
    message: str


class Board(BaseModel):
    id: str
    name: str
    profile: str | None = Field(description="The name in its board file")
    device: str
    connected: bool
    power: Power
    health: Health
    firmware: Firmware
    sensors: dict[str, Sensor]
    zones: dict[str, Zone]
    fans: dict[str, Fan]
    fuses: dict[str, str] = Field(description="`ok`, `blown`, `tripped` or `unknown`")
    faults: list[Fault]


class Port(BaseModel):
    device: str
    board: str | None = Field(description="The id of the board that answers there")
    problem: str | None
