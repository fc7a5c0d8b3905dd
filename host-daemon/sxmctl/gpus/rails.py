"""Finds a rail whose voltage drop per amp has grown. The thresholds are a judgement.

Each estimate is the change in the drop between two steady loads, so a sensor's offset cancels.
"""

import contextlib
import statistics
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from sxmctl.errors import SxmError
from sxmctl.gpus.steady import SteadyWindow
from sxmctl.sensor_names import part_of
from sxmctl.state.findings import Findings
from sxmctl.storage import StoredFile

_MIN_STEP_A = 8.0
_ESTIMATES = 5
_GROWTH, _MIN_GROWTH_MOHM = 1.5, 1.0


class _Trend(BaseModel):
    best: float | None = None  # milliohms, as are the others
    recent: list[float] = []


class _Stored(BaseModel):
    version: Literal[1] = 1
    boards: dict[str, dict[str, _Trend]] = {}


def _levels(window: SteadyWindow, gpus: list[str], feed: str) -> dict[str, tuple[float, float]]:
    """Returns each rail's steady current and voltage drop. The input's has an unknown offset."""
    supply = window.mean(feed, spread=0.1)
    if supply is None:
        return {}
    levels, currents = {}, {gpu: window.mean(f"{gpu}.current", 1, share=0.15) for gpu in gpus}
    for gpu, amps in currents.items():
        if amps and (volts := window.mean(f"{gpu}.voltage", spread=0.1)) and volts > supply / 2:
            levels[gpu] = amps, supply - volts
    if currents and None not in currents.values():
        levels[part_of(feed)] = sum(amps or 0 for amps in currents.values()), -supply
    return levels


class RailCheck:
    def __init__(self, folder: Path) -> None:
        self._file = StoredFile(_Stored, folder / "rails.json")
        self._stored = self._file.load()
        self._last: dict[tuple[str, str], tuple[float, float]] = {}

    def note(self, board_id: str, window: SteadyWindow, gpus: list[str], feed: str) -> None:
        """`feed` is the sensor of the 12 V feed's voltage."""
        for rail, (amps, drop) in _levels(window, gpus, feed).items():
            last_amps, last_drop = self._last.get((board_id, rail), (amps, drop))
            self._last[board_id, rail] = amps, drop
            if abs(amps - last_amps) >= _MIN_STEP_A:
                self._add(board_id, rail, 1000 * (drop - last_drop) / (amps - last_amps))

    def _add(self, board_id: str, rail: str, milliohms: float) -> None:
        trend = self._stored.boards.setdefault(board_id, {}).setdefault(rail, _Trend())
        trend.recent = [*trend.recent, round(milliohms, 3)][-_ESTIMATES:]
        if len(trend.recent) == _ESTIMATES:
            now = max(0, statistics.median(trend.recent))
            trend.best = now if trend.best is None else min(trend.best, now)
        with contextlib.suppress(SxmError):  # it goes on from memory
            self._file.save(self._stored)

    def findings(self, board_id: str) -> Findings:
        found: Findings = {}
        if self._file.problem:
            found["board", "rails-unreadable"] = self._file.problem
        for rail, trend in self._stored.boards.get(board_id, {}).items():
            if trend.best is not None and trend.recent:
                now = statistics.median(trend.recent)
                if now >= max(trend.best * _GROWTH, trend.best + _MIN_GROWTH_MOHM):
                    found[rail, "rail-resistance"] = f"from {trend.best:.1f} to {now:.1f} mV an amp"
        return found
