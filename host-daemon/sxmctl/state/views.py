"""A board as the API shows it."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from sxmctl.link.replies import Power, Severity
from sxmctl.switch.status import Status
from sxmproto.catalogue import faults, quantities

Health = Literal["ok", "warning", "critical", "unknown"]
UpdateState = Literal["uploading", "trying", "done", "rolled-back", "failed"]
SensorState = Literal["normal", "warning", "critical"]
HeldBy = Literal["user", "guard", "budget", "fan-limit", "idle"]
Basis = Literal["wall", "feed", "parts"]
Outcome = Literal["recovered", "cleared", "superseded", "unknown"]
Action = Literal["on", "off", "cycle", "clear", "policy"]

HOST_ID = "host"  # of the board that stands for the GPUs that no Pico's board has bound
ON_THE_HOST = "host"  # the `implementation` of a board with no MCU
BOARD_LOST = "board-lost"  # the one event that begins and ends, and is not a fault


def unit_of(sensor: str) -> str:
    quantity = quantities.of(sensor)
    return quantity.unit if quantity else ""


class Firmware(BaseModel):
    version: str
    implementation: str
    boot_id: str = Field(description="Random, and new at every start")


class Update(BaseModel):
    state: UpdateState
    progress: int = Field(description="Of the upload, in percent")
    reason: str | None


class Display(BaseModel):
    label: str
    decimals: int
    chart: str = Field(description="The title of the panel that plots it")
    span: float = Field(description="The least that the chart's axis covers")


class Quantity(BaseModel):
    unit: str
    decimals: int = Field(description="As many as mean something")
    has_levels: bool = Field(description="A zone can watch a sensor of it")
    dashboard: Display | None


class Part(BaseModel):
    kind: str = Field(
        description="`gpu`, `supply`, `inlet`, `exhaust`, `coolant`, `fan`, `other`, or a new one"
    )
    fitted: bool
    fans: list[str] = Field([], description="The fitted fans of the zones that watch it")
    water_cooled: bool = False


class Levels(BaseModel):
    warning: int | float
    critical: int | float = Field(description="Every fan runs at full speed")
    power_down: int | float | None = Field(description="The power is cut; null on `host`")


class Sensor(BaseModel):
    value: float | None
    unit: str
    status: Literal["ok", "missing"]
    source: str = Field(description="The chip that gives the value, or `host`")
    quantity: str = Field("", description="One of /quantities")
    levels: Levels | None = Field(None, description="Null unless a zone watches it")
    state: SensorState | None = Field(None, description="By its levels; null with no value")


class Zone(BaseModel):
    points: list[tuple[int | float, int | float]] = Field(description="[°C, duty in percent]")
    target: int | float | None = Field(description="°C that a PID holds, in place of the curve")
    failsafe: bool | None = Field(description="Full speed: a lost or hot source, or a stalled fan")
    fans: list[str]
    temperature: float | None = Field(None, description="°C that the curve or the PID is given")
    duty: float | None = Field(None, description="That of its fastest fan, in percent")
    duty_reason: str | None = Field(None, description="Why that is not what the curve gives")
    follows_coolant: bool = Field(False, description="Its degrees are the coolant's, not a die's")


class Override(BaseModel):
    duty: int | float
    until: datetime


class Calibration(BaseModel):
    top_speed: int | float
    stall_duty: int | float | None = Field(description="Null for a fan that never stops")
    start_duty: int | float | None


class Fan(BaseModel):
    state: str = Field(description="`ok`, `stopped`, `stalled` or `unknown`")
    override: Override | None
    min_duty: int | float | None = None
    calibration: Calibration | None = None
    pump: bool = False
    has_pwm: bool = Field(True, description="False for a fan with only a tach, which has no duty")
    shares_pwm_with: list[str] = Field([], description="The fans that always get the same duty")


class PowerControl(BaseModel):
    policy: str
    host_up: bool | None = Field(description="Null where the host's PERST# is not wired")
    busy: bool = Field(description="Steps are being switched")
    steps: dict[str, bool] = Field(description="In order, and whether each is on")
    latched: list[str] = Field(description="The parts whose faults keep power off")
    relay: Literal["open", "closed"] | None = Field(
        None, description="What the relay in PS_ON# is told; null on a board with an expander"
    )

    @property
    def may_be_live(self) -> bool:
        """A fault may have cut one GPU, or all of them."""
        return any(self.steps.values())


class Fault(BaseModel):
    part: str
    kind: str
    severity: Severity
    since: datetime
    message: str = Field(description="`cause`, `response` and `advice` together")
    headline: str = Field("", description="What happened, in a few words and with no full stop")
    cause: str = Field("", description="What happened, and what that means for which GPU")
    response: str = Field("", description="What the board or the daemon has done, as it is now")
    advice: str = Field("", description="What to do next")
    gpus: list[str] = Field([], description="The GPU parts that it bears on")
    latched: bool = Field(False, description="It keeps power off until it is cleared")
    clearable: bool = Field(False, description="`power clear` acts on it")
    sensors: list[str] = Field([], description="Those that caused it, if it names any")


class Event(BaseModel):
    id: int
    time: datetime
    part: str
    kind: str
    severity: Severity
    active: bool = Field(description="True when a fault begins; false when it ends, or for a note")
    ended: bool = Field(False, description="True when a fault ends")
    outcome: Outcome | None = Field(
        None, description="Why it ended. Only `recovered` means that its cause was seen to go"
    )
    message: str
    latched: bool = False
    boot_id: str | None = Field(None, description="Null for the daemon's own events")
    sequence: int | None = Field(None, description="Its number within that boot")

    @model_validator(mode="after")
    def _derive_ended(self) -> Self:
        """The events that 0.3.1 stored have no `ended`. None of its notes had a fault's kind."""
        if "ended" not in self.model_fields_set:
            can_end = self.kind in faults.BY_NAME or self.kind == BOARD_LOST
            self.ended = can_end and not self.active
        return self


