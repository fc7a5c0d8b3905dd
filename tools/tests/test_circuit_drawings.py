"""The circuits' drawings and their page, against their source and the shipped profiles."""

import csv
import re
from collections import Counter
from importlib.resources import files

import pytest
import yaml

from circuits import backplane, latch, stages
from circuits.drawings import FOLDER, sheets
from circuits.sheet import Sheet
from sxmctl.boardfile.sources import load_source
from sxmctl.wiring.build import wiring_of
from sxmctl.wiring.tables import parts_csv

PAGE = FOLDER.with_name("hardware.md").read_text(encoding="utf-8").split("## Reference circuits")[1]


def profile(name):
    return yaml.safe_load((files("sxmctl") / f"profiles/{name}.yaml").read_text())


def net_at(sheet, ref, pin=0):
    (part,) = (part for part in sheet.parts if part.ref == ref)
    return sheet.nets()[part.pins[pin]]


def test_the_committed_drawings_are_current():
    drawn = {f"{sheet.name}.svg": sheet.svg() for sheet in sheets()}
    committed = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.iterdir()}
    stale = [name for name in drawn | committed if drawn.get(name) != committed.get(name)]
    assert not stale, "run: PYTHONPATH=tools python -m circuits"


def test_the_page_shows_each_drawing_and_lists_each_part_with_its_value():
    listed = [
        (ref, value)
        for refs, value in re.findall(r"^\| ([A-Z]\d+(?:, [A-Z]\d+)*) \| (.+?) \|", PAGE, re.M)
        for ref in refs.split(", ")
    ]
    drawn = set()
    for sheet in sheets():
        assert f"](circuits/{sheet.name}.svg)" in PAGE
        sheet.nets()
        drawn |= {(part.ref.rstrip("AB"), part.marking) for part in sheet.parts if part.ref}
    assert sorted(listed) == sorted(drawn)


@pytest.mark.parametrize("name", ["pex8749", "passive"])
def test_the_drawings_use_the_pins_of_the_backplane_profiles(name):
    board = profile(name)
    power = board["power"]
    assert net_at(stages.fan(), "R1") == board["fans"]["fan0"]["pwm"]
    assert net_at(stages.tach(), "C1") == board["fans"]["fan0"]["tach"]
    assert net_at(latch.latch(), "U4A") == power["latch"]["set"]
    assert net_at(latch.latch(), "U4B") == power["latch"]["clear"]
    assert net_at(latch.latch(), "R10", 1) == power["latch"]["sense"]
    assert net_at(latch.ps_on(), "R15") == power["sequence"][0]["enable"]
    assert net_at(backplane.perst(), "R20", 1) == power["host_perst"]
    assert net_at(backplane.i2c(), "R23") == board["buses"]["i2c1"]["sda"]
    assert f"to {board['parts']['gpu0']['overt']}<" in latch.overt_gate().svg()


def test_a_backplanes_parts_list_has_every_part_of_the_latch_and_the_other_boxes():
    board = load_source("passive")
    drawn = Counter()
    for sheet in [latch.latch(), latch.ps_on(), backplane.perst(), backplane.standby()]:
        drawn.update({p.ref.rstrip("AB"): p.marking for p in sheet.parts if p.ref}.values())
    gate = {part.ref.rstrip("AB"): part.marking for part in latch.overt_gate().parts}
    drawn.update(4 * list(gate.values()))
    listed = Counter()
    for row in csv.DictReader(parts_csv(wiring_of(board)).decode("utf-8-sig").splitlines()):
        listed[row["Value"]] += int(row["Quantity"])
    assert not drawn - listed
    assert (listed["TPS3808G01"], listed["74LVC2G14"], listed["74HC30"]) == (4, 5, 1)
    assert listed["74LVC1G17"] == len(board.power.sequence)


@pytest.mark.parametrize("name", ["retrofit-relay", "water"])
def test_the_relay_stage_uses_the_pin_of_the_relay_profiles(name):
    assert net_at(stages.relay(), "R5") == profile(name)["power"]["cut"]


def crossing_wires():
    sheet = Sheet("test", "")
    sheet.port("A", (0, 0))
    sheet.wire((0, 0), (4, 0))
    sheet.pull_down("R1", 1e3, (4, 0))
    sheet.port("B", (2, 1))
    sheet.wire((2, 1), (2, -1))
    sheet.pull_down("R2", 1e3, (2, -1))
    return sheet


def test_wires_that_only_cross_are_not_joined():
    sheet = crossing_wires()
    assert (net_at(sheet, "R1"), net_at(sheet, "R2")) == ("A", "B")


def test_a_short_between_two_names_is_refused():
    sheet = crossing_wires()
    sheet.wire((2, 0.5), (3, 0.5), (3, 0))
    with pytest.raises(ValueError, match="shorted"):
        sheet.nets()


def test_a_wire_that_misses_its_pin_is_refused():
    sheet = crossing_wires()
    sheet.wire((4, 0), (5, 0))
    with pytest.raises(ValueError, match=r"nothing is connected at \[\(5, 0\)\]"):
        sheet.nets()
