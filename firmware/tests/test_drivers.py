"""Each chip's definition or driver against the published vectors, with no model in between."""

import math
import struct
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from chip_rig import Registers, entry, reader, tick
from sxmctl.boardfile import thermistor
from sxmctl.boardfile.chips import built_in, built_in_names
from sxmctl.reasons import in_words, kind_name
from sxmfw.common.errors import ChipError
from sxmfw.common.parts import Part
from sxmfw.common.readings import Reading
from sxmfw.cooling.wires import Tachometer
from sxmfw.power.tca9535 import OUTPUT, Tca9535
from sxmfw.sensing.registers import pec
from sxmfw.sensing.sensors import Sensors
from sxmfw.sensing.smbpbi import Rota, Smbpbi
from sxmfw.sensing.thermistor import Thermistor

LM25066 = {0x99: b"\3NSC", 0x9A: b"\10LM25066\0", 0xD9: b"\0"}
TPS546 = {0xAD: b"\6TITk$A", 0x20: b"\x97"} | dict.fromkeys((0x79, 0x8B, 0x8C, 0x8D), b"\0\0")
INA226 = {0xFE: b"TI", 0xFF: b"\x22\x60", 0: b"\x41\x27", 1: b"\0\0", 2: b"\0\0"}
GPU = {0x62: b"\xde", 0x63: b"\x10"}
BLOCK_READ_WORDS = {"0xD1": "current", "0x8B": "output", "0x88": "supply", "0xD2": "power"}


def lm25066_block(diagnostic=0, current=0, output=0, supply=0, power=0):
    return {0xDA: struct.pack("<B6H", 12, diagnostic, current, output, supply, power, 0)}


def described(name, **options):
    """The chip's entry, with a usual value for each option that it needs and is not given."""
    definition = built_in(name).definition
    usual = {"address": definition.addresses[0], "pec": False, "shunt_mohm": 0.5, "limit_mv": 25}
    usual |= {"measures": "temperature"}
    fields = built_in(name).model_fields
    return entry(name, **{key: usual[key] for key in usual if key in fields} | options)


def start(name, contents, **options):
    """Returns the reader, and its error."""
    device = contents if isinstance(contents, Registers) else Registers(contents)
    chip = reader(described(name, **options), device)
    return chip, tick(chip)


def started(name, contents, **options):
    chip, error = start(name, contents, **options)
    assert not error
    return chip


def measured(name, contents, **options):
    chip = started(name, contents, **options)
    assert not tick(chip)
    values = [reading.value for reading in chip.readings]
    return dict(zip(described(name, **options).quantities(), values, strict=True))


def status_of(chip):
    return [kind_name(kind) for kind in chip.faults], [in_words(each) for each in chip.warnings]


def raw(row):
    return int(row["raw"], 16)


def milli(row):
    return approx(row["value"] * 1000, abs=1 + row.get("tolerance", 0) * 1000)


def rows(vectors, name, *registers):
    found = [row for row in vectors[name] if not registers or row.get("reg") in registers]
    assert found
    return found


def fresh_chip(name, file):
    """Its registers at power-up where the vectors have them, and else the least that is taken."""
    definition = built_in(name).definition
    contents = dict.fromkeys(range(256), b"\0\0")
    for check in definition.requires:
        register = definition.register_named(check.register_)
        contents[register.address] = check.equals.to_bytes(2, file["byte_order"])
    for check in definition.identity:
        if check.starts_with:
            prefix = bytes.fromhex(check.starts_with[0])
            contents[definition.register_named(check.register_).address] = (
                bytes([len(prefix)]) + prefix
            )
    return contents | {
        int(at, 16): bytes.fromhex(data) for at, data in file.get("power_up", {}).items()
    }


@pytest.mark.parametrize("name", sorted(set(built_in_names()) - {"lm25066"}))
def test_every_definition_decodes_its_vectors(vector_files, name):
    file, checked = vector_files[name], set()
    for row in file["vectors"]:
        chip = described(name, **row.get("options", {}))
        for reading in chip.definition.readings_with(chip.choices()):
            address = chip.definition.register_named(reading.register_).address
            if "quantity" in row and address == int(row["reg"], 16):
                data = raw(row).to_bytes(2, file["byte_order"])
                contents = fresh_chip(name, file) | {address: data}
                quantity = reading.quantity.replace("measures", "temperature")
                value = measured(name, contents, **row.get("options", {}))[quantity]
                assert quantity.removeprefix("input_") == row["quantity"]
                assert value == (None if row.get("saturated") else milli(row)), row
                checked.add(reading.quantity)
    assert checked == {reading.quantity for reading in built_in(name).definition.readings}


