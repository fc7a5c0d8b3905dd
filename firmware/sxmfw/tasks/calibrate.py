"""Learns each fan's top speed, and the duties at which it stalls and starts, in parallel."""

from sxmfw.common.errors import RefusalError
from sxmfw.tasks import preferences
from sxmproto.catalogue.reasons import cooling as reasons
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.cooling.fans import Fan
    from sxmfw.tasks.job import Job, Steps

_STEP = 2000
_DESCENT = list(range(60_000, 30_000, -5000)) + list(range(30_000, -1, -_STEP))
_START_WAIT_MS = 3000  # the specification allows a start pulse of 2 s


def run(job: "Job", chosen: "list[Fan]") -> "Steps":
    fans = chosen or [fan for fan in job.board.cooling.fans if fan.has_tach]
    if not fans or not all(fan.has_tach for fan in fans):
        raise RefusalError(reasons.FAN_HAS_NO_TACH)
    job.require_idle()
    progress = {fan.name: 0 for fan in fans}
    tasks = [_calibrate(job, fan, progress) for fan in fans]
    while tasks:
        yield
        for task in list(tasks):
            try:
                next(task)
            except StopIteration:
                tasks.remove(task)
        job.progress = min(progress.values())
    preferences.store_calibration(job.controller, job.result)


def _calibrate(job: "Job", fan: "Fan", progress: dict[str, int]) -> "Steps":
    fan.test_duty = lowest = FULL_DUTY
    yield from job.wait(_START_WAIT_MS)
    yield from job.settle([fan], 1)
    if not fan.turning:
        raise RefusalError(reasons.FAN_DOES_NOT_TURN, fan.name)
    learned = job.result[fan.name] = {"top": fan.speed.value}
    for index, duty in enumerate(_DESCENT):
        progress[fan.name] = 10 + 70 * index // len(_DESCENT)
        fan.test_duty = duty
        yield from job.settle([fan], 10)  # one that has stalled goes on slowing, by far more
        if not fan.turning:
            learned["stall"] = lowest - _STEP
            progress[fan.name] = 85
            yield from _find_start(job, fan, lowest)
            learned["start"] = fan.test_duty
            break
        lowest = duty
    progress[fan.name] = 99
    fan.test_duty = None


def _find_start(job: "Job", fan: "Fan", lowest: int) -> "Steps":
    fan.test_duty = 0
    yield from job.settle([fan], 0)
    for duty in range(lowest, FULL_DUTY + _STEP, _STEP):
        fan.test_duty = min(duty, FULL_DUTY)
        yield from job.wait(_START_WAIT_MS)
        if fan.turning:
            return
    raise RefusalError(reasons.FAN_DOES_NOT_RESTART, fan.name)
