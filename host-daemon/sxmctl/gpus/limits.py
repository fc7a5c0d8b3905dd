"""Stores the user's caps, and the setting that each GPU gets back once its cap is lifted."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from sxmctl.errors import SxmError
from sxmctl.gpus.messages import UNLOCKED, Caps, GpuReading
from sxmctl.state.findings import Findings
from sxmctl.storage import StoredFile

ALL = "all"


class Hold(BaseModel):
    """Records that the caps guard has lowered one GPU's caps, and why."""

    reason: str
    board: str | None = None  # the id of the board that has the cause
    clock: int | None = None  # set once the power limit has proved not to be enough


class _Stored(BaseModel):
    version: Literal[1] = 1
    limits: dict[str, Caps] = {}  # by UUID, or ALL for each of the boards' GPUs
    # Noted before a cap is first sent, so that it can be lifted after a restart of either end.
    before: dict[str, Caps] = {}
    clock_capped: set[str] = set()  # GPUs whose sender has set a clock cap, and not yet lifted it
    holds: dict[str, Hold] = {}  # by UUID, or ALL
    guard: str | None = Field(None, exclude=True)  # how 0.3.1 stored a hold on ALL


def _lowest(*values: float | None) -> float | None:
    return min((value for value in values if value is not None), default=None)


class Limits:
    def __init__(self, folder: Path) -> None:
        self._file = StoredFile(_Stored, folder / "gpu-limits.json")
        self._stored = self._file.load()
        if self._stored.guard:
            self._stored.holds = {ALL: Hold(reason=self._stored.guard)}
        self._unsaved: str | None = None  # why the file lags behind
        self._sent_watts: dict[str, float | None] = {}

    @property
    def holds(self) -> dict[str, Hold]:
        return self._stored.holds

    @property
    def findings(self) -> Findings:
        problems = {"caps-unreadable": self._file.problem, "caps-unsaved": self._unsaved}
        return {("board", kind): problem for kind, problem in problems.items() if problem}

    def note_holds(self, holds: dict[str, Hold]) -> None:
        if holds != self._stored.holds:
            self._stored.holds = dict(holds)
            self._save()

    def retry(self) -> None:
        """Reads or writes the file again, if that has failed."""
        if self._file.problem:
            found = self._file.load()
            if not self._file.problem:
                self._stored.limits = found.limits
                self._stored.before |= found.before
                self._stored.clock_capped |= found.clock_capped
                self._save()
        elif self._unsaved:
            self._save()

    def of(self, key: str, is_managed: bool) -> Caps:
        limits = self._stored.limits
        return limits.get(key) or (limits.get(ALL) if is_managed else None) or Caps()

    def change(
        self, keys: dict[str, bool] | None, changes: dict[str, float | None], others: set[str]
    ) -> None:
        """Stores new limits for the GPUs in `keys`, which says of each whether it is managed.

        With None they are for every managed GPU, now and later. That lifts the caps of the
        unmanaged `others` too, but sets none on them.
        """
        self.retry()
        limits = self._stored.limits
        if keys is None:
            affected = limits.keys() - (others if any(changes.values()) else set())
            changed = {key: limits[key].model_copy(update=changes) for key in affected}
            changed[ALL] = self.of(ALL, True).model_copy(update=changes)
        else:
            changed = {key: self.of(key, keys[key]).model_copy(update=changes) for key in keys}
        stored = self._stored.model_copy(update={"limits": limits | changed})
        self._file.save(stored)
        self._stored = stored

    def caps_for(
        self, reading: GpuReading, is_managed: bool, guard: Caps, last_watts: float | None
    ) -> Caps:
        """Returns the caps to send: those that are due, or else the values that lift old ones.

        `last_watts` is the last power limit that the GPU has reported, now or earlier.
        """
        limit, before = (
            self.of(reading.key, is_managed),
            self._stored.before.get(reading.key, Caps()),
        )
        watts, watts_to_restore = self._watts(
            reading, limit.watts, guard.watts, before.watts, last_watts
        )
        clock, clock_to_restore = self._clock(reading, limit.clock, guard.clock, before.clock)
        self._remember(reading.key, Caps(watts=watts_to_restore, clock=clock_to_restore))
        return Caps(
            watts=watts_to_restore if watts is None else watts, clock=clock or clock_to_restore
        )

    def _clock(
        self, reading: GpuReading, limit: int | None, guard: int | None, before: int | None
    ) -> tuple[int | None, int | None]:
        """Returns the clock cap that is due, and UNLOCKED for as long as there is one to lift."""
        self._note_clock_cap(reading)
        if cap := _lowest(limit, guard):
            return int(cap), UNLOCKED
        # A sender without root fails to lift a cap just as it failed to set it.
        was_never_set = reading.cap_error and reading.key not in self._stored.clock_capped
        is_lifted = reading.clock_cap == UNLOCKED or was_never_set
        return None, UNLOCKED if before == UNLOCKED and not is_lifted else None

    def _note_clock_cap(self, reading: GpuReading) -> None:
        """Stores whether a clock cap is on. A sender forgets that at a restart or driver error."""
        is_capped = reading.key in self._stored.clock_capped
        if reading.clock_cap is not None and is_capped != (reading.clock_cap != UNLOCKED):
            self._stored.clock_capped ^= {reading.key}
            self._save()

    def _watts(
        self,
        reading: GpuReading,
        limit: float | None,
        guard: float | None,
        before: float | None,
        last: float | None,
    ) -> tuple[float | None, float | None]:
        """Returns the power cap that is due, and the limit to restore once that is lifted."""
        guard_alone = guard and not limit
        sent = self._sent_watts.pop(reading.key, None)
        # A guard only ever lowers, also under a limit that someone else has set, or sets now.
        # A rise to the default is more likely the driver's doing, as after a GPU's reset.
        now = reading.power_limit
        was_reset = now == reading.power_limit_default and (now or 0) > (sent or 0)
        is_set_by_hand = guard_alone and sent and now and now != sent and not was_reset
        own = last if before is None or is_set_by_hand else before
        cap = _lowest(guard, limit or own) if guard else limit
        if cap is None:
            return None, None if reading.power_limit == before else before
        cap = max(reading.power_limit_min or 0, min(cap, reading.power_limit_max or cap))
        if guard_alone and reading.power_limit == cap:
            self._sent_watts[reading.key] = cap
        if limit is not None and before is None:
            return cap, reading.power_limit_default or own
        return cap, own or reading.power_limit_default

    def _remember(self, key: str, caps: Caps) -> None:
        before = self._stored.before
        if caps != before.get(key, Caps()):
            before[key] = caps
            self._stored.before = {name: each for name, each in before.items() if each != Caps()}
            self._save()

    def _save(self) -> None:
        """Saves without raising, since a full disk must not stop the caps or the feed.

        A file that could not be read is left for the user to repair.
        """
        try:
            if not self._file.problem:
                self._file.save(self._stored)
            self._unsaved = None
        except SxmError as error:
            self._unsaved = str(error)
