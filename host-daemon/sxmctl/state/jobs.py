"""A calibration, scan or self-test as the API shows it."""

from typing import Literal

from pydantic import BaseModel, Field

from sxmctl.state import views, wiring

Result = wiring.Scan | wiring.SelfTest | dict[str, views.Calibration | None]


class Job(BaseModel):
    name: str
    state: Literal["running", "done", "failed", "cancelled"]
    progress: int = Field(description="In percent")
    reason: str = Field(description="Why it failed")
    result: Result | None
