"""The firmware's JSON replies. Numbers are in thousandths.

The firmware sends most records as lists, in the order of their fields here, and each fault and
reason as a number. They are put into words as they are read. Extra fields are ignored.
"""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    RootModel,
    field_validator,
    model_validator,
)

from sxmctl.reasons import from_stored, in_words, is_forcible, kind_name
from sxmproto.catalogue import faults
from sxmproto.switch_chips import name_of

Power = Literal["off", "starting", "on", "stopping", "fault", "unmanaged", "unknown"]
Severity = Literal["info", "warning", "critical"]
Phase = Literal[
    "writing",
    "pending",
    "unverified",
    "verified",
    "restoring",
    "rolled-back",
    "abandoned",
]
# Bounded, so that they fit a float, a date and the database.
Number = Annotated[int, Field(gt=-(1 << 53), lt=1 << 53)]
Milliseconds = Annotated[int, Field(gt=-(1 << 42), lt=1 << 42)]  # 139 years
Part = Annotated[str, Field(pattern=r"^[^.]+$")]
Sensor = Annotated[str, Field(pattern=r"^[^.]+\.[^.]+$")]


Words = Annotated[str, BeforeValidator(in_words)]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)  # a daemon may never get some of them

    @model_validator(mode="before")
    @classmethod
    def _name_fields(cls, data: Any) -> Any:
        return dict(zip(cls.model_fields, data, strict=False)) if isinstance(data, list) else data


class Greeting(BaseModel):
    """The part of the hello reply that every version of the protocol keeps."""

    product: str
    protocol: int


class Hello(Greeting):
    version: str
    implementation: str
    id: str = Field(pattern="^[0-9a-f]{16}$")
    boot_id: str = Field(pattern="^[0-9a-f]{8}$")
    build: str | None = None  # a switch on the host's own bus has neither
    slot: str | None = None


class PartFacts(NamedTuple):
    kind: str
    fitted: bool
    fans: tuple[str, ...] = ()
    water_cooled: bool = False


class FanFacts(NamedTuple):
    pump: bool = False
    wire_mates: tuple[str, ...] = ()


class Levels(NamedTuple):
    warning: Number
    critical: Number
    power_down: Number


class Description(BaseModel):
    """What the compiler wrote into the plan. It is empty if the board runs none."""

    profile: str | None = None
    channels: list[tuple[Sensor, str]] = []  # sensor, source
    meters: list[Part] = []
    zones: list[str] = []
    parts: dict[Part, PartFacts] = {}
    fans: dict[Part, FanFacts] = {}
    levels: dict[Sensor, Levels] = {}  # of the sensors that a zone watches


class Telemetry(NamedTuple):
    revision: int
    last_event: int
    values: list[int | None]  # of the channels, and then the meters' millijoules
    uptime_ms: int
    zone_temperatures: tuple[int | None, ...] = ()


class Board(RootModel[dict[str, Any]]):
    """The stored board file."""


class ZoneState(Record):
    points: list[tuple[Number, Number]]
    target: Number | None
    failsafe: bool
    fans: list[str]


class FanState(Record):
    state: str
    override: Number | None
    override_ms: Milliseconds
    min_duty: Number
    learned: dict[str, Number]


class PowerControl(Record):
    policy: str
    host_up: bool | None
    busy: bool
    steps: list[tuple[str, bool]]
    latched: list[str]
    relay: Literal["open", "closed"] | None = None


class LeaseReadings(NamedTuple):
    speeds: list[Number | None]  # of the board's fans, and then of the spare tach pins
    levels: tuple[list[Number], list[Number]] | None  # of the ADC pins, pulled down and pulled up


class JobState(Record):
    name: str
    state: Literal["running", "done", "failed", "cancelled"]
    progress: int
    reason: Words
    result: dict[str, Any] | None  # one of the three below, by the job's name
    lease: LeaseReadings | None = None


class CalibrationResult(RootModel[dict[str, dict[str, Number]]]):
    """What each fan has learned."""


class Segment(NamedTuple):
    bus: str
    channel: int | None
    addresses: list[int] | None  # None if it is held low


class ScanResult(BaseModel):
    segments: list[Segment]


class ChipResult(NamedTuple):
    part: str
    chip: str
    error: Words
    powered: bool


class SwitchResult(NamedTuple):
    error: Words
    in_reset: bool


# By the fan that ran at full duty ("" for none), each fan's speed.
Speeds = dict[str, dict[str, Number | None]]