def decoded(word, vout_mode=0, **scale):
    reading = {"quantity": "voltage", "register": "read_vout"} | scale
    definition = {"version": 1, "protocol": "pmbus", "readings": [reading]}
    definition["readings"].append({"quantity": "temperature", "register": "read_iin", "step": 1})
    contents = {0x20: bytes([vout_mode]), 0x8B: word.to_bytes(2, "little"), 0x89: b"\0\0"}
    reading["impossible"] = 0
    chip = reader(entry("own", definition, address=0x24, pec=False), Registers(contents))
    assert (tick(chip), tick(chip)) == ("", "")
    return chip.readings[0].value


def test_pmbus_number_formats(vectors):
    for row in rows(vectors, "linear11"):
        too_large = abs(row["value"]) * 1000 >= 2**30
        assert decoded(raw(row), format="linear11") == (None if too_large else milli(row))
    for row in rows(vectors, "ulinear16"):
        assert decoded(raw(row), int(row["vout_mode"], 16), format="ulinear16") == milli(row)
    for row in rows(vectors, "direct"):
        direct = {"m": row["m"], "b": row["b"], "r": row["R"]}
        assert decoded(raw(row), direct=direct, signed=True) == milli(row)


def test_pec(vectors):
    for row in rows(vectors, "pec"):
        assert pec(bytes.fromhex(row["raw"]), 0) == row["value"]


def test_a_block_read_is_checked_against_its_pec():
    error = start("tps546", TPS546 | {0xAD: b"\6TITk$A\xbe"}, pec=True)[1]
    assert "0x20 fails" in error  # the id has passed
    assert "0xad fails" in start("tps546", TPS546 | {0xAD: b"\6TITk$A\xbf"}, pec=True)[1]


def test_lm25066_readings(vectors):
    for row in rows(vectors, "lm25066", *BLOCK_READ_WORDS):
        contents = LM25066 | lm25066_block(**{BLOCK_READ_WORDS[row["reg"]]: raw(row)})
        value = measured("lm25066", contents, **row.get("options", {}))[row["quantity"]]
        assert value == (milli(row) if raw(row) else 0)


@pytest.mark.parametrize(
    ("strap", "setup", "milliamps"), [(25, 0x14, 25007), (46, 0x04, 12854), (25, 0x10, 12854)]
)
def test_lm25066_range_set_by_register_beats_the_strap(strap, setup, milliamps):
    contents = LM25066 | lm25066_block(current=0x033A) | {0xD9: bytes([setup])}
    assert measured("lm25066", contents, limit_mv=strap)["current"] == milliamps


@pytest.mark.parametrize(
    ("register", "bits", "fault"),
    [
        (0x7C, 0x04, "overcurrent"),
        (0x80, 0x80, "overcurrent"),
        (0x80, 0x40, "mosfet-shorted"),
        (0x7C, 0x10, "input-undervoltage"),
        (0x7C, 0x80, "input-overvoltage"),
        (0x7D, 0x80, "converter-overtemperature"),
    ],
)
def test_lm25066_names_a_trip_and_keeps_the_evidence(register, bits, fault):
    status = dict.fromkeys((0x7A, 0x7C, 0x7D, 0x80), b"\0") | {register: bytes([bits])}
    device = Registers(LM25066 | lm25066_block(diagnostic=0x0A40, current=9) | status)
    chip = started("lm25066", device)
    assert (tick(chip), chip.readings[1].value) == ("", 0)
    assert (chip.off, status_of(chip)[0], device.written) == (True, [fault], [])
    assert (chip.status["DIAGNOSTIC_WORD"], len(chip.status)) == (0x0A40, 5)


def test_a_status_that_changes_under_the_same_word_is_named_and_the_old_one_is_left_whole():
    status = dict.fromkeys((0x7A, 0x7D, 0x80), b"\0") | {0x7C: b"\x10"}
    device = Registers(LM25066 | lm25066_block(diagnostic=0x0A40) | status)
    chip = started("lm25066", device)
    tick(chip)
    first = chip.status
    tick(chip)
    assert chip.status is first
    device.contents[0x7C] = b"\x14"
    tick(chip)
    assert (status_of(chip)[0], first["STATUS_INPUT"]) == (
        ["input-undervoltage", "overcurrent"],
        16,
    )


def test_without_a_pec_a_trip_takes_two_reads_that_agree():
    status = dict.fromkeys((0x7A, 0x7C, 0x7D, 0x80), b"\0")
    device = Registers(LM25066 | lm25066_block(diagnostic=0x0A40) | status)
    chip, read, glitches = started("lm25066", device), device.read, [b"\x04"]
    device.read = lambda at, size: glitches.pop() if at == 0x7C and glitches else read(at, size)
    assert ("0x7c reads 0x0000, not 0x0004" in tick(chip), list(chip.faults)) == (True, [])


