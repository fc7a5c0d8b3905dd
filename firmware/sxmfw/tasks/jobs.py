"""Starts work that takes many ticks. Each job is a generator that yields once a tick."""

from sxmfw.common.errors import RefusalError
from sxmfw.tasks.job import Job
from sxmproto.catalogue.reasons import system as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.controller import Controller
    from sxmfw.cooling.fans import Fan


def start(controller: "Controller", name: str, fans: "list[Fan]", force: bool, relay: bool) -> None:
    """`relay` lets a self-test open the relay."""
    _refuse_a_second(controller)
    if not controller.board.name:
        raise RefusalError(reasons.NO_BOARD_FILE)
    if name == "calibrate":
        from sxmfw.tasks import calibrate

        job = Job(name, controller, False, lambda job: calibrate.run(job, fans))
    elif name == "scan":
        from sxmfw.tasks import scan

        job = Job(name, controller, False, scan.run)
    elif name == "selftest":
        from sxmfw.tasks import selftest

        job = Job(name, controller, force, lambda job: selftest.run(job, relay))
    else:
        raise ValueError(name)
    _begin(controller, job)


def start_lease(controller: "Controller", request: "dict[str, Any]") -> None:
    from sxmfw.tasks.lease import Lease

    _refuse_a_second(controller)
    _begin(controller, Lease(controller, request))


def start_bring_up(controller: "Controller", request: "dict[str, Any]") -> None:
    from sxmfw.tasks.bring_up import BringUp

    _refuse_a_second(controller)
    _begin(controller, BringUp(controller, request))


def renew_lease(controller: "Controller", request: "dict[str, Any]") -> None:
    if not isinstance(controller.job, Job) or controller.job.state != "running":
        raise RefusalError(reasons.NO_LEASE)
    controller.job.renew(request)


def _refuse_a_second(controller: "Controller") -> None:
    if controller.job and controller.job.state == "running":
        raise RefusalError(reasons.JOB_RUNNING, controller.job.name)


def _begin(controller: "Controller", job: Job) -> None:
    job.step(0)
    if job.state == "failed":
        raise RefusalError(*job.reason)
    controller.job = job
