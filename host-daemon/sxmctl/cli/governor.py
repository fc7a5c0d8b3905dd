"""Waits for the governor's limits, and words them, for `gpu limit` and `fan limit`."""

from sxmctl.cli.waiting import settled
from sxmctl.client.api import Api
from sxmctl.errors import SxmError
from sxmctl.gpus.governor.messages import BudgetView, FanLimitView, GovernorView

APPLY_S = 6.0

_FAN_LIMIT_STATES = {
    "in-force": "in force",
    "outside-hours": "not now",
    "starting": "starting",
    "suspended": "suspended",
}


def await_caps(api: Api, view: GovernorView) -> None:
    """Waits until each GPU that answers has taken the governor's caps."""
    view = settled(view, api.governor, lambda each: each.is_applied, APPLY_S)
    if not view.is_applied and view.problems:
        raise SxmError(f"the limit is stored, but not in force on {view.problems[0]}")


def _budget_line(budget: BudgetView, names: dict[str, str]) -> str:
    whose = f"the GPUs of {names.get(budget.board, budget.board)}" if budget.board else "all GPUs"
    line = f"Budget for {whose}: {budget.watts:g} W, of which {budget.used_watts:.0f} W is in use"
    line += "" if budget.cap_watts is None else f"; a busy GPU gets {budget.cap_watts:g} W"
    return f"{line}\n  It is exceeded: {budget.problem}" if budget.problem else line


def _fan_limit_line(limit: FanLimitView, names: dict[str, str]) -> str:
    hours = "from {} to {}".format(*limit.between.split("-")) if limit.between else "all day"
    state = ": ".join(filter(None, (_FAN_LIMIT_STATES[limit.state], limit.problem)))
    return f"Fan limit of {names.get(limit.board, limit.board)}: {limit.duty:g}% {hours} ({state})"


def lines(api: Api, view: GovernorView) -> list[str]:
    """Returns a line for each of the governor's limits."""
    names = {board.id: board.name for board in api.boards()}
    found = [_budget_line(each, names) for each in view.budgets]
    found += [_fan_limit_line(each, names) for each in view.fan_limits]
    if view.idle_clock:
        found.append(
            f"Idle clock: {view.idle_clock} MHz; new work on an idle GPU takes up to 1.2 s longer"
        )
    return found


def fan_limit_lines(view: GovernorView, names: dict[str, str]) -> str:
    found = [_fan_limit_line(each, names) for each in view.fan_limits]
    return "\n".join(found) or "No fan limit; the fans follow their curves"


def await_fan_limits(api: Api, view: GovernorView) -> GovernorView:
    return settled(view, api.governor, lambda each: not unmet_fan_limits(each), APPLY_S)


def unmet_fan_limits(view: GovernorView) -> list[FanLimitView]:
    return [limit for limit in view.fan_limits if limit.state in ("starting", "suspended")]
