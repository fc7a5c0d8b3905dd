"""The wiring of the I2C buses: a circuit for each trunk, and for each mux channel in use."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sxmctl.boardfile.chips import (
    DefinedChip,
    Expander,
    HpSupply,
    Mux,
    OnBus,
    PcieSwitch,
    Smbpbi,
    SupplyChip,
)
from sxmctl.boardfile.model import BoardFile, Bus
from sxmctl.wiring import values
from sxmctl.wiring.model import (
    EXPANDER,
    Address,
    Branch,
    Circuit,
    Device,
    Pin,
    Wire,
    Wiring,
    fit_if,
)

_MUX = "mux"
_LINES = ("SDA", "SCL")

_POWER_AND_STRAPS = (
    "Each chip also needs its supply, ground and capacitor, and its address pins set, as its "
    "datasheet says. Run each 3.3 V chip from the rail of the pull-ups. A breakout board may have "
    "pull-ups of its own."
)
_SUPPLY = (
    "Join the supply's signal ground to the MCU's. Measure SDA and SCL first: a supply that pulls "
    "them to 5 V needs a level shifter. docs/power.md has the pins of each kind."
)
_SHUNT = "A shunt is in its part's 12 V feed, after any fuse."
_SWITCH = "Give the switch's EEPROM a jumper from its data-out pin to ground, for recovery."


@dataclass
class _Member:
    """One physical chip. Several parts can each use an input of it."""

    chip: OnBus | Mux
    users: dict[str, OnBus | Mux] = field(default_factory=dict)
    fitted: bool = False


def _uses(board: BoardFile) -> Iterator[tuple[str, OnBus, bool]]:
    if board.power and board.power.expander:
        yield EXPANDER, board.power.expander, True
    for name, controller in (board.fan_controllers or {}).items():
        yield name, controller, True
    for name, part in board.parts.items():
        yield from ((name, chip, part.fitted) for chip in part.chips if isinstance(chip, OnBus))
    if board.switch:
        yield "switch", board.switch, True


def _members(board: BoardFile, bus: str, channel: int | None) -> list[_Member]:
    members: dict[int, _Member] = {}
    for user, chip, fitted in _uses(board):
        if (chip.bus, chip.channel) == (bus, channel):
            member = members.setdefault(chip.address, _Member(chip))
            member.users[f"{user}{_qualifier(chip)}"] = chip
            member.fitted |= fitted
    return [members[address] for address in sorted(members)]


def _qualifier(chip: OnBus) -> str:
    """Says which input of a shared chip the part has, or that the chip is on its heatsink."""
    if not isinstance(chip, DefinedChip):
        return ""
    if chip.quantities() == ["heatsink_temperature"]:
        return " heatsink"
    options = chip.definition.options
    chosen = [f"{key} {at}" for key, at in chip.choices().items() if options[key].shares_address]
    return "".join(f" ({each})" for each in chosen)


def circuits(wiring: Wiring, board: BoardFile) -> Iterator[Circuit]:
    for index, (name, bus) in enumerate(board.buses.items()):
        members = _members(board, name, None)
        if bus.mux:
            members.insert(0, _Member(bus.mux, {_MUX: bus.mux}, fitted=True))
        trunk = _segment(wiring, name, None, [wiring.pin(bus.sda), wiring.pin(bus.scl)], members)
        _add_reset(wiring, name, bus, trunk)
        if index == 0:
            trunk.notes.insert(0, _POWER_AND_STRAPS)
        yield trunk
        channels = {chip.channel for chip in board.bus_chips() if chip.bus == name}
        for channel in sorted(each for each in channels if each is not None):
            pins = [Pin(_MUX, f"SD{channel}"), Pin(_MUX, f"SC{channel}")]
            yield _segment(wiring, name, channel, pins, _members(board, name, channel))


def _add_reset(wiring: Wiring, name: str, bus: Bus, trunk: Circuit) -> None:
    if not bus.mux:
        return
    signal = f"{name} mux reset"
    pull_up = wiring.standby_pull_up(values.MUX_RESET_PULL_UP_OHM, signal)
    if bus.mux.reset:
        wire = Wire(wiring.pin(bus.mux.reset), "RESET#", signal, (pull_up,))
        trunk.devices[0].wires.insert(0, wire)
    else:
        resistor = pull_up.component
        tie = f"Tie the mux's RESET# to {pull_up.rail} with {resistor.reference}, {resistor.value}."
        trunk.notes.append(tie)


def _segment(
    wiring: Wiring, bus: str, channel: int | None, pins: list[Pin], members: list[_Member]
) -> Circuit:
    title = bus if channel is None else f"{bus} channel {channel}"
    wires = []
    for pin, line in zip(pins, _LINES, strict=True):
        signal = f"{title} {line}"
        pull_up = wiring.standby_pull_up(values.I2C_PULL_UP_OHM, signal)
        wires.append(Wire(pin, line, signal if channel is None else "", (pull_up,)))
    devices = []
    for member in members:
        devices.append(_device(wiring, bus, channel, member, wires))
        wires = [Wire(Branch(), line) for line in _LINES]
    kinds = ((SupplyChip, _SUPPLY), (PcieSwitch, _SWITCH))
    notes = [note for kind, note in kinds if any(isinstance(one.chip, kind) for one in members)]
    if any(isinstance(one.chip, DefinedChip) and one.chip.shunt for one in members):
        notes.append(_SHUNT)
    return Circuit(title, devices or [Device("No chip yet", [], wires)], notes)


def _device(
    wiring: Wiring, bus: str, channel: int | None, member: _Member, wires: list[Wire]
) -> Device:
    chip, use, fit = member.chip, ", ".join(member.users), fit_if(member.fitted)
    wiring.addresses.append(Address(bus, channel, chip.address, chip.chip, use, member.fitted))
    name = f"at 0x{chip.address:02x}"
    if isinstance(chip, Smbpbi):
        details = [f"The SMBus of {use}"]
        name = f"GPU {name}"
    elif isinstance(chip, SupplyChip):
        details = [f"{use}: {'HP Common Slot' if isinstance(chip, HpSupply) else 'PMBus'}"]
        name = f"Supply {name}"
    else:
        component = wiring.add("U", _kind(chip), chip.chip.upper(), use, fit)
        name = f"{component.value} {name}"
        details = [f"{component.reference}: {use}", *_straps(chip)]
    for user, each in member.users.items():
        if isinstance(each, DefinedChip) and each.shunt:
            shunt = wiring.add("R", "Shunt", values.ohms(each.shunt / 1000), user, fit)
            whose = f", {user}" if len(member.users) > 1 else ""
            details.append(f"{shunt.reference}: shunt, {shunt.value}{whose}")
    if isinstance(chip, PcieSwitch):
        wiring.add("U", "SPI EEPROM", "", use)
        wiring.add("JP", "Jumper", "", "recovery of the switch's EEPROM")
    return Device(name, details, wires, member.fitted)


def _kind(chip: OnBus | Mux) -> str:
    if isinstance(chip, DefinedChip):
        return chip.definition.description or "I2C chip"
    kinds = ((Mux, "I2C mux"), (Expander, "I2C expander"), (PcieSwitch, "PCIe switch"))
    return next((name for kind, name in kinds if isinstance(chip, kind)), "Fan controller")


def _straps(chip: OnBus | Mux) -> list[str]:
    """What the file says of the chip's other pins."""
    if isinstance(chip, Mux | Expander):
        levels = (f"A{bit} {'high' if chip.address >> bit & 1 else 'low'}" for bit in (2, 1, 0))
        return [", ".join(levels)]
    if not isinstance(chip, DefinedChip):
        return []
    options = chip.definition.options
    return [
        f"{key} = {value}" + (f" ({options[key].description})" if options[key].description else "")
        for key, value in chip.choices().items()
        if options[key].choices and not options[key].shares_address
    ]
