"""All of the board's chips and feeds, read once a tick."""

from sxmfw.common.errors import ChipError
from sxmfw.common.parts import BOARD
from sxmfw.common.timers import CLOCK_MASK
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import chips as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from sxmfw.faults.table import FaultTable
    from sxmfw.sensing.bus import Bus
    from sxmfw.sensing.chip import Chip, Feed, SlowChip
    from sxmfw.sensing.converter import Converter
    from sxmfw.sensing.smbpbi import Rota, Smbpbi
    from sxmfw.sensing.supplies.health import Health

_GPU_TRANSFERS_A_TICK = 3  # a step that has begun may go over
_TICKS_A_RETRY = 5


class Sensors:
    def __init__(self) -> None:
        self.buses: dict[str, Bus] = {}
        self.chips: list[Chip] = []  # those that the board file lists, in the order of their slots
        self.converters: list[Converter] = []
        self.feeds: dict[str, Feed] = {}  # by part
        self.unbound_feeds: dict[str, Feed] = {}
        self.gpus: list[Smbpbi] = []
        self.rotas: list[Rota] = []
        self.polled: list[Chip] = []  # all but the feeds, in the order in which they are read
        self.bus_list: list[Bus] = []  # to loop over a dict's values would allocate
        self.slow_chips: list[SlowChip] = []  # the feeds and the GPUs
        self.supply_health: Health | None = None
        self._elapsed_ms = 0
        self._ticks = self._read_for_ever()

    def read(self, elapsed_ms: int, gc_due: bool) -> None:
        """Reads the chips. If a collection is to follow, the GPUs and the supplies wait a tick."""
        self._elapsed_ms = elapsed_ms
        for rota in self.rotas:
            rota.transfers_left = 0 if gc_due else _GPU_TRANSFERS_A_TICK
            rota.now_ms = (rota.now_ms + elapsed_ms) & CLOCK_MASK
        if gc_due and self.supply_health is not None:
            self.supply_health.skip_tick()
        next(self._ticks)

    def _read_for_ever(self) -> "Iterator[None]":
        """Yields after each tick. As a function, it would allocate its large frame at each call."""
        phase = 0
        while True:
            elapsed_ms = self._elapsed_ms
            for bus in self.bus_list:
                bus.begin_tick()
            for slow in self.slow_chips:
                if slow.left_ms > 0:
                    slow.left_ms -= elapsed_ms
                    if slow.has_news or slow.left_ms <= 0:
                        slow.advance()
            # A failed transfer is slow, and allocates. So once one chip has shown that there is no
            # 12 V, the others that wait for it take turns, in case that one is just broken.
            no_12v = False
            turn = phase = (phase + 1) % _TICKS_A_RETRY
            for chip in self.polled:
                if no_12v and _awaits_12v(chip):
                    turn += 1
                    if turn % _TICKS_A_RETRY:
                        continue
                try:
                    chip.poll()
                except (OSError, ChipError) as error:
                    chip.fail(error)
                    no_12v = no_12v or _awaits_12v(chip)
            yield

    def report(self, faults: "FaultTable", elapsed_ms: int, holds_reset: bool | None) -> None:
        self._report_buses(faults)
        self._report_chips(faults)
        if self.supply_health is not None:
            self.supply_health.report(faults, elapsed_ms)
        index = len(self.gpus)
        while index:  # a `for` would make the frame large enough to be allocated
            index -= 1
            if not self.gpus[index].has_answered:
                _report_absence(faults, self.gpus[index], elapsed_ms, holds_reset)

    def _report_buses(self, faults: "FaultTable") -> None:
        for bus in self.bus_list:
            if bus.stuck:
                _report_stuck(faults, bus)

    def _report_chips(self, faults: "FaultTable") -> None:
        for chip in self.chips:
            if chip.error:
                _report_error(faults, chip)

    def converter_status(self) -> dict[str, object]:
        """By part, the status registers that show a fault, for a recording."""
        return {chip.part.name: chip.status for chip in self.converters if chip.status}


def _awaits_12v(chip: "Chip") -> bool:
    """True for a converter that is silent while its part is switched off."""
    return chip.needs_12v and not (chip.started or chip.optional or chip.part.may_be_on)


def _report_error(faults: "FaultTable", chip: "Chip") -> None:
    if not chip.optional and (chip.part.supplied or not chip.needs_12v):
        reason = (reasons.CHIP_ERROR, chip.name, chip.error)
        # One bad transfer is no fault, and costs two ticks: its own, and the restart's.
        faults.observe(chip.part.name, kinds.SENSOR_LOST, reason, 3 if chip.started else 2)


def _report_stuck(faults: "FaultTable", bus: "Bus") -> None:
    faults.observe(BOARD, kinds.BUS_STUCK, bus.name)


def _report_absence(
    faults: "FaultTable", gpu: "Smbpbi", elapsed_ms: int, in_reset: bool | None
) -> None:
    if gpu.absence.update(gpu.part.runs and not in_reset, elapsed_ms):
        faults.observe(gpu.part.name, kinds.SENSOR_ABSENT, gpu.name)
