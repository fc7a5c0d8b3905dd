"""A chip that supplies a rail: its status, and clearing and restarting it after a trip."""

from sxmfw.common.errors import ChipError
from sxmfw.sensing.reader import RegisterChip, fetch
from sxmproto.catalogue.reasons import chips as reasons

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from sxmfw.common.errors import Reason
    from sxmfw.sensing.registers import Detail

_RESTART_TRIES = 3
_CLEARS_AT_START = 2  # the first may not have arrived
_ALL_ONES = 0xFFFF


class Converter(RegisterChip):
    """Its status is that of the last read. A change replaces the lists and the dict, whole."""

    off = False
    out_of_regulation = False
    faults: "Sequence[int]" = ()  # their kinds
    warnings: "Sequence[Reason]" = ()
    status: dict[str, int] | None = None  # the registers behind them, for the flight recorder

    _word = -1  # the last status word
    _calm = False  # while that word stays, there is nothing to do about it
    _turn = 1  # an index into the reads
    _clears_due = _CLEARS_AT_START
    _restart_tries = 0

    def restart_if_off(self) -> None:
        """Asks the next read to restart the converter if it is off. Later ones retry a failure."""
        self._restart_tries, self._calm = _RESTART_TRIES, False

    def fail(self, error: Exception) -> None:
        super().fail(error)
        self.off = self.out_of_regulation = False
        self._word, self._clears_due = -1, _CLEARS_AT_START
        self._forget()

    def poll(self) -> None:
        if not self.started:
            self.start()
            return
        if self.program.takes_turns:
            self._read_in_turn()
        else:
            self.due = self.reads
            if error := fetch(self):
                raise error
        word = self.reads[0].value()
        if word != self._word or not self._calm:
            self._update_status(word)
        self.finish_poll()
        self.error = None

    def _read_in_turn(self) -> None:
        """Reads the status and one other register, or all of them if anything has happened."""
        for reading in self.readings:
            reading.fresh = False
        reads = self.reads
        self.read(reads[0])
        if reads[0].value() == self._word:
            self._turn = self._turn % (len(reads) - 1) + 1
            self.read(reads[self._turn])
        else:
            self._read_the_rest()

    def _read_the_rest(self) -> None:
        for index in range(1, len(self.reads)):
            self.read(self.reads[index])

    def _zero(self) -> None:
        for index in self.program.zero_when_off:
            self.readings[index].value = 0

    def _update_status(self, word: int) -> None:
        """Names the latched status bits. They are cleared only while the rail is running."""
        if word == _ALL_ONES:
            raise ChipError(reasons.IMPOSSIBLE_VALUE, self.reads[0].command[0], word)
        program = self.program
        off = self.off = word & program.off != 0
        self.out_of_regulation = not off and word & program.not_good != 0
        flagged = word & program.flagged
        if self._restart_tries:
            if off:
                self._restart()
                flagged = 0
            self._restart_tries = 0
        # Bits found when a rail has just come up were latched by its own start.
        if flagged and (off or not self._clears_due):
            self._read_details(word)
        elif self.status:
            self._forget()
        if off:
            self._clears_due = _CLEARS_AT_START
            self._zero()
        elif flagged:
            self._clear()
            if self._clears_due:
                self._clears_due -= 1
        else:
            self._clears_due = 0
        self._word = word
        self._calm = not (off or flagged)

    def _restart(self) -> None:
        self._restart_tries -= 1
        self.write_all(self.program.restart)
        self._clear()

    def _clear(self) -> None:
        """Sends CLEAR_FAULTS with no PEC.

        One flipped bit turns that command into OPERATION, which would take the PEC as its data.
        """
        self.device.write(self.program.clear)

    def _forget(self) -> None:
        self.faults, self.warnings, self.status = (), (), None

    def _read_details(self, word: int) -> None:
        """Allocates nothing while they stay the same, as they do on a rail that is switched off."""
        changed = word != self._word or not self.status
        for detail in self.program.details:
            if word & detail[2] and self._read_detail(detail):
                changed = True
        if changed:
            self._name_details(word)

    def _read_detail(self, detail: "Detail") -> bool:
        """Returns True if the register differs from the last status."""
        register = detail[1]
        self.read(register)
        bits = register.value()
        if bits and not self.program.pec:  # a trip cuts power, so it takes two reads
            self.require(register, 0xFF, bits)
        return not self.status or self.status.get(detail[0]) != bits

    def _name_details(self, word: int) -> None:
        status, faults, warnings = {}, [], []
        for name, register, summary, fault_bits, warning_bits in self.program.details:
            if word & summary:
                bits = status[name] = register.value()
                faults += _meanings(fault_bits, bits)
                warnings += [(reason,) for reason in _meanings(warning_bits, bits)]
        if self.program.word_name:
            status[self.program.word_name] = word
        self.faults, self.warnings, self.status = faults, warnings, status


def _meanings(table: bytes, bits: int) -> list[int]:
    """The table has masks and their meanings by turns."""
    return [table[at + 1] for at in range(0, len(table), 2) if bits & table[at]]
