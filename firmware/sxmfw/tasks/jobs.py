"""Work that takes many ticks. Each job is a generator that yields once a tick."""

import gc

from sxmfw.tasks.job import Job
from sxmproto.messages import BUSY, RefusedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.controller import Controller
    from sxmfw.cooling.fans import Fan


def start(controller: "Controller", name: str, fans: "list[Fan]", force: bool) -> Job:
    if not controller.board.name:
        raise RefusedError(BUSY, "there is no usable board file; run `sxmctl board apply`")
    gc.collect()  # so that the job's code fills gaps in the heap, and leaves its top whole
    if name == "calibrate":
        from sxmfw.tasks import calibrate

        job = Job(name, controller, False, lambda job: calibrate.run(job, fans))
    elif name == "scan":
        from sxmfw.tasks import scan

        job = Job(name, controller, False, scan.run)
    elif name == "selftest":
        from sxmfw.tasks import selftest

        job = Job(name, controller, force, selftest.run)
    else:
        raise ValueError("no such job")
    job.step(0)
    if job.state == "failed":
        raise RefusedError(BUSY, job.reason)
    return job
