"""`gpu limit --total` and `--idle-clock`, judged by the simulated GPUs' true watts and caps."""

import json

import pytest

from sxmctl import storage
from sxmctl.errors import BadInputError, ConflictError, SxmError
from sxmctl.gpus.governor.idle import IDLE_AFTER_S
from sxmctl.gpus.messages import GpuReading
from sxmtest.governed import Governed

IDLE, WAITING = 42, 66


@pytest.fixture
def machine(tmp_path):
    with Governed(tmp_path) as made:
        made.run(2)
        yield made


def test_idle_gpus_leave_their_share_to_busy_ones_which_get_equal_caps(machine):
    machine.set_budget(600)
    machine.load(300, 280, IDLE, IDLE)
    machine.run(5)
    assert machine.power_caps() == [258, 258, 150, 150]
    assert machine.watts() == pytest.approx(600, rel=0.01)
    assert machine.listed()[0].held_reason == "the budget of 600 W"
    writes = len(machine.driver.writes)
    machine.run(10)
    assert len(machine.driver.writes) == writes and not machine.faults()

    machine.load(300, 300, 300, 120)
    machine.run(3)
    assert machine.power_caps() == [160] * 4 and machine.watts() == 600

    machine.set_budget(None)
    machine.run(2)
    assert machine.power_caps() == [300] * 4 and machine.listed()[0].held_by is None


def test_clocks_reach_under_the_lowest_power_limit(machine):
    machine.set_budget(400)
    machine.run(2)
    assert machine.clock_caps() == [0] * 4
    machine.load(300, 300, 300, 300)
    machine.run(1)
    for _ in range(20):
        assert machine.watts() <= 1.02 * 400
        machine.run(1)
    assert machine.watts() >= 0.98 * 400 and len(set(machine.clock_caps())) == 1
    machine.load(300, IDLE, IDLE, IDLE)
    machine.run(14)
    assert machine.clock_caps() == [0] * 4 and machine.watts() == pytest.approx(400, rel=0.01)


def highest_watts(machine, seconds):
    return max(machine.run(1) or machine.watts() for _ in range(seconds))


@pytest.mark.parametrize("who", ["daemon", "sender"])
def test_a_restart_lifts_no_clock_cap_that_the_budget_needs(machine, who):
    machine.set_budget(400)
    machine.load(300, 300, 300, 300)
    machine.run(8)
    if who == "daemon":
        machine.restart()
    else:
        machine.driver.answers = False
        machine.run(6)
        machine.driver.answers = True
    assert 380 < highest_watts(machine, 8) <= 1.02 * 400


def test_a_gpu_at_a_low_clock_stays_capped_when_its_neighbours_finish(machine):
    machine.set_budget(310)
    machine.load(300, 300, 300, 300)
    machine.run(12)
    machine.load(300, 300, IDLE, IDLE)
    assert 300 < highest_watts(machine, 25) <= 1.02 * 310


def test_a_short_pause_lifts_no_cap(machine):
    machine.set_budget(800)
    machine.load(300, 300, 300, 300)
    machine.run(5)
    writes = len(machine.driver.writes)
    machine.load(IDLE, IDLE, IDLE, IDLE)
    for _ in range(6):
        machine.run(1)
        assert machine.power_caps() == [200] * 4
    assert len(machine.driver.writes) == writes


def test_noisy_watts_do_not_keep_the_clocks_moving(machine):
    machine.driver.noise = 0.1
    machine.set_budget(400)
    machine.load(300, 300, 300, 300)
    machine.run(20)
    writes = len(machine.driver.writes)
    mean = sum(highest_watts(machine, 1) for _ in range(60)) / 60
    assert 380 < mean < 408 and len(machine.driver.writes) - writes < 4 * 12


