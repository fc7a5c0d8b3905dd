"""The GPUs as the API shows them."""

from typing import Literal

from pydantic import Field

from sxmctl.errors import SxmError
from sxmctl.gpus import routing
from sxmctl.gpus.keeper import Keeper
from sxmctl.gpus.messages import Caps, GpuReading
from sxmctl.gpus.roster import Gpu


class GpuView(GpuReading):
    sender: str
    status: Literal["ok", "lost", "silent"] = Field(description="Unless `ok`, it has no values")
    use: Literal["bound", "hottest", "none"] = Field(description="How it reaches the fans")
    problem: str | None = Field(description="Why it does not")
    limit: Caps = Field(description="What `gpu limit` has set")
    guard: str | None = Field(description="Why a guard has lowered its caps")


def _use(keeper: Keeper, reading: GpuReading, now: float) -> dict[str, str | None]:
    try:
        place = keeper.roster.place(reading)
    except SxmError as error:
        return {"use": "none", "problem": str(error)}
    if place:
        board = keeper.fleet.find(place[0])
        return {"use": "bound", "problem": None, "board": board.name, "part": place[1]}
    problem = routing.pool_problem(keeper.roster, now)
    problem = problem if reading.is_sxm else "it is no SXM GPU"
    return {"use": "none" if problem else "hottest", "problem": problem}


def _view(keeper: Keeper, gpu: Gpu, now: float) -> GpuView:
    reading, roster = gpu.reading, keeper.roster
    is_current = gpu.is_current(now) and not reading.lost
    status = "lost" if gpu.lost else "ok" if is_current else "silent"
    values = reading.model_dump(include=None if status == "ok" else {"uuid", "pci", "name"})
    return GpuView.model_validate(
        values
        | _use(keeper, reading, now)
        | {
            "sender": gpu.sender,
            "status": status,
            "lost": status == "lost",
            "xid": keeper.xids.get(reading.key, (None,))[0],
            "limit": keeper.limits.of(reading.key, roster.is_ours(reading)),
            "guard": keeper.guard_reason(reading),
        }
    )


def list_gpus(keeper: Keeper) -> list[GpuView]:
    with keeper.lock:
        found = [_view(keeper, gpu, keeper.clock()) for gpu in keeper.roster.gpus.values()]
    return sorted(found, key=lambda gpu: (gpu.sender, gpu.pci or "", gpu.key))
