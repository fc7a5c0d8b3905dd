"""Runs the experiments on every connected board, and gathers what they show."""

from dataclasses import dataclass

from sxmctl.errors import BoardAwayError, ConflictError
from sxmctl.gpus.registry import Place
from sxmctl.gpus.service import GpuService
from sxmctl.setup.candidates import PROFILE, Candidates, candidates_of
from sxmctl.setup.evidence import Evidence, judge
from sxmctl.setup.lease import Lease, Nap
from sxmctl.setup.rig import Subject
from sxmctl.setup.seen import TOO_WARM, SeenGpu, is_fed, seen_gpus
from sxmctl.setup.survey import Report, Survey, Surveyor


@dataclass
class Findings:
    boards: list[Candidates]
    gpus: list[SeenGpu]
    sensed: set[Subject]  # the GPU parts that have a temperature of their own
    reserved: set[Place]  # the parts that the user's config, or a feed, has named
    bound_earlier: set[Place]
    thermistors: dict[str, set[str]]  # by board, the pins on which one answers
    survey: Survey
    evidence: Evidence


def silent_fans(board: Candidates, survey: Survey) -> list[str]:
    """Returns the fans that the board has been running, and on whose tach nothing turns."""
    turning = {tach for each in survey.tachs.values() for tach in each} | survey.steady.keys()
    return [name for name in board.fans if board.tach_of(name) not in {None, *turning}]


class Search:
    """Making one raises SxmError if there is nothing to go by, or a GPU is not idle."""

    def __init__(self, service: GpuService, nap: Nap) -> None:
        self._service = service
        self._boards = [
            candidates_of(board)
            for board in service.fleet.boards()
            if board.connected and board.has_mcu
        ]
        if not self._boards:
            raise BoardAwayError("no board is connected; plug in a Pico that runs sxmctl")
        for each in self._boards:
            _require_a_usable(each)
        self._gpus = seen_gpus(service)
        self._lease = Lease(service, self._boards, self._gpus, nap)
        if not self._lease.require_idle():
            raise ConflictError(
                "no GPU has been reported; the daemon needs NVIDIA's driver, "
                "or `sxmctl gpu feed` in the guest that has the GPUs",
                code="no-gpus",
            )

    def run(self, report: Report) -> Findings:
        boards, lease, service = self._boards, self._lease, self._service
        wires = [wire for board in boards for wire in board.wires]
        with_patterns = len(boards) > 1 or not boards[0].has_loop
        tachless = [b.wire_of(fan) for b in boards for fan in b.fans if not b.tach_of(fan)]
        surveyor = Surveyor(lease, wires, report)
        try:
            with lease.held():
                survey = surveyor.run(with_patterns, any(tachless))
        except ConflictError as error:
            if error.code != TOO_WARM or not surveyor.found.tachs:
                raise
            silent = "".join(
                f"; {fan} does not turn"
                for each in boards
                for fan in silent_fans(each, surveyor.found)
            )
            raise ConflictError(f"{error}{silent}", code=error.code) from None
        with service.lock:
            reserved = service.registry.configured_places()
            earlier = {(b.id, each.part) for b in boards for each in service.bindings.of(b.board)}
        reserved |= {(str(s.board), s.name) for s, each in lease.channels.items() if is_fed(each)}
        return Findings(
            boards,
            self._gpus,
            set(lease.channels),
            reserved,
            earlier,
            {board.id: lease.thermistors(board) for board in boards},
            survey,
            judge(survey.trace, survey.tachs) if survey.trace else Evidence(),
        )


def _require_a_usable(board: Candidates) -> None:
    """Without its file, a board that has one may have anything on the standard pins."""
    view = board.board.view()
    for fault in view.faults:
        if fault.kind in ("board-file-invalid", "firmware-outdated"):
            raise ConflictError(f"{view.name}: {fault.message}")
    if view.power in ("off", "starting", "stopping"):
        raise ConflictError(f"{view.name}'s power is not on; run `sxmctl power on` first")
    if view.power == "fault":
        advice = "see `sxmctl explain`, fix the cause, and run `sxmctl power clear`"
        if board.may_have_relay and any(fault.kind == "cooling-lost" for fault in view.faults):
            advice += (
                "\nif it was for a GPU that you have taken out, first run "
                f"`sxmctl board apply {PROFILE} --force`; setup then asks for the relay"
            )
        raise ConflictError(f"{view.name} has cut the power; {advice}")
