"""The user's power commands, and when each is refused."""

from sxmfw.common.errors import ChipError, RefusalError
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import power as reasons
from sxmproto.catalogue.reasons import system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.power.control import Power

_CYCLE_OFF_MS = 3000


def turn_on(power: "Power", until: str | None, only: str | None) -> None:
    """Adds to what is on."""
    steps = _select(power, until, only)
    _refuse_if_latched(power, steps & ~power.sequencer.on)
    power.command(steps | power.sequencer.on & power.sequencer.fitted)


def turn_off(power: "Power", force: bool) -> None:
    _refuse_under_host(power, force)
    if power.error and power.hardware_latch and power.hardware_latch.set():
        power.cut("board", kinds.POWER_FORCED_OFF, power.error)
    else:
        power.command(0)


def cycle(power: "Power", force: bool) -> None:
    """Goes back only as far as was asked for, if anything was."""
    steps = power.asked or power.sequencer.fitted
    _refuse_if_latched(power, steps)
    _refuse_under_host(power, force)
    power.command(steps, _CYCLE_OFF_MS)


def release_latch(power: "Power") -> None:
    """Only with every enable low, or the rails would come back out of order."""
    latch = power.hardware_latch
    if latch and latch.is_set():
        try:
            power.sequencer.take_over()
            power.sequencer.ask_for(power.asked)
        except (OSError, ChipError):
            raise RefusalError(
                system.TEXT_BUSY, "the expander does not answer; check its bus"
            ) from None
        if not latch.clear():
            raise RefusalError(system.TEXT_BUSY, "the hardware latch stays set; check THERM_OVERT#")


def _select(power: "Power", until: str | None, only: str | None) -> int:
    if only is not None and only not in power.gpus:
        raise RefusalError(system.TEXT_INVALID, f"this board cannot switch {only} on its own")
    chosen = 0
    for step in power.sequencer.steps:
        if only is None or step.part == only or step.part not in power.gpus:
            chosen |= step.enable
        if step.name == until:
            return chosen
    if until is not None:
        raise RefusalError(system.TEXT_NOT_FOUND, f"no step named {until}")
    return chosen


def _refuse_if_latched(power: "Power", steps: int) -> None:
    latches = power.latches
    if latches.unreadable or latches.supply or (steps and not steps & ~power.latched()):
        causes = [(reasons.CAUSE, part, kind) for part, (kind, _) in latches.causes.items()]
        raise RefusalError(reasons.LATCHED_OFF, causes[:5])


def _refuse_under_host(power: "Power", force: bool) -> None:
    if power.is_up and not force and (power.host is None or power.host.up):
        raise RefusalError(reasons.HOST_RUNNING, "is" if power.host else "may be")
