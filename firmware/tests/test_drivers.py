"""Each driver against the published vectors, with no chip model in between."""

import struct
from types import SimpleNamespace

import pytest
from pytest import approx

from sxmfw.cooling.tach import Tachometer
from sxmfw.power.tca9535 import Tca9535
from sxmfw.sensing.drivers import SENSORS, load, pmbus_math
from sxmfw.sensing.drivers.base import ChipError

OPTIONS = {
    "pec": False,
    "check_id": True,
    "shunt_mohm": 0.5,
    "limit_mv": 25,
    "measures": "temperature",
    "beta": 3950,
    "nominal_ohm": 10000,
    "fixed_ohm": 10000,
}
LM25066 = {0x99: b"\3NSC", 0x9A: b"\10LM25066\0", 0xD9: b"\0"}
TPS546 = {0xAD: b"\6TITk$A", 0x20: b"\x97"} | dict.fromkeys((0x79, 0x8B, 0x8C, 0x8D), b"\0\0")
INA226 = {0xFE: b"TI", 0xFF: b"\x22\x60", 0: b"\x41\x27", 1: b"\0\0", 2: b"\0\0"}
GPU = {0x62: b"\xde", 0x63: b"\x10"}


class Registers:
    address = 0x24

    def __init__(self, contents):
        self.contents = dict(contents)
        self.written = []

    def read(self, register, length):
        return self.contents.get(register, b"").ljust(length, b"\xff")[:length]

    def write(self, data):
        self.written.append(data)


def started(chip, contents, **options):
    device = contents if isinstance(contents, Registers) else Registers(contents)
    driver = load(SENSORS[chip])(device, OPTIONS | options)
    driver.start()
    return driver


def measured(chip, contents, **options):
    driver = started(chip, contents, **options)
    return dict(zip(driver.quantities, driver.read(100), strict=True))


def raw(row):
    return int(row["raw"], 16)


def milli(row):
    return approx(row["value"] * 1000, abs=1 + row.get("tolerance", 0) * 1000)


def rows(vectors, name, *registers):
    found = [row for row in vectors[name] if not registers or row.get("reg") in registers]
    assert found
    return found


def lm25066_block(diagnostic=0, current=0, output=0, supply=0, power=0):
    return {0xDA: struct.pack("<B6H", 12, diagnostic, current, output, supply, power, 0)}


def test_pmbus_number_formats(vectors):
    for row in rows(vectors, "linear11"):
        assert pmbus_math.linear11(raw(row)) == milli(row)
    for row in rows(vectors, "ulinear16"):
        assert pmbus_math.ulinear16(raw(row), int(row["vout_mode"], 16)) == milli(row)
    for name in ("direct", "lm25066"):
        for row in rows(vectors, name):
            assert pmbus_math.direct(raw(row), row["m"], row["b"], row["R"]) == milli(row)


def test_pec(vectors):
    for row in rows(vectors, "pec"):
        assert pmbus_math.pec(bytes.fromhex(row["raw"])) == row["value"]


def test_a_block_read_is_checked_against_its_pec():
    with pytest.raises(ChipError, match="0x20 fails"):  # the id has passed
        started("tps546", TPS546 | {0xAD: b"\6TITk$A\xbe"}, pec=True)
    with pytest.raises(ChipError, match="0xad fails"):
        started("tps546", TPS546 | {0xAD: b"\6TITk$A\xbf"}, pec=True)


def test_lm25066_readings(vectors):
    fields = {
        "0x88": ("supply", "input.voltage"),
        "0x8B": ("output", "voltage"),
        "0xD1": ("current", "current"),
        "0xD2": ("power", "power"),
    }
    for row in rows(vectors, "lm25066", *fields):
        field, quantity = fields[row["reg"]]
        contents = LM25066 | lm25066_block(**{field: raw(row)})
        value = measured("lm25066", contents, **row.get("options", {}))[quantity]
        assert value == (milli(row) if raw(row) else 0)


def test_lm25066_range_set_by_register_beats_the_strap():
    contents = LM25066 | lm25066_block(current=0x033A) | {0xD9: b"\x14"}
    assert measured("lm25066", contents, limit_mv=25)["current"] == 25007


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
    driver = started("lm25066", device)
    assert driver.read(100)[1] == 0
    assert (driver.off, driver.faults, device.written) == (True, [fault], [])


def test_tps546_readings_and_ids(vectors):
    quantities = {"0x8B": "voltage", "0x8C": "current", "0x8D": "temperature"}
    for row in rows(vectors, "tps546", *quantities):
        contents = TPS546 | {int(row["reg"], 16): raw(row).to_bytes(2, "little")}
        assert measured("tps546", contents)[quantities[row["reg"]]] == milli(row)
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
    driver = started("tps546", device)
    driver.read(100)
    device.contents |= {0x79: word.to_bytes(2, "little")} | detail
    driver.read(100)
    assert (driver.off, driver.out_of_regulation, driver.faults, driver.warnings) == expected