def test_bursts_over_a_budget_are_one_fault_for_as_long_as_they_last(machine):
    machine.driver.changes = {n: {"power_limit": None, "power_limit_min": None} for n in range(4)}
    machine.restart()
    machine.run(1)
    machine.set_budget(800)
    machine.run(2)
    assert not machine.view().is_applied and "sets no caps" in machine.view().problems[0]
    for burst in range(5):
        for watts, seconds in ((300, 6), (IDLE, 2)):
            machine.load(*[watts] * 4)
            machine.run(seconds)
            assert burst < 2 or "sets no caps" in machine.faults()["budget-exceeded"]
    machine.run(30)
    assert not machine.view().budgets[0].problem


def test_a_cap_under_the_lowest_clock_is_written_once(machine):
    machine.service.set_limits(["gpu0"], {"clock": 100})
    machine.run(10)
    assert len(machine.driver.writes) == 1 and not machine.view().problems


def test_the_caps_of_one_feed_are_stored_in_one_write_and_before_they_are_set(machine, monkeypatch):
    set_by_then = []
    monkeypatch.setattr(
        storage, "write_private", lambda *_: set_by_then.append(len(machine.driver.writes))
    )
    machine.set_budget(800)
    set_by_then.clear()
    machine.run(1)
    assert set_by_then == [0] and len(machine.driver.writes) == 4


def test_the_hosts_own_card_is_not_slowed_for_bound_gpus_whose_guest_is_down(machine):
    machine.driver.answers = False
    machine.set_budget(1000)
    machine.restart()
    card = GpuReading(uuid="GPU-desk", name="RTX 3090", power=200, clock=1700)
    card.power_limit, card.power_limit_min = 350, 100
    assert not machine.service.accept([card], "host").caps


def test_a_budget_that_cannot_be_met_is_refused_with_the_arithmetic(machine):
    machine.set_budget(800)
    with pytest.raises(BadInputError, match=r"250 W cannot be met.* 4 x 75 W .* = 300 W"):
        machine.set_budget(250)
    assert [each.watts for each in machine.view().budgets] == [800]


def test_a_budget_never_raises_a_cap_of_the_users_or_of_the_guards(machine):
    machine.service.set_limits(["gpu0"], {"watts": 170})
    machine.gpus[1].power_cap = 180  # as with nvidia-smi
    machine.set_budget(850)
    machine.load(300, 300, 300, 300)
    machine.run(4)
    assert machine.power_caps() == [170, 180, 250, 250]
    assert [gpu.held_by for gpu in machine.listed()] == ["user", None, "budget", "budget"]
    machine.rig.inject("fan-stall", "fan2")
    machine.run(6)
    assert machine.power_caps() == [170, 180, 150, 300]
    assert machine.listed()[2].held_reason == "the guard, for fan-stall on fan2"


def test_a_gpu_with_no_power_reading_counts_at_its_cap(machine):
    machine.driver.changes[3] = {"power": None, "throttle": None}
    machine.set_budget(800)
    machine.load(300, 300, 300, 300)
    machine.run(4)
    assert machine.watts() == 800


def test_one_failed_call_for_the_power_limit_lifts_no_cap(machine):
    machine.set_budget(800)
    machine.load(300, 300, 300, 300)
    machine.run(3)
    machine.driver.changes[0] = {"power_limit": None}
    machine.run(1)
    assert machine.power_caps() == [200] * 4


def test_the_boards_meter_outvotes_a_power_reading_that_is_stuck_low(tmp_path):
    with Governed(tmp_path, "pex8749") as machine:
        machine.driver.changes[0] = {"power": 42.0, "throttle": []}
        machine.set_budget(800)
        machine.load(300, 300, 300, 300)
        machine.run(10)
        assert machine.watts() == pytest.approx(800, rel=0.02)


@pytest.mark.parametrize(
    ("fault", "cause"), [("is_root", "needs root"), ("obeys", "draws more than its power limit")]
)
def test_a_budget_that_the_gpus_do_not_keep_is_a_fault(machine, fault, cause):
    setattr(machine.driver, fault, False)
    machine.set_budget(800)
    machine.load(300, 300, 300, 300)
    machine.run(13)
    assert cause in machine.faults()["budget-exceeded"]
    assert not machine.view().is_applied and cause in machine.view().problems[0]


