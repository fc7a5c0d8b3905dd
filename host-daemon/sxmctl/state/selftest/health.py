"""Checks a board's faults, fuses, links, temperatures and panel, and gathers every such check."""

from collections.abc import Collection, Iterator

from sxmctl.state.checks import Check, Measurement, ok, problem, skipped
from sxmctl.state.selftest import rails, watts
from sxmctl.state.selftest.watch import Seen

_HOST = "host"  # where the switch's upstream link leads


def _check_eeprom(seen: Seen) -> Iterator[Check]:
    """Names the cause of a new board's narrow links. A switch may also run well on its straps."""
    eeprom = seen.board.switch.eeprom if seen.board.switch else None
    if eeprom not in (None, "loaded") and any(each.kind == "link-narrow" for each in seen.faults):
        cause = f"it is {eeprom}, so the switch has its default ports, and that narrows the links"
        advice = "on a new board, program it with `sxmctl switch set-widths`, and test again"
        yield problem("switch EEPROM", f"{cause}; {advice}")


def check_faults(seen: Seen, excused: Collection[str] = ()) -> Iterator[Check]:
    """A fault of an `excused` kind is listed, as skipped."""
    yield from _check_eeprom(seen)
    for fault in seen.faults:
        subject = f"{fault.part} {fault.kind}"
        if fault.kind in excused:
            yield skipped(subject, "the host cannot see its GPUs until it has rebooted")
        else:
            yield problem(subject, fault.message)
    if not seen.faults:
        yield ok("faults", "none is active")


def _check_fuses(seen: Seen) -> Iterator[Check]:
    for part, state in seen.board.fuses.items():
        subject = f"{part} fuse"
        if state == "ok":
            yield ok(subject, "it conducts")
        elif state == "unknown":
            yield skipped(subject, "it has no power, or no reading")
        else:
            yield problem(subject, f"it has {state}")


def _check_links(seen: Seen) -> Iterator[Check]:
    switch = seen.board.switch
    ports = {port.port: port for port in switch.ports} if switch else {}
    for link in seen.file.switch.links if seen.file.switch else ():
        subject, port = f"{link.to} link", ports.get(link.port)
        if link.to != _HOST and not seen.file.parts[link.to].fitted:
            continue
        if port is None:
            why = switch.problem if switch else None
            yield skipped(subject, f"port {link.port} cannot be read" + f": {why}" * bool(why))
        elif link.to != _HOST and seen.sequence and not seen.runs(link.to):
            yield skipped(subject, f"{link.to} is switched off")
        else:
            name = f"{link.to}.lanes"
            lanes = Measurement(
                name=name, value=port.width, unit="", source="switch", min=link.lanes
            )
            trained = f"x{port.width} at generation {port.generation}" if port.width else "down"
            if lanes.passes:
                yield ok(subject, f"port {link.port} is {trained}", lanes)
            else:
                advice = "check its seating, its lanes and `sxmctl switch status`"
                yield problem(
                    subject, f"port {link.port} is {trained}, not x{link.lanes}; {advice}", lanes
                )


def _check_temperatures(seen: Seen) -> Check:
    measured = [
        series.measured(None, sensor.levels.warning)
        for name, sensor in seen.board.sensors.items()
        if sensor.levels
        for series in seen.series(name)
    ]
    if hot := [f"{each.name} is at {each.value:.0f} °C" for each in measured if not each.passes]:
        return problem("temperatures", f"{', '.join(hot)}: over the warning level", *measured)
    if not measured:
        return skipped("temperatures", "no zone has one")
    hottest = max(measured, key=lambda each: each.value)
    return ok(
        "temperatures", f"the highest is {hottest.name}, at {hottest.value:.0f} °C", *measured
    )


def _check_panel(seen: Seen) -> Iterator[Check]:
    """A button that is stuck is a fault. Nothing else of the panel can be read back."""
    for name, pin in seen.file.panel or ():
        if pin:
            yield skipped(f"panel {name}", f"only a person can check it, on {pin}")


def check_readings(seen: Seen) -> Iterator[Check]:
    yield from rails.check_rails(seen)
    yield from _check_fuses(seen)
    yield from _check_links(seen)
    if seen.sequence and seen.is_steady:
        yield from watts.check_drawing(seen, [gpu for gpu in seen.gpus if seen.runs(gpu)])
    yield from watts.check_watts(seen)
    yield _check_temperatures(seen)
    yield from _check_panel(seen)
