"""The limits in docs/safety.md, on the simulated clock, with the fault at each phase of a tick."""

import pytest

MANAGED = ["pex8749", "passive"]
PHASES = [0, 0.013, 0.031, 0.052, 0.077, 0.094]


def worst(rig, profile, act, reached, prepare=lambda board: None):
    times = []
    for phase in PHASES:
        board = rig(profile)
        prepare(board)
        board.run(phase)
        assert not reached(board)
        act(board)
        times.append(board.time_until(lambda board=board: reached(board), step=0.005))
    print(f"{max(times):.2f} s")  # noqa: T201
    return max(times)


def fed(board):
    if not board.board.expander:
        board.run_fed(3)
        board.feed()


def all_full(board):
    return board.duties() == [100] * 4


@pytest.mark.parametrize("profile", MANAGED)
def test_a_lost_sensor(rig, profile):
    def act(board):
        board.inject("sensor-lost", "gpu3")

    assert worst(rig, profile, act, lambda board: board.duties()[3] == 100) <= 0.5


@pytest.mark.parametrize("profile", MANAGED)
def test_a_silent_chip_is_a_fault_in_its_second_tick(rig, profile):
    def reached(board):
        return ("gpu3", "sensor-lost") in board.faults()

    assert worst(rig, profile, lambda board: board.inject("sensor-lost", "gpu3"), reached) < 0.3


@pytest.mark.parametrize("profile", MANAGED)
def test_a_stuck_bus(rig, profile):
    assert worst(rig, profile, lambda board: board.inject("bus-stuck"), all_full) <= 0.5


def test_a_silent_feed(rig):
    assert worst(rig, "retrofit", lambda board: board.feed(), all_full, fed) <= 5


@pytest.mark.parametrize("profile", [*MANAGED, "retrofit"])
@pytest.mark.parametrize("duty", [25_000, 99_000])
def test_a_stalled_fan(rig, profile, duty):
    def prepare(board):
        board.client.set_override("fan1", duty, 60_000)
        board.run(4)
        fed(board)

    def reached(board):
        return all_full(board) and ("fan1", "fan-stall") in board.faults()

    assert worst(rig, profile, lambda b: b.inject("fan-stall", "fan1"), reached, prepare) <= 2


@pytest.mark.parametrize(
    ("profile", "kind", "edits"),
    [
        ("pex8749", "overcurrent", []),
        ("pex8749", "overtemperature", []),
        ("passive", "overtemperature", []),
        ("pex8749", "overtemperature", [("  latch:", "  #")]),
    ],
)
def test_a_trip_or_therm_overt(rig, profile, kind, edits):
    def reached(board):
        stored = board.stored("latches.json")
        is_off = not board.board.expander.drives_high("P06" if profile == "pex8749" else "P00")
        return is_off and stored and stored["causes"]["gpu2"][0] == kind

    def make(profile):
        return rig(profile, edits=edits)

    assert worst(make, profile, lambda board: board.inject(kind, "gpu2"), reached) <= 0.2


@pytest.mark.parametrize("profile", [*MANAGED, "retrofit"])
def test_a_hang(rig, profile):
    assert worst(rig, profile, lambda board: board.inject("mcu-hang"), all_full, fed) <= 2.5


def test_slow_erases_come_after_the_cut_and_one_at_a_time(rig):
    board = rig(seconds=14)
    board.mcu.erase_s = 0.4
    board.inject("overcurrent", "gpu0")
    assert board.time_until(lambda: not board.board.expander.drives_high("P04")) <= 0.2
    board.time_until(lambda: board.mcu.erases == 2)
    board.inject("sensor-lost", "gpu1")
    assert board.time_until(lambda: board.duties()[1] == 100) <= 0.5 + 0.4
    board.run(3)
    assert (board.mcu.boots, board.state().recordings) == (1, [1])


def step(board, seconds):
    board.run(seconds) if board.board.expander else board.run_fed(seconds)


LAWS = [
    *((profile, []) for profile in [*MANAGED, "retrofit"]),
    ("retrofit", [("curve: [[40, 25], [80, 100]]", "target: 75")]),
]


@pytest.mark.parametrize(("profile", "edits"), LAWS)
def test_idle_to_full_load_on_all_four(rig, profile, edits):
    board = rig(profile, edits=edits)
    step(board, 3)
    board.load(300)
    peak = 0
    for _ in range(240):
        step(board, 1)
        peak = max(peak, *board.gpus("temperature"), *board.gpus("memory_temperature"))
    print(f"{peak:.1f} C")  # noqa: T201
    assert 74 < peak <= 80
    assert board.faults() == set()


@pytest.mark.parametrize(("profile", "edits"), LAWS)
@pytest.mark.one_case_in(3)
def test_a_steady_load_with_noisy_whole_degrees_does_not_hunt(rig, profile, edits):
    board = rig(profile, edits=edits)
    board.load(200)
    for gpu in board.board.gpus.values():
        gpu.noise_c = 0.5
    duties = []
    for _ in range(240 + 600):
        board.feed() if profile != "pex8749" else None
        board.run(1)
        duties.append(board.duties())
    swing = max(max(each) - min(each) for each in zip(*duties[240:], strict=True))
    print(f"{swing:.1f} points")  # noqa: T201
    assert 0 < swing <= 3