def test_lifting_the_overall_budget_leaves_that_of_a_board(tmp_path):
    with Governed(tmp_path, boards=2) as machine:
        machine.run(1)
        machine.set_budget(1440)
        machine.set_budget(640, machine.boards[0].name)
        machine.set_budget(None)
        machine.load(*[300] * 8)
        machine.run(4)
        assert machine.power_caps() == [160] * 4 + [300] * 4


def test_two_boards_share_a_budget_and_a_silent_ones_gpus_count_at_their_caps(tmp_path):
    with Governed(tmp_path, boards=2) as machine:
        machine.run(1)
        machine.set_budget(1440)
        machine.set_budget(640, machine.boards[0].name)
        machine.load(*[300] * 8)
        machine.run(4)
        assert machine.power_caps() == [160] * 4 + [200] * 4

        machine.set_budget(None, machine.boards[0].id)
        machine.load(*[300] * 4, *[IDLE] * 4)
        machine.run(7)
        assert machine.power_caps() == [300] * 4 + [180] * 4

        machine.drivers[1].answers = False
        machine.run(6)
        machine.load(*[300] * 8)
        assert machine.watts() == 1440
        machine.restart()
        machine.run(4)
        assert machine.watts() == 1440
        with pytest.raises(BadInputError, match=r"4 x 180 W \(silent"):
            machine.set_budget(1000)


def test_a_bound_gpu_that_has_never_reported_counts_at_full_power(tmp_path):
    with Governed(tmp_path, boards=2) as machine:
        machine.drivers[1].answers = False
        machine.run(1)
        machine.set_budget(2000)
        machine.load(*[300] * 8)
        machine.run(3)
        assert machine.watts() == 2000


def test_gpus_that_only_a_boards_meters_know_of_are_counted(tmp_path):
    with Governed(tmp_path, "pex8749", bound=False) as machine:
        machine.driver.answers = False
        machine.set_budget(800)
        machine.load(300, 300, 300, 300)
        machine.run(18)
        assert machine.view().budgets[0].used_watts == pytest.approx(1200, rel=0.02)
        assert "budget-exceeded" in machine.faults()


def test_a_boards_budget_needs_to_know_its_gpus(tmp_path):
    with Governed(tmp_path, boards=2, bound=False) as machine:
        machine.run(1)
        with pytest.raises(ConflictError, match="sxmctl setup"):
            machine.set_budget(800, machine.boards[0].id)


def test_a_card_that_is_not_on_the_board_is_counted_and_never_slowed(tmp_path):
    with Governed(tmp_path, bound=False) as machine:
        machine.driver.changes[3] = {"name": "NVIDIA GeForce RTX 3090"}
        machine.run(1)
        machine.set_budget(900)
        machine.load(300, 300, 300, 300)
        machine.run(4)
        assert machine.power_caps() == [200, 200, 200, 300]


def test_after_a_crash_it_undoes_what_it_set_and_nothing_else(machine):
    machine.gpus[0].power_cap = 250
    machine.gpus[3].clock_cap = 1200
    machine.run(1)
    machine.set_budget(400)
    machine.load(300, 300, 300, IDLE)
    machine.run(4)
    assert machine.power_caps() == [150] * 4 and all(machine.clock_caps())
    machine.gpus[1].power_cap = 220  # by hand, while the daemon is dead
    (machine.folder / "governor.json").unlink()
    machine.restart()
    machine.run(3)
    assert machine.power_caps() == [250, 220, 300, 300]
    assert machine.clock_caps() == [0, 0, 0, 1200]
    stored = json.loads((machine.folder / "gpu-limits.json").read_text())
    assert not stored["before"] and not stored["sent"]


