"""The levels and defaults that the compiler puts into a plan."""

import pytest

from sxmctl.boardfile.compiler.cooling import compile_section, sensor_levels
from sxmctl.boardfile.compiler.layout import SlotMap
from sxmctl.boardfile.model import BoardFile
from sxmctl.levels import levels_for
from sxmproto.filters import scale
from sxmtest.rig import edited


def board(profile, *edits):
    return BoardFile.model_validate(edited(profile, edits))


def section(board):
    return compile_section(board, SlotMap(board))


def test_levels_that_are_not_given_follow_the_critical_one():
    assert levels_for("temperature") == (80, 83, 88)
    assert levels_for("heatsink_temperature", critical=55) == (52, 55, 72)
    assert levels_for("heatsink_temperature", critical=70) == (67, 70, 75)


def test_a_gpus_memory_is_watched_though_no_zone_lists_it():
    unlisted = board("passive", ("      - {sensor: gpu0.memory", "      # "))
    assert sensor_levels(unlisted)["gpu0.memory_temperature"] == (82, 85, 90)
    (row,) = [row for row in section(unlisted).sources if row.sensor == "gpu0.memory_temperature"]
    assert (row.required, row.levels[:3]) == (False, (82_000, 85_000, 90_000))


def test_a_sensor_in_two_zones_shows_the_lower_levels():
    both = "{sensor: gpu1.temperature}\n      - {sensor: gpu0.temperature, critical: 75}"
    levels = sensor_levels(board("retrofit", ("{sensor: gpu1.temperature}", both)))
    assert levels["gpu0.temperature"] == (72, 75, 88)


@pytest.mark.parametrize("critical", [45, 57.5, 65, 82])
def test_a_stretched_sensor_at_its_critical_level_counts_as_a_die_at_its_own(critical):
    levels = section(board("passive", ("critical: 65", f"critical: {critical}"))).sources[0].levels
    stretched = levels.stretch_from + scale(levels.critical - levels.stretch_from, levels.stretch)
    assert 83_000 <= stretched < 83_050


def test_a_stated_zero_is_not_replaced_by_its_default():
    zeros = "    feed_forward: 0\n    pid: {p: 0}\n    curve:"
    fan = "tach: GP10}", "tach: GP10, min_duty: 0}"
    rows = section(board("passive", ("    curve:", zeros), fan))
    assert (rows.zones[0].feed_forward, rows.zones[0].gains) == (0, (0, 80, 0))
    assert [row.min_duty for row in rows.fans[:2]] == [0, 10_000]
