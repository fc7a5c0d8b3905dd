"""Each single I2C transfer of a power event is spoiled in turn, and must change nothing."""

import contextlib
import shutil

import pytest

from sxmsim.glitch import Effect, Glitch
from sxmtest.rig import make_rig

EXPANDER = 0x20
POLICY_OFF = {"settings.json": b'{"version":1,"curves":{},"policy":"off"}'}
FLIPS = [Effect.FLIP_ADDRESS, Effect.FLIP_WRITTEN, Effect.FLIP_REPLY]
BITS = 24  # in a write of the expander


def trip(board):
    board.inject("overcurrent", "gpu2")
    board.run(0.8)


def trip_and_repair(board):
    trip(board)
    board.repair()


def lose_mains(board):
    board.inject("mains-lost")
    board.run(0.8)
    board.repair()
    board.run(1.8)


def command(action, seconds):
    def act(board):
        board.client.power(action, True)
        board.run(seconds)

    return act


def start(board):
    command("on", 1.8)(board)


def start_and_trip(board):
    start(board)
    trip_and_repair(board)


def start_with_policy_on(board):
    board.client.set_policy("on")
    board.run(1.8)


# What leads up to each event, the event, and which GPUs then have power on pex8749 and passive.
ON, OFF = [True] * 4, [False] * 4
EVENTS = {
    "power-up": (lambda board: None, start, ON, ON),
    "trip": (start, trip, [True, True, False, True], OFF),
    "mains lost, policy off": (start, lose_mains, OFF, OFF),
    "mains lost, policy on": (start_with_policy_on, lose_mains, ON, ON),
    "power clear": (start_and_trip, command("clear", 1.8), ON, ON),
}


def play(folder, profile, event, glitch=None):
    """How it ends, and the address and kind of each transfer that it took."""
    prepare, act, *_ = EVENTS[event]
    with contextlib.closing(make_rig(folder, profile, files=POLICY_OFF, seconds=0.3)) as board:
        prepare(board)
        transfers, transfer = [], board.board.transfer

        def noting(pins, address, written, length):
            transfers.append((address, length == 0))
            return transfer(pins, address, written, length)

        board.board.transfer, board.board.glitch = noting, glitch
        act(board)
        board.board.transfer = transfer
        board.run(1.5)
        state = board.state()
        ending = {
            "powered": board.gpus("powered"),
            "power losses": board.gpus("power_losses"),
            "supply": (board.board.supply.up, board.board.supply.starts, board.mcu.boots),
            "state": (state.power, state.power_control, state.fuses, board.faults()),
            "critical": {(e.part, e.kind) for e in board.events() if e.severity == "critical"},
        }
        board.reset()  # what was asked for must have been stored rightly, too
        ending["after a reset"] = board.gpus("powered"), board.state().power
        return ending, transfers


def refusals(transfers):
    return [Glitch(Effect.REFUSE, skip) for skip in range(len(transfers))]


def flips(transfers):
    """One bit of each transfer. For a write of the expander, every bit and the acknowledge."""
    found = []
    for skip, (address, is_write) in enumerate(transfers):
        if is_write and address not in (0x70, *range(0x4C, 0x50)):
            found += [Glitch(Effect.FLIP_WRITTEN, skip, bit) for bit in range(BITS)]
            found += [Glitch(Effect.FLIP_ADDRESS, skip, bit) for bit in range(2)]
            found.append(Glitch(Effect.FLIP_REPLY, skip))
        else:
            found.append(Glitch(FLIPS[skip % len(FLIPS)], skip, skip * 7 // len(FLIPS)))
    return found


@pytest.mark.parametrize("glitches", [refusals, flips])
@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("profile", ["pex8749", "passive"])
@pytest.mark.timeout(1800)
def test_one_spoiled_transfer_changes_nothing(tmp_path, request, profile, event, glitches):
    expected, transfers = play(tmp_path / "clean", profile, event)
    assert expected["powered"] == EVENTS[event][2 if profile == "pex8749" else 3]
    cases = glitches(transfers)
    if not request.config.getoption("thorough"):  # some of the writes, and a few of the rest
        writes = [each for each in cases if transfers[each.skip] == (EXPANDER, True)]
        cases = writes[:: len(writes) // 7 | 1] + cases[:: len(cases) // 5 | 1]
    print(f"{len(cases)} cases")  # noqa: T201
    failures = []
    for glitch in cases:
        case = f"{glitch} of {transfers[glitch.skip]}"
        ending, _ = play(tmp_path / "spoiled", profile, event, glitch)
        shutil.rmtree(tmp_path / "spoiled")
        if (ending, glitch.happened) != (expected, True):
            failures.append(
                (case, {key: ending[key] for key in ending if ending[key] != expected[key]})
            )
    assert failures == []
