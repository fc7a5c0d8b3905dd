"""Chips that a board file defines itself: their mistakes, and what no definition can do."""

import operator
import random
import re
import textwrap
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chip_rig import Registers, reader, tick
from sxmctl.boardfile import chips
from sxmctl.boardfile.compiled import compile_board, to_document, to_yaml
from sxmctl.boardfile.compiler import compile_plan, plan_files, timing
from sxmctl.boardfile.compiler.programs import compile_program
from sxmctl.boardfile.loading import load
from sxmctl.boardfile.problems import BoardFileError
from sxmctl.boardfile.scaling import ScaleError, integer_scale
from sxmctl.boardfile.sources import read_source
from sxmfw.sensing.registers import pec
from sxmsim.chips.tmp1075 import Lm75

MANUAL = (Path(__file__).parents[2] / "docs" / "chips.md").read_text(encoding="utf-8")
EXAMPLE = MANUAL.split("```yaml\n")[1].split("```")[0]
USUAL = {"shunt_mohm": 0.5, "limit_mv": 25, "measures": "temperature"}


def own_copy(name, **options):
    """A board file that holds a built-in chip's definition as its own, and uses it once."""
    model = chips.built_in(name)
    options = {key: USUAL[key] for key in USUAL if key in model.model_fields} | options
    entry = {"chip": "own", "bus": "i2c0", "address": model.addresses[0]} | options
    definition = re.sub(r"(?m) *#.*|^\n", "", (chips.FOLDER / f"{name}.yaml").read_text("utf-8"))
    return (
        "version: 1\nname: bench\nbuses: {i2c0: {sda: GP0, scl: GP1}}\nfans: {}\nzones: {}\n"
        f"chips:\n  own:\n{textwrap.indent(definition, '    ')}"
        f"parts:\n  rail:\n    chips:\n      - {entry}\n"
    )


def only_chip(text):
    return next(iter(load(text.encode()).parts.values())).chips[0]


def problem(text):
    with pytest.raises(BoardFileError) as error:
        load(text.encode())
    return error.value.problems[0]


@pytest.mark.parametrize("name", chips.built_in_names())
def test_a_built_in_definition_passes_every_check_and_survives_storage_and_export(name):
    board = load(own_copy(name).encode())
    own = board.parts["rail"].chips[0]
    built_in = chips.built_in(name).model_validate(own.model_dump() | {"chip": name})
    assert compile_program(own) == compile_program(built_in)
    assert list(plan_files(compile_board(board), "a").values()) == [compile_plan(board)]
    assert compile_plan(load(to_yaml(to_document(board)).encode())) == compile_plan(board)


@pytest.mark.parametrize("name", chips.built_in_names())
def test_a_built_in_definition_takes_every_shunt(name):
    for shunt_mohm in (0.05, 0.333, 7, 1000) * ("shunt_mohm" in chips.built_in(name).model_fields):
        only_chip(own_copy(name, shunt_mohm=shunt_mohm))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("lm75", "    version: 1", "    version: 2", "less than or equal to 1"),
        ("lm75", "max_khz", "max_hz", "did you mean 'max_khz'?"),
        ("lm75", "[0x48, 0x4f]", "[0x48, 0x7f]", "less than or equal to 119"),
        ("lm75", "register: temperature", "register: temp", "unknown register 'temp'"),
        ("lm75", "bits: [15, 7]", "bits: [16, 7]", "within its 16 bits"),
        ("lm75", "bits: [15, 7]", "bits: [7, 15]", "highest bit first"),
        ("lm75", "bits: [15, 7]", "at: 1", "past the end of temperature"),
        ("lm75", "step: 0.5", "step: 5000", "the MCU counts only to 1073741"),
        ("lm75", "step: 0.5", "step: 0.5, valid: [300, 400]", "no count"),
        ("lm75", "step: 0.5", "step: 0.5, direct: {m: 1}", "one of `step`, `direct` and `format`"),
        ("lm75", "bits: [15, 7], signed: true, step: 0.5", "format: linear11", "protocol: pmbus"),
        ("lm75", "  own:", "  host:", "cannot be named host"),
        ("ina226", "quantity: voltage", "quantity: volts", "did you mean 'voltage'?"),
        ("ina226", "quantity: voltage", "quantity: duty", "unknown quantity 'duty'"),
        ("ina226", "- quantity: current", "- quantity: voltage", "two readings give voltage"),
        ("ina226", "equals: 0x2260", "equals: 0x2261", "outside its `mask`"),
        ("ina226", "    requires:", "    setup: [{register: die_id, value: 7}]\n    requires:",
         "die_id is not listed under `may_write`"),
        ("ina226", "    requires:", "    may_write: [configuration]\n    requires:",
         "neither `setup` nor `status` writes configuration"),
        ("ina226", "    requires:", "    options: {address: {default: no}}\n    requires:",
         "an option cannot be named address"),
        ("lm25066", "address: 0xd9", "address: 0x15", "reading command 0x15 would run it"),
        ("lm25066", "      device_setup:", "      operation: 0xd0\n      device_setup:",
         "PMBus already defines operation"),
        ("lm25066", "    identity:", "    setup: [{register: operation, value: 0}]\n"
         "    requires: [{register: operation, equals: 0}]\n    identity:", "so it is not written"),
        ("lm25066", "when: {limit_mv: 46}", "when: {limit_mv: 45}", "not one of limit_mv's"),
        ("lm25066", "0x80: overcurrent", "0x80: fan-stall", "unknown fault 'fan-stall'"),
        ("lm25066", '["4e"]', "[NSC]", "in hexadecimal"),
    ],
)  # fmt: skip
def test_a_mistake_in_a_definition_is_named_with_its_line(name, old, new, cause):
    text = own_copy(name)
    found = problem(text.replace(old, new, 1))
    assert cause in found.message
    assert found.line == text[: text.index(old)].count("\n") + 1


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("lm75", "step: 0.5", "step: 0.5, impossible: 0", "all ones would pass"),
        ("tps546", "may_write: [clear_faults]", "", "add clear_faults to `may_write`"),
        ("tps546", "needs_12v: true", "", "`status` is for a converter"),
    ],
)
def test_a_definition_that_leaves_out_a_protection_is_refused(name, old, new, cause):
    assert cause in problem(own_copy(name).replace(old, new)).message


