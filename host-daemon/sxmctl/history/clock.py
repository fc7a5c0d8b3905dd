"""The time of samples. A step of the host's clock is believed only once it has lasted."""

_STEP_S = 2.0
_DOUBT_S = 40.0  # the polls of this time, and of a flush on each side, must fit their queue


class SampleClock:
    """Polls are stamped by the monotonic clock, and shifted to the host's when stored."""

    def __init__(self, wall: float, monotonic: float) -> None:
        self.shift = 0  # from a stamp to the time that is believed
        self._start = wall - monotonic
        self._doubted_since: float | None = None

    def stamp(self, monotonic: float) -> int:
        return int(self._start + monotonic)

    def is_settled(self, wall: float, monotonic: float) -> bool:
        """False while the host's clock has stepped, and may yet step back."""
        shift = wall - monotonic - self._start
        if abs(shift - self.shift) < _STEP_S:
            self._doubted_since = None
        elif self._doubted_since is None:
            self._doubted_since = monotonic
        elif monotonic - self._doubted_since >= _DOUBT_S:
            self.shift, self._doubted_since = round(shift), None
        return self._doubted_since is None
