"""LM25066. Sources: datasheet SNVS824C; coefficients from Linux's lm25066.c."""

from sxmsim.chips import pmbus
from sxmsim.chips.pmbus import STATUS_CML, STATUS_INPUT, STATUS_MFR_SPECIFIC, block, to_direct, word

_RANGES = {25: ((13661, -5200), (736, -3300)), 46: ((6854, -3100), (369, -1900))}
_FIXED = {
    0x19: b"\xb0",
    0x99: block(b"NSC"),
    0x9A: block(b"LM25066\0"),
    0xD9: b"\0",
}
# The diagnostic word's bits: the status register and bit that each repeats.
_DIAGNOSTIC = (
    (15, pmbus.STATUS_VOUT, 0x20),
    (14, STATUS_INPUT, 0x03),
    (13, STATUS_INPUT, 0x20),
    (12, STATUS_INPUT, 0x40),
    (10, pmbus.STATUS_TEMPERATURE, 0x40),
    (8, STATUS_MFR_SPECIFIC, 0x40),
    (5, STATUS_INPUT, 0x10),
    (4, STATUS_INPUT, 0x80),
    (3, STATUS_INPUT, 0x04),
    (2, pmbus.STATUS_TEMPERATURE, 0x80),
    (1, STATUS_CML, 0xFF),
    (0, STATUS_MFR_SPECIFIC, 0x80),
)
_OFF_AND_NOT_GOOD = 0x0840
_TIMER_LATCHED_OFF = 0x0200


class Lm25066(pmbus.HotSwapChip):
    names = ("lm25066",)
    max_khz = 400  # by its CAPABILITY
    status_registers = (
        pmbus.STATUS_VOUT,
        STATUS_INPUT,
        pmbus.STATUS_TEMPERATURE,
        STATUS_CML,
        STATUS_MFR_SPECIFIC,
    )

    def latch_conditions(self) -> None:
        if not self.part.enabled:
            self.status[STATUS_INPUT] |= 0x10  # the enable pin is the undervoltage pin
        if self.part.tripped:
            self.status[STATUS_INPUT] |= 0x04

    def respond(self, command: int) -> bytes | None:
        if command in _FIXED:
            return _FIXED[command]
        part, shunt = self.part, self.options["shunt_mohm"]
        (amps_m, amps_b), (watts_m, watts_b) = _RANGES[self.options["limit_mv"]]
        words = {  # in the order of the block read
            0xE1: self._diagnostic_word(),
            0xD1: to_direct(part.amps, amps_m * shunt, amps_b, -2),
            0x8B: to_direct(part.volts, 22070, -1800, -2),
            0x88: to_direct(part.supply.volts, 22070, -1800, -2),
            0xD2: to_direct(part.watts, watts_m * shunt, watts_b, -2),
            0x8D: to_direct(part.surface_c, 16, 0, 0),
        }
        if command == 0xDA:
            return block(b"".join(map(word, words.values())))
        return word(words[command]) if command in words else super().respond(command)

    def _diagnostic_word(self) -> int:
        bits = sum(1 << bit for bit, at, mask in _DIAGNOSTIC if self.status[at] & mask)
        bits |= _TIMER_LATCHED_OFF if self.part.tripped else 0
        return bits | (0 if self.part.switched_on else _OFF_AND_NOT_GOOD)
