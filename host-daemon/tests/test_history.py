import asyncio
import contextlib
import functools
import io
import sqlite3
import threading
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snapshots import A, snapshot
from sxmctl.api.context import Known
from sxmctl.api.recordings import get_explanation
from sxmctl.durations import parse_moment, parse_seconds
from sxmctl.errors import BadInputError, ConflictError
from sxmctl.history import archive as archiving
from sxmctl.history import query, records, samples
from sxmctl.history.archive import Archive
from sxmctl.history.database import Database
from sxmctl.history.export import CsvWriter
from sxmctl.link import replies
from sxmctl.state.explanation import explain
from sxmctl.state.fleet import STALE_AFTER_S, Fleet
from sxmctl.state.names import NameStore
from sxmctl.state.recordings import RecordingCache
from sxmproto.recording import CHUNK

DAY = 86400
NOW = 20_000 * DAY
POWER = [("gpu0.power", "ina226")]
STORED = Path(__file__).parent / "stored"


@pytest.fixture
def db(tmp_path):
    with Database(tmp_path / "db").writing(synced=False) as connection:
        yield connection


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr(archiving, "_PATIENCE_S", 0)  # it is not running
    with contextlib.closing(sqlite3.connect(tmp_path / "history.sqlite3")) as db:
        db.executescript((STORED / "history-1.sql").read_text())
    return Archive(tmp_path)


def write(db, values_by_age, channels=POWER):
    polls = [samples.Poll(NOW - age, channels, list(values)) for age, *values in values_by_age]
    samples.write(db, records.touch_board(db, A), polls)


def prune(db, now):
    """To the end of the backlog."""
    changes = None
    while changes != (changes := db.total_changes):
        samples.prune(db, now)


def read(db, age, sensors=("gpu0.power",), **more):
    return query.read(db, A, set(), query.Question(list(sensors), NOW - age, NOW, **more), NOW)


@contextlib.contextmanager
def run(folder):
    archive = Archive(folder)
    with archive.running():
        yield archive, Fleet(NameStore(folder), archive)


def note(timeline, message="m"):
    return timeline.log.add("board", "note", "info", message)


def fault(number, kind, active=True):
    return replies.Events(uptime_ms=9, events=[(number, 1, "gpu0", kind, "critical", "", active)])


def test_a_missing_value_is_a_gap_and_the_first_chip_with_one_counts(db):
    rows = [(5, 1000, 9000), (5, None, 3000), (4, None, None), (2, 0, None)]
    write(db, rows, [*POWER, ("gpu0.power", "host")])
    past = read(db, 60)
    assert (past.step, past.times[0].timestamp()) == (1, NOW - 5)
    assert dict(past.sensors["gpu0.power"]) == {
        "unit": "W",
        "mean": [2, None, None, 0],
        "min": [1, None, None, 0],
        "max": [3, None, None, 0],
    }


@given(
    st.lists(st.tuples(st.floats(0, 1), st.integers(-(2**30), 2**30)), min_size=1, max_size=20),
    st.sampled_from([10, 3600, 7200, DAY, 30 * DAY]),
    st.integers(2, query.MAX_POINTS),
)
def test_peaks_survive_any_span_in_a_bounded_number_of_points(
    tmp_path_factory, readings, span, points
):
    with Database(tmp_path_factory.getbasetemp() / "peaks").writing(synced=False) as db:
        db.execute("DELETE FROM samples")
        for share, milli in readings:
            write(db, [(1 + int(share * (span - 1)), milli)])
        samples.prune(db, NOW)
        past = read(db, span, points=points)
    series, values = past.sensors["gpu0.power"], [milli / 1000 for _, milli in readings]
    assert len(past.times) <= points
    assert max(v for v in series.max if v is not None) == max(values)
    assert min(v for v in series.min if v is not None) == min(values)


def test_an_hour_has_seconds_and_a_month_has_minutes(db):
    write(db, [(30 * DAY - 1, 1000), (30 * DAY - 61, 2000), (3599, 3000)])
    samples.prune(db, NOW)
    assert read(db, 3600).step == 1
    first = query.Question(["gpu0"], NOW - 30 * DAY, NOW - 29 * DAY, step=60)
    assert query.read(db, A, set(), first, NOW).sensors["gpu0.power"].mean == [1, 2]
    with pytest.raises(BadInputError, match="kept for an hour"):
        read(db, 4500, step=1)
    with pytest.raises(BadInputError, match="over 5000"):
        read(db, 30 * DAY, step=60)


