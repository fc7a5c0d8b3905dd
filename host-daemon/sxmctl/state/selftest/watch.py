"""Keeps what a board showed during a test: its faults, and its last seconds of readings."""

import functools
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sxmctl.boardfile.compiler.layout import HOST, UNBOUND
from sxmctl.boardfile.kinds import GPU
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.power import Step
from sxmctl.state import views
from sxmctl.state.checks import Measurement
from sxmctl.state.snapshot import Snapshot, render

_WINDOW_S = 4  # the firmware leaves the board alone for 5 s at the end of a self-test
_MOST_SNAPSHOTS = 200


class Series(NamedTuple):
    """The values that one chip gave for one sensor."""

    sensor: str
    source: str
    values: list[float]

    @property
    def median(self) -> float:
        """One odd sample fails no board. A real dip is the firmware's to catch, as a fault."""
        return round(statistics.median(self.values), 3)

    def measured(self, low: float | None = None, high: float | None = None) -> Measurement:
        return Measurement(
            name=self.sensor,
            value=self.median,
            unit=views.unit_of(self.sensor),
            source=self.source,
            min=low,
            max=high,
        )


@dataclass(frozen=True)
class Seen:
    """All that the checks are given. Each of the snapshots has the same steps on."""

    file: BoardFile
    snapshots: list[Snapshot]
    faults: list[views.Fault]  # those that are active at the end, or that began on the way

    @functools.cached_property
    def board(self) -> views.Board:
        return render(self.snapshots[-1], "", connected=True)

    @property
    def gpus(self) -> list[str]:
        return [name for name, part in self.board.parts.items() if part.kind == GPU and part.fitted]

    @property
    def sequence(self) -> list[Step]:
        return self.file.power.sequence if self.file.power else []

    def series(self, sensor: str) -> list[Series]:
        """Returns one for each chip that gave values. An unbound GPU may be another part's."""
        found = []
        for index, (name, source) in enumerate(self.snapshots[-1].identity.channels):
            if name == sensor and source != UNBOUND:
                millis = [snapshot.values[index] for snapshot in self.snapshots]
                if values := [milli / 1000 for milli in millis if milli is not None]:
                    found.append(Series(sensor, source, values))
        return found

    def has_meter(self, sensor: str) -> bool:
        """True if a chip on the board measures the sensor, whether or not it has answered."""
        channels = self.snapshots[-1].identity.channels
        return any(name == sensor and source not in (HOST, UNBOUND) for name, source in channels)

    def metered(self, sensor: str) -> Series | None:
        return next((each for each in self.series(sensor) if each.source != HOST), None)

    def fed(self, sensor: str) -> Series | None:
        return next((each for each in self.series(sensor) if each.source == HOST), None)

    def sensors_of(self, quantity: str) -> list[str]:
        return [name for name, each in self.board.sensors.items() if each.quantity == quantity]

    def is_on(self, step: Step) -> bool:
        control = self.board.power_control
        return bool(control and control.steps.get(step.name))

    @property
    def is_steady(self) -> bool:
        """False while the steps are being switched, or cannot be read."""
        control = self.board.power_control
        return not (
            self.sequence and (not control or control.busy or self.board.power == "unknown")
        )

    def is_supplied(self, part: str) -> bool:
        """True if the part's rail should be up. With no sequence, any sign of 12 V says so."""
        if not self.sequence:
            speeds = [self.board.sensors[name].value for name in self.sensors_of("speed")]
            return any(speeds) or any(self.fed(f"{gpu}.temperature") for gpu in self.gpus)
        own = [step for step in self.sequence if step.part == part]
        return all(map(self.is_on, [self.sequence[0], *own]))

    def runs(self, gpu: str) -> bool:
        """True if the GPU's own step is on, and so is every step that is no other GPU's."""
        needed = [step for step in self.sequence if step.part == gpu or step.part not in self.gpus]
        fitted = [step for step in needed if is_fitted(self.file, step)]
        return self.is_supplied(gpu) and all(map(self.is_on, fitted))


def is_fitted(file: BoardFile, step: Step) -> bool:
    return step.part is None or file.parts[step.part].fitted


def _switched(snapshot: Snapshot) -> object:
    control = snapshot.status.state.power_control
    return control and (control.steps, control.busy)


class Watch:
    def __init__(self) -> None:
        self._snapshots: deque[Snapshot] = deque(maxlen=_MOST_SNAPSHOTS)
        self._active: dict[tuple[str, str], views.Fault] | None = None
        self._began: dict[tuple[str, str], views.Fault] = {}

    def add(self, snapshot: Snapshot, findings: Sequence[views.Fault]) -> None:
        """A fault that was active at the start and then ends, as after a repair, is forgotten."""
        active = {(each.part, each.kind): each for each in (*snapshot.status.faults, *findings)}
        if self._active is not None:
            self._began |= {key: each for key, each in active.items() if key not in self._active}
        self._active = active
        if self._snapshots and _switched(self._snapshots[-1]) != _switched(snapshot):
            self._snapshots.clear()
        self._snapshots.append(snapshot)

    def seen(self, file: BoardFile, window_s: float = _WINDOW_S) -> Seen:
        since_s = self._snapshots[-1].clock_s - window_s
        recent = [each for each in self._snapshots if each.clock_s >= since_s]
        return Seen(file, recent, list((self._began | (self._active or {})).values()))
