"""State files that cannot be read, and a disk that cannot be written."""

import errno
import json
import os

import pytest

from sxmctl.errors import SxmError
from sxmctl.state.names import NameStore

NEWER = '{"version": 2, "limits": [{"gpu": "all", "watts": 200}]}'
QUICK = "guards: {caps: {hold_s: 1}}"


@pytest.fixture
def disk(monkeypatch):
    """Nothing that is written reaches it while `full` is in the set."""
    state, fsync = set(), os.fsync

    def fsync_unless_full(descriptor):
        if state:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fsync_unless_full)
    return state


def fail_a_fan_and_repair_it(machine):
    machine.rig.inject("fan-stall", "fan0")
    machine.run(5)
    lowered = machine.caps("watts")[0]
    machine.rig.repair()
    machine.run(10)
    return lowered, machine.caps("watts")[0]


@pytest.mark.parametrize("text", [NEWER, '{"version": 1, "limits": {"all": {"wa', ""])
def test_a_caps_file_that_cannot_be_read_is_a_fault_and_is_kept(host, tmp_path, text):
    (path := tmp_path / "gpu-limits.json").write_text(text)
    machine = host(QUICK)
    assert fail_a_fan_and_repair_it(machine) == (150, 300)
    machine.restart()
    machine.run(1)
    assert ("newer" in machine.message("caps-unreadable")) == (text == NEWER)
    assert path.read_text() == text


def test_gpu_limit_refuses_to_replace_a_newer_file_and_sets_a_damaged_one_aside(host, tmp_path):
    (path := tmp_path / "gpu-limits.json").write_text(NEWER)
    machine = host()
    with pytest.raises(SxmError, match="from a newer sxmctl, and is kept"):
        machine.gpu_service.set_limits([], {"watts": 200})
    assert path.read_text() == NEWER
    path.write_text("{")
    machine.gpu_service.set_limits([], {"watts": 200})
    machine.run(3)
    assert (machine.caps("watts"), machine.faults()) == ([200] * 4, set())
    assert (tmp_path / "gpu-limits.json.bad").read_text() == "{"


def test_a_caps_file_that_could_not_be_opened_is_read_once_it_can(host, tmp_path):
    (path := tmp_path / "gpu-limits.json").mkdir()
    machine = host()
    machine.run(2)
    assert "Is a directory" in machine.message("caps-unreadable")
    path.rmdir()
    path.write_text('{"version": 1, "limits": {"all": {"watts": 200}}}')
    machine.run(2)
    assert (machine.caps("watts"), machine.faults()) == ([200] * 4, set())


def test_a_guard_that_0_3_1_left_on_is_held_and_then_lifted(host, library, tmp_path):
    before = {gpu["uuid"].lower(): {"watts": 280, "clock": 0} for gpu in library.gpus}
    stored = {"version": 1, "limits": {}, "before": before, "guard": "fan-stall on fan0"}
    (tmp_path / "gpu-limits.json").write_text(json.dumps(stored))
    machine = host("guards: {caps: {watts: 200, clock: 900, hold_s: 5}}")
    machine.run(3)
    assert (machine.caps("watts"), machine.caps("clock")) == ([200] * 4, [900] * 4)
    machine.run(5)
    assert (machine.caps("watts"), machine.caps("clock")) == ([280] * 4, [None] * 4)


def test_a_newer_rails_file_is_a_fault_and_is_kept(host, tmp_path):
    (path := tmp_path / "rails.json").write_text(NEWER)
    machine = host(profile="passive")
    for watts in (42, 250):
        machine.rig.load(watts)
        machine.run(65)
    assert (machine.faults(), path.read_text()) == ({("board", "rails-unreadable")}, NEWER)


def test_a_newer_names_file_is_a_fault_and_is_kept(host, tmp_path):
    (path := tmp_path / "names.json").write_text(NEWER)
    machine = host()
    machine.run(2)
    with pytest.raises(SxmError, match="from a newer sxmctl"):
        machine.fleet.rename(machine.board, "rig")
    assert (machine.faults(), path.read_text()) == ({("board", "names-unreadable")}, NEWER)
    path.unlink()
    machine.fleet.rename(machine.board, "rig")
    machine.run(1)
    assert (machine.faults(), list(NameStore(tmp_path).by_id.values())) == (set(), ["rig"])


def test_on_a_full_disk_the_guard_works_and_no_files_pile_up(host, tmp_path, disk):
    machine = host(QUICK)
    files = set(tmp_path.iterdir())
    disk.add("full")
    assert fail_a_fan_and_repair_it(machine) == (150, 300)
    with pytest.raises(SxmError, match="No space left"):
        machine.gpu_service.set_limits([], {"watts": 200})
    with pytest.raises(SxmError, match="No space left"):
        machine.fleet.rename(machine.board, "rig")
    assert set(tmp_path.iterdir()) == files


def test_what_a_full_disk_refused_is_stored_once_there_is_room(host, library, disk):
    machine = host(QUICK)
    library.cap(library.gpus[0])["watts"] = 250
    disk.add("full")
    machine.rig.inject("fan-stall", "fan0")
    machine.run(6)
    assert "No space left" in machine.message("caps-unsaved")
    disk.clear()
    machine.run(1)
    assert ("board", "caps-unsaved") not in machine.faults()
    machine.restart()
    machine.rig.repair()
    machine.run(10)
    assert machine.caps("watts") == [250, 300, 300, 300]
