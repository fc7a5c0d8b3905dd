import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sxmctl.boardfile.chips import CODED, built_in_names
from sxmctl.boardfile.compiled import compile_board, to_document, to_yaml
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.loading import load
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.problems import BoardFileError
from sxmctl.boardfile.sources import PROFILES, load_source, profile_names, read_source
from sxmsim.chips import MODELS

TEXT = read_source("pex8749").decode()
GPU0_SOURCES = TEXT[TEXT.index("    sources:") : TEXT.index("    curve:")]


def loaded(text):
    return to_document(load(text.encode()))


def edited(old, new):
    assert old in TEXT
    return TEXT.replace(old, new, 1)


def problem(data):
    with pytest.raises(BoardFileError) as error:
        load(data if isinstance(data, bytes) else data.encode())
    return error.value.problems[0]


def line_of(text, needle):
    return text[: text.rindex(needle)].count("\n") + 1


@pytest.mark.parametrize("name", ["passive", "pex8749", "retrofit"])
def test_a_profile_fits_the_schema_and_survives_export(name):
    assert name in profile_names()
    schema = json.loads((PROFILES / "board.schema.json").read_text())
    # Editors read YAML 1.2, in which `off` is text.
    jsonschema.validate(yaml.safe_load(read_source(name).replace(b": off", b': "off"')), schema)
    document = to_document(load_source(name))
    jsonschema.validate(document, schema)
    assert loaded(to_yaml(document)) == document
    assert to_document(load(compile_board(load_source(name)))) == document


def test_the_shipped_schema_is_current_and_catches_a_mistake():
    schema = json.loads((PROFILES / "board.schema.json").read_text())
    assert schema == {"$schema": schema["$schema"]} | BoardFile.model_json_schema(), "make schema"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(json.dumps(loaded(TEXT)).replace("tach", "tacho")), schema)


def test_every_chip_has_a_model_in_the_simulator():
    assert {*CODED, *built_in_names()} == set(MODELS)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("shunt_mohm", "shunt_ohm", "unknown key 'shunt_ohm'; did you mean 'shunt_mohm'?"),
        ("zones:", "zone:", "unknown key 'zone'; did you mean 'zones'?"),
        ("tmp1075", "tmp175", "unknown chip 'tmp175'; did you mean 'tmp1075'?"),
        ("tca9535", "tca9555", "unknown chip 'tca9555'; did you mean 'tca9535'?"),
        ("  fan1: {", "  FAN0: {", "duplicate key 'fan0', first on line"),
        ("tach: GP11", "tach: GP4", "GP4 is used twice: for fan1's tach and for the mux's reset"),
        ("enable: P03", "enable: p01", "P01 is used twice"),
        ("sda: GP2\n", "sda: GP16\n", "GP16 cannot be i2c1's SDA; use GP2, GP6, GP10"),
        ("pwm: GP7", "pwm: GP25", "GP25 cannot be fan1's PWM"),
        ("pwm: GP7", "pwm: pin7", "'pin7' is not a Pico pin"),
        ("pwm: GP7", "pwm: GP22", "fan1's PWM on GP22 shares a PWM channel with GP6"),
        ("{chip: smbpbi, bus: i2c1, channel: 0, address: 0x4c}",
         "{chip: ntc, pin: GP20, measures: temperature}", "use GP26, GP27, GP28"),
        ("address: 0x11", "address: 16", "address clash at 0x10 on i2c1"),
        ("channel: 6, address: 0x48", "address: 0x049", "gpu1's tmp1075 (channel 1"),
        ("address: 0x24", "address: 0x070", "address clash at 0x70 on i2c1"),
        ("channel: 0, address: 0x48", "channel: 0, address: 48", "did you mean 0x48?"),
        ("address: 0x49", "address: 0x92", "did you mean 0x49?"),
        ("bus: i2c0,", "bus: i2c0, channel: 1,", "i2c0 has no mux"),
        ("[80, 100]", "[80, 20]", "the curve falls from 40:25 to 80:20"),
        ("[80, 100]", "[30, 100]", "temperatures must rise"),
        ("[80, 100]", "[80, 101]", "80:101 is outside"),
        ("[80, 100]", "[80, .nan]", "curve"),
        ("[80, 100]", "[80, inf]", "finite"),
        (GPU0_SOURCES, "    sources: []\n", "zone gpu0 has no source"),
        ("gpu0.temperature,", "gpu0.temprature,", "did you mean 'gpu0.temperature'?"),
        ("gpu0.temperature,", "gpu0.power,", "unknown temperature sensor 'gpu0.power'"),
        ("fans: [fan0]", "fans: [fan0, fan9]", "unknown fan 'fan9'"),
        ("  fan0: {", "  fan4: {pwm: GP21}\n  fan0: {", "fan4 is in no zone"),
        ("part: gpu0", "part: gpu7", "unknown part 'gpu7'"),
        ("part: gpu1", "part: gpu0", "step gpu1 switches gpu0"),
        ("policy: off", "policy: of ", "did you mean 'off'?"),
        ("shunt_mohm: 0.5, ", "", "the key 'shunt_mohm' is missing"),
        ("limit_mv: 25", "limit_mv: 30", "known: 25, 46"),
        ("{chip: lm25066, bus: i2c1, channel: 5, address: 0x10, shunt_mohm: 0.5, limit_mv: 25}",
         "{chip: lm25066, bus: i2c1, address: 0x10, shunt_mohm: 0.5}", "'limit_mv' is missing"),
        ("{chip: smbpbi, bus", "{bus", "the key 'chip' is missing"),
        ("fuse: true", "fuse: maybe", "not 'maybe'"),
        ("version: 1", "version: 2", "upgrade sxmctl"),
        ("    sda: GP2", "\tsda: GP2", "use spaces"),
        ("name: pex8749", "name: pex\x008749", "control character"),
    ],
)  # fmt: skip
def test_a_mistake_is_named_with_its_line(old, new, cause):
    text = edited(old, new)
    found = problem(text)
    assert cause in found.message
    assert found.line == TEXT[: TEXT.index(old)].count("\n") + 1


