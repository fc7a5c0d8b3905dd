"""The switch as the API shows it."""

from typing import Literal

from pydantic import BaseModel, Field

from sxmctl.link.replies import SwitchState
from sxmctl.switch import splits
from sxmproto.switch_chips import UPSTREAM_MASK

LastChange = Literal["pending", "verified", "rolled-back", "unverified"]

_UNDER_WAY = ("writing", "restoring")
_LAST_CHANGE: dict[str | None, str | None] = {
    **dict.fromkeys(_UNDER_WAY, "pending"),
    "checked": "pending",
    "abandoned": None,
}
_LOAD_RESULTS = {0: "absent", 1: "loaded", 3: "not loaded"}


class Port(BaseModel):
    port: int
    max_width: int
    width: int = Field(description="As trained; 0 with the link down")
    generation: int | None


class PortErrors(BaseModel):
    port: int
    uncorrectable: int = Field(description="The AER status register")
    correctable: int


class Status(BaseModel):
    chip: str | None
    upstream: int | None = None
    last_change: LastChange | None
    ports: list[Port] = []
    widths: list[str] | None = Field(None, description="Each station's split, as its ports show it")
    eeprom: str | None = Field(None, description="At the last reset: loaded, not loaded or absent")
    errors: list[PortErrors] = Field([], description="Of the ports that have latched any")
    problem: str | None = Field(description="Why the switch cannot be read")
    reason: str | None = Field(description="Why the last change was rolled back, or is stuck")
    writing: int | None = Field(description="Progress in percent, while the EEPROM is written")
    stuck: bool = Field(description="Writing is due, and fails")


def status_of(state: SwitchState) -> Status:
    under_way = state.phase in _UNDER_WAY
    status = Status.model_validate(
        {
            "chip": state.chip,
            "last_change": _LAST_CHANGE.get(state.phase, state.phase),
            "problem": state.error or None,
            "reason": state.reason or None,
            "writing": state.progress if under_way else None,
            "stuck": state.stuck,
        }
    )
    if live := state.live:
        status.upstream = live.upstream & UPSTREAM_MASK
        status.widths = splits.names_of({port.number: port.max_width for port in live.ports})
        status.eeprom = _LOAD_RESULTS.get(live.load_result, "not loaded")
        status.ports = [
            Port(
                port=each.number,
                max_width=each.max_width,
                width=each.width,
                generation=each.generation if each.width else None,
            )
            for each in live.ports
        ]
        status.errors = [
            PortErrors(port=each.number, uncorrectable=each.fatal, correctable=each.correctable)
            for each in live.ports
            if each.fatal or each.correctable
        ]
    return status