def test_a_field_of_three_bytes_is_scaled_and_signed():
    text = EXAMPLE.replace("temperature: 0x00", "temperature: {address: 4, size: 3}")
    text = text.replace("bits: [15, 7]", "bits: [23, 4]").replace("step: 0.5", "step: 0.0003125")
    for data, expected in ((b"\x4b\xf0\x00", 97_200), (b"\xb4\x10\x00", -97_200)):
        chip = reader(only_chip(text), Registers({4: data}))
        assert (tick(chip), tick(chip), chip.readings[0].value) == ("", "", expected)


def test_chips_that_could_overrun_the_tick_are_refused():
    def board(parts):
        text = own_copy("lm25066").replace("size: 12", "size: 32").partition("parts:")[0]
        entry = "{chip: own, bus: i2c0, shunt_mohm: 1, limit_mv: 25, pec: no, address: "
        return (
            text
            + "parts:\n"
            + "".join(f"  rail{n}: {{chips: [{entry}{0x10 + n}}}]}}\n" for n in range(parts))
        )

    assert load(board(4).encode())
    assert re.search(r"can take \d+ ms of one tick.*rail\d+'s own", problem(board(12)).message)


def test_built_in_chips_are_refused_only_if_they_overrun_a_calm_tick():
    def board(parts):
        entry = "{{chip: lm25066, bus: i2c0, shunt_mohm: 1, limit_mv: 25, address: {}}}".format
        rails = [[entry(0x10 + 3 * n + each) for each in range(3)] for n in range(parts)]
        lines = [f"  rail{n}: {{chips: [{', '.join(rail)}]}}\n" for n, rail in enumerate(rails)]
        return own_copy("lm75").partition("chips:")[0] + "parts:\n" + "".join(lines)

    assert load(board(8).encode())
    assert "ms of one tick" in problem(board(16)).message


def test_the_manuals_example_is_silent_in_the_simulator_and_reads_once_it_has_a_model(rig):
    board = rig("retrofit", edits=[(read_source("retrofit").decode(), EXAMPLE)])
    assert (board.duties(), board.faults()) == ([100], {("gpu0", "sensor-lost")})
    board.board.buses["i2c1"].attach(Lm75(board.board.gpus["gpu0"], {"address": 0x48}), None)
    board.run(2)
    truth = board.gpus("heatsink_temperature")[0]
    assert board.sensors()["gpu0.heatsink_temperature"] == pytest.approx(truth, abs=0.6)


class Small(int):
    """An integer whose arithmetic fails wherever MicroPython's would need a second word."""


def _checked(operation, order):
    def method(*operands):
        result = operation(*map(int, operands[::order]))
        assert -(2**30) <= result < 2**30, f"{operation.__name__}{operands} overflows"
        return Small(result)

    return method


for _name in ("add", "sub", "mul", "floordiv", "mod", "lshift", "rshift", "and", "or", "xor"):
    _operation = getattr(operator, f"__{_name}__")
    setattr(Small, f"__{_name}__", _checked(_operation, 1))
    setattr(Small, f"__r{_name}__", _checked(_operation, -1))


class SmallBytes(bytearray):
    def __getitem__(self, at):
        found = super().__getitem__(at)
        return Small(found) if isinstance(at, int) else found


def test_the_overflow_check_notices_one():
    with pytest.raises(AssertionError, match="overflows"):
        12_000 * (SmallBytes(b"\x5a")[0] * 1000)


