"""The wiring of the fans and pumps."""

from collections.abc import Iterator

from sxmctl.boardfile.fan_controller import channel_of
from sxmctl.boardfile.model import BoardFile
from sxmctl.wiring import values
from sxmctl.wiring.model import (
    MCU,
    Block,
    Branch,
    Circuit,
    Device,
    Fit,
    Pin,
    Rail,
    Stage,
    Wire,
    Wiring,
    fit_if,
)
from sxmctl.wiring.stages import low_side_switch

_PWM, _TACH, _POWER, _GROUND = "PWM [4]", "Tach [3]", "+12 V [2]", "Ground [1]"

_PLUG = (
    "The numbers are those of a standard 4-wire plug, and some server fans differ. With only "
    "its power connected, a tach wire must not read over 3.3 V; if it does, use the tach input of "
    "docs/hardware.md."
)
_TRANSISTOR = (
    "Keep the transistor: it shields the pin from the 5 V on the PWM wire, and gives full speed "
    "while the MCU is off or restarting. Its datasheet says which leg is B, C and E."
)
_BUFFER = (
    "With `inverted: false`, the pull-up gives full speed while the MCU restarts, and the buffer "
    "shields the pin from the 5 V on the PWM wire."
)
_CONTROLLER = "A bought fan controller, such as an OpenFAN, has these wires behind its headers."
_CONTROLLER_INVERTED = (
    "The controller's outputs are open drain, so a transistor needs the pull-up. The fan then "
    "stops if the controller alone loses power: prefer a direct wire, with no `inverted`."
)


def circuits(wiring: Wiring, board: BoardFile) -> Iterator[Circuit]:
    """Fans that share a PWM wire are one circuit. Each note is given once."""
    given: set[str] = set()
    for name, fan in board.fans.items():
        if fan.wire_of:
            continue
        names = [name, *(other for other, each in board.fans.items() if each.wire_of == name)]
        notes = [note for note in _notes(board, names) if note not in given]
        given.update(notes)
        yield Circuit(", ".join(names), [_fan(wiring, board, each, names) for each in names], notes)


def _notes(board: BoardFile, names: list[str]) -> Iterator[str]:
    owner = board.fans[names[0]]
    yield _PLUG
    if channel_of(owner.pwm):
        yield _CONTROLLER_INVERTED if owner.inverted else _CONTROLLER
    elif owner.pwm:
        yield _TRANSISTOR if owner.inverted else _BUFFER


def _pin(wiring: Wiring, wire: str, job: str) -> Pin:
    if channel := channel_of(wire):
        return Pin(channel[0], f"{job}{channel[1] + 1}")
    return wiring.pin(wire)


def _fan(wiring: Wiring, board: BoardFile, name: str, on_the_wire: list[str]) -> Device:
    fan, wires = board.fans[name], []
    if fan.wire_of:
        wires.append(Wire(Branch(), _PWM))
    elif fan.pwm:
        pin, signal = _pin(wiring, fan.pwm, "PWM"), f"{name} PWM"
        if others := on_the_wire[1:]:
            signal += f", shared with {', '.join(others)}"
        fit = fit_if(any(board.fans[each].fitted for each in on_the_wire))
        wires.append(Wire(pin, _PWM, signal, _pwm_stages(wiring, pin, fan.inverted, signal, fit)))
    if fan.tach:
        pin, signal = _pin(wiring, fan.tach, "TACH"), f"{name} tach"
        # The MCU turns its own pull-up on.
        fit = fit_if(fan.fitted, "optional" if pin.chip == MCU else "yes")
        pull_up = wiring.pull_up(values.TACH_PULL_UP_OHM, signal, fit)
        wires.append(Wire(pin, _TACH, signal, (pull_up,)))
    wires += [Wire(Rail("supply +12 V"), _POWER), Wire(Rail("supply ground", "ground"), _GROUND)]

    part = "Pump" if fan.pump else "Fan"
    value = "12 V, 4-wire" if fan.pwm else "12 V, with a tach"
    motor = wiring.add("M", part, value, name, fit_if(fan.fitted))
    details = [f"{motor.reference}: {part.lower()}, {value}"]
    if not fan.pwm:
        details.append("Leave a PWM wire open.")
    return Device(name, details, wires, fan.fitted)


def _pwm_stages(
    wiring: Wiring, pin: Pin, inverted: bool, signal: str, fit: Fit
) -> tuple[Stage, ...]:
    if pin.chip != MCU:
        if not inverted:
            return ()
        return wiring.pull_up(values.BASE_OHM, signal, fit), *low_side_switch(wiring, signal, fit)
    if inverted:
        return low_side_switch(wiring, signal, fit)
    buffer = wiring.add("U", "Non-inverting buffer", values.BUFFER, signal, fit)
    return wiring.pull_up(values.BUFFER_PULL_UP_OHM, signal, fit), Block(buffer, "buffer")
