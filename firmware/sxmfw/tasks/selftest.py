"""Gathers the evidence for a wiring check. The host compares it with the board file."""

import json

from sxmfw import hal
from sxmfw.common.errors import RefusalError
from sxmfw.flash import storage
from sxmfw.tasks import scan
from sxmproto import plan
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.board import Board
    from sxmfw.tasks.job import Job, Steps
    from sxmproto.plan import power as rows

_RESTING_DUTY = 40_000  # every fan turns here, and an inverted one runs at 60%
_SCAN_SHARE = 20
# The host judges the readings of this last stretch. The fans meanwhile return to their own speeds,
# so that slowing after that is the relay's doing.
_MEASURED_MS = 5000


def run(job: "Job", may_open_relay: bool) -> "Steps":
    yield from probe(job)
    yield from try_fans(job)
    yield from job.pause(_MEASURED_MS)
    if may_open_relay and job.board.power.relay_open is not None:
        try:
            yield from _prove_relay(job, job.board.power)
        except RefusalError as refusal:
            job.result["relay_skipped"] = refusal.args


def probe(job: "Job") -> "Steps":
    """Gathers all that needs no fan to be driven."""
    yield from scan.run(job, _SCAN_SHARE)
    job.result["chips"] = _chips(job.board)
    job.result["switch"] = job.board.switch and (
        job.board.switch.known.error,
        bool(job.board.power.holds_reset),
    )
    job.result["latch"] = job.board.power.try_latch()
    yield
    job.result["overt"] = overt_levels(job.board, overt_pins(job.board))


def overt_pins(board: "Board") -> dict[str, int]:
    """Reads them from the stored plan, since the running firmware does not keep their numbers."""
    section: rows.Section = json.loads(storage.read_line(board.plan_file, plan.POWER))
    return {board.parts[row[0]].name: row[1] for row in section[2]}


def overt_levels(board: "Board", pins: dict[str, int]) -> dict[str, tuple[bool, bool | None]]:
    """Returns whether each line is high with its pad pulled up, and with it pulled down.

    Against a weak pull-up, the pad could set the latch. So it pulls down only with the supply off.
    """
    levels = {}
    is_off = board.power.supply is False and not board.power.gpus_may_have_power()
    for part, gpio in pins.items():
        high = hal.InputLine(gpio, True).stays(1)
        levels[part] = high, hal.InputLine(gpio, False).stays(1) if is_off else None
        hal.InputLine(gpio, True)
    return levels


def try_fans(job: "Job") -> "Steps":
    try:
        yield from _spin_each(job)
    except RefusalError as refusal:
        job.result["fans_skipped"] = refusal.args
    for fan in job.board.cooling.fans:
        fan.test_duty = None


def _prove_relay(job: "Job", power: "Any") -> "Steps":
    """The power layer closes the relay again by itself, whatever becomes of this job."""
    if not power.relay_open:  # or else the refusal below gives the better reason
        job.require_idle()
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
