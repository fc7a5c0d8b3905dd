"""`setup` in the API: its progress, its questions, and what it would store."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

YES, NO = "yes", "no"


class Answers(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    answers: dict[str, str] = Field({}, max_length=256, description="By the question's id")


class Question(BaseModel):
    id: str
    text: str
    choices: list[str]
    default: str = Field(description="The safe answer, which counts until another is given")


class FoundFan(BaseModel):
    name: str
    pwm: str | None
    tach: str | None
    inverted: bool | None
    pump: bool
    top_speed: float | None
    stall_duty: int | None
    start_duty: int | None


class FoundGpu(BaseModel):
    part: str
    uuid: str | None = Field(description="Null, like `pci`, if no GPU is bound to the part")
    pci: str | None
    bound_by: Literal["setup", "config"] | None
    fans: list[str]


class FoundBoard(BaseModel):
    id: str
    name: str
    evidence: Literal["clear", "weak", "untested"] = Field(description="Of which fan cools what")
    gpus: list[FoundGpu]
    fans: list[FoundFan]
    thermistors: dict[str, str] = Field(description="By pin, the part that it measures")
    relay: bool
    board_file: dict[str, Any]
    changed: bool = Field(description="False if the board already has that file")


class Result(BaseModel):
    questions: list[Question] = Field(description="An answer can bring up a further one")
    boards: list[FoundBoard]
    notes: list[str]
    obstacle: str | None = Field(description="Why it cannot be stored with these answers")


class Setup(BaseModel):
    state: Literal["running", "ready", "stored", "failed", "cancelled"]
    step: str
    progress: int = Field(description="In percent")
    seconds: int = Field(description="That the experiments have taken, by the board's clock")
    seconds_left: int = Field(description="At most")
    reason: str = Field(description="Why it failed")
    result: Result | None