OWN_CHIP = """\
chips:
  tmp75:
    version: 1
    addresses: [0x48, 0x4f]
    registers: {temperature: 0}
    readings:
      - {quantity: measures, register: temperature, bits: [15, 7], step: 0.5}
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[0x48, 0x4f]", "[0x4f, 0x48]", "the lowest address first"),
        ("[0x48, 0x4f]", "0x48", "addresses: expected a list"),
        ("quantity: measures", "quantity: humidity", "unknown quantity 'humidity'"),
    ],
)
def test_a_mistake_in_a_definition_is_named_there_and_not_where_the_chip_is_used(old, new, cause):
    text = edited("chip: tmp1075", "chip: tmp75") + OWN_CHIP.replace(old, new)
    found = problem(text)
    assert cause in found.message
    assert found.line == line_of(text, new)


@pytest.mark.parametrize("chip", ["tps546", "pmbus"])
def test_a_converters_temperature_never_passes_for_a_gpus_die(chip):
    smbpbi = "{chip: smbpbi, bus: i2c1, channel: 0,"
    added = f"{{chip: {chip}, bus: i2c1, channel: 7, address: 0x25}}\n      - {smbpbi}"
    slots = SlotMap(load(edited(smbpbi, added).encode()))
    assert not slots.of("gpu0.temperature", chip)
    assert slots.of("gpu0.converter_temperature", chip)
    assert slots.of("switch_core.temperature", "tps546")


@pytest.mark.parametrize("source", ["gpu0.temperature", "gpu0.converter_temperature"])
def test_a_converters_temperature_cannot_be_what_cools_a_gpu(source):
    text = f"""\
