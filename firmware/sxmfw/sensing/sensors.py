"""All of the board's chips and feeds, read once a tick."""

from sxmfw import hal
from sxmfw.common.parts import BOARD
from sxmfw.common.timers import HeldFor
from sxmproto.catalogue import faults as kinds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.parts import Part
    from sxmfw.faults.table import FaultTable
    from sxmfw.sensing.bus import Bus
    from sxmfw.sensing.drivers.host import HostFeed
    from sxmfw.sensing.drivers.pmbus import Converter
    from sxmfw.sensing.probes import Probe

_SLOW_CHIPS_MS = 20
_NEVER_ANSWERED_MS = 10_000


class Sensors:
    def __init__(self) -> None:
        self.buses: dict[str, Bus] = {}
        self.probes: list[Probe] = []
        self.unlisted: list[Probe] = []  # feeds that the board file does not list
        self.converters: list[tuple[Part, Converter]] = []
        self.feeds: dict[str, HostFeed] = {}
        self.unbound_feeds: dict[str, HostFeed] = {}
        self.quick: list[Probe] = []
        self.slow: list[Probe] = []  # they take turns
        self._silent = HeldFor(_NEVER_ANSWERED_MS)

    def read(self, elapsed_ms: int, gc_due: bool) -> None:
        for bus in self.buses.values():
            bus.begin_tick()
        for probe in self.quick:
            probe.poll(elapsed_ms)
        slow, read, began = self.slow, 0, hal.Stopwatch()
        turns = 0 if gc_due else (len(slow) + 1) // 2
        for probe in slow:
            if read < turns and began.elapsed_ms() < _SLOW_CHIPS_MS:
                probe.poll(elapsed_ms)
                read += 1
            else:
                probe.sit_out(elapsed_ms)
        for _ in range(read):
            slow.append(slow.pop(0))

    def report(self, faults: "FaultTable", elapsed_ms: int, holds_reset: bool | None) -> None:
        for name, bus in self.buses.items():
            if bus.stuck:
                faults.observe(BOARD, kinds.BUS_STUCK, name)
        for probe in self.probes:
            if probe.error:
                probe.report(faults)
        for probe in self.slow:
            awaited = not probe.has_answered and probe.part.runs and not holds_reset
            if self._silent.update(probe.part.name, awaited, elapsed_ms):
                faults.observe(probe.part.name, kinds.SENSOR_ABSENT, probe.chip)

    def converter_status(self) -> dict[str, object]:
        """By part, the status registers that show a fault, for a recording."""
        return {part.name: chip.status for part, chip in self.converters if chip.status}
