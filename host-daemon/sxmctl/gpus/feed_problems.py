"""Says why the host has no temperature for a board's GPU part."""

from sxmctl.gpus import routing
from sxmctl.gpus.registry import CURRENT_S, Gpu, GpuRegistry, Place
from sxmctl.state.situation import FeedProblem

_SOON_S = CURRENT_S / 2  # so that the reason is known before the MCU raises the fault
_CHECK = "Check the NVIDIA driver with `nvidia-smi`. In a VM, run `sxmctl gpu feed` in the guest."
_SET_UP = (
    "If a socket is empty, run `sxmctl setup`, or give its part `fitted: false` in the board file."
)


def _of_its_own_gpu(gpu: Gpu, driver_problem: str | None, now: float) -> FeedProblem | None:
    if gpu.lost or gpu.reading.lost or gpu.missed_at is not None:
        remedy = "Check its power and its cooling. A reboot of the host may bring it back."
        return FeedProblem(f"the driver cannot reach {gpu.reading.label}", remedy)
    if now - gpu.heard_at >= _SOON_S:
        return FeedProblem(driver_problem or f"{gpu.sender} has stopped reporting it", _CHECK)
    if gpu.reading.temperature is None:
        return FeedProblem(f"the driver gives none for {gpu.reading.label}", _CHECK)
    return None


def feed_problems(
    registry: GpuRegistry, places: list[Place], driver_problem: str | None, now: float
) -> dict[Place, FeedProblem]:
    """`driver_problem` is why this host's own driver does not answer."""
    is_fed = any(now - gpu.heard_at < _SOON_S for gpu in registry.gpus.values())
    by_age = sorted(registry.gpus.values(), key=lambda gpu: gpu.heard_at)
    own = {registry.known_place(gpu.reading): gpu for gpu in by_age}
    pooled, pool_problem = registry.pooled_places(), routing.pool_problem(registry, now)
    found: dict[Place, FeedProblem | None] = {}
    for place in places:
        if place in own:
            found[place] = _of_its_own_gpu(own[place], None if is_fed else driver_problem, now)
        elif not is_fed:
            found[place] = FeedProblem(driver_problem or "no GPU is reported to the daemon", _CHECK)
        elif place not in pooled:
            remedy = "See `sxmctl gpu list`. If that GPU was replaced, run `sxmctl setup`."
            found[place] = FeedProblem("the GPU that is bound to it is not reported", remedy)
        elif pool_problem:
            found[place] = FeedProblem(pool_problem, _SET_UP)
    return {place: problem for place, problem in found.items() if problem}
