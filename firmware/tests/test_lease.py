"""The lease of the fans to `setup`: whatever the host does, the MCU ends it safely."""

import pytest

from sxmctl.reasons import RefusedError

NO_FILE = {"board.json": None}
IDLE = 40_000, 42_000


@pytest.fixture(params=["its own fans", "spare pins"])
def leased(rig, request):
    has_file = request.param == "its own fans"
    board = rig("retrofit", files={} if has_file else NO_FILE)
    board.client.start_lease(*([[], []] if has_file else [[6, 7, 8, 9], [10, 11, 12, 13]]), [])
    return board


def hold(board, duties, seconds=1, reversed_outputs=(), readings=IDLE):
    for _ in range(seconds):
        board.client.renew_lease(duties, reversed_outputs, 4000, *readings)
        board.run(1)


def test_without_a_renewal_the_fans_go_to_full_speed_and_stay_there(leased):
    leased.inject("fan-reversed", "fan1")
    hold(leased, [30] * 4, 5, [1])
    assert leased.duties() == [30] * 4
    assert leased.state().job.lease.speeds == [pytest.approx(3_720_000, rel=0.05)] * 4
    leased.run(3.3)
    assert leased.duties() == [100] * 4
    leased.repair()
    leased.run(16)
    assert (leased.state().job.state, leased.duties()) == ("failed", [100] * 4)
    with pytest.raises(RefusedError):
        hold(leased, [30] * 4)


@pytest.mark.parametrize("readings", [(60_000, 42_000), (50_000, None), (40_000, 81_000)])
def test_warmth_or_a_load_that_the_host_reports_ends_it_at_once(leased, readings):
    hold(leased, [30] * 4)
    with pytest.raises(RefusedError):
        hold(leased, [30] * 4, readings=readings)
    leased.run(0.2)
    assert (leased.state().job.state, leased.duties()) == ("failed", [100] * 4)


def test_a_fan_of_unknown_sense_stands_still_for_half_a_minute_at_most(leased):
    hold(leased, [50] * 4, 4)
    leased.inject("fan-reversed", "fan2")
    with pytest.raises(RefusedError):
        hold(leased, [100] * 4, 38)
    assert "stood still" in leased.state().job.reason


def test_the_boards_own_sensors_end_it_whatever_the_host_says(rig):
    board = rig("pex8749")
    board.client.start_lease([], [], [])
    hold(board, [30] * 4)
    board.load(300, "gpu2")
    board.run(0.5)
    assert board.state().job.reason.startswith("gpu2 is under load")


def test_a_pump_keeps_its_minimum_whatever_the_host_asks(rig):
    board = rig("retrofit", edits=[("tach: GP13", "tach: GP13, pump: true")])
    board.client.start_lease([], [], [])
    hold(board, [0] * 4, 2)
    assert board.duties() == [0, 0, 0, 50]


def test_a_calibration_is_stored_whole_or_not_at_all(rig):
    board = rig("retrofit")
    with pytest.raises(RefusedError):
        board.client.store_calibration({"fan0": {"top": 9_000_000}, "fan1": {"stall": 101_000}})
    assert not board.stored("settings.json")
    board.client.store_calibration({"fan0": {"top": 9_000_000, "stall": 20_000}, "gone": None})
    board.reset()
    assert board.state().fans["fan0"].min_duty == 25_000
