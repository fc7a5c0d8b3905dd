"""The governor: budgets of watts, fan limits and the idle clock."""

from fastapi import APIRouter
from pydantic import Field

from sxmctl.api.bodies import Body
from sxmctl.api.context import PREFIX, WRITES, Daemon
from sxmctl.gpus.governor.messages import GovernorView
from sxmctl.gpus.governor.settings import BudgetWatts, Duty, FanLimit, Hours, Megahertz

reads = APIRouter(prefix=PREFIX)
writes = APIRouter(prefix=PREFIX, **WRITES)


class BudgetChange(Body):
    watts: BudgetWatts | None = Field(description="Null lifts this budget, and no other")
    board: str | None = Field(None, description="An id or a name; by default, all the GPUs")


class FanLimitChange(Body):
    duty: Duty | None = Field(description="In percent; null lifts the limit")
    between: Hours | None = Field(None, examples=["22:00-07:00"])
    board: str | None = Field(None, description="An id or a name; by default, every board")


class IdleClockChange(Body):
    clock: Megahertz | None = Field(description="MHz; null turns it off")


@reads.get("/governor")
def get_governor(daemon: Daemon) -> GovernorView:
    with daemon.gpus.lock:
        return daemon.gpus.governor.view(daemon.gpus.clock())


@writes.put("/governor/budget")
def set_budget(daemon: Daemon, body: BudgetChange) -> GovernorView:
    """A budget that cannot be met is refused, with the arithmetic."""
    with daemon.gpus.lock:
        daemon.gpus.governor.set_budget(body.watts, body.board, daemon.gpus.clock())
    return get_governor(daemon)


@writes.put("/governor/fan-limit")
def set_fan_limit(daemon: Daemon, body: FanLimitChange) -> GovernorView:
    """The fans stay under it while the GPUs can be slowed to suit. Every failsafe beats it."""
    limit = FanLimit(duty=body.duty, between=body.between) if body.duty else None
    with daemon.gpus.lock:
        daemon.gpus.governor.set_fan_limit(limit, body.board, daemon.gpus.clock())
    return get_governor(daemon)


@writes.put("/governor/idle-clock")
def set_idle_clock(daemon: Daemon, body: IdleClockChange) -> GovernorView:
    """A GPU at that clock takes up to 1.2 s longer over its next work."""
    with daemon.gpus.lock:
        daemon.gpus.governor.set_idle_clock(body.clock, daemon.gpus.clock())
    return get_governor(daemon)
