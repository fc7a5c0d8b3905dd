"""The flight recorder, read and explained by the daemon's own code."""

import pytest
from pytest import approx

from sxmctl.state.explanation import explain
from sxmctl.state.timeline import Timeline


def timeline_of(board):
    board.time_until(lambda: not board.state().recording)
    timeline = Timeline()
    timeline.arrived(board.client.hello().boot_id, "port")
    while (batch := board.client.events(timeline.last_number)).events:
        timeline.add(batch)
    cache = timeline.recordings
    cache.want(board.state().recordings)
    while wanted := cache.next_piece():
        cache.add_piece(wanted[0], board.client.read_recording(*wanted))
    return timeline


def explained(board, event=None):
    timeline = timeline_of(board)
    return explain(timeline, timeline.faults(board.state()), event)


def test_a_trip_after_a_sag_is_explained_also_after_a_power_cut(rig):
    board = rig(seconds=15)
    board.inject("rail-sag")
    board.run(0.4)
    board.inject("overcurrent", "gpu2")
    board.run(1)
    for interruption in (lambda: None, board.reset, board.power_cut):
        interruption()
        found = explained(board)
        words, _, seconds = found.summary.removesuffix(" s before").rpartition(" ")
        assert words.startswith("gpu2 tripped on overcurrent; likely cause: ")
        assert words.endswith(" 12 V had fallen from 12.1 to 11.2 V in the")
        assert 0.3 <= float(seconds) <= 0.7
        assert found.chip_status["gpu2"]["STATUS_INPUT"] == 0x04
        assert found.readings["gpu2.power"] == approx(42, abs=1)


@pytest.mark.parametrize("profile", ["pex8749", "passive", "retrofit"])
def test_it_holds_ten_seconds_of_every_sensor_at_the_full_rate(rig, profile):
    board = rig(profile, seconds=20)
    board.inject("fan-stall", "fan1")
    board.run(3)
    recording = timeline_of(board).recordings.newest_first[-1].decode()
    (event,), times = recording.events, recording.uptimes
    assert set(recording.sensors) == {name for name, _ in board.channels}
    assert (event.kind, event.uptime - times[0] >= 10, event.uptime) == (
        "fan-stall",
        True,
        times[-3],
    )
    assert (times[-1] - times[0]) / (len(times) - 1) == approx(0.1, abs=0.002)
    speeds = recording.sensors["fan1.speed"]
    assert (speeds[0] > 3000, speeds[-1]) == (True, 0)
    assert recording.sensors["inlet.temperature"][0] == approx(25, abs=0.1)


def test_a_cut_for_heat_names_the_fan_and_the_rise(rig):
    board = rig()
    board.load(300, "gpu1")
    board.inject("fan-stall", "fan1")
    board.run(60)
    found = explained(board)
    assert found.summary == "gpu1 is too hot; likely cause: fan1 had stalled 36 s before"
    assert found.findings[1].startswith("gpu1's die had risen from 7")
    assert "power clear" in found.message


def test_an_event_without_a_recording_and_a_board_without_faults(rig):
    board = rig()
    assert explained(board).summary.startswith("nothing to explain")
    board.inject("sensor-lost", "inlet")
    board.run(1)
    board.repair()
    board.run(2)
    for event in (None, 2, 3):
        found = explained(board, event)
        assert (found.kind, found.event.id, found.recording) == ("sensor-lost", 2, None)


def test_a_flapping_sag_neither_wears_the_flash_nor_pushes_out_a_cut(rig):
    board = rig("pex8749")
    board.inject("overcurrent", "gpu0")
    for _ in range(40):
        board.board.supply.sagging = True
        board.run(0.6)
        board.board.supply.sagging = False
        board.run(1.2)
    assert board.state().recordings == [1, 6, 7, 8, 9]
    board.inject("fan-stall", "fan0")
    board.run(3)
    assert board.state().recordings == [1, 7, 8, 9, 10]
    assert len(list(board.flash.glob("*.rec*"))) == 5


def test_a_latch_is_not_recorded_again_at_each_boot(rig):
    board = rig()
    board.inject("overcurrent", "gpu0")
    board.inject("converter-off", "gpu1")
    board.run(2)
    erases = board.mcu.erases
    for _ in range(3):
        board.reset()
        board.run(3)
    assert board.mcu.erases == erases


@pytest.mark.parametrize("erases", range(1, 5))
def test_a_reset_during_a_save_leaves_no_half_recording(rig, erases):
    board = rig(seconds=14)
    board.inject("overcurrent", "gpu0")
    board.time_until(lambda: board.mcu.erases == erases, step=0.002)
    board.reset()
    board.inject("overcurrent", "gpu1")
    board.run(2)
    assert len(timeline_of(board).recordings.newest_first) == 1
    assert [path.name for path in board.flash.glob("*.rec*")] == ["cut.1.rec"]


@pytest.mark.parametrize(
    "damaged", [b"", b"{}\n[]\n", b"\xff" * 5000, b"x" * 200_000], ids=range(4)
)
def test_a_damaged_recording_is_skipped(rig, damaged):
    board = rig("retrofit", files={"cut.7.rec": damaged, "cut.x.rec": b""})
    cache = timeline_of(board).recordings
    assert (cache.has_all([7]), cache.newest_first) == (True, [])


def test_events_from_the_hosts_absence_arrive_once_and_in_order_and_a_gap_is_named(rig):
    board = rig("passive")
    for _ in range(20):
        board.inject("sensor-lost", "inlet")
        board.run(0.5)
        board.repair()
        board.run(1.2)
    _, gap, *events = timeline_of(board).log.after(0)
    assert (gap.kind, gap.message[:9]) == ("events-lost", "8 earlier")
    assert [event.sequence for event in events] == list(range(9, 41))
    assert {event.boot_id for event in events} == {board.client.hello().boot_id}


@pytest.mark.parametrize(("failures", "recordings"), [(1, 1), (100, 0)])
@pytest.mark.parametrize(("action", "word"), [("wb", ".rec"), ("rename", ".rec"), ("rb", "plan-")])
def test_the_recording_of_a_cut_gets_one_more_try(rig, action, word, failures, recordings):
    board, tries = rig(), []

    def failing(now, name):
        if now == action and word in name:
            tries.append(name)
            if len(tries) <= failures:
                raise OSError(5)

    board.on_flash = failing
    board.inject("overcurrent", "gpu2")
    board.run(2)
    assert (len(tries), len(board.state().recordings)) == (2, recordings)
    assert (("board", "flash-failed") in board.faults()) == (not recordings)