version: 1
name: desk
buses: {{i2c1: {{sda: GP2, scl: GP3}}}}
parts: {{gpu0: {{chips: [{{chip: tps546, bus: i2c1, address: 0x24}}]}}}}
fans: {{fan0: {{pwm: GP6}}}}
zones: {{gpu0: {{fans: [fan0], sources: [{source}], curve: [[40, 25], [80, 100]]}}}}
"""
    assert f"unknown temperature sensor '{source}'" in problem(text).message


def test_one_address_may_repeat_on_different_channels():
    assert loaded(edited("address: 0x49", "address: 0x48"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace(" ", "\N{NO-BREAK SPACE}"),
        TEXT.replace("\n", "  \n\n"),
        "$ sxmctl profile show pex8749\n" + TEXT,
        "(.venv) ana@rig:~/boards$ cat board.yaml\n" + TEXT + "(.venv) ana@rig:~/boards$ \n",
        "[ana@rig ~]$ cat board.yaml\n" + TEXT,
        "PS C:\\boards> type board.yaml\n" + TEXT,
        "```yaml\n" + TEXT + "```\n",
        "---\n" + TEXT + "...\n",
        "".join(line if "description" in line else line.upper() for line in TEXT.splitlines(True)),
        TEXT.replace("0x48", "72").replace("0x49", '"0x49"').replace("GP10", "010"),
        TEXT.replace("true", "on").replace("false", "Off"),
        TEXT.replace("policy: off", "policy: false"),
        TEXT.replace("[[40, 25], [80, 100]]", "[40:25, 80:100]"),
        edited("curve: ", "curve: &c ").replace("curve: [[40, 25], [80, 100]]", "curve: *c"),
        edited("{pwm: GP6,", "&fan {pwm: GP6,").replace("{pwm: GP7,", "{<<: *fan, pwm: GP7,"),
    ],
    ids=range(17),
)
def test_a_file_as_people_save_it_means_the_same(text):
    assert loaded(text) == loaded(TEXT)


def test_on_and_off_mean_what_was_meant():
    document = loaded(edited("policy: off", "policy: on").replace("name: clocks", "name: off"))
    assert (document["power"]["policy"], document["power"]["sequence"][3]["name"]) == ("on", "off")


def test_a_prompt_does_not_shift_the_line_numbers():
    text = "\n$ cat board.yaml\n" + edited("zones:", "zone:")
    assert problem(text).line == line_of(text, "zone:")


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10)
)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TEXT + "#" * 256_000, "over 256 kB"),
        ("a: " + "[" * 100_000, "nested more than"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(50)), "nested"),
        (BOMB, "once aliases are expanded"),
        ("a: &a [*a]", "no complete anchor"),
        ("", "empty"),
        ("just words", "expected `key: value`"),
        (TEXT + "---\n" + TEXT, "second document"),
        (TEXT.encode("utf-16"), "save the file as UTF-8"),
    ],
    ids=range(9),
)
def test_what_is_no_board_file_is_refused(data, cause):
    assert cause in problem(data).message


@given(
    st.integers(0, len(TEXT)),
    st.integers(0, 30),
    st.text("[]{}:,-&*!|>'\"#%@`?<= \n\t0123456789xae.é²", max_size=6),
)
def test_any_slip_of_the_hand_gives_a_board_or_a_problem_on_a_real_line(at, length, typed):
    text = TEXT[:at] + typed + TEXT[at + length :]
    try:
        assert loaded(text)["version"] == 1
    except BoardFileError as error:
        assert 1 <= error.problems[0].line <= text.count("\n") + 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("sensor: gpu3.", "sensor: gpu2.", "no fan follows gpu3"),
        ("fan3: {", "fan3: {fitted: no, ", "no fan follows gpu3"),
        ("  input:", "  input:\n    fitted: no", "a fitted chip that gives input.voltage"),
        ("gpu3.temperature", "input.temperature", "known: none"),
    ],
)
def test_a_gpu_cannot_be_left_unwatched(old, new, cause):
    assert cause in problem(read_source("passive").decode().replace(old, new)).message


@pytest.mark.parametrize(
    ("profile", "old", "new", "message"),
    [
        ("passive", "critical: 65}", "critical: 65, power_down: 60}", "power_down over it"),
        ("passive", "critical: 65}", "critical: 65, warning: 70}", "warning must be under"),
        ("passive", "curve: [[40, 25], [80, 100]]", "target: 90", "less than or equal to 78"),
        ("passive", "curve: [[40, 25], [80, 100]]", "pid: {p: 1}", "a curve or a target"),
        ("passive", "sense: GP20", "sense: GP5", "GP5 is used twice"),
        ("retrofit", "  gpu0:\n", "  gpu0:\n    overt: GP16\n", "from an unpowered one"),
        (
            "retrofit",
            "fans: [fan0]",
            "fans: [fan0]\n    feed_lost: {sensor: gpu0.temperature, below: 45, duty: 40}",
            "that the board measures itself",
        ),
        (
            "passive",
            "    sources:\n",
            "    feed_lost: {sensor: gpu0.heatsink_temperature, below: 45, duty: 40}\n"
            "    sources:\n      - gpu1.temperature\n",
            "does not feel gpu1's heat",
        ),
    ],
)
def test_an_unsafe_level_law_or_pin_is_refused(profile, old, new, message):
    with pytest.raises(BoardFileError, match=message):
        load(read_source(profile).decode().replace(old, new, 1).encode())


@pytest.mark.parametrize(
    ("profile", "old", "new", "message"),
    [
        ("passive", "0x40, shunt_mohm: 1", "0x40, shunt_mohm: 5", "only 16 A; gpu0.*2.73 mΩ or"),
        ("passive", "0x44, shunt_mohm: 0.5", "0x44, shunt_mohm: 1", "input draws up to 120 A"),
        ("pex8749", "0x11, shunt_mohm: 0.5", "0x11, shunt_mohm: 2", "only 12 A; gpu1.*0.83 mΩ or"),
    ],
)
def test_a_shunt_whose_range_the_part_exceeds_is_refused(profile, old, new, message):
    text = read_source(profile).decode().replace(old, new)
    found = problem(text)
    assert (found.line, bool(re.search(message, found.message))) == (line_of(text, new), True)
