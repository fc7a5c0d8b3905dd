"""What comes and goes floods neither the events, the daemon's log nor the flash."""

import collections
import contextlib
import logging
from types import SimpleNamespace

import pytest

from sxmctl import log_limit
from sxmctl.link import replies
from sxmctl.state import flapping
from sxmctl.state.events import EventLog
from sxmctl.state.explanation import explain
from sxmctl.state.timeline import Timeline
from sxmtest.rig import make_rig
from sxmtest.whole_daemon import WholeDaemon

MOST_AN_HOUR = 32  # events of one fault, as docs/faults.md says
CUT = "critical", True


@pytest.fixture
def daemon(tmp_path):
    rig = make_rig(tmp_path / "flash", "retrofit")
    with contextlib.closing(rig), WholeDaemon(rig, tmp_path) as running:
        yield running


def flap(daemon, kinds, broken_s, mended_s, times=16):
    for _ in range(times):
        for kind in kinds:
            daemon.rig.inject(*kind)
        daemon.run(broken_s)
        daemon.rig.repair()
        daemon.run(mended_s)


def damped(daemon):
    """Those that were seen to flap, once it is checked that none had more than its share."""
    events = daemon.board.timeline.log.after(0)
    counts = collections.Counter((each.part, each.kind) for each in events)
    assert max(counts.values()) <= 2 * flapping.BEGINNINGS
    assert daemon.log.lines <= 3 * log_limit.LINES_AN_HOUR
    assert not daemon.log.unexpected
    return {(each.part, each.kind) for each in events if each.message.endswith(flapping.FLAPPING)}


def test_a_sensor_and_a_tach(daemon):
    daemon.run(6)
    flap(daemon, [("sensor-lost", "inlet"), ("fan-stall", "fan0")], 2, 4)
    assert damped(daemon) == {("inlet", "sensor-lost"), ("fan0", "fan-stall")}
    assert max(daemon.rig.state().recordings) == 16
    daemon.run(1)  # the stall ends 3 s after the repair, within a tick of the last poll
    assert ("fan0", "fan-stall") not in daemon.faults()
    daemon.rig.inject("fan-stall", "fan0")
    daemon.run(3)
    assert ("fan0", "fan-stall") in daemon.faults()


def test_the_feed(daemon):
    flap(daemon, [("feed-lost",)], 5, 2, times=32)
    assert damped(daemon) == {(f"gpu{number}", "feed-lost") for number in range(4)}
    assert (daemon.log.lines, daemon.rig.mcu.erases) == (1 + log_limit.LINES_AN_HOUR, 0)


def test_the_cable_with_and_without_the_picos_power(daemon):
    flap(daemon, [("unplug",)], 1, 1)
    assert damped(daemon) == {("board", "board-lost")}
    flap(daemon, [("power-cut",)], 1, 2)
    assert ("board", "mcu-reset") in damped(daemon)
    assert (daemon.board.connected, daemon.rig.mcu.erases) == (True, 0)


def test_a_gpu(daemon):
    for turn in range(20):
        for changes in [
            *[{"lost": True}] * 3,
            *[{"xid": 13 + turn % 2}, {"ecc_uncorrected": 1}] * 3,
        ]:
            daemon.driver.changes = changes
            daemon.run(1)
    kinds = "gpu-lost", "feed-lost", "gpu-ecc", "gpu-xid"
    assert damped(daemon) == {("gpu0", kind) for kind in kinds}


@pytest.fixture
def clock(monkeypatch):
    made = SimpleNamespace(now=0, monotonic=lambda: made.now)
    for module in (flapping, log_limit):
        monkeypatch.setattr(module, "time", made)
    return made


def report(timeline, active, severity="warning", latched=False):
    event = timeline.last_number + 1, 0, "gpu0", "overtemperature", severity, "", active, latched
    timeline.add(replies.Events(uptime_ms=0, events=[event]))


def holding(timeline, *latches):
    """The firmware's state, long after `gpu0`'s fault began, or with no arguments without it."""
    faults = [(0, "gpu0", "overtemperature", "critical", "", latched) for latched in latches]
    state = replies.State(uptime_ms=9000, power="on", zones={}, fans={}, fuses={}, faults=faults)
    return timeline.faults(state)


def last_word(timeline):
    return [each for each in timeline.log.after(0) if each.part == "gpu0"][-1]


def flapped(times):
    timeline = Timeline()
    timeline.arrived("aaaaaaaa", "port")
    holding(timeline)
    for active in (True, False) * times:
        report(timeline, active)
    return timeline


