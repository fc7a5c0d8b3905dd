"""The wiring of the MCU's own supply, and of all that switches or cuts the GPUs' power."""

from collections.abc import Iterator

from sxmctl.boardfile.checks.pcb import check_overt_pins
from sxmctl.boardfile.chips import DefinedChip
from sxmctl.boardfile.kinds import GPU, part_kinds
from sxmctl.boardfile.model import BoardFile, Part
from sxmctl.boardfile.power import Latch, Power, Step
from sxmctl.wiring import blocks, values
from sxmctl.wiring.model import (
    EXPANDER,
    Block,
    Circuit,
    Component,
    Device,
    Fit,
    Pin,
    Rail,
    Series,
    Stage,
    Wire,
    Wiring,
    fit_if,
)
from sxmctl.wiring.pinout import GROUND
from sxmctl.wiring.stages import low_side_switch


def mcu_supply(wiring: Wiring, board: BoardFile) -> Circuit:
    pinout, power = wiring.pinout, board.power
    wiring.add("A" if pinout.is_module else "U", pinout.part, "", "the controller")
    wiring.add("W", "USB cable that carries data", "", "the link to the host")
    wires = [Wire(wiring.ground_near("VSYS"), "Ground")]
    notes = [f"12 V never goes to the {pinout.name}, but the supply's ground must."]
    if not pinout.is_module:
        source = "standby 5 V and USB, each through a diode" if power else "USB"
        notes.append(
            f"Feed its 3.3 V regulator from {source}. That, the flash, the crystal and USB are as "
            'in Raspberry Pi\'s "Hardware design with RP2040", and are not drawn.'
        )
    elif power:
        fit: Fit = "optional" if power.cut else "yes"
        diode = wiring.add("D", "Schottky diode", values.SCHOTTKY, "standby power", fit)
        stages = (Series(diode, "diode"),)
        wires.insert(0, Wire(wiring.pin("VSYS"), "Standby 5 V", "standby power", stages))
        notes.append(
            f"The band of {diode.reference} is towards the Pico. ATX has its standby 5 V on pin 9. "
            "A server supply's standby is often 12 V, and then needs a 5 V regulator."
        )
        if power.cut:
            notes.append(
                "The Pico and the relay must keep their power after a cut. If one supply feeds "
                "the host and the GPUs, or the GPUs' supply stays on with the host off, fit "
                f"{diode.reference}, and feed the relay from the standby 5 V in place of VBUS. "
                "Otherwise leave out that whole wire. Never join the standby 5 V to VBUS."
            )
    else:
        notes.append("USB is the Pico's only power.")
    if wiring.has_standby_rail:
        regulator = blocks.add(
            wiring, "Standby regulator", values.STANDBY_3V3, blocks.STANDBY_REGULATOR
        )
        notes.append(
            f"{values.STANDBY_3V3} comes from {regulator.reference}, a second 3.3 V regulator "
            f"on {'VSYS' if pinout.is_module else 'that 5 V'}. "
            f"Never join it to the {pinout.name}'s 3V3."
        )
        notes.append(
            "docs/hardware.md draws each circuit that is an X here, under references of its own. "
            "A component that is in both drawings is fitted once."
        )
    return Circuit(f"The {pinout.name}'s power", [Device("The GPUs' supply", [], wires)], notes)


def circuits(wiring: Wiring, board: BoardFile) -> Iterator[Circuit]:
    if power := board.power:
        if power.cut:
            yield _relay(wiring, power.cut)
        if power.sequence:
            yield _sequence(wiring, board, power)
        if power.host_perst or power.host_power:
            yield _host(wiring, power)
        if power.latch:
            yield _latch(wiring, power.latch)
    yield from _overt_lines(wiring, board)
    _list_fuses(wiring, board)


def _relay(wiring: Wiring, pin: str) -> Circuit:
    value = "5 V, triggered by a 3.3 V high"
    relay = wiring.add("K", "Relay module with an NC contact", value, "the cut")
    pull_down = wiring.pull_down(values.RELAY_PULL_DOWN_OHM, "relay")
    five_volts = wiring.pin("VBUS") if wiring.pinout.is_module else Rail("standby 5 V")
    wires = [
        Wire(five_volts, "5 V", "relay 5 V"),
        Wire(wiring.pin(pin), "IN", "relay", (pull_down,)),
        Wire(wiring.ground_near(pin), GROUND),
        Wire(Rail("PS_ON# at the supply", "signal"), "COM"),
        Wire(Rail("PS_ON#'s other end", "signal"), "NC"),
    ]
    note = (
        "Unplug the supply from the wall, cut its PS_ON# wire, and put the two ends on COM and NC. "
        "Leave NO empty. Never take mains or the GPUs' 12 V through the relay. Each of two "
        "supplies needs a contact of its own."
    )
    device = Device("Relay module", [f"{relay.reference}: {value}"], wires)
    return Circuit("The relay", [device], [note])


def _sequence(wiring: Wiring, board: BoardFile, power: Power) -> Circuit:
    notes = [
        "The resistor at each pin holds its line off until the MCU drives it. Each filter ignores "
        "a level shorter than 20 ms."
    ]
    if any(step.active_low for step in power.sequence[1:]):
        notes.append(
            f"The filter of an Enable# line has its capacitor to {values.STANDBY_3V3}, and not to "
            "ground, so that it powers up high."
        )
    steps = [_step(wiring, board, power, step) for step in power.sequence]
    return Circuit("The power sequence", steps, notes)


