"""All of the board's zones and fans, and the order in which a tick takes them."""

from sxmfw.common.timers import HeldFor
from sxmfw.cooling.crossing import Crossing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.parts import Part
    from sxmfw.cooling.fans import Fan
    from sxmfw.cooling.plausibility import Plausibility
    from sxmfw.cooling.temperatures import Source
    from sxmfw.cooling.zones import Zone
    from sxmfw.faults.table import FaultTable

_SLOW_SOURCE_GRACE_MS = 3000  # a GPU or the host needs a moment to give its first reading


class CooledGpu:
    """What the protection rules need to know of one GPU."""

    def __init__(
        self, part: "Part", sources: "list[Source]", fans: "list[Fan]", check: "Plausibility"
    ) -> None:
        self.part = part
        self.sources = sources
        self.fans = fans
        self.check = check


class Cooling:
    def __init__(
        self, parts: "list[Part]", zones: "list[Zone]", fans: "list[Fan]", gpus: list[CooledGpu]
    ) -> None:
        self.zones = zones
        self.fans = fans
        self.gpus = gpus
        self.sources = [source for zone in zones for source in zone.sources]
        self._parts = parts
        self._checks = {gpu.part.name: gpu.check for gpu in gpus}
        self._crossing = Crossing(zones, {fan.name: fan for fan in fans})
        self._running = HeldFor(_SLOW_SOURCE_GRACE_MS)

    def measure(self, elapsed_ms: int) -> None:
        """Call after the chips are read, and before their readings are used."""
        for gpu in self.gpus:
            gpu.check.update(elapsed_ms)
        for fan in self.fans:
            fan.measure(elapsed_ms)

    def decide(self, elapsed_ms: int, fans_powered: bool | None, emergency: bool) -> None:
        # Tests begin together or wait, or crossed tach wires would show each the other's steps.
        may_test = True
        for fan in self.fans:
            may_test = may_test and fan.check.test is None
        for fan in self.fans:
            fan.judge(elapsed_ms, fans_powered, may_test)
            emergency = emergency or fan.failed
        too_hot = False
        for zone in self.zones:
            doubted = emergency
            for gpu in zone.gpus:
                doubted = doubted or self._checks[gpu].doubted
            zone.update(elapsed_ms, doubted)
            too_hot = too_hot or zone.too_hot
        self._crossing.update(elapsed_ms)
        if too_hot:  # its air may come from any fan
            for zone in self.zones:
                zone.failsafe = True

    def drive(self, elapsed_ms: int, board_is_off: bool) -> None:
        for fan in self.fans:
            fan.drive(elapsed_ms, board_is_off)

    def report(self, faults: "FaultTable", elapsed_ms: int) -> None:
        for part in self._parts:
            self._running.update(part.name, part.runs, elapsed_ms)
        for zone in self.zones:
            if zone.troubled:
                zone.report(faults, self._running.reached)
        for gpu in self.gpus:
            if gpu.check.doubted:
                gpu.check.report(faults)
        self._crossing.report(faults)
        for fan in self.fans:
            fan.report(faults)

    def forget_crossing(self) -> None:
        self._crossing.forget()

    def parts_missing_a_required_sensor(self) -> list[str]:
        return [each.part for each in self.sources if each.required and each.value is None]

    def facts(self) -> object:
        """What can change in the states below without a command. Each poll compares it."""
        fans = [(fan.state, fan.override, fan.min_duty, fan.learned) for fan in self.fans]
        return [zone.failsafe for zone in self.zones], fans

    def zone_states(self) -> object:
        return {
            each.name: (each.points, each.target, each.failsafe, each.fans) for each in self.zones
        }

    def fan_states(self) -> object:
        return {
            fan.name: (fan.state, fan.override, fan.override_ms, fan.min_duty, fan.learned)
            for fan in self.fans
        }