@pytest.mark.parametrize("period_s", [2, 60, 390, 410, 590, 610])
def test_no_rhythm_gives_more_than_the_stated_events(clock, period_s):
    timeline, times = flapped(0), []
    for clock.now in range(0, 3 * 3600, 2):
        timeline.damped.release()
        if clock.now % period_s == 0:
            report(timeline, True)
            report(timeline, False)
        times += [clock.now] * (timeline.log.last_id - 1 - len(times))
    worst = max(sum(start <= each < start + 3600 for each in times) for start in times)
    assert 2 * min(flapping.BEGINNINGS - 1, 3600 // period_s) <= worst <= MOST_AN_HOUR


def test_the_end_comes_once_it_has_lasted_and_counts_the_returns(clock):
    timeline = flapped(25)
    for clock.now, active in [(flapping.QUIET_S - 1, True), (flapping.QUIET_S, False)]:
        timeline.damped.release()
        assert timeline.log.after(0)[-1].active is active
    assert timeline.log.after(0)[-1].message.endswith("no longer seen; returns not logged: 15")
    clock.now += flapping.WINDOW_S
    report(timeline, True)
    report(timeline, False)
    assert [each.active for each in timeline.log.after(21)] == [True, False]


def test_a_return_that_stays_is_logged_once(clock):
    timeline = flapped(25)
    report(timeline, True)
    for clock.now in (flapping.QUIET_S, 2 * flapping.WINDOW_S):
        timeline.damped.release()
    (stayed,) = timeline.log.after(20)
    assert (stayed.active, stayed.sequence, stayed.message[-14:]) == (True, 51, "not logged: 15")


def test_what_took_days_while_the_board_was_away_is_not_flapping():
    timeline, day_ms = flapped(0), 86_400_000
    backlog = [(n, n * day_ms, "fan0", "fan-stall", "critical", "", n % 2) for n in range(1, 23)]
    timeline.add(replies.Events(uptime_ms=23 * day_ms, events=backlog))
    assert [each.sequence for each in timeline.log.after(1)] == list(range(1, 23))


def test_every_cut_and_its_clearing_are_logged(clock):
    timeline = flapped(25)
    for active in (True, False) * 25:
        report(timeline, active, *CUT)
    assert [each.latched for each in timeline.log.after(21)] == [True, False] * 25


def test_a_cut_that_each_boot_raises_again_is_logged_once(clock):
    timeline = flapped(0)
    for boot in range(25):
        timeline.arrived(f"{boot:08}", "port")
        report(timeline, True, *CUT)
    assert sum(each.latched for each in timeline.log.after(0)) == 1
    report(timeline, False, *CUT)
    report(timeline, True, *CUT)
    assert (last_word(timeline).latched, last_word(timeline).sequence) == (True, 3)


def test_a_new_cut_is_logged_after_a_boot_that_lost_the_old_one():
    timeline = flapped(0)
    report(timeline, True, *CUT)
    timeline.arrived("bbbbbbbb", "port")
    report(timeline, True)
    report(timeline, True, *CUT)
    assert (last_word(timeline).latched, last_word(timeline).sequence) == (True, 2)


@pytest.mark.parametrize("warned", [False, True])
def test_a_cut_that_was_pushed_out_of_the_mcus_events_is_logged_and_explained(warned):
    timeline = flapped(0)
    if warned:
        report(timeline, True)
    other = 99, 5, "fan0", "fan-stall", "critical", "", True
    timeline.add(replies.Events(uptime_ms=9, events=[other]))
    assert explain(timeline, holding(timeline, CUT[1]), None).event.latched
    assert [each.active for each in timeline.log.after(0) if each.part == "fan0"] == [True, False]


@pytest.mark.parametrize("holds", [False, True])
@pytest.mark.parametrize("crashed", [False, True])
def test_what_was_held_back_is_not_lost_with_the_daemon(clock, crashed, holds):
    timeline = flapped(25)
    if holds:
        report(timeline, True)
    if not crashed:
        timeline.close()
    again = Timeline(EventLog(timeline.log.after(0)))
    again.arrived("aaaaaaaa", "port")
    holding(again, *[False] * holds)
    assert last_word(again).active is holds


def test_the_log_limits_each_port_apart_says_so_and_starts_anew_each_hour(clock):
    limit = log_limit.LogLimit()

    def kept(port):
        lines = [logging.makeLogRecord({"msg": "%s: %s", "args": (port, n)}) for n in range(99)]
        return [line.getMessage() for line in lines if limit.filter(line)]

    assert kept("a")[-2:] == ["a: 28", "a: 29 (more such lines are left out, for up to an hour)"]
    assert (len(kept("a")), len(kept("b"))) == (0, 30)
    clock.now += 3600
    assert len(kept("a")) == 30
