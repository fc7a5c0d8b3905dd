"""Judges fuses, converters and the 12 V feed from their readings and status."""

from sxmfw.common.readings import highest
from sxmproto.catalogue import faults as kinds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.readings import Reading
    from sxmfw.faults.table import FaultTable
    from sxmfw.sensing.converter import Converter

# A judgement, not from a datasheet. Back-feed can hold a dead rail well above 0 V, and the
# LM25066 reads 0.76 A with no current at all.
UP_MV = 10_000
_BLOWN_DROP_MV = 3000
_BLOWN_BELOW_MA = 2000
_CONFIRM_TICKS = 3
_SAG_TICKS = 2
_SAG_MV = 11_400  # the 5% that an ATX supply is allowed


def report_sag(faults: "FaultTable", millivolts: int | None) -> None:
    if millivolts is not None and millivolts < _SAG_MV:
        faults.observe("input", kinds.RAIL_SAG, "", _SAG_TICKS)


def report_converter(faults: "FaultTable", part: str, converter: "Converter") -> None:
    """For a converter or hot-swap controller that is meant to be on."""
    # An LM25066 that was disabled has also latched an undervoltage, which would only mislead.
    for kind in [kind for kind in converter.faults if kind in kinds.TRIPS] or converter.faults:
        faults.observe(part, kind, "output off" if converter.off else "")
    for warning in converter.warnings:
        faults.observe(part, kinds.CONVERTER_WARNING, warning)
    if converter.off and not converter.faults:
        faults.observe(part, kinds.CONVERTER_OFF, "", _CONFIRM_TICKS)
    if converter.out_of_regulation:
        faults.observe(part, kinds.POWER_NOT_GOOD, "", _CONFIRM_TICKS)


class Fuse:
    """State is "ok", "tripped" (a hot-swap controller cut off), "blown" or "unknown"."""

    def __init__(
        self,
        part: str,
        supply: "list[Reading]",
        voltage: "Reading",
        current: "Reading",
        hot_swap: "Converter | None",
    ) -> None:
        self.part = part
        self.state = "unknown"
        self._supply = supply
        self._voltage = voltage
        self._current = current
        self._hot_swap = hot_swap
        self._ticks_open = 0
        self.evidence = ""

    def update(self, faults: "FaultTable", powered: bool, latched_for: int | str | None) -> None:
        if (
            latched_for == kinds.FUSE_BLOWN or latched_for in kinds.TRIPS
        ):  # its power is cut, so no telling
            self.state = "blown" if latched_for == kinds.FUSE_BLOWN else "tripped"
            self._ticks_open = 0
            return
        if self.state == "blown" and not self._ticks_open:  # just cleared
            self.state = "unknown"
        verdict = self._judge() if powered else "unknown"
        self._ticks_open = min(self._ticks_open + 1, _CONFIRM_TICKS) if verdict == "blown" else 0
        if self._ticks_open == _CONFIRM_TICKS and self.state != "blown":
            self.evidence = f"{self._voltage.value} mV after it, {highest(self._supply)} mV before"
        if verdict != "blown" or self._ticks_open == _CONFIRM_TICKS:
            self.state = verdict
        if self.state == "blown":
            faults.observe(self.part, kinds.FUSE_BLOWN, self.evidence)

    def _judge(self) -> str:
        load, current = self._voltage.value, self._current.value
        if load is None:
            return "unknown"  # a silent chip is a sensor fault, not a blown fuse
        if self._hot_swap and self._hot_swap.off:
            return "tripped" if self._hot_swap.faults else "unknown"
        if load >= UP_MV or current is None or current >= _BLOWN_BELOW_MA:
            return "ok"
        supply = highest(self._supply)
        if supply is not None and supply >= UP_MV and supply - load >= _BLOWN_DROP_MV:
            return "blown"
        return "unknown"