@pytest.mark.parametrize("days", [-35, 5])
def test_a_time_that_is_not_kept_gets_no_other_times_values(db, days):
    write(db, [(30 * DAY, 1000), (0, 2000)])
    question = query.Question([], NOW + days * DAY, NOW + (days + 1) * DAY)
    assert query.read(db, A, set(), question, NOW + 0.5).times == []


def test_old_samples_go_and_their_pages_are_used_again(db):
    pages = []
    for month in range(4):
        now = NOW + month * 31 * DAY
        write(db, [(NOW - now + hour * 3600, 1) for hour in range(31 * 24)])
        prune(db, now)
        (oldest,) = db.execute("SELECT min(time) FROM samples").fetchone()
        assert 30 * DAY < now - oldest < 30.5 * DAY
        pages += db.execute("PRAGMA page_count").fetchone()
    assert pages[-1] < 1.05 * pages[1]


def test_the_samples_of_a_board_that_is_gone_age_as_others_are_recorded(db):
    gone = records.touch_board(db, "gone")
    samples.write(db, gone, [samples.Poll(NOW - 31 * DAY, POWER, [1])])
    write(db, [(hour * 3600, 1) for hour in range(31 * 24)])
    prune(db, NOW)
    assert not db.execute("SELECT * FROM samples WHERE board = ?", [gone]).fetchall()


@pytest.fixture
def clock(monkeypatch):
    """The host's clock, which is off by `error`."""
    clock = SimpleNamespace(elapsed=0, error=0)
    clock.time, clock.monotonic = lambda: NOW + clock.elapsed + clock.error, lambda: clock.elapsed
    for module in (archiving, records):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(archiving, "_PATIENCE_S", 60)
    return clock


def poll_for(seconds, clock, archive, fleet):
    for _ in range(seconds):
        fleet.publish(snapshot(A))
        archive.flush()
        clock.elapsed += 1


@pytest.mark.parametrize("jump_s", [365 * DAY, -365 * DAY])
@pytest.mark.parametrize("comes_back", [True, False])
def test_samples_go_on_with_no_gap_across_a_step_of_the_clock(tmp_path, clock, jump_s, comes_back):
    with run(tmp_path) as (archive, fleet):
        clock.error = jump_s
        poll_for(30, clock, archive, fleet)
        clock.error = 0 if comes_back else jump_s
        poll_for(30, clock, archive, fleet)
        past = archive.history(A, set(), query.Question([], clock.time() - 600, clock.time()))
    assert past.sensors["gpu0.power"].mean == [41.2] * 60


@pytest.mark.parametrize("jump_s", [365 * DAY, 2 * 3600, -365 * DAY])
@pytest.mark.parametrize("recorded_s", [600, 31 * DAY])
@pytest.mark.parametrize("at_the_start", [False, True])
def test_a_clock_that_is_wrong_for_30_s_loses_no_history(
    tmp_path, monkeypatch, clock, jump_s, recorded_s, at_the_start
):
    monkeypatch.setattr(samples, "_STEPS_PRUNED_AT_ONCE", 10**9)
    ages = [*range(1, 4000, 20), *range(4000, 31 * DAY, 3600)]
    with contextlib.closing(Database(tmp_path / archiving.FILE_NAME)) as file:  # noqa: SIM117
        with file.writing(synced=False) as db:
            write(db, [(age, age) for age in ages if age < recorded_s])

    def shown():
        with run(tmp_path) as (archive, fleet):
            spans = (query.Question([], NOW - span, NOW) for span in (3600, 30 * DAY))
            timeline = fleet.timeline(A)
            return [archive.history(A, set(), each) for each in spans], timeline.energy.totals

    with run(tmp_path) as (archive, fleet):
        timeline = fleet.publish(snapshot(A)).timeline
        event = note(timeline)
        timeline.energy.carry("a", "gpu0", 900)
    before = shown()
    clock.error = (jump_s - 15) * at_the_start  # across the turn of an hour
    with run(tmp_path) as (archive, fleet):
        clock.error = jump_s - 15
        poll_for(30, clock, archive, fleet)
    clock.elapsed = clock.error = 0
    assert shown() == before
    assert archive.events(A, 9, before=99) == [event]


