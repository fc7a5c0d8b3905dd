from unittest import mock

import pytest

from snapshots import A, B, snapshot
from sxmctl.errors import ConflictError, SxmError
from sxmctl.link import replies
from sxmctl.state import known_boards
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmctl.state.timeline import Timeline
from sxmtest.harness import eventually


def test_the_first_chip_with_a_value_gives_a_sensor(tmp_path):
    fleet = Fleet(NameStore(tmp_path))
    for values, shown in [((None, 41_200), (41.2, "host")), ((0, 41_200), (0, "ina226"))]:
        sensor = fleet.publish(snapshot(A, values)).view().sensors["gpu0.power"]
        assert (sensor.value, sensor.source) == shown


def test_old_values_vanish_even_if_nothing_reports_the_loss(tmp_path):
    view = Fleet(NameStore(tmp_path)).publish(snapshot(A, age=3)).view()
    assert (view.connected, view.power, view.sensors["gpu0.power"].value) == (
        False,
        "unknown",
        None,
    )


def test_names_are_unique_and_kept(tmp_path):
    fleet = Fleet(NameStore(tmp_path))
    first, second = fleet.publish(snapshot(A)), fleet.publish(snapshot(B))
    assert (first.name, second.name) == ("p-2a29", f"p-{B}")
    fleet.rename(first, "Rig")
    for taken in ("rig", A):
        with pytest.raises(ConflictError):
            fleet.rename(second, taken)
    assert Fleet(NameStore(tmp_path)).publish(snapshot(A)).name == "Rig"


def test_a_board_is_stored_even_if_the_first_write_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(known_boards, "_RETRY_S", 0.01)
    known = known_boards.KnownBoards(tmp_path / "state")
    fleet = Fleet(NameStore(tmp_path))
    fleet.remember(known)
    (tmp_path / "state").write_text("a file in the folder's place")
    with mock.patch.object(known_boards.log, "warning") as warning, known.running():
        board = fleet.publish(snapshot(A, age=3))
        with pytest.raises(SxmError, match="cannot write"):
            fleet.forget(board)
        assert fleet.listed() == [board]
        eventually(lambda: warning.called)
        (tmp_path / "state").unlink()
        stored = eventually(lambda: known_boards.KnownBoards(tmp_path / "state").by_id)
    assert not stored[A].forgotten


def test_a_switch_with_no_mcu_has_no_reset():
    timeline = Timeline()
    timeline.stored_boot_id = "aaaaaaaa"
    timeline.arrived("bbbbbbbb", "/dev/i2c-1", has_mcu=False)
    assert [event.kind for event in timeline.log.after(0)] == ["board-found"]


def test_version_1_of_the_names_file_opens(tmp_path):
    (tmp_path / "names.json").write_text(f'{{"version": 1, "names": {{"{A}": "rig"}}}}')
    assert NameStore(tmp_path).by_id == {A: "rig"}


def test_an_unreadable_names_file_is_kept(tmp_path):
    (tmp_path / "names.json").write_text("{")
    NameStore(tmp_path).assign(A, "rig")
    assert (tmp_path / "names.json.bad").read_text() == "{"


def test_a_gap_and_a_reboot_show_in_the_events():
    timeline = Timeline()
    timeline.arrived("aaaaaaaa", "port")
    timeline.add(replies.Events(uptime_ms=9, events=[(5, 1, "gpu0", "new", "critical", "", True)]))
    timeline.arrived("bbbbbbbb", "port")
    events = timeline.log.after(1)
    assert [(event.kind, event.active, event.ended) for event in events] == [
        ("events-lost", False, False),
        ("new", True, False),
        ("mcu-reset", False, False),
        ("new", False, True),
    ]
    assert (events[0].message[:9], timeline.last_number) == ("4 earlier", 0)
