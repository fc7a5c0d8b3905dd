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
    wires = _wires(chosen or [fan for fan in job.board.cooling.fans if not _obstacle(fan)])
    job.require_idle()
    progress = {fans[0].name: 0 for fans in wires}
    tasks = [_calibrate(job, fans, progress) for fans in wires]
    while tasks:
        yield
        for task in list(tasks):
            try:
                next(task)
            except StopIteration:
                tasks.remove(task)
        job.progress = min(progress.values())
    preferences.store_calibration(job.controller, job.result)


def _obstacle(fan: "Fan") -> "tuple[object, ...] | None":
    """The reason why the fan cannot be calibrated."""
    if fan.is_pump:
        return reasons.PUMP_IS_NOT_STOPPED, fan.name
    if not fan.has_pwm:
        return reasons.FAN_HAS_NO_PWM, fan.name
    return None if fan.has_tach else (reasons.FAN_HAS_NO_TACH,)


def _wires(fans: "list[Fan]") -> "list[list[Fan]]":
    """For each PWM wire of those fans, all that have a tach on it. They get the same duties."""
    wires = []
    for fan in fans:
        if obstacle := _obstacle(fan):
            raise RefusalError(*obstacle)
        measured = [each for each in fan.on_its_wire() if each.has_tach]
        if measured not in wires:
            wires.append(measured)
    if not wires:
        raise RefusalError(reasons.NO_FAN_TO_CALIBRATE)
    return wires


def _set_duty(fans: "list[Fan]", duty: int | None) -> None:
    for fan in fans[0].on_its_wire():
        fan.test_duty = duty


def _calibrate(job: "Job", fans: "list[Fan]", progress: dict[str, int]) -> "Steps":
    _set_duty(fans, FULL_DUTY)
    yield from job.wait(_START_WAIT_MS)
    yield from job.settle(fans, 1)
    for fan in fans:
        if not fan.turning:
            raise RefusalError(reasons.FAN_DOES_NOT_TURN, fan.name)
        job.result[fan.name] = {"top": fan.speed.value}
    stalled: list[Fan] = []
    lowest = FULL_DUTY
    for index, duty in enumerate(_DESCENT):
        progress[fans[0].name] = 10 + 70 * index // len(_DESCENT)
        _set_duty(fans, duty)
        yield from job.settle(fans, 10)  # one that has stalled goes on slowing, by far more
        for fan in fans:
            if (fan.speed.value or 0) > job.result[fan.name]["top"] // 4 * 5:
                raise RefusalError(reasons.FAN_IS_REVERSED, fan.name)
            if not fan.turning and fan not in stalled:
                job.result[fan.name]["stall"] = lowest - _STEP
                stalled.append(fan)
        if len(stalled) == len(fans):
            break
        lowest = duty
    if stalled:
        progress[fans[0].name] = 85
        yield from _find_starts(job, stalled)
    progress[fans[0].name] = 99
    _set_duty(fans, None)


def _find_starts(job: "Job", fans: "list[Fan]") -> "Steps":
    _set_duty(fans, 0)
    yield from job.settle(fans, 0)
    lowest = min(job.result[fan.name]["stall"] for fan in fans) + _STEP
    at_rest = fans
    for duty in range(lowest, FULL_DUTY + _STEP, _STEP):
        _set_duty(fans, min(duty, FULL_DUTY))
        yield from job.wait(_START_WAIT_MS)
        for fan in at_rest:
            job.result[fan.name]["start"] = fan.test_duty
        at_rest = [fan for fan in at_rest if not fan.turning]
        if not at_rest:
            return
    raise RefusalError(reasons.FAN_DOES_NOT_RESTART, at_rest[0].name)
