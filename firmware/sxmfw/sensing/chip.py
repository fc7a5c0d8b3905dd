"""What every source of readings offers. A value that is not current is None."""

from sxmfw.common.errors import reason_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.errors import Reason
    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading


# For so long after a reading, a GPU counts as powered. That is longer than the feed's period, and
# shorter than a fan takes to stop.
GPU_HEARD_MS = 1500


class Chip:
    needs_12v = False  # it is silent while the supply is off, and that is no fault
    optional = False  # its silence is a fault only where a zone depends on it

    def __init__(self, part: "Part", name: str, readings: "tuple[Reading, ...]") -> None:
        self.part = part
        self.name = name
        self.readings = readings
        self.error: Reason | None = None  # why it has given nothing since its last sample
        self.started = False  # it has passed the checks that come first, and again after an error

    def poll(self) -> None:
        """Updates the readings. If it raises OSError or ChipError, call `fail`."""
        raise NotImplementedError

    def fail(self, error: Exception) -> None:
        self.started = False  # what answers next may be another chip, or this one after a reset
        self.error = reason_of(error)
        for reading in self.readings:
            reading.value, reading.fresh = None, False

    def ping(self) -> None:
        """Raises OSError if a chip that is not read in every tick is silent now."""


class SlowChip(Chip):
    """A source that gives a sample only now and then. Each stays valid for `max_age_ms`."""

    optional = True
    max_age_ms = 0

    def __init__(self, part: "Part", name: str, readings: "tuple[Reading, ...]") -> None:
        super().__init__(part, name, readings)
        self.left_ms = 0  # until the sample is too old; each tick counts it down
        self.has_news = False  # `advance` has something to do in the next tick

    def publish(self, values: "list[int | None]") -> None:
        self.left_ms, self.has_news = self.max_age_ms, True
        self.error = None
        for index in range(len(self.readings)):
            reading = self.readings[index]
            reading.value = values[index]
            reading.fresh = True

    def advance(self) -> None:
        """Makes the last tick's sample no longer fresh, and drops one that is too old."""
        self.has_news = False
        for reading in self.readings:
            reading.fresh = False
            if self.left_ms <= 0:
                reading.value = None


class Feed(SlowChip):
    """A GPU's readings as the host sends them."""

    max_age_ms = 4000
    _sample: "list[int | None] | None" = None

    def accept(self, values: "list[int | None]") -> None:
        """Takes a checked value for each reading. They show from the next tick on."""
        self.left_ms, self.has_news = self.max_age_ms, True
        self._sample = values

    def advance(self) -> None:
        if self._sample:
            self.publish(self._sample)
            self._sample = None
        else:
            SlowChip.advance(self)  # `super()` would allocate