@given(
    st.fractions(Fraction(1, 10**6), 10**6),
    st.fractions(-(10**9), 10**9) | st.just(Fraction(0)),
    st.integers(1, 24),
    st.booleans(),
    st.data(),
)
def test_a_scale_is_refused_or_is_close_and_cannot_overflow(slope, intercept, bits, signed, data):
    lowest = -(2 ** (bits - 1)) * signed
    highest = lowest + 2**bits - 1
    try:
        multiplier, offset, divisor = integer_scale(slope, intercept, lowest, highest)
    except ScaleError:
        assert bits > 16 or slope < 1 or slope * 2**bits + abs(intercept) > 2**17
        return
    full_scale = slope * max(-lowest, highest) + abs(intercept)
    for raw in (lowest, highest, data.draw(st.integers(lowest, highest))):
        value = int((Small(raw) * multiplier + offset) // divisor)
        assert abs(value - (raw * slope + intercept)) <= 1.001 + full_scale / 5000


class Hostile:
    """Answers with extreme and random bytes. It mostly passes the checks, to be read at all."""

    address = 0x24

    def __init__(self, program, seed):
        self.sent, self.ms = set(), 0
        self._pec, self._chance = program.pec, random.Random(seed)
        self._blocks = {
            at: bytes([size]) + bytes.fromhex(starts[0]) for at, size, starts in program.id_blocks
        }
        self._sizes = {read.command: read.block_size for read in program.reads}
        self._stored = {}
        for register, _, wanted in program.mode_checks + program.id_checks:
            data = self._stored.setdefault(register.command, bytearray(register.length))
            data[register.low] |= wanted & 0xFF
            data[register.high or 0] |= wanted >> 8

    def _count(self, written, read):
        self.ms += (bool(written) + written + bool(read) + read) * 9 / 100

    def read(self, command, length):
        self._count(1, length)
        chance = self._chance
        data = bytearray(
            chance.choice((0, 0, 0x7F, 0x80, 0xFF, chance.randrange(256))) for _ in range(length)
        )
        if command in self._blocks:
            data[:] = self._blocks[command].ljust(length, b"\0")[:length]
        elif command in self._stored and chance.random() < 0.9:
            data[:] = self._stored[command].ljust(length, b"\0")[:length]
        elif self._sizes.get(command):
            data[0] = self._sizes[command]
        if self._pec and length > 1:
            data[-1] = pec(bytes((0x48, command, 0x49)) + data[:-1], 0)
        return data

    def read_into(self, command, reply):
        reply[:] = self.read(*command, len(reply))

    def transfer(self, register):
        self.read_into(register.command, register.reply)

    def write(self, data):
        self._count(len(data), 0)
        data = data[:-1] if self._pec and len(data) > 1 else data
        self.sent.add(data)
        self._stored[data[0]] = bytearray(data[1:])

    def slow_down(self):
        pass


def declared_writes(definition):
    order = "big" if definition.is_big_endian else "little"
    allowed = {"clear_faults": {b"\x03"}, "operation": {b"\x01\x00", b"\x01\x80"}}
    for write in definition.setup:
        register = definition.register_named(write.register_)
        data = bytes([register.address]) + write.value.to_bytes(register.size, order)
        allowed.setdefault(write.register_, set()).add(data)
    return {data for name in definition.may_write for data in allowed[name]}


def run_against_a_hostile_chip(chip, seed, ticks):
    """Returns how many values it gave."""
    program = compile_program(chip)
    device = Hostile(program, seed)
    firmware, values = reader(chip, device), 0
    others = firmware.program.override[2].values() if program.override else ()
    for reads in (firmware.reads, *others):
        for register in reads:
            register.reply = SmallBytes(register.reply)
    for number in range(ticks):
        device.ms = 0
        if program.status and number % 5 == 0:
            firmware.restart_if_off()
        tick(firmware)
        assert device.ms <= timing.worst_ms(program)
        values += sum(reading.value is not None for reading in firmware.readings)
    assert device.sent <= declared_writes(chip.definition)
    return values


@pytest.mark.parametrize("name", chips.built_in_names())
def test_no_reply_makes_a_built_in_chip_overflow_overrun_or_write_more(name):
    assert run_against_a_hostile_chip(only_chip(own_copy(name)), 0, 400) > 20


NUMBERS = ["0", "1", "2", "3", "7", "23", "32", "-1", "0x15", "0x21", "0xffff", "0xffffff"]
NUMBERS += ["1e-9", "0.001", "16.3", "4000", "1e6", "1e9", "-1e9"]


@settings(max_examples=150)
@given(st.sampled_from(chips.built_in_names()), st.randoms(use_true_random=False))
def test_a_mutated_definition_is_refused_on_a_real_line_or_is_safe(name, chance):
    text = own_copy(name)
    first = text.index("protocol" if "protocol" in text else "max_khz")
    for _ in range(chance.randint(1, 2)):
        pattern = chance.choice(
            [r"(?<=[ \[])-?\d[\w.]*"] * 3 + [r"(?<=: )[a-z]\w+", r"(?m)^ +\S.*\n"]
        )
        found = list(re.compile(pattern).finditer(text, first, text.index("parts:")))
        old = chance.choice(found)
        new = chance.choice(NUMBERS if "\\d" in pattern else ["", chance.choice(found)[0]])
        text = text[: old.start()] + new + text[old.end() :]
    try:
        chip = only_chip(text)
    except BoardFileError as error:
        assert 1 <= error.problems[0].line <= text.count("\n") + 1
    else:
        run_against_a_hostile_chip(chip, chance.random(), 40)
