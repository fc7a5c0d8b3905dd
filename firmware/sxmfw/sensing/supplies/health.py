"""Reports what is wrong with each supply, going by itself and by the others. It never cuts."""

from sxmfw.sensing.chip import GPU_HEARD_MS
from sxmproto.catalogue import faults as kinds
from sxmproto.catalogue.reasons import chips as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.faults.table import FaultTable
    from sxmfw.sensing.chip import SlowChip
    from sxmfw.sensing.supplies.supply import Supply

_PERIOD_MS = 500  # a supply's slower readings come at this rate
_SAMPLES = 7  # a trouble begins, or ends, once this many in a row agree

# The bits of a sample. Those of the supply's own `meanings` follow.
_SILENT, _SAGS, _LEFT_OFF = 1, 2, 4
_OWN_BITS_FROM = 3


class _Record:
    def __init__(self, supply: "Supply") -> None:
        self.supply = supply
        self.confirmed = 0
        self._samples = [0] * _SAMPLES
        self._next = 0

    def add(self, sample: int) -> None:
        self._samples[self._next] = sample
        self._next = (self._next + 1) % _SAMPLES
        if sample != self.confirmed:
            self._confirm(sample, sample)

    def _confirm(self, in_all: int, in_any: int) -> None:
        for each in self._samples:
            in_all &= each
            in_any |= each
        self.confirmed = self.confirmed & in_any | in_all


class Health:
    def __init__(self, from_gpus: "list[SlowChip]", sag_mv: int) -> None:
        self._from_gpus = from_gpus
        self._sag_mv = sag_mv
        self._records: list[_Record] = []
        self._left_ms = _PERIOD_MS
        self._on_count = 0
        self._troubled = False

    def add(self, supply: "Supply") -> None:
        supply.turn = len(self._records)  # so that their longer turns fall in different ticks
        self._records.append(_Record(supply))

    def skip_tick(self) -> None:
        for record in self._records:
            record.supply.skip_tick()

    def report(self, faults: "FaultTable", elapsed_ms: int) -> None:
        self._left_ms -= elapsed_ms
        if self._left_ms <= 0:
            self._left_ms = _PERIOD_MS
            self._count_those_on()
            self._sample_each()
        if self._troubled:
            self._report_each(faults)

    def _count_those_on(self) -> None:
        self._on_count = 0
        for record in self._records:
            if record.supply.started and record.supply.is_on():
                self._on_count += 1

    def _sample_each(self) -> None:
        self._troubled = False
        for record in self._records:
            record.add(self._sample(record.supply))
            if record.confirmed:
                self._troubled = True

    def _sample(self, supply: "Supply") -> int:
        board_runs = self._on_count > 0 or self._hears_a_gpu()
        if not supply.started:
            return _SILENT if board_runs or supply.answers_on_standby else 0
        found, is_on = supply.troubles(board_runs) << _OWN_BITS_FROM, supply.is_on()
        if is_on and (supply.voltage.value or self._sag_mv) < self._sag_mv:
            found |= _SAGS
        if is_on is False and self._on_count and supply.part.supplied:
            found |= _LEFT_OFF
        return found

    def _hears_a_gpu(self) -> bool:
        for chip in self._from_gpus:
            is_recent = chip.max_age_ms - chip.left_ms < GPU_HEARD_MS
            if is_recent and chip.readings[0].value is not None:
                return True
        return False

    def _report_each(self, faults: "FaultTable") -> None:
        for record in self._records:
            if record.confirmed:
                _report(faults, record.supply, record.confirmed)


def _report(faults: "FaultTable", supply: "Supply", troubles: int) -> None:
    part = supply.part.name
    if troubles & _SILENT and supply.error:
        faults.observe(part, kinds.SENSOR_LOST, (reasons.CHIP_ERROR, supply.name, supply.error))
        if supply.error[0] == reasons.NO_ANSWER:
            faults.observe(part, kinds.SENSOR_LOST, (reasons.MAY_LACK_MAINS,))
    if troubles & _SAGS:
        faults.observe(part, kinds.RAIL_SAG)
    explained = False
    for bit in range(len(supply.meanings)):
        if troubles >> _OWN_BITS_FROM + bit & 1:
            kind, reason = supply.meanings[bit]
            faults.observe(part, kind, reason)
            explained = explained or kind == kinds.SUPPLY_FAULT
    if troubles & _LEFT_OFF and not explained:
        faults.observe(part, kinds.SUPPLY_FAULT, (reasons.JUDGED, (reasons.LEFT_OFF,)))
