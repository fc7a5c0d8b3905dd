"""Finds what in a new board file must not change under running GPUs."""

from collections.abc import Collection

from sxmctl.boardfile.kinds import GPU, part_kinds
from sxmctl.boardfile.model import BoardFile
from sxmctl.sensor_names import part_of


def _power_wiring(board: BoardFile) -> object:
    power = board.power
    if not (power and power.expander):
        return None
    bus = board.buses[power.expander.bus]
    steps = {step.enable: not step.part or board.parts[step.part].fitted for step in power.sequence}
    return bus.sda, bus.scl, power.expander.model_dump(), steps, active_low_pins(board)


def _cutting_pins(board: BoardFile) -> set[tuple[str, str]]:
    """Returns the pins that, if wrong, cut power or fail to: each with its job."""
    latch = board.power and board.power.latch
    pins = {(name, part.overt) for name, part in board.parts.items() if part.overt}
    return pins | set(latch or ())


def _lone_host_power_pin(board: BoardFile) -> str | None:
    """Unlike PERST#, it reads as a host that is off if it is not wired."""
    power = board.power
    return power.host_power if power and not power.host_perst else None


def _relay_pin(board: BoardFile) -> str | None:
    return board.power.cut if board.power else None


def _fan_wiring(board: BoardFile) -> set[tuple[str, str, bool]]:
    fitted = {name: fan for name, fan in board.fans.items() if fan.fitted}
    return {
        (name, output, fan.inverted)
        for name, fan in fitted.items()
        if (output := board.pwm_output(name))
    }


def _watched_sensors(board: BoardFile) -> set[str]:
    sensors = {source.sensor for zone in board.zones.values() for source in zone.sources}
    return {name for name in sensors if board.parts[part_of(name)].fitted}


def _gpus_and_their_fans(board: BoardFile) -> set[tuple[str, str]]:
    kinds = part_kinds(board)
    return {
        (part, fan)
        for zone in board.zones.values()
        for part in zone.parts
        for fan in zone.fans
        if kinds[part] == GPU and board.parts[part].fitted and board.fans[fan].fitted
    }


def active_low_pins(board: BoardFile | None) -> set[str]:
    steps = board.power.sequence if board and board.power else []
    return {step.enable for step in steps if step.active_low}


def sense_hazard(old: BoardFile, new: BoardFile) -> str | None:
    """This one holds with the power off too: an enable's off level would become its on level."""
    old_pins, new_pins = (
        {step.enable for step in (each.power.sequence if each.power else [])} for each in (old, new)
    )
    if pins := sorted((active_low_pins(old) ^ active_low_pins(new)) & old_pins & new_pins):
        return (
            f"changes `active_low` of {', '.join(pins)}, which switches it at once if it is wrong"
        )
    return None


def added_hazard(old: BoardFile | None, new: BoardFile) -> str | None:
    """Returns a hazard that the new file adds. One that the board already runs with may stay."""
    from sxmctl.boardfile.checks import find_hazards  # the daemon seldom needs the checks

    known = set(find_hazards(old)) if old else set()
    flaws = [flaw for at, flaw in find_hazards(new) if (at, flaw) not in known]
    return f"is unsafe, since {flaws[0]}" if flaws else None


def power_hazard(old: BoardFile, new: BoardFile) -> str | None:
    if (pin := _relay_pin(old)) and pin != _relay_pin(new):
        return (
            f"{'moves' if _relay_pin(new) else 'drops'} the relay on {pin}, which guards the GPUs"
        )
    if _power_wiring(old) != _power_wiring(new) or not _cutting_pins(old) <= _cutting_pins(new):
        return "changes the power wiring or what is fitted, and the GPUs may be running"
    if (pin := _lone_host_power_pin(new)) and pin != _lone_host_power_pin(old):
        return f"knows of the host only by {pin}, and would turn running GPUs off if that is low"
    return None


def cooling_hazard(old: BoardFile, new: BoardFile, answering: Collection[str]) -> str | None:
    """`answering` are the sensors that have a value now."""
    for name, _, _ in sorted(_fan_wiring(old) - _fan_wiring(new)):
        if name in new.fans and new.fans[name].fitted:
            return f"changes {name}'s pin or sense, and the GPUs may be running"
    pumps = {old.pwm_output(name) for name, fan in old.fans.items() if fan.fitted and fan.pump}
    for name, pin, _ in sorted(_fan_wiring(new)):
        if pin in pumps and not new.fans[name].pump:
            return f"drives a pump as the fan {name}, which may stop, and the GPUs may be running"
    senses = {pin: inverted for _, pin, inverted in _fan_wiring(old)}
    for name, pin, inverted in sorted(_fan_wiring(new)):
        if senses.get(pin, inverted) != inverted:
            return f"drives {pin} with the other sense, for {name}, and the GPUs may be running"
    still_watched = {part_of(sensor) for sensor in _watched_sensors(new)}
    for sensor in sorted(_watched_sensors(old)):
        part = part_of(sensor)
        if part not in still_watched and sensor in answering:
            return f"stops cooling {part}, whose sensor answers: it may be running"
    driven = {name for name, _, _ in _fan_wiring(new)}
    for gpu, fan in sorted(_gpus_and_their_fans(old) - _gpus_and_their_fans(new)):
        if fan in driven and gpu in still_watched:
            return (
                f"stops {fan} following {gpu}, which may be running; "
                "after `setup`, start from `sxmctl board export`"
            )
    return None
