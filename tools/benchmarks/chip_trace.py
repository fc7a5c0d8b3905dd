"""Follows the firmware's calls on the emulated chip from outside, and adds up their cost."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.bytecode import firmware_functions
from sxmsim.errors import SimulatorError
from sxmsim.rp2040.chip import Chip
from sxmsim.rp2040.fast_core import CYCLE_NS
from sxmsim.rp2040.interpreter import TRUE, Interpreter

COLLECTION = "gc.collect"
_CONTROL_TICK = "sxmfw.controller.Controller.tick"
# These take only the time that is left, and return True if they had work to do.
_SPARE_TIME_WORK = {"sxmfw.loop.Loop._work", "sxmfw.controller.Controller.save_recording"}
_SP, _LR = 13, 14


@dataclass
class Period:
    """From the start of one control tick to the next, in ms of a busy core or a busy bus."""

    began_s: float
    whole: float = 0
    control: float = 0
    collection: float = 0
    spare_time_work: float = 0
    control_bytes: int = 0  # allocated

    @property
    def total(self) -> float:
        return self.whole - self.spare_time_work


@dataclass
class Cost:
    """Of one function. A generator's counts as that of whatever resumes it."""

    calls: int = 0
    inclusive_ms: float = 0
    own_ms: float = 0  # with wire time
    wire_ms: float = 0
    own_bytes: int = 0
    bytes_in_control: int = 0


@dataclass
class _Call:
    name: str
    stack_pointer: int
    began_ms: float
    collection_ms: float  # the trace's total as it began


@dataclass
class Record:
    periods: list[Period] = field(default_factory=list)
    free_bytes: list[int] = field(default_factory=list)  # after each collection
    costs: dict[str, Cost] = field(default_factory=lambda: defaultdict(Cost))


class Trace:
    """The launcher must be running. The trace then lasts through resets."""

    def __init__(self, chip: Chip) -> None:
        if not chip.fast_core:
            raise SimulatorError("tracing the emulated chip needs a C compiler, as `cc`")
        self.interpreter = Interpreter(chip.mcu)
        self.functions = firmware_functions(self.interpreter.rom_qstrs)
        names = {each.name for module in self.functions.values() for each in module}
        if _CONTROL_TICK not in names:
            raise SimulatorError(f"the firmware has no {_CONTROL_TICK}; update {__name__}")
        self.record = Record()
        self.first_tick_s = 0.0  # when it ended
        self.after_collection: Callable[[], None] = lambda: None
        self._chip, self._watch, self._core = chip, chip.fast_core.watch, chip.mcu.core
        self._boots = 0
        self._calls: list[_Call] = []
        self._period: Period | None = None
        self._in_control = False
        self._returns: set[int] = set()
        self._names: dict[int, str] = {}  # by the address of the bytecode
        self._busy_ms = self._wire_ms = self._collection_ms = 0.0
        self._allocated = 0
        self._watch(self.interpreter.function_caller, self._on_function)
        self._watch(self.interpreter.collector, self._on_collection)

    def take(self) -> Record:
        """What has been recorded since the last call."""
        record, self.record = self.record, Record()
        return record

    def name_of(self, function: int) -> str:
        interpreter = self.interpreter
        if (at := interpreter.bytecode_of(function)) not in self._names:
            module = interpreter.name_of(interpreter.module_of(function))
            known = self.functions.get(module, ())
            same = (f.name for f in known if interpreter.read(at, len(f.bytecode)) == f.bytecode)
            self._names[at] = next(same, module)
        return self._names[at]

    def _catch_up(self) -> None:
        """Charges what has happened to the running function, and ends the calls that are over."""
        wire_ms = sum(bus.wire_ns for bus in self._chip.buses) / 1e6
        busy_ms = self._core.cycles * CYCLE_NS / 1e6 + wire_ms
        allocated = self.interpreter.allocated_bytes()
        new_bytes = max(0, allocated - self._allocated)
        if self._boots != self._chip.boots:
            self._boots, self._calls, self._period = self._chip.boots, [], None
            self._in_control = False
            self._names.clear()
            self.interpreter.forget_heap()
        if self._calls:
            cost = self.record.costs[self._calls[-1].name]
            cost.own_ms += busy_ms - self._busy_ms
            cost.wire_ms += wire_ms - self._wire_ms
            cost.own_bytes += new_bytes
            cost.bytes_in_control += new_bytes * self._in_control
        if self._period:
            self._period.whole += busy_ms - self._busy_ms
            self._period.control_bytes += new_bytes * self._in_control
        self._busy_ms, self._wire_ms, self._allocated = busy_ms, wire_ms, allocated
        # By the stack pointer, because a call that raises never comes to its return address.
        while self._calls and self._calls[-1].stack_pointer <= self._core.registers[_SP]:
            self._end(self._calls.pop())

    def _on_function(self) -> None:
        self._catch_up()
        self._begin(self.name_of(self._core.registers[0]))

    def _on_collection(self) -> None:
        self._catch_up()
        self._begin(COLLECTION)

    def _begin(self, name: str) -> None:
        registers = self._core.registers
        if registers[_LR] not in self._returns:
            self._returns.add(registers[_LR])
            self._watch(registers[_LR], self._catch_up)
        self._calls.append(_Call(name, registers[_SP], self._busy_ms, self._collection_ms))
        self.record.costs[name].calls += 1
        if name == _CONTROL_TICK:
            self.record.periods += [self._period] if self._period else []
            self._period, self._in_control = Period(self._chip.time_ns / 1e9), True

    def _end(self, call: _Call) -> None:
        took_ms = self._busy_ms - call.began_ms
        self.record.costs[call.name].inclusive_ms += took_ms
        period = self._period or Period(0)
        without_collections = took_ms - (self._collection_ms - call.collection_ms)
        if call.name == COLLECTION:
            self._collection_ms += took_ms
            period.collection += took_ms
            self._names.clear()  # an unloaded function's address may now go to another
            self.record.free_bytes.append(self.interpreter.free_bytes())
            self.after_collection()
        elif call.name == _CONTROL_TICK:
            period.control, self._in_control = without_collections, False
            self.first_tick_s = self.first_tick_s or self._chip.time_ns / 1e9
        elif call.name in _SPARE_TIME_WORK and self._core.registers[0] == TRUE:
            period.spare_time_work += without_collections