def test_a_restart_is_read_back_and_tried_three_times():
    status = dict.fromkeys((0x7A, 0x7C, 0x7D, 0x80), b"\0")
    device = Registers(LM25066 | lm25066_block(diagnostic=0x0840) | status | {0x01: b"\x80"})
    chip = started("lm25066", device)
    chip.restart_if_off()
    tick(chip)
    assert device.written == [b"\x01\x00", b"\x01\x80", b"\x03"]
    device.write = (lost := []).append
    chip.restart_if_off()
    errors = {tick(chip) for _ in range(10)}
    assert (lost, errors) == ([b"\x01\x00"] * 3, {"", "register 0x01 reads 0x0080, not 0x0000"})


def test_tps546_ids(vectors):
    for row in rows(vectors, "tps546", "0xAD"):
        assert measured("tps546", TPS546 | {0xAD: b"\6" + bytes.fromhex(row["raw"])})


@pytest.mark.parametrize(
    ("word", "detail", "expected"),
    [
        (0x0840, {}, (True, False, [], [])),
        (0x0002, {}, (False, False, [], [])),
        (0x0800, {}, (False, True, [], [])),
        (0x8860, {0x7A: b"\x80"}, (True, False, ["overvoltage"], [])),
        (0x8840, {0x7A: b"\x10"}, (True, False, ["undervoltage"], [])),
        (0x4850, {0x7B: b"\x80"}, (True, False, ["overcurrent"], [])),
        (0x0004, {0x7D: b"\x40"}, (False, False, [], ["temperature high"])),
    ],
)
def test_tps546_status(word, detail, expected):
    device = Registers(TPS546 | dict.fromkeys(range(0x7A, 0x7E), b"\0"))
    chip = started("tps546", device)
    tick(chip)
    device.contents |= {0x79: word.to_bytes(2, "little")} | detail
    tick(chip)
    assert (chip.off, chip.out_of_regulation, *status_of(chip)) == expected


@pytest.mark.parametrize("name", built_in_names())
def test_a_bus_that_reads_all_ones_gives_no_value(vector_files, name):
    device = Registers(fresh_chip(name, vector_files[name]) | lm25066_block())
    chip = started(name, device)
    assert (tick(chip), device.slowed) == ("", False)
    device.contents.clear()
    assert tick(chip)
    assert ({reading.value for reading in chip.readings}, device.slowed) == ({None}, True)


@pytest.mark.parametrize("shunt", [b"\x7f\xff", b"\x80\x00"])
def test_a_saturated_ina226_gives_no_current_and_no_power(shunt):
    readings = measured("ina226", INA226 | {1: shunt, 2: b"\x25\x80"})
    assert readings == {"voltage": 12_000, "current": None, "power": None}


def test_a_saturated_lm25066_gives_no_current_and_no_power():
    block = b"\x0c" + struct.pack("<6H", 0x0880, 4095, 2630, 2630, 2600, 400)
    readings = measured("lm25066", LM25066 | {0xDA: block})
    assert [name for name, value in readings.items() if value is None] == ["current", "power"]


def test_an_ina226_of_any_revision_is_taken_and_another_id_names_the_option():
    assert measured("ina226", INA226 | {0xFF: b"\x22\x61"})["voltage"] == 0
    error = start("ina226", INA226 | {0xFF: b"\x32\x20"})[1]
    assert "0x3220" in error and "check_id" in error


def connected_thermistor(beta=3950, fixed_to_nominal=1):
    """Returns a function from the ADC's level to the temperature."""
    chip, levels = Thermistor(Part("inlet"), "ntc", [Reading()]), [0]
    adc = SimpleNamespace(read_u16=lambda: levels[0])
    chip.connect(adc, thermistor.table(beta, fixed_to_nominal))
    chip.poll()

    def read(level):
        levels[0] = level
        chip.poll()
        return chip.readings[0].value

    return read


def test_ntc(vectors):
    read = connected_thermistor()
    for row in rows(vectors, "ntc"):
        assert read(row["raw"]) == approx(row["value"] * 1000, abs=60)


@given(st.floats(1000, 10000), st.floats(-4, 4), st.lists(st.integers(1985, 63550), max_size=20))
def test_any_thermistors_table_follows_the_beta_equation(beta, decades, levels):
    read = connected_thermistor(beta, 10**decades)
    for level in levels:
        inverse = 1 / 298.15 + math.log(10**decades * level / (65535 - level)) / beta
        celsius = min(300, 1 / inverse - 273.15) if inverse > 0 else 300
        assert read(level) == approx(celsius * 1000, abs=60 if 0 <= celsius <= 100 else 1000)


@pytest.mark.parametrize(("level", "cause"), [(0, "short"), (900, "short"), (65535, "open")])
def test_a_broken_ntc_has_no_temperature(level, cause):
    with pytest.raises(ChipError) as error:
        connected_thermistor()(level)
    assert cause in in_words(error.value.args)


