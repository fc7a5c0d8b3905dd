"""Healthy boards of many kinds, under wobbling and stepped loads, must raise no fault."""

import random

import pytest

from sxmtest.rig import ONLY_FED, SHARED_BLOWERS

BOARDS = [
    ("retrofit", ()),
    ("pex8749", ()),
    ("retrofit", (("curve: [[40, 25], [80, 100]]", "target: 70"),)),
    ("passive", ()),
    ("passive", ONLY_FED + SHARED_BLOWERS),
]
TOP_RPM = [1500, 3000, 6000, 12_400, 18_000]
SECONDS = 300


def loads(chance):
    """Watts for each half second: steps, ramps, a wobble like a real trace's, and short bursts."""
    while True:
        low, high = sorted(chance.choices([42, 42, 110, 167, 200, 250, 300], k=2))
        halves, period = chance.choice([10, 40, 120, 240]), chance.choice([1, 4, 20])
        shape = chance.choice(["step", "step", "ramp", "wobble", "bursts"])
        for half in range(halves):
            yield {
                "step": high,
                "ramp": low + (high - low) * half / halves,
                "wobble": chance.uniform(low, high),
                "bursts": high if half // period % 2 else low,
            }[shape]


def run_healthy_board(rig, seed):
    chance, (profile, edits) = random.Random(seed), BOARDS[seed % len(BOARDS)]
    board = rig(profile, edits=edits, seconds=0)
    for fan in board.board.fans.values():
        fan.rotor.top_rpm, fan.rotor.lag_s = chance.choice(TOP_RPM), chance.choice([0.5, 1, 2])
    for gpu in board.board.gpus.values():
        gpu.noise_c = chance.choice([0, 0.5])
        gpu.module.die_k_per_w = chance.choice([0.015, 0.055])
    board.run(2)
    board.connect()
    schedules = {name: loads(random.Random(chance.random())) for name in board.board.gpus}
    reset_at, found = chance.randrange(2 * SECONDS), []
    stopped_s = dict.fromkeys(board.board.fans, 0)
    for half in range(2 * SECONDS):
        if half == reset_at:
            found += board.events()
            board.reset()
        if half % 2 == 0 or half == reset_at:
            board.feed()
        for name, schedule in schedules.items():
            board.load(next(schedule), name)
        board.run(0.5)
        for name, fan in board.board.fans.items():
            stopped_s[name] += 0.5 * (fan.duty == 0)
            # A slow fan could be a reversed one, and is tested once in each of the two boots.
            assert stopped_s[name] <= (5 if fan.rotor.top_rpm < 8000 else 0)
    return found + board.events()


@pytest.mark.parametrize("seed", range(100))
@pytest.mark.one_case_in(11)
def test_a_healthy_board_raises_no_fault(rig, seed):
    assert run_healthy_board(rig, seed) == []


@pytest.mark.parametrize("seed", [7, 36])
def test_bursts_that_keep_step_with_the_feed_raise_no_fault(rig, seed):
    """These boards are fed 300 W every second, while their dies cool under bursts."""
    assert run_healthy_board(rig, seed) == []


def test_a_fan_whose_duty_dips_and_returns_is_not_tested(rig):
    board = rig("passive")
    for duty, seconds in [(100, 8), (25, 3), (100, 8)]:
        board.client.set_override("fan0", duty * 1000, 60_000)
        for _ in range(2 * seconds):
            board.run(0.5)
            assert board.duties()[0] == duty
