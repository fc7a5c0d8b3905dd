"""Checks the fans' wires against one another, and the pumps."""

from sxmctl import levels
from sxmctl.boardfile.checks.walk import chips_of
from sxmctl.boardfile.chips import FlowMeter
from sxmctl.boardfile.fan_controller import channel_of
from sxmctl.boardfile.model import BoardFile, Fan
from sxmctl.boardfile.problems import Findings, Location
from sxmctl.wording import unknown
from sxmproto.plan.cooling_codes import PULSE_COUNTERS


def _sharing_problem(board: BoardFile, name: str, fan: Fan) -> str | None:
    owners = [each for each, spec in board.fans.items() if spec.pwm and not spec.wire_of]
    if fan.wire_of not in board.fans:
        return f"{fan.pwm!r} is not a Pico pin such as GP6, and {unknown('fan', fan.pwm, owners)}"
    if fan.wire_of not in owners:
        return f"{fan.pwm} has no PWM pin for {name} to share; name the fan that has the pin"
    if fan.pump or board.fans[fan.wire_of].pump:
        fix = "for a second pump on a splitter, leave out `pwm`"
        return f"a pump cannot share a PWM wire, since a fan's test would stop it; {fix}"
    return None


def _check_controllers(board: BoardFile) -> Findings:
    controllers = board.fan_controllers or {}
    for name in controllers:
        if name == "board" or name in board.fans or name in board.parts:
            yield ("fan_controllers", name), f"{name} is already the name of something else"
    for name, fan in board.fans.items():
        for key, wire in (("pwm", fan.pwm), ("tach", fan.tach)):
            if (channel := channel_of(wire)) and channel[0] not in controllers:
                yield ("fans", name, key), unknown("fan controller", channel[0], controllers)


def _check_counters(board: BoardFile) -> Findings:
    counted: list[Location] = [
        ("fans", name, "tach")
        for name, fan in board.fans.items()
        if fan.fitted and fan.tach and not channel_of(fan.tach)
    ]
    meters = [(at, part) for at, part, chip in chips_of(board) if isinstance(chip, FlowMeter)]
    counted += [at for at, part in meters if board.parts[part].fitted]
    if len(counted) > PULSE_COUNTERS:
        yield counted[-1], f"the Pico counts pulses on at most {PULSE_COUNTERS} pins"


def check_fans(board: BoardFile) -> Findings:
    yield from _check_controllers(board)
    yield from _check_counters(board)
    for name, fan in board.fans.items():
        if fan.wire_of and (problem := _sharing_problem(board, name, fan)):
            yield ("fans", name, "pwm"), problem
        if not (fan.pwm or fan.tach):
            yield ("fans", name), f"{name} needs a `pwm`, a `tach`, or both"
        elif not fan.pwm and fan.min_duty is not None:
            yield ("fans", name, "min_duty"), f"{name} has no `pwm`, and so no duty"
        elif fan.pump and fan.min_duty is not None and fan.min_duty < levels.LOWEST_PUMP_DUTY:
            problem = f"a pump's min_duty is at least {levels.LOWEST_PUMP_DUTY}"
            yield ("fans", name, "min_duty"), problem