def post_box(device, check_id=True):
    gpu = Smbpbi(Part("gpu0"), "smbpbi", [Reading(), Reading()])
    rota = Rota(1)
    rota.transfers_left = 1000
    gpu.connect(device, check_id, rota, 0)
    gpu.poll()
    gpu.sensors = Sensors()
    gpu.sensors.rotas, gpu.sensors.polled, gpu.sensors.slow_chips = [rota], [gpu], [gpu]
    return gpu


def samples(gpu, ticks):
    """Those that are new in the next few ticks."""
    found = []
    for _ in range(ticks):
        gpu.sensors.read(100, False)
        found += [tuple(each.value for each in gpu.readings)] * gpu.readings[0].fresh
    return found


def test_smbpbi_requests_and_replies(vectors):
    wire = {row["value"]: bytes.fromhex(row["raw"]) for row in vectors["smbpbi"]}
    device = Registers(GPU | {0x5C: wire["SUCCESS"], 0x5D: b"\4\x21\0\0\0"})
    device.write = device.written.append
    gpu = post_box(device)
    assert samples(gpu, 2) == []
    device.contents[0x5D] = wire[37.0]
    assert samples(gpu, 2) == [(37000, 37000)]
    assert device.written == [
        wire["get capabilities, page 0"],
        wire["get GPU temperature"],
        wire["get memory temperature"],
    ]
    assert samples(gpu, 30) == [(37000, 37000)] * 3
    for status in ("READY", "INACTIVE", "NOT_SUPPORTED"):
        device.contents |= {0x5C: wire[status], 0x5D: b"\4\x21\x25\0\0"}
        assert samples(gpu, 30) == []
        assert device.written[-1] == wire["get capabilities, page 0"]
    assert {reading.value for reading in gpu.readings} == {None}


@pytest.mark.parametrize("data", [b"\0\0\0\0", b"\0\x97\0\0", b"\0\x25\x01\0", b"\0\xff\xff\xff"])
def test_smbpbi_takes_no_temperature_that_a_running_gpu_cannot_have(data):
    device = Registers(GPU | {0x5C: b"\4\0\0\0\x1f", 0x5D: b"\4\x21\0\0\0"})
    device.write = device.written.append
    gpu = post_box(device)
    samples(gpu, 2)
    device.contents[0x5D] = b"\4" + data
    assert samples(gpu, 20) == []


def test_another_vendors_post_box_is_refused_unless_the_board_file_allows_it():
    with pytest.raises(ChipError):
        post_box(Registers(GPU | {0x62: b"\x86"}))
    assert post_box(Registers(GPU | {0x62: b"\x86"}), check_id=False).started


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("lm25066", LM25066 | {0x99: b"\3ADI"}),
        ("lm25066", LM25066 | {0x9A: b"\7ADM1278"}),
        ("tps546", TPS546 | {0xAD: b"\6TIT\x60\0\0"}),
        ("ina226", INA226 | {0xFF: b"\x32\x20"}),
        ("tmp1075", {0x0F: b"\0\0"}),
    ],
)
def test_another_chip_is_refused_unless_the_board_file_allows_it(name, contents):
    assert "its id is 0x" in start(name, contents)[1]
    assert started(name, contents, check_id=False)


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("tps546", TPS546 | {0x20: b"\x40"}),
        ("tps546", TPS546 | {0x20: b"\x05"}),
        ("ina226", INA226 | {0: b"A "}),
    ],
)
def test_a_chip_in_a_mode_that_would_misread_is_refused(name, contents):
    device = Registers(contents)
    chip, error = start(name, device, check_id=False)
    assert (bool(error), chip.started, device.written) == (True, False, [])


def test_tach_across_the_counters_wrap(vectors):
    for row in rows(vectors, "tach"):
        counts = iter((65_400 + tick * row["raw"] // 10) & 0xFFFF for tick in range(30))
        tach = Tachometer(SimpleNamespace(count=counts.__next__), 2)
        assert [tach.read(100) for _ in range(30)] == [None] * 3 + [milli(row)] * 27


def test_the_expander_believes_a_change_only_once_it_has_read_it_twice():
    steady, misread, changed = b"\x0f\0", b"\0\0", b"\x07\0"
    replies = iter(
        [steady] * 3 + [misread, steady, steady] + [misread, changed] * 2 + [changed] * 2
    )

    def read_into(register, reply):
        reply[:] = next(replies)

    expander = Tca9535(SimpleNamespace(read_into=read_into, slow_down=lambda: None))
    assert [expander.read(OUTPUT) for _ in range(3)] == [0x0F] * 3
    with pytest.raises(ChipError):
        expander.read(OUTPUT)
    assert (expander.read(OUTPUT), next(replies, None)) == (0x07, None)
