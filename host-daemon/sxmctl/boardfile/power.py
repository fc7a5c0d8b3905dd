"""The `power` section of a board file. See docs/board-file.md."""

from typing import Any, Literal

from pydantic import Field, field_validator

from sxmctl.boardfile.chips import Expander
from sxmctl.boardfile.fields import ExpanderPin, Gpio, Name, Section


class Step(Section):
    name: Name
    part: Name | None = Field(None, description="The part whose rail this step switches")
    enable: ExpanderPin = Field(description="Driven high to turn on")
    good: ExpanderPin | None = Field(None, description="Reads high once the step has worked")
    rails_good: bool | None = Field(None, description="Also wait for every rail that is on")
    timeout_ms: int = Field(1000, ge=100, le=60000, description="How long to wait for `good`")
    delay_ms: int = Field(0, ge=0, le=60000, description="Pause before the next step")


class Latch(Section):
    set: Gpio = Field(description="Pulsed high to force the supply off")
    clear: Gpio = Field(description="Pulsed high to let it on again")
    sense: Gpio = Field(description="Reads high while the latch is set")


class Power(Section):
    policy: Literal["on", "off", "follow-host"] = Field("off", description="When to power on")
    expander: Expander
    host_perst: Gpio | None = Field(None, description="Reads high while the host runs")
    latch: Latch | None = None
    sequence: list[Step] = Field(min_length=1)

    @field_validator("policy", mode="before")
    @classmethod
    def _undo_yaml_booleans(cls, policy: Any) -> Any:
        # Other YAML tools rewrite on and off as true and false.
        return {"true": "on", "false": "off"}.get(str(policy), policy)