def test_a_clock_that_is_behind_does_not_make_a_board_the_longest_away(db, monkeypatch):
    monkeypatch.setattr(records, "BOARDS_STORED", 2)
    for board, now in (("old", NOW), (A, 0), ("new", 1)):
        monkeypatch.setattr(records, "time", SimpleNamespace(time=lambda now=now: now))
        records.touch_board(db, board)
    assert {board.id for board in records.read_boards(db)} == {A, "new"}


def test_many_sensors_share_one_bound(db):
    channels = [(f"part{number}.power", "x") for number in range(100)]
    write(db, [(age, *range(100)) for age in (3599, 1)], channels)
    past = read(db, 3600, ["*.power"])
    assert 10_000 < len(past.times) * len(past.sensors) <= query.MAX_VALUES


@pytest.mark.parametrize("name", ["gpu0.powr", "x'); DROP TABLE samples; --", "", "[", "*" * 99])
def test_an_unknown_sensor_is_refused(db, name):
    write(db, [(1, 1)])
    with pytest.raises(BadInputError, match="unknown sensor"):
        read(db, 60, [name])


def test_events_and_boards_are_bounded_and_older_events_can_be_paged(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "EVENTS_STORED", 5)
    monkeypatch.setattr(records, "BOARDS_STORED", 2)
    with run(tmp_path) as (archive, fleet):
        for board in ("old", A, "new"):
            for _ in range(8):
                note(fleet.timeline(board))
    assert [event.id for event in archive.events(A, 100, before=8)] == [7, 6, 5, 4]
    assert {board.id for board in archive.boards()} == {A, "new"}


def test_an_event_is_stored_before_anyone_sees_it(tmp_path, monkeypatch):
    for patience in ("_PATIENCE_S", "_BURST_PATIENCE_S"):
        monkeypatch.setattr(archiving, patience, 60)
    with run(tmp_path) as (archive, fleet):
        for _ in range(20):
            event = note(fleet.timeline(A))
            assert archive.events(A, 1, before=99) == [event]


@pytest.mark.parametrize(
    ("boot", "ended", "resumes_at"),
    [("a", ["gpu-hot"], 3), ("b", ["mcu-reset", "open", "gpu-hot"], 0)],
)
def test_a_new_run_goes_on_from_the_stored_events(tmp_path, boot, ended, resumes_at):
    with run(tmp_path) as (_, fleet):
        timeline = fleet.timeline(A)
        timeline.arrived("a", "port")
        for batch in (fault(1, "over"), fault(2, "over", False), fault(3, "open")):
            timeline.add(batch)
        timeline.findings.set("gpus", {("gpu0", "gpu-hot"): ""})
    with run(tmp_path) as (_, fleet):
        timeline = fleet.timeline(A)
        timeline.arrived(boot, "port")
    new = timeline.log.after(5)
    assert [(e.id, e.kind, e.active) for e in new] == [
        (number, kind, False) for number, kind in enumerate(["board-found", *ended], 6)
    ]
    assert timeline.last_number == resumes_at


def test_energy_goes_on_across_boots_and_runs_and_never_falls(tmp_path):
    def resumed(boot, meter):
        return Archive(tmp_path).timeline(A).energy.carry(boot, "gpu0", meter)

    with run(tmp_path) as (archive, fleet):
        energy = fleet.publish(snapshot(A)).timeline.energy
        counts = [("a", 500), ("a", 700), ("b", None), ("b", 10), ("b", 50)]
        totals = [energy.carry(boot, "gpu0", meter) for boot, meter in counts]
        assert totals == [500, 700, None, 710, 750]
        while not archive.boards():
            archive.flush()
        # As if the daemon were killed now, after ten more seconds at 300 W.
        assert resumed("b", 3_000_050) == 3_000_750
        assert 3_000_750 < resumed("c", 0) < 7_200_000
    assert resumed("c", 5) == 755


