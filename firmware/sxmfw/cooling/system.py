"""All of the board's zones and fans, and the order in which a tick takes them."""

from sxmfw.common.readings import highest
from sxmfw.common.timers import CLOCK_MASK
from sxmfw.cooling.crossing import Crossing
from sxmproto.curve import FULL_DUTY
from sxmproto.messages import FAN_LIMIT_MS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from sxmfw.common.readings import Reading
    from sxmfw.cooling.fans import Fan
    from sxmfw.cooling.gpus import CooledGpu
    from sxmfw.cooling.temperatures import Source
    from sxmfw.cooling.wires import FanController
    from sxmfw.cooling.zones import Zone
    from sxmfw.faults.table import FaultTable

# The heating checks take turns. A whole second would sample a pulsing load always at one phase.
_HEATING_PERIOD_MS = 1300
_LOWEST_LIMIT = 10_000  # a fan that is allowed to stop has no lowest duty to keep it turning
_TURNS = 5  # a steady zone or fan has its slow rules run in one tick of so many


class Cooling:
    """Each tick calls `measure`, `decide`, `drive` and `report`, in that order."""

    has_water = False
    _limit_waits = False  # after a boot under load, until a frozen reading would be found

    def __init__(
        self,
        zones: "list[Zone]",
        fans: "list[Fan]",
        sources: "list[Source]",
        gpus: "list[CooledGpu]",
        inlet: "tuple[Reading, ...]",
    ) -> None:
        self.zones = zones
        self.fans = fans
        self.sources = sources
        self.gpus = gpus
        self.controllers: Sequence[FanController] = []
        self.too_hot = self.fan_failed = False  # true of any source, and of any fan
        self.limit: int | None = None  # the host's, on the duty of every fan
        self._limit_ms = 0
        self._inlet = inlet
        self._thermometers = [each for gpu in gpus for each in gpu.thermometers]
        self._thermometer_count = len(self._thermometers)
        self._checked_at_ms = [0] * self._thermometer_count
        self._crossing = Crossing(zones, fans)
        self._must_review = True
        self._warm = self._lost = False
        self._now_ms = self._checks_due = self._last_check = self._turn = 0

    def measure(self, elapsed_ms: int) -> None:
        """Call after the chips are read, and before their readings are used."""
        self._check_heating(elapsed_ms)
        for gpu in self.gpus:
            gpu.update(elapsed_ms)
        each: FanController | Fan  # one more local would put the frame on the heap
        for each in self.controllers:
            each.poll(elapsed_ms)
        for each in self.fans:
            each.measure(elapsed_ms)

    def _check_heating(self, elapsed_ms: int) -> None:
        """Spreads the checks evenly over the ticks of their period."""
        inlet = highest(self._inlet)
        self._now_ms = (self._now_ms + elapsed_ms) & CLOCK_MASK
        if elapsed_ms > _HEATING_PERIOD_MS:
            elapsed_ms = _HEATING_PERIOD_MS
        self._checks_due += elapsed_ms * self._thermometer_count
        while self._checks_due >= _HEATING_PERIOD_MS:
            self._checks_due -= _HEATING_PERIOD_MS
            index = self._last_check = (self._last_check + 1) % self._thermometer_count
            elapsed_ms = (self._now_ms - self._checked_at_ms[index]) & CLOCK_MASK
            self._checked_at_ms[index] = self._now_ms
            self._thermometers[index].update(elapsed_ms, inlet)

    def decide(self, elapsed_ms: int, fans_powered: bool | None, emergency: bool) -> None:
        """`fans_powered` is None while nothing shows whether the fans have their 12 V."""
        self._judge_fans(elapsed_ms, fans_powered)
        self._sense(elapsed_ms)
        if self._must_review:
            self._review()
        if self._limit_ms:
            self._pass_on_limit(elapsed_ms)
        # The air of a GPU that is too hot may come from any fan.
        self._update_zones(elapsed_ms, emergency or self.fan_failed or self.too_hot)
        self._give_air_to_doubted_gpus()
        if self._warm or self._must_review:
            self._watch_for_crossing(elapsed_ms)
        if self._crossing.suspect:
            self._crossing.share_air(self._crossing.suspect, elapsed_ms)
        self._must_review = False

    def _judge_fans(self, elapsed_ms: int, powered: bool | None) -> None:
        """A fan's turn follows that of the zone of its number, which may have changed its duty."""
        may_test = self._no_test_runs()
        self.fan_failed = False
        index = len(self.fans)
        while index:  # a `for` would need a larger frame
            index -= 1
            fan = self.fans[index]
            if not powered or index % _TURNS == self._turn or not fan.can_skip(elapsed_ms):
                fan.check.may_test = may_test
                fan.judge(elapsed_ms, powered)
                self.fan_failed = self.fan_failed or fan.failed

    def _no_test_runs(self) -> bool:
        """Tests begin together or wait, or crossed tach wires would show each the other's steps."""
        for fan in self.fans:
            if fan.check.test:
                return False
        return True

    def _sense(self, elapsed_ms: int) -> None:
        index = len(self.sources)
        while index:
            index -= 1
            source = self.sources[index]
            value = highest(source.readings)
            if (value != source.value or source.thresholds) and source.update(value, elapsed_ms):
                self._pass_on(source)

    def _pass_on(self, source: "Source") -> None:
        self._must_review = self._must_review or source.has_changed
        for zone in self.zones:
            zone.must_steer = zone.must_steer or source in zone.sources

    def _review(self) -> None:
        self.too_hot = self._warm = self._lost = False
        for zone in self.zones:
            zone.review()
            self.too_hot = self.too_hot or zone.too_hot
            self._warm = self._warm or zone.warm
            self._lost = self._lost or bool(zone.lost)

    def set_limit(self, duty: int | None) -> None:
        """The limit lapses unless it is set again. None ends it."""
        if self.limit is None or self._limit_waits:
            self._limit_waits = any(each.is_learning() for each in self._thermometers)
        self.limit, self._limit_ms = duty, FAN_LIMIT_MS

    def _pass_on_limit(self, elapsed_ms: int) -> None:
        """Slowing a GPU is no cure for a zone that has lost a source, or for crossed fans."""
        self._limit_ms -= elapsed_ms
        if self._limit_ms <= 0:
            self.limit, self._limit_ms = None, 0
        limit = self.limit
        if limit is None or self._limit_waits or self._crossing.suspect:
            limit = FULL_DUTY
        elif limit < _LOWEST_LIMIT:
            limit = _LOWEST_LIMIT
        for zone in self.zones:
            zone.limit = FULL_DUTY if zone.lost else limit

    def _update_zones(self, elapsed_ms: int, emergency: bool) -> None:
        self._turn = (self._turn + 1) % _TURNS
        index = len(self.zones)
        while index:
            index -= 1
            self.zones[index].update(elapsed_ms, emergency, index % _TURNS == self._turn)

    def _give_air_to_doubted_gpus(self) -> None:
        for gpu in self.gpus:
            if gpu.doubted:
                gpu.demand_full_speed()

    def _watch_for_crossing(self, elapsed_ms: int) -> None:
        for zone in self.zones:
            self._crossing.watch(zone, elapsed_ms)

    def drive(self, elapsed_ms: int, board_is_off: bool) -> None:
        for index in range(len(self.fans)):
            self.fans[index].drive(elapsed_ms, board_is_off)

    def report(self, faults: "FaultTable") -> None:
        if self.too_hot or self._warm or self._lost:
            self._report_zones(faults)
        for gpu in self.gpus:
            if gpu.doubted:
                gpu.report(faults)
        if self._crossing.suspect:
            self._crossing.report(faults, self._crossing.suspect)
        each: FanController | Fan
        for each in self.controllers:
            each.report(faults)
        for each in self.fans:
            if not each.is_settled:
                each.report(faults)

    def _report_zones(self, faults: "FaultTable") -> None:
        for zone in self.zones:
            if zone.too_hot or zone.warm or zone.lost:
                zone.report(faults)

    def forget_crossing(self) -> None:
        self._crossing.suspect = None

    def parts_missing_a_required_sensor(self) -> list[str]:
        return [each.part.name for each in self.sources if each.required and each.value is None]

    def facts(self) -> int:
        """A number that changes whenever the states below do so without a command."""
        facts = 0
        for fan in self.fans:
            facts += fan.revision
        for zone in self.zones:
            facts = 2 * facts + zone.failsafe
        return facts

    def zone_states(self) -> object:
        return {
            zone.name: (zone.points, zone.target, zone.failsafe, zone.fan_names)
            for zone in self.zones
        }

    def leak_states(self) -> object:
        return {}

    def fan_states(self) -> object:
        return {
            fan.name: (fan.state, fan.override, fan.override_ms, fan.min_duty, fan.learned)
            for fan in self.fans
        }