class Command(BaseModel):
    """A power command, and what has become of it."""

    id: int = Field(description="It counts a board's commands since the daemon started")
    action: Action
    time: datetime = Field(description="When the board took it")
    state: Literal["pending", "done", "failed"]
    message: str = Field(description="What it waits for, how it has left the power, or why not")


class Gpu(BaseModel):
    """A GPU as its driver last reported it."""

    uuid: str | None = None
    pci: str | None = None
    name: str | None = None
    sender: str | None = None
    status: Literal["ok", "lost", "silent"] = Field(description="Unless `ok`, it has no values")
    temperature: float | None = None
    memory_temperature: float | None = None
    power: float | None = None
    power_limit: float | None = None
    clock: int | None = Field(None, description="MHz")
    utilization: float | None = Field(None, description="In percent")
    held_by: HeldBy | None = Field(None, description="What slows it now, if sxmctl does")
    held_reason: str | None = Field(None, description="The same, in words")
    metered_by: str | None = Field(None, description="On `host`: the board whose total has it")


class TotalPower(BaseModel):
    """A board's watts. Those of all boards add up, with nothing counted twice."""

    watts: float | None = None
    basis: Basis | None = Field(
        None, description="What is added: the supplies' inputs, the 12 V feeds, or the parts"
    )
    partial: bool = Field(False, description="The true total may be higher")
    missing: list[str] = Field([], description="The sensors that it lacks")


class Board(BaseModel):
    id: str
    name: str
    profile: str | None = Field(description="The name in its board file")
    device: str = Field(description="Where it last answered; empty if that is not recorded")
    connected: bool
    power: Power
    power_control: PowerControl | None = Field(description="Null with none, or with the board away")
    health: Health
    firmware: Firmware
    parts: dict[str, Part] = {}
    sensors: dict[str, Sensor]
    zones: dict[str, Zone]
    fans: dict[str, Fan]
    fuses: dict[str, str] = Field(description="`ok`, `blown`, `tripped` or `unknown`")
    leaks: dict[str, str] = Field({}, description="By part, now: `dry`, `wet` or `unknown`")
    faults: list[Fault]
    switch: Status | None = Field(description="Null with none, or with the board away")
    gpus: dict[str, Gpu] = Field({}, description="By part, the GPU that is bound to it")
    total_power: TotalPower = TotalPower()
    command: Command | None = Field(None, description="The last power command")

    @property
    def has_mcu(self) -> bool:
        """False for `host`, and for a switch that the host reaches by itself."""
        return self.firmware.implementation != ON_THE_HOST


class Port(BaseModel):
    device: str
    board: str | None = Field(description="The id of the board that answers there")
    problem: str | None
    awaited: bool = Field(description="No board answers there, and one is expected to")
