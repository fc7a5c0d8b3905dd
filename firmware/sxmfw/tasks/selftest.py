"""Gathers the evidence for a wiring check. The host compares it with the board file."""

from sxmfw.common.errors import RefusalError
from sxmfw.tasks import scan
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.board import Board
    from sxmfw.tasks.job import Job, Steps

_RESTING_DUTY = 40_000  # every fan turns here, and an inverted one runs at 60%
_SCAN_SHARE = 20
_FANS_RETURN_MS = 5000  # to their own speeds, so that slowing after that is the relay's doing


def run(job: "Job", may_open_relay: bool = False) -> "Steps":
    yield from scan.run(job, _SCAN_SHARE)
    job.result["chips"] = _chips(job.board)
    job.result["switch"] = job.board.switch and (
        job.board.switch.known.error,
        bool(job.board.power.holds_reset),
    )
    job.result["latch"] = job.board.power.try_latch()
    try:
        yield from _spin_each(job)
    except RefusalError as refusal:
        job.result["fans_skipped"] = refusal.args
    if may_open_relay and job.board.power.relay_open is not None:
        try:
            yield from _prove_relay(job, job.board.power)
        except RefusalError as refusal:
            job.result["relay_skipped"] = refusal.args


def _prove_relay(job: "Job", power: "Any") -> "Steps":
    """The power layer closes the relay again by itself, whatever becomes of this job."""
    for fan in job.board.cooling.fans:
        fan.test_duty = None
    if not power.relay_open:  # or else the refusal below gives the better reason
        yield from job.wait(_FANS_RETURN_MS)
    power.begin_proof()
    while power.relay_open and power.witnesses.verdict is None:
        yield
    job.result["relay"] = power.witnesses.verdict


def _chips(board: "Board") -> list[tuple[str, str, object, bool]]:
    """In the board file's order: the part, the chip, its error, and whether it has power."""
    rows: list[tuple[str, str, object, bool]] = []
    for chip in board.sensors.chips:
        powered = board.power.supply is not False or not chip.needs_12v
        if chip.optional:
            powered = chip.part.runs
        rows.append((chip.part.name, chip.name, chip.error, powered))
    return rows


def _spin_each(job: "Job") -> "Steps":
    """Every tach's speed with all fans at rest, and then with each one alone at full duty."""
    fans = job.board.cooling.fans
    speeds: dict[str, Any] = {}
    for index, alone in enumerate([None] + fans):
        job.progress = _SCAN_SHARE + (100 - _SCAN_SHARE) * index // (len(fans) + 1)
        for fan in fans:
            fan.test_duty = FULL_DUTY if fan is alone else _RESTING_DUTY
        yield from job.settle(fans, 5)
        speeds[alone.name if alone else ""] = {fan.name: fan.speed.value for fan in fans}
    job.result["speeds"] = speeds
