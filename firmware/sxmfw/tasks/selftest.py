"""Gathers the evidence for a wiring check. The host compares it with the board file."""

from sxmfw.power.control import Power
from sxmfw.tasks import scan
from sxmfw.tasks.job import JobError
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.board import Board
    from sxmfw.tasks.job import Job, Steps

_RESTING_DUTY = 40_000  # every fan turns here, and an inverted one runs at 60%
_SCAN_SHARE = 20


def run(job: "Job") -> "Steps":
    yield from scan.run(job, _SCAN_SHARE)
    job.result["chips"] = _chips(job.board)
    job.result["switch"] = job.board.switch and (
        job.board.switch.state()["error"],
        bool(job.board.power.holds_reset),
    )
    job.result["latch"] = _try_latch(job.board)
    try:
        yield from _spin_each(job)
    except JobError as reason:
        job.result["fans_skipped"] = str(reason)


def _chips(board: "Board") -> list[tuple[str, str, str, bool]]:
    """In the board file's order: the part, the chip, its error, and whether it has power."""
    rows = []
    for probe in board.probes:
        powered = board.power.supply is not False or not probe.driver.needs_12v
        if probe.driver.optional:
            powered = board.power.runs(probe.part)
        rows.append((probe.part, probe.chip, probe.error, powered))
    return rows


def _try_latch(board: "Board") -> str | None:
    """Only on a board that is off, since it would cut the supply."""
    latch = board.interlock.latch
    power = board.power
    if not latch or not isinstance(power, Power) or power.sequencer.on or latch.is_set():
        return None
    was_set, was_cleared = latch.set(), latch.clear()
    return "ok" if was_set and was_cleared else "not-cleared" if was_set else "not-set"


def _spin_each(job: "Job") -> "Steps":
    """Every tach's speed with all fans at rest, and then with each one alone at full duty."""
    fans = [job.board.fans[name] for name in sorted(job.board.fans)]
    speeds: dict[str, Any] = {}
    for index, alone in enumerate([None] + fans):
        job.progress = _SCAN_SHARE + (100 - _SCAN_SHARE) * index // (len(fans) + 1)
        for fan in fans:
            fan.test_duty = FULL_DUTY if fan is alone else _RESTING_DUTY
        yield from job.settle(fans, 5)
        speeds[alone.name if alone else ""] = {fan.name: fan.speed.value for fan in fans}
    job.result["speeds"] = speeds
