"""Calibration, scan and self-test. A board runs one at a time, and finishes it without the host."""

from fastapi import APIRouter

from sxmctl.api import bodies
from sxmctl.api.context import WRITES, Daemon, TheBoard, errors
from sxmctl.boardfile.model import BoardFile
from sxmctl.errors import BadInputError, BoardAwayError, NotFoundError
from sxmctl.link import replies
from sxmctl.selection import pick_name
from sxmctl.state import wiring
from sxmctl.state.fleet import BoardState
from sxmctl.state.jobs import Job, Result
from sxmctl.state.snapshot import calibration

reads = APIRouter()
writes = APIRouter(**WRITES)


def _result(name: str, file: BoardFile, found: object) -> Result:
    try:
        if name == "scan":
            return wiring.read_scan(file, replies.ScanResult.model_validate(found))
        if name == "selftest":
            return wiring.read_selftest(file, replies.SelfTestResult.model_validate(found))
        learned = replies.CalibrationResult.model_validate(found).root
        return {fan: calibration(learned[fan]) for fan in sorted(learned)}
    except (LookupError, ValueError):
        raise BoardAwayError("the firmware's result is malformed; run `sxmctl flash`") from None


def _job(board: BoardState) -> Job:
    snapshot = board.snapshot
    job, file = snapshot.status.state.job, snapshot.identity.board_file
    if job is None or file is None:
        raise NotFoundError("no job has run since the controller last started")
    result = None if job.result is None else _result(job.name, file, job.result)
    return Job.model_validate(dict(job) | {"result": result})


@reads.get("/boards/{id}/job", responses=errors(404, 409, 422, 503))
async def get_job(daemon: Daemon, board: TheBoard) -> Job:
    """The running job, or else the last one."""
    daemon.supervisor.connection(board)  # a board that is away has no progress to show
    return _job(board)


@writes.post("/boards/{id}/job")
def start_job(daemon: Daemon, board: TheBoard, body: bodies.JobRequest) -> Job:
    connection = daemon.supervisor.connection(board)
    fans = [pick_name("fan", fan, board.snapshot.status.state.fans) for fan in body.fans]
    if body.relay and body.name != "selftest":
        raise BadInputError("`relay` goes with the job `selftest`")
    with connection.command() as client:
        client.start_job(body.name, fans, body.force, relay=body.relay)
        if body.relay:
            message = "self-test, with consent to open the relay"
            board.timeline.log.add("board", "power-command", "info", message)
    return _job(board)


@writes.delete("/boards/{id}/job")
def stop_job(daemon: Daemon, board: TheBoard) -> Job:
    """The fans go back to automatic control."""
    with daemon.supervisor.connection(board).command() as client:
        client.stop_job()
    return _job(board)