def test_version_1_of_the_stored_settings_opens(machine):
    limits = {"all": {"duty": 45.0, "between": "22:00-07:00"}}
    stored = {"version": 1, "budgets": {"all": 800.0}, "fan_limits": limits, "idle_clock": 135}
    (machine.folder / "governor.json").write_text(json.dumps(stored))
    machine.restart()
    view = machine.view()
    assert (view.budgets[0].watts, view.idle_clock) == (800, 135)
    assert (view.fan_limits[0].duty, view.fan_limits[0].between) == (45, "22:00-07:00")


def test_settings_that_cannot_be_read_are_a_fault_and_are_kept(machine):
    (path := machine.folder / "governor.json").write_text('{"version": 2}')
    machine.restart()
    machine.run(1)
    assert "newer sxmctl" in machine.faults()["governor-unreadable"]
    with pytest.raises(SxmError):
        machine.set_budget(800)
    assert path.read_text() == '{"version": 2}' and not machine.view().budgets


def test_an_idle_gpu_is_slowed_and_wakes_at_its_next_reading(machine):
    machine.set_idle_clock(100)
    machine.load(IDLE, IDLE, 300, WAITING)
    machine.run(int(IDLE_AFTER_S) + 5)
    assert machine.clock_caps() == [135, 135, 0, 0]  # the last may be waiting for the third
    assert len(machine.driver.writes) == 2 and machine.listed()[0].held_by == "idle"
    machine.load(80, IDLE, 300, WAITING)
    machine.run(1)
    assert machine.clock_caps() == [0, 135, 0, 0]


def test_ranks_that_wait_at_full_utilisation_are_slowed_and_wake_together(machine):
    machine.set_idle_clock(135)
    machine.load(IDLE, WAITING, WAITING, WAITING)
    machine.run(int(IDLE_AFTER_S) + 3)
    assert machine.clock_caps() == [135] * 4
    machine.load(300, WAITING, WAITING, WAITING)
    machine.run(1)
    assert machine.clock_caps() == [0] * 4


def test_work_that_leaves_the_memory_alone_wakes_a_waiting_rank_by_its_watts(machine):
    machine.set_idle_clock(135)
    machine.load(WAITING, WAITING, WAITING, WAITING)
    machine.run(int(IDLE_AFTER_S) + 3)
    machine.driver.changes[0] = {"memory_utilization": 0}
    machine.load(300, WAITING, WAITING, WAITING)
    machine.run(1)
    assert machine.clock_caps()[0] == 0


def test_light_work_that_leaves_the_memory_alone_is_never_taken_for_waiting(machine):
    machine.driver.changes[0] = {"utilization": 30}
    machine.set_idle_clock(135)
    machine.load(WAITING, IDLE, IDLE, IDLE)
    machine.run(int(IDLE_AFTER_S) + 3)
    assert machine.clock_caps() == [0, 135, 135, 135]


def test_noisy_watts_wake_no_idle_gpu(machine):
    machine.driver.noise = 0.1
    machine.set_idle_clock(135)
    machine.run(int(IDLE_AFTER_S) + 20)
    assert len(machine.driver.writes) == 4


def test_a_gpu_that_tells_no_utilisation_is_never_taken_for_idle(machine):
    machine.driver.changes[0] = {"utilization": None}
    machine.set_idle_clock(135)
    machine.run(int(IDLE_AFTER_S) + 3)
    assert machine.clock_caps() == [0, 135, 135, 135]


def test_a_sender_that_loses_its_daemon_lifts_the_idle_clock_and_keeps_the_users(machine):
    machine.service.set_limits(["gpu0"], {"clock": 1005})
    machine.set_idle_clock(135)
    machine.run(int(IDLE_AFTER_S) + 3)

    def refuse(*_):
        raise SxmError("no daemon")

    machine.driver.answers = False
    machine.run(1)
    machine.driver.answers, machine.service.accept = True, refuse
    machine.run(3)
    assert machine.clock_caps() == [1005, 0, 0, 0]
