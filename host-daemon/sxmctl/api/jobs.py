"""Calibration, scan and self-test. A board runs one at a time, and finishes it without the host."""

from fastapi import APIRouter

from sxmctl.api import bodies
from sxmctl.api.context import WRITES, Daemon, TheBoard, errors
from sxmctl.errors import BoardAwayError, NotFoundError
from sxmctl.selection import pick_name
from sxmctl.state import wiring
from sxmctl.state.fleet import BoardState
from sxmctl.state.jobs import Job, Result
from sxmctl.state.snapshot import calibration

reads = APIRouter()
writes = APIRouter(**WRITES)


def _result(name: str, document: wiring.Document, found: wiring.Document) -> Result:
    try:
        if name == "scan":
            return wiring.read_scan(document, found)
        if name == "selftest":
            return wiring.read_selftest(document, found)
        return {fan: calibration(learned) for fan, learned in sorted(found.items())}
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise BoardAwayError("the firmware's result is malformed; run `sxmctl flash`") from None


def _job(board: BoardState) -> Job:
    snapshot = board.snapshot
    job, document = snapshot.status.state.job, snapshot.identity.document
    if job is None or document is None:
        raise NotFoundError("no job has run since the controller last started")
    result = None if job.result is None else _result(job.name, document, job.result)
    return Job.model_validate(dict(job) | {"result": result})


@reads.get("/boards/{id}/job", responses=errors(404, 422, 503))
async def get_job(daemon: Daemon, board: TheBoard) -> Job:
    """The running job, or else the last one."""
    daemon.supervisor.connection(board)  # a board that is away has no progress to show
    return _job(board)


@writes.post("/boards/{id}/job")
def start_job(daemon: Daemon, board: TheBoard, body: bodies.JobRequest) -> Job:
    connection = daemon.supervisor.connection(board)
    fans = [pick_name("fan", fan, board.snapshot.status.state.fans) for fan in body.fans]
    with connection.command() as client:
        client.start_job(body.name, fans, body.force)
    return _job(board)


@writes.delete("/boards/{id}/job")
def stop_job(daemon: Daemon, board: TheBoard) -> Job:
    """The fans go back to automatic control."""
    with daemon.supervisor.connection(board).command() as client:
        client.stop_job()
    return _job(board)