def _step(wiring: Wiring, board: BoardFile, power: Power, step: Step) -> Device:
    signal = f"{step.name} enable{'#' if step.active_low else ''}"
    is_first = step is power.sequence[0]
    is_ready = step is power.sequence[-1] and not (is_first or step.part)
    hold_off = wiring.standby_pull_up if step.active_low else wiring.pull_down
    stages: list[Stage] = [hold_off(values.ENABLE_PULL_OHM, signal)]
    if step.active_low and (is_first or is_ready):  # the reference circuits take a high level
        stages.append(Block(wiring.add("U", "Inverter", values.INVERTER, signal), "inverter"))
    held = is_first and power.latch
    part = "Enable filter that the latch holds off" if held else "Enable filter"
    inside = blocks.ENABLE_FILTER + (blocks.LATCH_HOLD if held else ())
    stages.append(Block(blocks.add(wiring, part, signal, inside), "filter"))
    if is_first:
        stages += low_side_switch(wiring, "PS_ON#")
        terminal, details = "PS_ON#", ["The GPUs' supply"]
        if held:
            details.append("The latch holds the filter low.")
    elif is_ready:
        gate = blocks.add(wiring, 'PERST# AND "ready"', signal, blocks.PERST_GATE)
        _list_perst_resistors(wiring, board, gate)
        terminal, details = "Ready", [f"{gate.reference} ANDs it with the host's PERST#"]
    else:
        terminal = "Enable#" if step.active_low else "Enable"
        details = [f"The rail of {step.part}"] if step.part else []
        if step.part and not step.active_low and _has_power_chip(board.parts[step.part]):
            # An LM25066 turns itself on if its enable floats, as when the filter has no power.
            stages.append(wiring.pull_down(values.ENABLE_PULL_OHM, f"{signal}, at its chip"))
    wires = [Wire(Pin(EXPANDER, step.enable), terminal, signal, tuple(stages))]
    if step.good:
        signal = f"{step.name} good"
        pull_down = wiring.pull_down(values.ENABLE_PULL_OHM, signal)
        terminal = "PWR_OK" if is_first else "Good"
        wires.append(Wire(Pin(EXPANDER, step.good), terminal, signal, (pull_down,)))
    return Device(f"Step {step.name}", details, wires)


def _list_perst_resistors(wiring: Wiring, board: BoardFile, gate: Component) -> None:
    """Each device that the gate resets has its own."""
    gpus = [name for name, kind in part_kinds(board).items() if kind == GPU]
    for device in gpus + ["switch"] * bool(board.switch):
        reference, value = f"{gate.reference}.{device}.R22", values.ohms(blocks.OHMS["R22"])
        wiring.components.append(Component(reference, "Resistor", value, f"{device} PERST#", "yes"))


def _host(wiring: Wiring, power: Power) -> Circuit:
    wires = []
    if power.host_perst:
        signal = "host PERST#"
        series = Series(wiring.resistor(values.SERIES_OHM, signal))
        stages: tuple[Stage, ...] = series, wiring.pull_down(values.PERST_PULL_DOWN_OHM, signal)
        wires.append(Wire(wiring.pin(power.host_perst), "PERST#", signal, stages))
    if power.host_power:
        signal = "host power"
        pull_down = wiring.pull_down(values.HOST_POWER_PULL_DOWN_OHM, signal)
        stages = pull_down, Series(wiring.resistor(values.SERIES_OHM, signal))
        wires.append(Wire(wiring.pin(power.host_power), "+3.3 V", signal, stages))
    notes = ["Take the main 3.3 V, not 3.3 V aux, which stays on."] if power.host_power else []
    return Circuit("The host", [Device("The host's PCIe slot", [], wires)], notes)


def _latch(wiring: Wiring, latch: Latch) -> Circuit:
    block = blocks.add(wiring, "Hardware latch", "a cut with no bus or MCU", blocks.LATCH)
    wires = []
    for key, pin in latch:
        signal = f"latch {key}"
        pulls = () if key == "sense" else (wiring.pull_down(values.LATCH_PULL_DOWN_OHM, signal),)
        wires.append(Wire(wiring.pin(pin), key.capitalize(), signal, pulls))
    details = [f"{block.reference}: {blocks.REFERENCE}", "It runs from standby power."]
    return Circuit("The latch", [Device("Hardware latch", details, wires)])


def _overt_lines(wiring: Wiring, board: BoardFile) -> Iterator[Circuit]:
    devices, notes = [], [f"{flaw}." for _, flaw in check_overt_pins(board)]
    for name, part in board.parts.items():
        if part.overt:
            signal = f"{name} THERM_OVERT#"
            # An empty socket needs it too, or the line would float at the latch.
            pull_up = wiring.standby_pull_up(values.OVERT_PULL_UP_OHM, signal)
            wire = Wire(wiring.pin(part.overt), "THERM_OVERT#", signal, (pull_up,))
            details = []
            if board.power and board.power.latch:
                gate = blocks.add(wiring, "THERM_OVERT# gate", name, blocks.OVERT_GATE)
                details.append(f"To the latch via {gate.reference}")
            devices.append(Device(name, details, [wire], part.fitted))
    if devices:
        yield Circuit("The GPUs' overtemperature lines", devices, notes)


def _has_power_chip(part: Part) -> bool:
    """True for a hot-swap controller or a converter, which are the chips that report a status."""
    return any(isinstance(chip, DefinedChip) and chip.definition.status for chip in part.chips)


def _list_fuses(wiring: Wiring, board: BoardFile) -> None:
    """A part with a hot-swap controller has that in place of a fuse."""
    for name, part in board.parts.items():
        if part.fuse and not _has_power_chip(part):
            wiring.add("F", "Fuse", "", f"12 V of {name}", fit_if(part.fitted))
