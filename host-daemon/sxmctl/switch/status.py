"""The switch as the API shows it."""

from typing import Literal

from pydantic import BaseModel, Field

from sxmctl.link.replies import LiveSwitch, SwitchState
from sxmctl.switch import splits
from sxmproto.catalogue import switch as phases
from sxmproto.switch_chips import chip_names, family_of, model_of, stations_of

LastChange = Literal["pending", "verified", "rolled-back", "unverified"]

_LAST_CHANGE: dict[str | None, str | None] = {
    **dict.fromkeys(phases.WRITE_IS_DUE, "pending"),
    phases.ABANDONED: None,
}
NO_COUNT = 0xFFFFFFFF  # what a full counter reads, and a failed read too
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


class LinkHealth(BaseModel):
    """The packets that a port has received damaged. Its counters are known from sibling chips."""

    port: int
    bad_tlps: int | None = Field(description="The chip's count; null if it reads all ones")
    bad_dllps: int | None
    bad_tlps_per_minute: float | None = Field(
        None, description="Null without a daemon, in its first 40 s, or if the counter is full"
    )
    bad_dllps_per_minute: float | None = None


class Status(BaseModel):
    chip: str | None
    upstream: int | None = None
    last_change: LastChange | None
    ports: list[Port] = []
    widths: list[str] | None = Field(None, description="Each station's split, as its ports show it")
    eeprom: str | None = Field(None, description="At the last reset: loaded, not loaded or absent")
    errors: list[PortErrors] = Field([], description="Of the ports that have latched any")
    link_health: list[LinkHealth] = Field([], description="From registers of sibling chips")
    read_only: str | None = Field(None, description="Why this chip is never written to")
    problem: str | None = Field(description="Why the switch cannot be read")
    reason: str | None = Field(description="Why the last change was rolled back, or is stuck")
    writing: int | None = Field(description="Progress in percent, while the EEPROM is written")
    stuck: bool = Field(description="Writing is due, and fails")

    @property
    def is_being_written(self) -> bool:
        """False for a write that cannot go on, which must not hold up what would fix it."""
        return self.writing is not None and not (self.stuck or self.problem)


def _widths(chip: str, live: LiveSwitch) -> list[str]:
    """Confirmed split codes come first, since I2C does not reach every station's ports."""
    family = family_of(chip)
    by_ports = splits.names_of(family, {port.number: port.max_width for port in live.ports})
    by_codes = splits.names_in(family, live.splits)
    return [
        coded if family.splits_confirmed and coded != splits.UNKNOWN else seen
        for coded, seen in zip(by_codes[: stations_of(chip)], by_ports, strict=False)
    ]


def count_in(reading: int | None) -> int | None:
    return None if reading == NO_COUNT else reading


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
        stations = {family.station_of(port.number) for port in live.ports}
        status.chip = model_of(state.chip, len(stations))
        status.read_only = family.read_only
        status.widths = _widths(state.chip, live)
        if family.has_eeprom:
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
        status.link_health = [
            LinkHealth(
                port=each.number,
                bad_tlps=count_in(each.bad_tlps),
                bad_dllps=count_in(each.bad_dllps),
            )
            for each in live.ports
        ]
    return status
