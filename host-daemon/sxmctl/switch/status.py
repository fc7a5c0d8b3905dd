"""The switch as the API shows it."""

from typing import Literal

from pydantic import BaseModel, Field

from sxmctl.link.replies import SwitchState
from sxmctl.switch import splits
from sxmproto.catalogue import switch as phases
from sxmproto.switch_chips import chip_names, family_of

LastChange = Literal["pending", "verified", "rolled-back", "unverified"]

_LAST_CHANGE: dict[str | None, str | None] = {
    **dict.fromkeys(phases.WRITE_IS_DUE, "pending"),
    phases.ABANDONED: None,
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
    under_way = state.phase in phases.WRITE_IS_DUE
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
    if (live := state.live) and state.chip and state.chip.lower() in chip_names():
        family = family_of(state.chip)
        status.upstream = live.upstream & family.upstream_mask
        status.widths = splits.names_of(
            family, {port.number: port.max_width for port in live.ports}
        )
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