class SelfTestResult(ScanResult):
    chips: list[ChipResult]
    switch: SwitchResult | None = None
    latch: str | None
    relay: int | None = None  # the reason that is its witnesses' verdict
    relay_skipped: Words = ""
    speeds: Speeds = {}
    fans_skipped: Words = ""
    overt: dict[str, tuple[bool, bool | None]] = {}  # by part: high when pulled up, and down
    good_before: int = 0  # the `good` pins that were high just before a bring-up's last step


class SwitchPort(NamedTuple):
    number: int
    max_width: int
    width: int
    generation: int
    fatal: int
    correctable: int
    bad_tlps: int | None = None
    bad_dllps: int | None = None


class LiveSwitch(Record):
    load_result: int
    address_width: int | None
    rejected: bool  # it still runs an image that was rolled back
    splits: int
    upstream: int
    ports: list[SwitchPort]
    revision: int | None = None


# It is sent as its id register.
SwitchName = Annotated[
    str, BeforeValidator(lambda sent: name_of(sent) if type(sent) is int else sent)
]


class SwitchFindings(Record):
    found: list[tuple[int, SwitchName]] = []  # by a scan, with their addresses
    chip: SwitchName | None = None  # whose EEPROM was read
    live: LiveSwitch | None = None


class SwitchTask(Record):
    state: Literal["running", "done", "failed"]
    error: Words = ""
    findings: SwitchFindings = SwitchFindings()


class SwitchState(Record):
    chip: SwitchName | None
    error: Words
    live: LiveSwitch | None
    phase: Phase | None
    reason: Words
    stuck: bool
    progress: int
    task: SwitchTask | None


class ActiveFault(NamedTuple):
    at_ms: Milliseconds
    part: str
    kind: str
    severity: Severity
    detail: str
    latched: bool = False
    labels: tuple[str, ...] = ()  # the names among its reasons' arguments, such as a sensor's


class FaultEvent(NamedTuple):
    number: Number
    at_ms: Milliseconds
    part: str
    kind: str
    severity: Severity
    detail: str
    active: bool
    latched: bool = False


def severity_of(kind: str) -> Severity:
    """A kind that only a newer sxmctl knows counts as critical."""
    known = faults.BY_NAME.get(kind)
    return "warning" if known and known.severity == faults.WARNING else "critical"


def _worded(kind: Any, reasons: Any) -> tuple[str, str, str]:
    """Returns a fault's kind, severity and detail."""
    name = kind_name(kind)
    return name, severity_of(name), "; ".join(map(in_words, reasons))


def _labels(reasons: list[Any]) -> list[str]:
    return [each for why in reasons if isinstance(why, list) for each in why if type(each) is str]


def _read_fault(row: Any) -> Any:
    match row:
        case [at_ms, part, kind, list(reasons), latched]:
            return [at_ms, part, *_worded(kind, reasons), latched, _labels(reasons)]
    return row


def _read_event(row: Any) -> Any:
    match row:
        case [number, at_ms, part, kind, list(reasons), latched, began]:
            return [number, at_ms, part, *_worded(kind, reasons), began, latched]
    return row


SentFault = Annotated[ActiveFault, BeforeValidator(_read_fault)]
SentEvent = Annotated[FaultEvent, BeforeValidator(_read_event)]


class FailedTrial(NamedTuple):
    of: str
    reason: str
    proposed_by: str | None  # a boot id
    forcible: bool = False  # with `force`, the trial would not have failed for this


class Boot(Record):
    trial: str | None = None
    failed: FailedTrial | None = None

    @field_validator("failed", mode="before")
    @classmethod
    def _read_reason(cls, failed: Any) -> Any:
        match failed:
            case [of, str(text), proposed_by]:
                reason = from_stored(text)
                return [of, in_words(reason), proposed_by, is_forcible(reason)]
        return failed


class State(Record):
    uptime_ms: Milliseconds
    power: Power
    zones: dict[str, ZoneState]
    fans: dict[str, FanState]
    fuses: dict[str, str]
    faults: list[SentFault]
    power_control: PowerControl | None = None
    switch: SwitchState | None = None
    job: JobState | None = None
    boot: Boot = Boot()
    recordings: list[Number] = []
    recording: bool = False  # one is on its way to flash
    leaks: dict[str, Literal["dry", "wet", "unknown"]] = {}
    fan_limit: Number | None = None


class Events(Record):
    uptime_ms: Milliseconds
    events: list[SentEvent]