def test_a_hung_disk_holds_up_nothing_and_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(archiving, "_HUNG_AFTER_S", 0.4)
    with run(tmp_path) as (archive, fleet):
        board, answers = fleet.publish(snapshot(A)), threading.Event()
        commit = archive._commit
        monkeypatch.setattr(archive, "_commit", lambda *it: answers.wait() and commit(*it))
        for _ in range(1000):  # half a second for each would outlast the test's limit
            note(board.timeline)
        (found,) = fleet.publish(snapshot(A)).view().faults
        assert (found.kind, "does not answer" in found.message) == ("history-failed", True)
        answers.set()
    assert len(archive.events(A, 2000, before=9999)) == 1001


def test_a_burst_of_events_does_not_wait_for_a_slow_disk_once_for_each(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, time=time.time)

    class SlowWrite:
        def wait(self, timeout):
            clock.now += min(0.4, timeout)

    monkeypatch.setattr(archiving, "time", clock)
    monkeypatch.setattr(archiving, "threading", SimpleNamespace(Event=SlowWrite))
    timeline = Archive(tmp_path).timeline(A)
    for _ in range(32):
        note(timeline)
    assert 0.4 < clock.now < STALE_AFTER_S


def test_the_newest_recording_stays_first_when_the_clock_is_set_back(stored):
    (old,) = stored.timeline(stored.boards()[0].id).recordings.newest_first
    cache = RecordingCache([old._replace(noticed=time.time() + DAY)])
    cache.want([2])
    while wanted := cache.next_piece():
        cache.add_piece(2, old.data[wanted[1] :][:CHUNK])
    assert [copy.heading.id for copy in cache.newest_first] == [2, 1]


def test_a_cut_is_not_explained_by_the_recording_of_one_that_was_cleared(stored):
    timeline = stored.timeline(stored.boards()[0].id)
    first = next(event for event in timeline.log.after(0) if event.latched)
    add = functools.partial(timeline.log.add, first.part, first.kind, "critical", "m")
    raised_again = add(active=True, latched=True, origin=("b", 1))
    add(origin=("b", 2))
    second = add(active=True, latched=True, origin=("b", 3))
    assert [explain(timeline, [], each.id).recording for each in (raised_again, second)] == [
        1,
        None,
    ]


def test_an_event_that_only_the_database_has_can_be_explained(tmp_path, monkeypatch):
    monkeypatch.setattr("sxmctl.state.events.EVENTS_KEPT", 1)
    with run(tmp_path) as (archive, fleet):
        for message in ("old", "new"):
            note(fleet.timeline(A), message)
    board = Known(A, "rig", fleet.timeline(A), None)
    assert asyncio.run(get_explanation(SimpleNamespace(archive=archive), board, 1)).summary == "old"


def test_damage_in_the_middle_is_found_by_a_read_and_the_file_is_kept(tmp_path):
    with run(tmp_path) as (_, fleet):
        for _ in range(100):
            note(fleet.timeline(A))
    file = tmp_path / "history.sqlite3"
    whole = file.read_bytes()
    damaged = whole.replace(b'"severity"', b'"\xff\xfeverity"')
    file.write_bytes(damaged)
    with run(tmp_path) as (archive, fleet):
        assert note(fleet.timeline(A), "anew").id == 1
        fleet.publish(snapshot(A)).timeline.energy.carry("a", "gpu0", 900)
    assert Archive(tmp_path).timeline(A).energy.totals["gpu0"].now == 900
    assert archive.set_aside.read_bytes() == damaged != whole
    assert [event.message for event in archive.events(A, 9, before=2)] == ["anew"]


def test_a_newer_file_is_left_alone(tmp_path):
    with run(tmp_path):
        pass
    file = tmp_path / "history.sqlite3"
    with contextlib.closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 2")
    before = file.read_bytes()
    with run(tmp_path) as (archive, fleet):
        assert "newer sxmctl" in fleet.publish(snapshot(A)).view().faults[0].message
        with pytest.raises(ConflictError, match="newer sxmctl"):
            archive.history(A, set(), query.Question([], 0, time.time()))
    assert (file.read_bytes(), archive.set_aside) == (before, None)


