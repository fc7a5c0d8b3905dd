"""Zones: from temperatures to the duty that they ask for."""

from sxmfw.common.readings import highest
from sxmfw.cooling.control import Pid, SlowFall, duty_at
from sxmfw.cooling.temperatures import HYSTERESIS
from sxmproto.catalogue import faults as kinds
from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from sxmfw.common.readings import Reading
    from sxmfw.cooling.control import Lead
    from sxmfw.cooling.temperatures import Source
    from sxmfw.faults.table import FaultTable

_LOST_AFTER_TICKS = 3
_FAILSAFE_HOLD_MS = 1000  # so that a sensor that flickers does not make the fans hunt


class Standby:
    """The opt-in for a silent host: `duty`, for as long as a local sensor reads under `below`."""

    def __init__(self, source: "Source", below: int, duty: int) -> None:
        self.duty = duty
        self._source = source
        self._below = below
        self._cool = True

    def reads_cool(self) -> bool:
        value = highest(self._source.chips)
        if value is not None:
            self._cool = value < self._below - (0 if self._cool else HYSTERESIS)
        return value is not None and self._cool


class Zone:
    def __init__(
        self,
        name: str,
        sources: "list[Source]",
        leads: "dict[str, tuple[Lead, list[Reading]]]",
        gains: tuple[int, int, int],
        standby: Standby | None,
    ) -> None:
        """`leads` has each part's feed-forward, and the readings of its power."""
        self.name = name
        self.sources = sources
        self.fans: list[str] = []
        self.gpus: dict[str, list[Source]] = {}  # each one's temperatures, of any zone
        self.points: list[list[int]] = []
        self.target: int | None = None
        self.failsafe = self.blind = True
        self.duty = FULL_DUTY
        self.least = 0  # what not even an override goes under
        self.too_hot = self.warm = False
        self.troubled = False  # there is something to report
        self._parts = [
            (lead, power, [source for source in sources if source.part == part])
            for part, (lead, power) in leads.items()
        ]
        self._gains = gains
        self._standby = standby
        self._lost: tuple[Source, ...] = ()
        self._hold_ms = 0
        self._pid: Pid | None = None
        self._output = SlowFall()

    def follow(self, points: list[list[int]], target: int | None) -> None:
        """A change takes effect at once. With a target, the curve gives only the lowest duty."""
        if (points, target) != (self.points, self.target):
            self.points, self.target = points, target
            self._pid, self._output = None, SlowFall()

    def update(self, elapsed_ms: int, emergency: bool) -> None:
        """`emergency`: something other than the zone's levels calls for full speed."""
        expected, steepest, too_hot, warm, missing = None, 0, False, False, False
        for lead, power, sources in self._parts:
            rise = lead.update(highest(power), elapsed_ms)
            steepest = rise if rise > steepest else steepest
            for source in sources:
                source.update(elapsed_ms)
                too_hot, warm = too_hot or source.too_hot, warm or source.warm
                if source.value is None:
                    missing = True
                    continue
                coming = source.on_die_scale() + rise
                if expected is None or coming > expected:
                    expected = coming
        self._lost = self._find_lost(expected is None) if missing else ()
        self.too_hot, self.warm = too_hot, warm
        self.troubled = too_hot or warm or self._lost != ()
        self._judge_blindness(elapsed_ms)
        self.failsafe = emergency or too_hot or self._hold_ms > 0
        # With no temperature and no failsafe, none of the zone's parts is fitted.
        demand = self.points[0][1]
        if expected is not None:
            demand = self._demand(expected, steepest, elapsed_ms)
        self.duty = self._output.follow(demand, elapsed_ms)

    def _find_lost(self, all_missing: bool) -> "tuple[Source, ...]":
        lost = [each for each in self.sources if each.value is None and each.required]
        if not lost:  # with nothing to go by, optional sources are missed too
            unwatched = [gpu for gpu, own in self.gpus.items() if all(s.value is None for s in own)]
            lost = [each for each in self.sources if each.part in unwatched or all_missing]
        return tuple(lost)

    def _judge_blindness(self, elapsed_ms: int) -> None:
        self.blind, self.least = self._lost != (), 0
        standby = self._standby
        cool = standby and standby.reads_cool()
        if standby and cool and self.blind and not any(source.chips for source in self._lost):
            self.blind, self.least = False, standby.duty
        if self.blind:
            self._hold_ms = _FAILSAFE_HOLD_MS
        elif self._hold_ms:
            self._hold_ms = max(0, self._hold_ms - elapsed_ms)

    def _demand(self, temperature: int, lead: int, elapsed_ms: int) -> int:
        if self.target is None:
            return duty_at(self.points, temperature)
        error = temperature - self.target
        if self._pid is None:  # starts from the curve, so that a reset under load is no dip
            self._pid = Pid(self._gains, error, duty_at(self.points, temperature))
        return self._pid.demand(error, lead, self.points[0][1], self._output.lagging, elapsed_ms)

    def report(self, faults: "FaultTable", should_answer: "Callable[[str], bool]") -> None:
        hot = [source.part for source in self.sources if source.overheated]
        for source in self.sources:
            if source.overheated or source.part not in hot:
                source.report(faults)
        for source in self._lost:
            withheld = any(each.implausible for each in source.readings)  # a fault of its own
            if should_answer(source.part) and not withheld:
                kind = kinds.SENSOR_LOST if source.chips else kinds.FEED_LOST
                faults.observe(source.part, kind, source.sensor, _LOST_AFTER_TICKS)
