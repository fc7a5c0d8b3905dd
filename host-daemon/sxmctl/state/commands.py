"""Follows a power command until the board has finished it, and says how it went."""

from collections.abc import Callable
from datetime import UTC, datetime

from sxmctl.state import views

_QUIET_S = 0.8  # a fuse that is still blown takes a moment to show
_LINGERS_S = 2.5  # the firmware lists a fault for a second after its cause has gone
_STATE_WORDS = {"starting": "partly on", "fault": "held by a fault"}
_REBOOT = "a running host must reboot to see its GPUs again"
_WANTED: dict[views.Action, tuple[str, ...]] = {
    "on": ("on", "starting"),
    "off": ("off",),
    "cycle": ("on", "starting"),
    "clear": ("on", "off", "starting", "unmanaged"),
}


def format_power_control(control: views.PowerControl) -> str:
    words = [f"policy {control.policy}"]
    if control.relay:
        words.append(f"relay {control.relay}")
    if control.host_up is not None:
        words.append("host up" if control.host_up else "host down")
    off = [step for step, is_on in control.steps.items() if not is_on]
    if 0 < len(off) < len(control.steps):
        words.append("steps off: " + ", ".join(off))
    return "; ".join(words)


def _relay_outcome(before: views.Board, after: views.Board) -> str:
    """A relay only interrupts the supply, so closing it promises no power."""
    if after.power_control and after.power_control.relay == "open":
        if after.power_control.may_be_live:
            return "the relay is told to open, but the supply is still on"
        until = "power on" if after.power == "off" else "power clear"
        state = _STATE_WORDS.get(after.power, after.power)
        return f"power is {state}: the relay is open until `sxmctl {until}`"
    line = "the relay is closed, so the supply follows the host"
    was_cut = before.power_control and not before.power_control.may_be_live
    return f"{line}; {_REBOOT}" if was_cut else line


def power_in_words(before: views.Board, after: views.Board, was_cut: bool = False) -> str:
    """Says how the power stands, and whether the host has lost its GPUs on the way."""
    control = after.power_control
    if control is None:
        return f"power is {after.power}"
    if control.relay:
        line = _relay_outcome(before, after)
        return f"{line}; {_REBOOT}" if was_cut and before.power == after.power == "on" else line
    state = _STATE_WORDS.get(after.power, after.power)
    line = f"power is {state} ({format_power_control(control)})"
    changed = not before.power_control or control.steps != before.power_control.steps
    if (changed or was_cut) and control.host_up is not False and after.power != "starting":
        line += f"; {_REBOOT}"
    return line


def _progress(board: views.Board) -> str:
    control = board.power_control
    if not control or not control.busy:
        return "the board has taken the command; checking that the result holds"
    if control.relay:
        return "the relay is open; waiting to see the supply go off"
    on = [step for step, is_on in control.steps.items() if is_on]
    if board.power == "stopping":
        return "switching off" if on else "all is off; pausing before the start"
    if not on:
        return "switching on; waiting for the fans or the start delay"
    return f"switching on; waiting for step {len(on)} of {len(control.steps)}, {on[-1]}"


def _rank(fault: views.Fault) -> tuple[bool, bool, bool]:
    """Sorts first the fault that best says why a command did not get there."""
    is_of_power = fault.kind in ("power-lost", "power-step-failed", "power-control-lost")
    return (
        fault.kind != "cannot-cut-power",
        not (fault.latched or is_of_power),
        fault.severity != "critical",
    )


class PowerCommand:
    def __init__(
        self,
        number: int,
        action: views.Action,
        before: views.Board,
        failed: Callable[[str], object],
    ) -> None:
        """`failed` is told why, if the command does not get there."""
        self._before, self._failed = before, failed
        self._quiet_since: float | None = None
        self.view = views.Command(  # replaced, never changed
            id=number,
            action=action,
            time=datetime.now(UTC),
            state="pending",
            message="the board has taken the command",
        )

    @property
    def is_pending(self) -> bool:
        return self.view.state == "pending"

    def observe(self, board: views.Board, clock_s: float) -> None:
        """Takes the board's latest view, with the time on its own clock."""
        is_busy = board.power_control and board.power_control.busy
        if is_busy or self._quiet_since is None:
            self._quiet_since = clock_s
        is_same_boot = board.firmware.boot_id == self._before.firmware.boot_id
        if not (board.connected and is_same_boot):
            self._fail("the board went away, so it may not have finished; see `sxmctl status`")
        elif clock_s - self._quiet_since < self._wait_s(board):
            self.view = self.view.model_copy(update={"message": _progress(board)})
        elif failure := self._failure(board):
            self._fail(failure)
        else:
            self.view = self.view.model_copy(update={"state": "done", "message": self._done(board)})

    def _wait_s(self, board: views.Board) -> float:
        """Returns for how long the board must have switched nothing before it is judged."""
        may_linger = any(fault.clearable and not fault.latched for fault in board.faults)
        return _LINGERS_S if may_linger and self.view.action == "clear" else _QUIET_S

    def _fail(self, message: str) -> None:
        self.view = self.view.model_copy(update={"state": "failed", "message": message})
        self._failed(f"power {self.view.action} failed: {message}")

    def _failure(self, board: views.Board) -> str | None:
        action, faults = self.view.action, sorted(board.faults, key=_rank)
        if action == "clear" and (back := [fault for fault in faults if fault.clearable]):
            return f"the fault is still there: {back[0].message}"
        if action in _WANTED and board.power not in _WANTED[action]:
            cause = faults[0].message if faults else "`sxmctl status` shows why"
            verb = "is not known to be" if board.power == "unknown" else "is not"
            return f"the power {verb} {_WANTED[action][0]}: {cause}"
        doubts = [fault.message for fault in faults if fault.kind == "relay-doubted"]
        if doubts and (action == "cycle" or board.power == "off"):
            return f"the GPUs may have kept their power: {doubts[0]}"
        return None

    def _done(self, board: views.Board) -> str:
        action = self.view.action
        line = power_in_words(self._before, board, was_cut=action == "cycle")
        if action == "clear" and board.power == "off":
            line += "; whether the cause is gone shows only when the power is on"
        if left := [fault.headline for fault in board.faults if fault.severity == "critical"]:
            line += f"; still critical: {left[0]}"
        return line
