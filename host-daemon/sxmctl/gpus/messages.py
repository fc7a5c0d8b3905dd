"""The GPUs in the API: the feed from any host's driver, its reply, and the list of GPUs."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from sxmctl.config import PciAddress
from sxmproto import curve

UNLOCKED = 0
LOWEST_CLOCK_CAP = 100
LOW_CLOCK_MHZ = 210  # an A100's lowest, and one of a V100's
CLOCK_STEP_MHZ = 15  # the driver rounds a cap to a clock that the GPU has

Celsius = Annotated[float, Field(ge=curve.COLDEST / 1000, le=curve.HOTTEST / 1000)]
Watts = Annotated[float, Field(ge=0, le=2000)]
Percent = Annotated[float, Field(ge=0, le=100)]
Count = Annotated[int, Field(ge=0, lt=1 << 64)]
# It ends up in events, terminals and the MCU's small memory.
Text = Annotated[str, AfterValidator(lambda text: re.sub(r"[^ -~]", "?", text[:128]))]

HeldBy = Literal["user", "guard", "budget", "fan-limit", "idle"]

# Some modules go by their board's number: PG503 is a V100, and PG199 and PG509 are A100s.
_SXM = re.compile("SXM|PG(199|503|509)", re.IGNORECASE)


def same_watts(one: float | None, other: float | None) -> bool:
    """True if two power limits are equal but for the driver's rounding."""
    return one is not None and other is not None and abs(one - other) < 0.5


class GpuReading(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    board: str | None = Field(None, description="Its id or name; needed only with several boards")
    part: str | None = None
    uuid: Text | None = None
    pci: PciAddress | None = None
    name: Text | None = Field(None, description="With none, it is taken for an SXM GPU")
    index: Count | None = Field(None, description="As nvidia-smi on its sender counts")
    island: Count | None = Field(None, description="Its NVLink island there; null with no NVLink")
    temperature: Celsius | None = None
    memory_temperature: Celsius | None = None
    power: Watts | None = None
    xid: Count | None = Field(None, description="An Xid error since the last feed")
    lost: bool = Field(False, description="The driver has lost it")
    throttle: list[Text] | None = Field(None, max_length=16)
    ecc_corrected: Count | None = None
    ecc_uncorrected: Count | None = None
    power_limit: Watts | None = None
    power_limit_min: Watts | None = None
    power_limit_max: Watts | None = None
    power_limit_default: Watts | None = None
    clock: Count | None = Field(None, description="MHz")
    clock_cap: Count | None = Field(None, description="The last that the sender set; 0 is none")
    cap_error: Text | None = None
    clock_min: Count | None = None
    clock_max: Count | None = None
    utilization: Percent | None = Field(None, description="Of the time, with a kernel running")
    memory_utilization: Percent | None = Field(None, description="Of the time, with memory in use")
    temperature_limit: Celsius | None = Field(None, description="The highest for normal work")
    memory_temperature_limit: Celsius | None = None
    temperature_slowdown: Celsius | None = None
    temperature_shutdown: Celsius | None = None

    @property
    def key(self) -> str:
        return (self.uuid or self.pci or "").lower()

    @property
    def is_sxm(self) -> bool:
        return self.name is None or bool(_SXM.search(self.name))

    def outruns(self, clock_cap: int | None) -> bool:
        """True if it runs faster than that cap allows. No cap takes it under its lowest clock."""
        if not clock_cap or not self.clock:
            return False
        return self.clock > max(clock_cap, self.clock_min or 0) + CLOCK_STEP_MHZ

    @property
    def label(self) -> str:
        return f"the GPU at {self.pci}" if self.pci else str(self.uuid)[:40]


class Feed(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    gpus: list[GpuReading] = Field(max_length=256)
    sender: Text | None = Field(None, description="Tells senders at one address apart")


class Caps(BaseModel):
    """A power cap and a clock cap. Null leaves that setting alone."""

    watts: float | None = None
    clock: int | None = Field(None, description="MHz; 0 lifts the cap")


class GpuCaps(Caps):
    uuid: str
    awake_clock: int | None = Field(
        None, description="While `clock` is the idle clock: the cap to set if the feed ends"
    )


class GpuView(GpuReading):
    sender: str
    status: Literal["ok", "lost", "silent"] = Field(description="Unless `ok`, it has no values")
    use: Literal["bound", "hottest", "none"] = Field(description="How it reaches the fans")
    problem: str | None = Field(description="Why it does not")
    limit: Caps = Field(description="What `gpu limit` has set")
    guard: str | None = Field(description="Why a guard has lowered its caps")
    held_by: HeldBy | None = Field(None, description="What slows it now, if sxmctl does")
    held_reason: str | None = Field(None, description="The same, in words")


class FeedReply(BaseModel):
    accepted: int
    ignored: list[str] = Field(description="Why each of the other entries was not used")
    caps: list[GpuCaps] = Field([], description="For the sender to apply")
