"""Checks a GPU's temperature against its power. Temperatures and watts are in thousandths.

Two rules find a reading that is frozen, or a sensor that has come off:

- It must move once the power has risen well above what it was when the reading last moved.
- Under load it must be warmer than it was at idle, or else well above the room.

A reading that breaks one is first `doubted`, which calls for full air. That moves any real
temperature, so only one that still does not move becomes `implausible`.
The thresholds are a judgement, tried only on the simulated board.
"""

from sxmproto.filters import low_pass

IDLE_MW = 60_000  # a V100 idles at 39 to 57 W
_LOADED_MW = 140_000
_RISE_MW = 60_000  # more than the mean of a wobbling load moves
_LARGE_RISE_MW = 120_000
_RECENT_MS = 4000
_ABSORBED_MS = 30_000  # about a heatsink's time constant
_DOUBTED_MS = 12_000
_IMPLAUSIBLE_MS = 22_000
_IMPLAUSIBLE_ON_WEAK_EVIDENCE_MS = 75_000  # a small rise, or a reading that does change a little
_SMALLEST_MOVE, _LARGEST_MOVE = 500, 2000
_IDLE_DIE = 40_000
_MW_PER_MILLIDEGREE = 6  # how a die follows its power under the usual curve
_ROOM, _WARMEST_ROOM = 25_000, 35_000
_OVER_IDLE, _OVER_ROOM = 1500, 10_000


def _count(held_ms: int, holds: bool, elapsed_ms: int, limit_ms: int) -> int:
    """Counts down as well as up, so that a short pause in the load does not start it anew."""
    return min(held_ms + elapsed_ms, limit_ms) if holds else max(held_ms - elapsed_ms, 0)


class HeatingCheck:
    def __init__(self) -> None:
        self.doubted = self.implausible = False
        self._started = self._has_moved = self._frozen = self._detached = False
        self._recent = self._absorbed = 0  # the power, over two spans of time
        self._slewed = self._moved_to = self._moved_at_power = self._coldest = 0
        self._at_idle: int | None = None
        self._last = self._same_ms = 0
        self._still_ms = self._cold_ms = 0

    def update(
        self, temperature: int | None, power: int | None, elapsed_ms: int, inlet: int | None = None
    ) -> bool:
        """Returns `doubted`, which stays true while the reading is `implausible`."""
        if temperature is None:
            self._started = self.doubted = self.implausible
        elif power is not None:
            if not self._started:
                self._start(temperature, power)
            self._recent = low_pass(self._recent, power, elapsed_ms, _RECENT_MS)
            self._absorbed = low_pass(self._absorbed, power, elapsed_ms, _ABSORBED_MS)
            # Half a degree a second, so that one wild sample is no movement.
            step = elapsed_ms // 2
            self._slewed += max(-step, min(step, temperature - self._slewed))
            same_ms = self._same_ms + elapsed_ms if temperature == self._last else 0
            self._last, self._same_ms = temperature, min(same_ms, _IMPLAUSIBLE_MS)
            self._check_movement(elapsed_ms)
            room = _ROOM if inlet is None else min(inlet, _WARMEST_ROOM)
            self._check_warmth(temperature, room, elapsed_ms)
            self.implausible = self._frozen or self._detached
            self.doubted = self.implausible or max(self._still_ms, self._cold_ms) >= _DOUBTED_MS
        return self.doubted

    def _start(self, temperature: int, power: int) -> None:
        """It may be frozen already, so it counts as having moved at the power that it suggests."""
        suggested = IDLE_MW + max(0, temperature - _IDLE_DIE) * _MW_PER_MILLIDEGREE
        self._started, self._has_moved = True, False
        self._recent = self._absorbed = power
        self._slewed = self._moved_to = temperature
        self._moved_at_power = min(power, suggested)
        self._still_ms = self._cold_ms = 0

    def _check_movement(self, elapsed_ms: int) -> None:
        self._moved_at_power = min(self._moved_at_power, self._absorbed)
        rise = self._recent - self._moved_at_power
        # A degree for 100 W. The flattest die that we know of gives one and a half at once.
        needed = max(_SMALLEST_MOVE, min(rise // 100, _LARGEST_MOVE)) if self._has_moved else 1
        if abs(self._slewed - self._moved_to) >= needed:
            self._moved_to, self._moved_at_power = self._slewed, self._absorbed
            self._has_moved, self._frozen, self._still_ms = True, False, 0
            return
        limit_ms = _IMPLAUSIBLE_ON_WEAK_EVIDENCE_MS
        self._still_ms = _count(self._still_ms, rise >= _RISE_MW, elapsed_ms, limit_ms)
        if rise >= _LARGE_RISE_MW and self._same_ms == _IMPLAUSIBLE_MS:
            limit_ms = _IMPLAUSIBLE_MS
        self._frozen = self._frozen or self._still_ms >= limit_ms

    def _check_warmth(self, temperature: int, room: int, elapsed_ms: int) -> None:
        if self._detached:  # until it warms again, as it does once it is put back
            self._coldest = min(self._coldest, temperature)
            if min(self._slewed, temperature) >= self._coldest + _LARGEST_MOVE:
                self._detached, self._cold_ms = False, 0
            return
        if max(self._recent, self._absorbed) <= IDLE_MW:
            self._at_idle = self._slewed
        at_idle = room if self._at_idle is None else self._at_idle
        too_cold = temperature < min(at_idle + _OVER_IDLE, room + _OVER_ROOM)
        holds = too_cold and self._recent >= _LOADED_MW
        self._cold_ms = _count(self._cold_ms, holds, elapsed_ms, _IMPLAUSIBLE_MS)
        self._detached, self._coldest = self._cold_ms == _IMPLAUSIBLE_MS, temperature