def test_ina226(vectors):
    for row in rows(vectors, "ina226", "0x01", "0x02"):
        contents = INA226 | {int(row["reg"], 16): raw(row).to_bytes(2, "big")}
        readings = measured("ina226", contents, **row.get("options", {}))
        assert readings[row["quantity"]] == (None if row.get("saturated") else milli(row))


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
    with pytest.raises(ChipError, match=r"0x3220.*check_id"):
        started("ina226", INA226 | {0xFF: b"\x32\x20"})


@pytest.mark.parametrize("chip", ["tmp1075", "lm75"])
def test_lm75_family(vectors, chip):
    for row in rows(vectors, chip):
        contents = {0: raw(row).to_bytes(2, "big"), 0x0F: b"\x75\0"}
        assert measured(chip, contents)["temperature"] == milli(row)


def thermistor(level):
    return load(SENSORS["ntc"])(SimpleNamespace(read_u16=lambda: level), OPTIONS).read(100)[0]


def test_ntc(vectors):
    for row in rows(vectors, "ntc"):
        assert thermistor(row["raw"]) == milli(row)


@pytest.mark.parametrize(("level", "cause"), [(0, "short"), (900, "short"), (65535, "open")])
def test_a_broken_ntc_has_no_temperature(level, cause):
    with pytest.raises(ChipError, match=cause):
        thermistor(level)


def test_tach_across_the_counters_wrap(vectors):
    for row in rows(vectors, "tach"):
        counts = iter((65_400 + tick * row["raw"] // 10) & 0xFFFF for tick in range(30))
        tach = Tachometer(SimpleNamespace(count=counts.__next__), 2)
        assert [tach.read(100) for _ in range(30)] == [None] * 3 + [milli(row)] * 27


def test_smbpbi_requests_and_replies(vectors):
    wire = {row["value"]: bytes.fromhex(row["raw"]) for row in vectors["smbpbi"]}
    device = Registers(GPU | {0x5C: wire["SUCCESS"], 0x5D: b"\4\x21\0\0\0"})
    driver = started("smbpbi", device)
    assert [driver.read(100), driver.read(100)] == [None, None]
    device.contents[0x5D] = wire[37.0]
    assert [driver.read(100), driver.read(100)] == [None, (37000, 37000)]
    assert device.written == [
        wire["get capabilities, page 0"],
        wire["get GPU temperature"],
        wire["get memory temperature"],
    ]
    for status in ("READY", "INACTIVE", "NOT_SUPPORTED"):
        device.contents |= {0x5C: wire[status], 0x5D: b"\4\x21\x25\0\0"}
        assert {driver.read(100) for _ in range(30)} == {None}


@pytest.mark.parametrize(
    ("chip", "contents"),
    [
        ("lm25066", LM25066 | {0x99: b"\3ADI"}),
        ("lm25066", LM25066 | {0x9A: b"\7ADM1278"}),
        ("tps546", TPS546 | {0xAD: b"\6TIT\x60\0\0"}),
        ("ina226", INA226 | {0xFF: b"\x32\x20"}),
        ("tmp1075", {0x0F: b"\0\0"}),
        ("smbpbi", GPU | {0x62: b"\x86"}),
    ],
)
def test_another_chip_is_refused_unless_the_board_file_allows_it(chip, contents):
    with pytest.raises(ChipError, match="0x"):
        started(chip, contents)
    assert started(chip, contents, check_id=False)


@pytest.mark.parametrize(
    ("chip", "contents"), [("tps546", TPS546 | {0x20: b"\x40"}), ("ina226", INA226 | {0: b"A "})]
)
def test_a_chip_in_a_mode_that_would_misread_is_refused(chip, contents):
    with pytest.raises(ChipError):
        started(chip, contents)


def test_the_expander_believes_a_change_only_once_it_has_read_it_twice():
    steady, misread, changed = b"\x0f\0", b"\0\0", b"\x07\0"
    replies = iter(
        [steady] * 3 + [misread, steady, steady] + [misread, changed] * 2 + [changed] * 2
    )
    expander = Tca9535(SimpleNamespace(read=lambda register, length: next(replies)))
    assert [expander.output_levels() for _ in range(3)] == [0x0F] * 3
    with pytest.raises(ChipError, match="differ"):
        expander.output_levels()
    assert (expander.output_levels(), next(replies, None)) == (0x07, None)
