"""The user's power commands, and when each is refused."""

from sxmfw.sensing.drivers.base import ChipError
from sxmproto.messages import BUSY, INVALID, NOT_FOUND, RefusedError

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
        power.cut("board", "power-forced-off", power.error)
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
            raise RefusedError(BUSY, "the expander does not answer; check its bus") from None
        if not latch.clear():
            raise RefusedError(BUSY, "the hardware latch stays set; check THERM_OVERT#")


def _select(power: "Power", until: str | None, only: str | None) -> int:
    if only is not None and only not in power.gpus:
        raise RefusedError(INVALID, f"this board cannot switch {only} on its own")
    chosen = 0
    for step in power.sequencer.steps:
        if only is None or step.part == only or step.part not in power.gpus:
            chosen |= step.enable
        if step.name == until:
            return chosen
    if until is not None:
        raise RefusedError(NOT_FOUND, f"no step named {until}")
    return chosen


def _refuse_if_latched(power: "Power", steps: int) -> None:
    latches = power.latches
    if latches.unreadable or latches.supply or (steps and not steps & ~power.latched()):
        causes = ", ".join(f"{part} {kind}" for part, (kind, _) in latches.causes.items())
        advice = "mend the cause, then run `sxmctl power clear`"
        raise RefusedError(BUSY, f"power is latched off ({causes[:90]}); {advice}")


def _refuse_under_host(power: "Power", force: bool) -> None:
    if power.is_up and not force and (power.host is None or power.host.up):
        state = "is" if power.host else "may be"
        raise RefusedError(
            BUSY,
            f"the host {state} running: it would lose its GPUs, and must then reboot; "
            "shut it down first, or use --force",
        )
