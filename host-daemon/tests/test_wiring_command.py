import csv
import errno
import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sxmctl.boardfile.problems import BoardFileError
from sxmctl.boardfile.sources import read_source
from sxmctl.cli.profile import wiring
from sxmctl.errors import BadInputError

EVERY_KEY = str(Path(__file__).with_name("wiring-every-key.yaml"))
TRANSISTOR = ["1 kΩ in series", "4.7 kΩ to GND", "2N3904"]


@pytest.fixture
def report(capsys):
    def run(file, **options):
        wiring(file, as_json=True, **options)
        return json.loads(capsys.readouterr().out)

    return run


def test_the_tables_are_printed(capsys):
    wiring("pex8749")
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["GP20", "26", "latch", "sense"] in lines
    assert ["i2c1", "5", "0x24", "tps546", "switch_core"] in lines
    assert [
        "6",
        "NPN",
        "transistor",
        "2N3904",
        "yes",
        "Q1",
        "Q2",
        "Q3",
        "Q4",
        "X2.Q4",
        "Q5",
    ] in lines


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (
            "water",
            {
                "GP6": TRANSISTOR,
                "GP15": ["4.7 kΩ to GND"],
                "GP16": ["10 kΩ to 3V3 [36]"],
                "GP26": ["10 kΩ to ADC_VREF [35]"],
            },
        ),
        (
            "pex8749",
            {
                "GP5": ["1 kΩ in series", "4.7 kΩ to GND"],
                "GP14": ["4.7 kΩ to GND"],
                "GP15": ["4.7 kΩ to GND"],
                "GP16": ["10 kΩ to 3V3_SB"],
                "P00": ["10 kΩ to GND", "filter", *TRANSISTOR],
                "P03": ["10 kΩ to GND", "filter"],
                "P04": ["10 kΩ to GND", "filter", "10 kΩ to GND"],
                "P10": ["10 kΩ to GND"],
            },
        ),
        (
            EVERY_KEY,
            {
                "GP7": ["4.7 kΩ to 3V3", "buffer"],
                "GP26": ["47 kΩ to ADC_AVDD [43]"],
                "GP29": ["100 nF to GND", "10 kΩ to GND", "47 kΩ in series"],
                "P00": ["10 kΩ to 3V3_SB", "inverter", "filter", *TRANSISTOR],
                "P01": ["10 kΩ to 3V3_SB", "filter"],
                "TACH1": ["10 kΩ to 3V3"],
            },
        ),
    ],
)
def test_each_pin_has_the_parts_that_make_a_reset_safe(report, file, expected):
    through = {row["pin"]: row["through"] for row in report(file)["pins"]}
    assert {pin: through[pin] for pin in expected} == expected


def test_what_is_not_fitted_is_marked_unless_a_fitted_part_needs_it(report):
    found = report(EVERY_KEY)
    fits = {use: row["fit"] for row in found["parts"] for use in row["uses"]}
    assert (fits["blower_number_00"], fits["blower_number_01"]) == ("no", "yes")
    assert fits["blower_number_00 PWM, shared with blower_number_01, blower_number_02"] == "yes"
    assert (fits["spare PWM"], fits["pull-up of gpu1 THERM_OVERT#"]) == ("no", "yes")
    fitted = {row["pin"]: row["fitted"] for row in found["pins"]}
    assert (fitted["GP6"], fitted["GP10"]) == (True, False)
    assert [row["quantity"] for row in found["parts"] if row["value"] == "INA3221"] == [1]


def test_a_users_text_stays_text_in_the_parts_list(report, tmp_path):
    output = tmp_path / "Parts.CSV"
    found = report(EVERY_KEY, output=output)
    with output.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert found["output"] == str(output)
    assert [int(row["Quantity"]) for row in rows] == [row["quantity"] for row in found["parts"]]
    assert """'=HYPERLINK("x"),@SUM(1) +2 <b>""" in [row["Part"] for row in rows]
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]


def test_a_users_text_stays_text_in_the_drawing(tmp_path):
    wiring(EVERY_KEY, tmp_path / "board.svg")
    svg = ElementTree.parse(tmp_path / "board.svg").getroot()
    assert '=1+1 <script>alert(1)</script> & "quotes" ]]>' in "".join(svg.itertext())
    assert svg.find(".//{*}script") is None


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_the_board_file_is_never_the_output(tmp_path, link):
    board = output = tmp_path / "board.csv"
    board.write_bytes(read_source("water"))
    if link:
        link(output := tmp_path / "other.svg", board)
    with pytest.raises(BadInputError, match="is the board file"):
        wiring(str(board), output)
    assert board.read_bytes() == read_source("water")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("board.png", "must end in .svg"),
        ("board.yaml", "must end in .svg"),
        ("absent/board.svg", "there is no folder"),
        ("folder.svg", "not a regular file"),
        ("x" * 300 + ".svg", "too long"),
    ],
    ids=range(5),
)
def test_a_bad_output_is_refused_with_its_cause(tmp_path, name, cause):
    (tmp_path / "folder.svg").mkdir()
    with pytest.raises(BadInputError, match=cause):
        wiring("water", tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.svg"]


def test_a_failure_leaves_the_old_output_whole(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    output, broken = tmp_path / "board.svg", tmp_path / "broken.yaml"
    output.write_text("old")
    broken.write_text("version: 1")
    with pytest.raises(BoardFileError):
        wiring(str(broken), output)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(BadInputError, match="No space left"):
        wiring("water", output)
    assert output.read_text() == "old"
    assert set(tmp_path.iterdir()) == {output, broken}