@pytest.mark.parametrize(("boot", "meter", "total"), [("a", 950, 950), ("b", 1, 901)])
def test_a_run_that_could_not_read_the_file_adds_to_it_later(tmp_path, boot, meter, total):
    folder = tmp_path / "state"
    with run(folder) as (_, fleet):
        timeline = fleet.publish(snapshot(A)).timeline
        note(timeline, "first")
        timeline.energy.carry("a", "gpu0", 900)
    folder.rename(tmp_path / "unmounted")
    folder.write_text("")
    archive = Archive(folder)
    timeline = archive.timeline(A)
    folder.unlink()
    (tmp_path / "unmounted").rename(folder)
    with archive.running():
        archive.timeline = lambda board_id: timeline
        Fleet(NameStore(folder), archive).publish(snapshot(A))
        note(timeline, "second")
        timeline.energy.carry(boot, "gpu0", meter)
    again = Archive(folder).timeline(A)
    assert [(e.id, e.message) for e in again.log.after(0)] == [(1, "first"), (2, "second")]
    assert again.energy.totals["gpu0"].now == total


def test_a_file_that_is_removed_is_made_again(tmp_path):
    with run(tmp_path) as (archive, fleet):
        note(fleet.timeline(A))
        (tmp_path / "history.sqlite3").unlink()
        note(fleet.timeline(A), "after")
    assert archive.events(A, 1, before=9)[0].message == "after"


def test_version_1_of_the_database_opens_whole(stored):
    (board,) = stored.boards()
    timeline = stored.timeline(board.id)
    assert (board.name, timeline.log.after(0)[-1].kind) == ("rig", "daemon-stopped")
    assert timeline.recordings.newest_first[0].decode().events[0].kind == "fuse-blown"
    assert timeline.energy.totals["gpu0"].now > 100_000
    with stored.database.reading() as db:
        (then,) = db.execute("SELECT max(time) + 1 FROM samples").fetchone()
        past = query.read(db, board.id, set(), query.Question([], then - DAY, then), then)
    assert max(past.sensors["gpu0.power"].max) == pytest.approx(300, rel=0.02)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)"])
def test_a_name_is_no_formula_in_the_csv(name):
    text, series = io.StringIO(), {"mean": [-1.5, None], "min": [-2, None], "max": [0, None]}
    history = {"times": ["t0", "t1"], "sensors": {"a.b": series}}
    CsvWriter(text, ["a.b", "c.d"]).add(name, history)
    assert text.getvalue().splitlines()[1:] == [f"t0,'{name},-1.5,-2,0,,,"]


@pytest.mark.parametrize(
    ("text", "ago"),
    [
        ("90s", 90),
        ("1H30M", 5400),
        ("-1h", 3600),
        ("2 days ago", 2 * DAY),
        ("10 minutes ago", 600),
        ("1 minute 30 seconds", 90),
        ("1w", 7 * DAY),
        ("2024-10-04T01:00:00 0200", 3600),
        ("2024-10-04 01:00:00 02:00", 3600),
        ("2024-10-03T23:00:00Z", 3600),
        ("2024-10-04t01:00:00 02:00", 3600),
        ("2024-10-03 23:00+00:00", 3600),
    ],
)
def test_a_moment_as_users_type_it(text, ago):
    assert datetime.fromtimestamp(NOW, UTC).isoformat().startswith("2024-10-04T00:00")
    assert parse_moment(text, NOW) == NOW - ago


@pytest.mark.parametrize("text", ["", "10", "5ms", "1mo", "nan", "1e9s", "2024-13-01", "1s" * 99])
def test_what_is_no_moment_is_refused(text):
    with pytest.raises(BadInputError):
        parse_moment(text, NOW)


@given(st.text("0123456789.-:+ dhmsTZ", max_size=30))
def test_any_text_is_a_time_or_a_clear_error(text):
    with contextlib.suppress(BadInputError):
        assert abs(parse_moment(text, NOW)) < 1e16
    with contextlib.suppress(BadInputError):
        assert parse_seconds(text) >= 0


@pytest.mark.parametrize("table", ["samples", "sensors", "events", "recordings", "energy"])
def test_a_boards_rows_are_found_by_an_index(tmp_path, table):
    statement = f"EXPLAIN QUERY PLAN SELECT * FROM {table} WHERE board = {records.BOARD_KEY}"
    with contextlib.closing(Database(tmp_path / "file")) as file, file.writing(synced=False) as db:
        assert db.execute(statement, {"board": "a"}).fetchone()[-1].startswith("SEARCH")
